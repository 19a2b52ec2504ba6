"""The scheduling state of a pod, as far as the pod itself shows it."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.objects import Obj, annotations_of, labels_of
from kubectl_lws.text import one_line

DETAIL_WIDTH = 200
# The lowest possible pod-deletion-cost. It also tells our value from one that a user set.
REMOVE_FIRST = str(-(2**31))


class Placement(NamedTuple):
    node: str
    phase: str
    created: str
    containers_ready: bool
    # Whether we have set REMOVE_FIRST on it, so that its ReplicaSet removes it at the next scale-down.
    marked: bool
    gates: tuple[str, ...] = ()
    # From the PodScheduled condition, while that is False.
    reason: str = ""
    message: str = ""
    nominated_node: str = ""
    # Kueue's LocalQueue and Workload.
    queue: str = ""
    workload: str = ""

    @property
    def placed(self) -> bool:
        return bool(self.node) or self.phase != "Pending"


def digest_placement(pod: Obj) -> Placement:
    spec, status = pod["spec"], pod.get("status") or {}
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    placement = Placement(
        node=spec.get("nodeName", ""),
        phase=status.get("phase", "Pending"),
        created=pod["metadata"]["creationTimestamp"],
        containers_ready=conditions.get("ContainersReady", {}).get("status") == "True",
        marked=annotations_of(pod).get(keys.DELETION_COST) == REMOVE_FIRST,
    )
    if placement.placed:
        return placement
    scheduled = conditions.get("PodScheduled", {})
    refusal = scheduled if scheduled.get("status") == "False" else {}
    # Kueue names the Workload in a label or in an annotation, depending on its version.
    marks = {**labels_of(pod), **annotations_of(pod)}
    return placement._replace(
        gates=tuple(gate["name"] for gate in spec.get("schedulingGates") or ()),
        reason=refusal.get("reason", ""),
        message=one_line(refusal.get("message", ""), 4 * DETAIL_WIDTH),
        nominated_node=status.get("nominatedNodeName", ""),
        queue=marks.get(keys.KUEUE_QUEUE, ""),
        workload=marks.get(keys.KUEUE_WORKLOAD, ""),
    )
