"""Why Volcano does not place a gang.

If Volcano tried nodes, the pod's condition has the reason. But a full queue and a full cluster both give only
"pod group is not ready", and it takes the Queue or the PodGroup's Events to tell them apart.
"""

from kubectl_lws.cluster.observe.evidence import Evidence
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.unplaced import Diagnosis, Scarcity, helped, of_nodes, refused, stuck
from kubectl_lws.manifests import quantity
from kubectl_lws.model.resources import Requests
from kubectl_lws.objects import Obj, dig

# Volcano can hold a pod behind this until its queue has room.
QUEUE_GATE = "scheduling.volcano.sh/queue-allocation-gate"
# Appended to the message when the Queue could not be read.
UNSURE = ", or the cluster is full"


def has_gang_message(pod: Pod) -> bool:
    """Whether the pod's PodScheduled message is Volcano's, and is about the whole gang."""
    return pod.placement.message.startswith("pod group is") or _could_run(pod)


def _could_run(pod: Pod) -> bool:
    return "can possibly be assigned to" in pod.placement.message


def queue_of(pod: Pod, evidence: Evidence) -> str:
    return dig(evidence.pod_groups.get(pod.pod_group or ""), "spec", "queue") or ""


def of_volcano(pod: Pod, wanted: Requests, evidence: Evidence) -> Diagnosis | None:
    """`wanted` is what the pod's group asks for. None for a pod that only waits for the rest of its gang."""
    if _could_run(pod):
        released = "once resource is released" in pod.placement.message
        return helped(Scarcity.NODES, "it gets the room of pods that are terminating") if released else None
    _, _, origin = pod.placement.message.partition("Origin reason is")
    if "nodes are unavailable" in origin:
        detail = origin.partition(": ")[2].removesuffix(".")
        return of_nodes(detail.rpartition("nodes are unavailable: ")[2], detail)
    name = queue_of(pod, evidence)
    called = f"the Volcano queue {name}" if name else "its Volcano queue"
    if queue := evidence.queues.get(name):
        return _of_queue(queue, called, wanted)
    # These Events are about admission to the queue, so they are out of date once the gang is admitted.
    if dig(evidence.pod_groups.get(pod.pod_group or ""), "status", "phase") == "Pending":
        for event in evidence.about("PodGroup", pod.pod_group or ""):
            if event.message.startswith("queue resource quota insufficient"):
                return refused(Scarcity.QUEUE, f"{called} is at its limit")
            if event.message.startswith("resource in cluster is overused"):
                return refused(Scarcity.NODES, "Volcano finds the cluster full")
    return refused(Scarcity.QUEUE, f"{called} is at its limit{UNSURE}")


def _of_queue(queue: Obj, called: str, wanted: Requests) -> Diagnosis:
    if (state := dig(queue, "status", "state")) != "Open":
        return stuck(f"{called} is {state or 'not open'}")
    allocated = dig(queue, "status", "allocated") or {}
    for resource, limit in (dig(queue, "spec", "capability") or {}).items():
        used = allocated.get(resource, 0)
        if resource in wanted and _nanos(used) + wanted[resource][0] > _nanos(limit):
            return refused(Scarcity.QUEUE, f"{called} is at its limit ({used} of {limit} {resource} in use)")
    return refused(Scarcity.NODES, f"the cluster is full, or {called} has had its share of it")


def _nanos(amount: str | int) -> int:
    nanos, _ = quantity.parse(str(amount))
    return nanos
