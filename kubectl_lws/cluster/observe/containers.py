"""A pod's containers, for people: what a starting one is doing, and how the last one crashed."""

from typing import NamedTuple

from kubectl_lws.cluster.observe.trouble import exit_words, last_end
from kubectl_lws.model.types import containers_of
from kubectl_lws.objects import Obj, annotations_of, dig, put, without
from kubectl_lws.text import one_line

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
# The container never ran, so the message is the runtime's own.
_NOT_STARTED = ("StartError", "ContainerCannotRun")


class Crash(NamedTuple):
    container: str
    # As in `server exited with 1`.
    words: str
    # Its termination message, if that is safe to store.
    message: str
    # The message if the kubelet may have taken it from the log, which can hold secrets.
    log: str


def statuses_of(pod: Obj) -> list[Obj]:
    """The containers' statuses. A termination message that may be the log is moved to the key `log`."""
    status = pod.get("status") or {}
    logging = {
        container["name"]
        for _, container in containers_of(pod["spec"])
        if container.get("terminationMessagePolicy") == "FallbackToLogsOnError"
    }
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return [_without_log(each) if each["name"] in logging else each for each in statuses]


def _without_log(status: Obj) -> Obj:
    for state in ("state", "lastState"):
        if (ended := dig(status, state, "terminated")) and ended.get("reason") not in _NOT_STARTED:
            moved = {**without(ended, "message"), "log": ended.get("message", "")}
            status = put(status, (state, "terminated"), moved)
    return status


def last_crash(statuses: list[Obj], *, terminating: bool) -> Crash | None:
    ends = {each["name"]: end for each in statuses if (end := last_end(each, terminating=terminating))}
    if not ends:
        return None
    name = max(ends, key=lambda name: ends[name].get("finishedAt") or "")
    end = ends[name]
    return Crash(name, f"{name} {exit_words(end)}", one_line(end.get("message", ""), 200), end.get("log", ""))


def _unfinished_init(pod: Obj) -> Obj | None:
    """The status of the init container that the others wait for. A sidecar need only have started."""
    sidecars = {each["name"] for each in pod["spec"].get("initContainers", ()) if each.get("restartPolicy")}
    for status in dig(pod, "status", "initContainerStatuses") or ():
        started = status["name"] in sidecars and status.get("started")
        if not started and dig(status, "state", "terminated", "exitCode") != 0:
            unfinished: Obj = status
            return unfinished
    return None


def current_container(pod: Obj) -> str:
    """The one whose log a person wants: an unfinished init container, or else the one that kubectl shows."""
    containers = pod["spec"].get("containers") or [{"name": ""}]
    default: str = annotations_of(pod).get(_DEFAULT_CONTAINER) or containers[0]["name"]
    return init["name"] if (init := _unfinished_init(pod)) else default


def activity_of(pod: Obj, conditions: dict[str, Obj]) -> str:
    """What a pod that is not Ready is doing, to follow its name. Empty if its status does not tell."""
    init = _unfinished_init(pod)
    unready = (
        [init] if init else [c for c in dig(pod, "status", "containerStatuses") or () if not c.get("ready")]
    )
    specs = {container["name"]: container for _, container in containers_of(pod["spec"])}
    for status in unready:
        if "waiting" in (status.get("state") or {}):
            # A kubelet may set this condition only after the pull.
            mounted = conditions.get("PodReadyToStartContainers", {}).get("status") == "True"
            image = specs.get(status["name"], status).get("image")
            return f"is pulling {image}{'' if mounted else ' or mounting its volumes'}"
    if init:
        return f"is in the init container {init['name']}"
    for status in unready:
        kind = "readiness" if status.get("started", True) else "startup"
        if f"{kind}Probe" in specs.get(status["name"], ()):
            return f"is waiting for the {kind} probe of {status['name']}"
    gated = conditions.get("Ready", {}).get("reason") == "ReadinessGatesNotReady"
    return "is waiting for its readiness gates" if gated else ""
