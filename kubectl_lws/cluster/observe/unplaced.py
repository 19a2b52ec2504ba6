"""Why a pod has no node, or does not exist: the answers of kube-scheduler, node autoscalers and quotas."""

import re
from enum import Enum, auto
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.evidence import Event, Evidence, InvolvedObject
from kubectl_lws.cluster.observe.pods import Pod

# How long a controller or a scheduler may take to answer.
ANSWER_SECONDS = 5
# cluster-autoscaler gives up on a node after this long, and Karpenter on a node that has not registered.
_SCALE_UP_SECONDS = 15 * 60
# cluster-autoscaler acts on a GPU pod once it is 30 s old, and looks every 10 s.
_SCALE_UP_DELAY_SECONDS = 45
# A node that says this would refuse the pod even if it were empty.
_WRONG_NODE = re.compile(r"didn't match Pod's node affinity/selector|untolerated taint|were unschedulable")
# Karpenter also nominates existing nodes. Only a message that names just a NodeClaim means a new one.
_NEW_NODE = re.compile(r"schedule on:? (nodeclaim|machine)/[^,\s]+$")
_QUOTA = re.compile(r"exceeded quota: (?P<name>[^,]+), (?P<amounts>.*)")


class PlacementState(Enum):
    """Ordered from best to worst."""

    # A preemption, a new node or an admission check is under way for it.
    HELPED = 1
    # Pods are missing, or nothing has answered yet.
    WAITING = 2
    # There is no room for it.
    REFUSED = 3
    # It is blocked by something that more room would not fix.
    STUCK = 4


# In the other states a group counts as placed: either room is on its way, or more room would not help.
NO_NODES = (PlacementState.WAITING, PlacementState.REFUSED)


class Scarcity(Enum):
    NODES = auto()
    QUOTA = auto()
    QUEUE = auto()


class Diagnosis(NamedTuple):
    state: PlacementState
    detail: str
    cause: Scarcity | None = None


class Unplaced(NamedTuple):
    lws: str
    # The key in `LiveLws.groups` or the ordinal. Empty for a Hash replica that has no pod.
    group: str
    # How many of its pods have no node, the missing ones included.
    pods: int
    state: PlacementState
    # For REFUSED and HELPED, what is scarce. For STUCK, NODES if no node matches the pod.
    cause: Scarcity | None
    detail: str
    # The StatefulSet or ReplicaSet that failed to create one of its pods, and is now backing off.
    controller: InvolvedObject | None = None
    # Whether a node autoscaler may still add a node for it.
    may_get_nodes: bool = False


def refused(cause: Scarcity, detail: str) -> Diagnosis:
    return Diagnosis(state=PlacementState.REFUSED, cause=cause, detail=detail)


def waiting(detail: str) -> Diagnosis:
    return Diagnosis(state=PlacementState.WAITING, detail=detail)


def stuck(detail: str) -> Diagnosis:
    return Diagnosis(state=PlacementState.STUCK, detail=detail)


def helped(cause: Scarcity, detail: str) -> Diagnosis:
    return Diagnosis(state=PlacementState.HELPED, cause=cause, detail=detail)


def of_failed_create(event: Event) -> Diagnosis:
    if quota := _QUOTA.search(event.message):
        return refused(Scarcity.QUOTA, f"the ResourceQuota {quota['name']} is used up ({quota['amounts']})")
    if "status unknown for quota" in event.message:
        return waiting("a new ResourceQuota has not been counted yet")
    why = re.sub(r"^.*?(failed error|Error creating): ", "", event.message)
    return stuck(f"the {event.subject.kind} {event.subject.name} cannot create a pod: {why}")


def of_scheduler(pod: Pod) -> Diagnosis:
    """For an Unschedulable pod with no preemption or scale-up under way."""
    # What follows the first sentence is about the remedies that the scheduler tried.
    message = re.split(r"\. (?:no new claims|still not schedulable|preemption:)", pod.placement.message)[0]
    message = message.removesuffix(".") or "the scheduler finds no node for it"
    if "unbound immediate PersistentVolumeClaims" in message:
        return waiting(message)
    if re.search(r'"[^"]+" (not found|is being deleted)', message):
        return stuck(message)
    return of_nodes(message.partition("nodes are available: ")[2], message)


def of_nodes(reasons: str, detail: str) -> Diagnosis:
    """`reasons` is a scheduler's list, such as "2 Insufficient cpu, 1 node(s) were unschedulable"."""
    unsuited = all(map(_WRONG_NODE.search, re.split(r", (?=\d)", reasons)))
    return Diagnosis(
        state=PlacementState.STUCK if unsuited else PlacementState.REFUSED,
        cause=Scarcity.NODES,
        detail=detail,
    )


def room_under_way(pod: Pod, evidence: Evidence, now: float) -> Diagnosis | None:
    """A diagnosis if a preemption or a node scale-up is under way for the pod."""
    if node := pod.placement.nominated_node:
        return helped(Scarcity.NODES, f"room is being made on the node {node}")
    for event in _events_of(pod, evidence):
        if _ends_scale_up(event):
            return None
        adds_node = event.reason == "TriggeredScaleUp" or (
            event.reason == "Nominated" and _NEW_NODE.search(event.message)
        )
        if adds_node and now - event.at < _SCALE_UP_SECONDS:
            return helped(Scarcity.NODES, f"a node is on its way: {event.message}")
    return None


def may_get_node(pod: Pod, evidence: Evidence, now: float) -> bool:
    young = now - seconds_of(pod.placement.created) < _SCALE_UP_DELAY_SECONDS
    return young and not any(map(_ends_scale_up, _events_of(pod, evidence)))


def _events_of(pod: Pod, evidence: Evidence) -> list[Event]:
    # A StatefulSet's pods reuse their names, and Events outlive them.
    return [event for event in evidence.about("Pod", pod.name) if event.subject_uid == pod.uid]


def _ends_scale_up(event: Event) -> bool:
    """Karpenter gives up with FailedScheduling, which kube-scheduler emits too, so check the source."""
    by_karpenter = event.reason == "FailedScheduling" and event.source.startswith(("karpenter", "eks-auto"))
    return by_karpenter or event.reason in ("NotTriggerScaleUp", "FailedScaleUp")
