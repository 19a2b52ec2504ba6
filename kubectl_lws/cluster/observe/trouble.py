"""Reads from a pod's status why it is not running, and whether that is its own fault."""

from enum import Enum, auto
from typing import NamedTuple

from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import one_line

_STARTING = ("ContainerCreating", "PodInitializing")
_NOT_PULLED = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError")
# A kubelet alternates between these two reasons, so they are reported as one.
_SAME_AS = {"ErrImagePull": "ImagePullBackOff"}
# A kubelet invents an exit with this reason for a container that it can no longer find.
_STATUS_UNKNOWN = "ContainerStatusUnknown"
# Reasons that blame the node. `Evicted` is not one: by itself it means that the pod exceeded its own limit.
_NODE_REASONS = ("Preempting", "Terminated", "Node", "OutOf", "UnexpectedAdmissionError")


class TroubleKind(Enum):
    GATED = auto()
    UNSCHEDULABLE = auto()
    # No scheduler has looked at it yet.
    PENDING = auto()
    PULL_FAILED = auto()
    # A container cannot start, as in CreateContainerConfigError or CrashLoopBackOff.
    CONTAINER_WAITING = auto()
    CONTAINER_EXITED = auto()
    FAILED = auto()


class Trouble(NamedTuple):
    """What is wrong with a pod, beyond a normal start-up."""

    kind: TroubleKind
    # Follows the pod's name in a sentence.
    text: str
    # A clause that is the same for all pods with this trouble.
    summary: str
    # For a failed pull, the kubelet's full message.
    message: str = ""


def trouble_of(spec: Obj, status: Obj, conditions: dict[str, Obj], containers: list[Obj]) -> Trouble | None:
    if gates := spec.get("schedulingGates"):
        text = f"is scheduling-gated by {', '.join(gate['name'] for gate in gates)}"
        return Trouble(kind=TroubleKind.GATED, text=text, summary=f"it {text}")
    if (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        summary = f"it is {scheduled.get('reason')}"
        return Trouble(
            kind=TroubleKind.UNSCHEDULABLE, text=f"is Pending: {_explain(scheduled)}", summary=summary
        )
    # An evicted pod's containers were killed, so their exit codes tell nothing.
    if not eviction_of(status) and (trouble := next(filter(None, map(_of_container, containers)), None)):
        return trouble
    if status.get("phase") == "Failed":
        summary = f"its pod failed ({status.get('reason', 'Error')})"
        return Trouble(kind=TroubleKind.FAILED, text=f"failed: {_explain(status)}", summary=summary)
    if status.get("phase") == "Pending" and "PodScheduled" not in conditions:
        return Trouble(kind=TroubleKind.PENDING, text="is Pending", summary="it is Pending")
    return None


def _of_container(container: Obj) -> Trouble | None:
    name, state = container["name"], container.get("state") or {}
    if "waiting" in state and (reason := state["waiting"].get("reason")) not in _STARTING:
        if reason == "CrashLoopBackOff" and (ended := last_end(container, terminating=False)):
            text = f"has {name} in {reason}, after it {exit_words(ended)}"
            return Trouble(
                kind=TroubleKind.CONTAINER_WAITING, text=text, summary=f"{name} {exit_words(ended)}"
            )
        text, summary = (
            f"has {name} in {_explain(state['waiting'])}",
            f"{name} is in {_SAME_AS.get(reason, reason)}",
        )
        if reason in _NOT_PULLED:
            message = state["waiting"].get("message", "")
            return Trouble(kind=TroubleKind.PULL_FAILED, text=text, summary=summary, message=message)
        return Trouble(kind=TroubleKind.CONTAINER_WAITING, text=text, summary=summary)
    if code := (ended := state.get("terminated", {})).get("exitCode"):
        text = f"has {name} exited with {code}: {_explain(ended)}"
        return Trouble(kind=TroubleKind.CONTAINER_EXITED, text=text, summary=f"{name} {exit_words(ended)}")
    return None


def _explain(state: Obj) -> str:
    return one_line(": ".join(filter(None, (state.get("reason"), state.get("message")))), 200)


def exit_words(ended: Obj) -> str:
    reason = ended.get("reason")
    words = f"exited with {ended.get('exitCode', 0)}"
    return words if reason in (None, "Error") else f"{words} ({reason})"


def last_end(container: Obj, *, terminating: bool) -> Obj | None:
    """The container's last exit, except one that was caused by deleting its pod."""
    now = dig(container, "state", "terminated")
    ended: Obj | None = now if now and now.get("exitCode") and not terminating else None
    ended = ended or dig(container, "lastState", "terminated")
    return ended if ended and ended.get("reason") != _STATUS_UNKNOWN else None


def crashes_of(container: Obj, *, terminating: bool) -> int:
    """`restartCount` counts a crash only once the container has started again."""
    if dig(container, "lastState", "terminated", "reason") == _STATUS_UNKNOWN:
        return 0
    exited = dig(container, "state", "terminated", "exitCode") and not terminating
    pending = exited or dig(container, "state", "waiting", "reason") == "CrashLoopBackOff"
    return int(container.get("restartCount", 0)) + bool(pending)


def eviction_of(status: Obj) -> str:
    """Why the kubelet has evicted the pod, if it has."""
    evicted = status.get("reason") == "Evicted"
    return one_line(status.get("message") or "no reason was given", 200).removesuffix(".") if evicted else ""


def has_created(container: Obj) -> bool:
    """Whether its image is on the node. A container that waits for an init container has yet to pull it."""
    state = container.get("state") or {}
    waits = dig(state, "waiting", "reason") in (*_STARTING, *_NOT_PULLED)
    never_ran = waits or dig(state, "terminated", "reason") == _STATUS_UNKNOWN
    return bool(container.get("restartCount") or not never_ran)


def is_disrupted(status: Obj, conditions: dict[str, Obj]) -> bool:
    def holds(kind: str) -> bool:
        return bool(conditions.get(kind, {}).get("status") == "True")

    # Kueue has a condition of its own.
    if (
        holds("DisruptionTarget")
        or holds("TerminationTarget")
        or status.get("reason", "").startswith(_NODE_REASONS)
        # The kubelet's message when a node under pressure refuses a new pod.
        or status.get("message", "").startswith("Pod was rejected")
    ):
        return True
    # On a lost node, the control plane sets Ready to False and leaves ContainersReady as it was.
    reason = conditions.get("Ready", {}).get("reason")
    return holds("ContainersReady") and not holds("Ready") and reason != "ReadinessGatesNotReady"
