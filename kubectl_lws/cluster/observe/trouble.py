"""Reads from a pod's status why it is not running, and whether that is its own fault."""

from enum import Enum, auto
from typing import NamedTuple

from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import one_line

_STARTING = ("ContainerCreating", "PodInitializing")
# A kubelet goes back and forth between these.
_SAME_AS = {"ErrImagePull": "ImagePullBackOff"}
# A kubelet makes this exit up for a container that it can no longer find.
_MADE_UP = "ContainerStatusUnknown"
# Of a pod that its kubelet has thrown out or refused.
_NODE_REASONS = ("Evicted", "Preempting", "Terminated", "Node", "OutOf", "UnexpectedAdmissionError")


class Cause(Enum):
    GATED = auto()
    UNSCHEDULABLE = auto()
    # No scheduler has looked at it yet.
    PENDING = auto()
    # A container cannot start, as in ImagePullBackOff or CrashLoopBackOff.
    CONTAINER_WAITING = auto()
    CONTAINER_EXITED = auto()
    FAILED = auto()


class Trouble(NamedTuple):
    """Why a pod is not simply starting."""

    cause: Cause
    # Follows the pod's name in a sentence.
    text: str
    # A clause that is the same for all pods with this trouble.
    summary: str


def trouble_of(spec: Obj, status: Obj, conditions: dict[str, Obj], containers: list[Obj]) -> Trouble | None:
    if gates := spec.get("schedulingGates"):
        text = f"is scheduling-gated by {', '.join(gate['name'] for gate in gates)}"
        return Trouble(cause=Cause.GATED, text=text, summary=f"it {text}")
    if (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        summary = f"it is {scheduled.get('reason')}"
        return Trouble(cause=Cause.UNSCHEDULABLE, text=f"is Pending: {_explain(scheduled)}", summary=summary)
    if trouble := next(filter(None, map(_of_container, containers)), None):
        return trouble
    if status.get("phase") == "Failed":
        summary = f"its pod failed ({status.get('reason', 'Error')})"
        return Trouble(cause=Cause.FAILED, text=f"failed: {_explain(status)}", summary=summary)
    if status.get("phase") == "Pending" and "PodScheduled" not in conditions:
        return Trouble(cause=Cause.PENDING, text="is Pending", summary="it is Pending")
    return None


def _of_container(container: Obj) -> Trouble | None:
    name, state = container["name"], container.get("state") or {}
    if "waiting" in state and (reason := state["waiting"].get("reason")) not in _STARTING:
        if reason == "CrashLoopBackOff" and (ended := _last_end(container, terminating=False)):
            text = f"has {name} in {reason}, after it {_exit(ended)}"
            return Trouble(cause=Cause.CONTAINER_WAITING, text=text, summary=f"{name} {_exit(ended)}")
        text, summary = (
            f"has {name} in {_explain(state['waiting'])}",
            f"{name} is in {_SAME_AS.get(reason, reason)}",
        )
        return Trouble(cause=Cause.CONTAINER_WAITING, text=text, summary=summary)
    if code := (ended := state.get("terminated", {})).get("exitCode"):
        text = f"has {name} exited with {code}: {_explain(ended)}"
        return Trouble(cause=Cause.CONTAINER_EXITED, text=text, summary=f"{name} {_exit(ended)}")
    return None


def _explain(state: Obj) -> str:
    return one_line(": ".join(filter(None, (state.get("reason"), state.get("message")))), 200)


def _exit(ended: Obj) -> str:
    reason = ended.get("reason")
    return f"exited with {ended.get('exitCode', 0)}" + f" ({reason})" * (reason not in (None, "Error"))


def _last_end(container: Obj, *, terminating: bool) -> Obj | None:
    """Being stopped because its pod is deleted is no crash."""
    now = dig(container, "state", "terminated")
    ended: Obj | None = now if now and now.get("exitCode") and not terminating else None
    ended = ended or dig(container, "lastState", "terminated")
    return ended if ended and ended.get("reason") != _MADE_UP else None


def crashes_of(container: Obj, *, terminating: bool) -> int:
    """`restartCount` counts a crash only once the container has started again."""
    if dig(container, "lastState", "terminated", "reason") == _MADE_UP:
        return 0
    exited = dig(container, "state", "terminated", "exitCode") and not terminating
    pending = exited or dig(container, "state", "waiting", "reason") == "CrashLoopBackOff"
    return int(container.get("restartCount", 0)) + bool(pending)


def last_exit(containers: list[Obj], *, terminating: bool) -> str:
    ends = {c["name"]: end for c in containers if (end := _last_end(c, terminating=terminating))}
    name = max(ends, key=lambda name: ends[name].get("finishedAt") or "", default=None)
    return f"{name} {_exit(ends[name])}" if name else ""


def is_disrupted(status: Obj, conditions: dict[str, Obj]) -> bool:
    def holds(kind: str) -> bool:
        return bool(conditions.get(kind, {}).get("status") == "True")

    # Kueue has a condition of its own.
    if (
        holds("DisruptionTarget")
        or holds("TerminationTarget")
        or status.get("reason", "").startswith(_NODE_REASONS)
    ):
        return True
    # For a lost node the control plane turns Ready off, and leaves the kubelet's last word on the containers.
    reason = conditions.get("Ready", {}).get("reason")
    return holds("ContainersReady") and not holds("Ready") and reason != "ReadinessGatesNotReady"
