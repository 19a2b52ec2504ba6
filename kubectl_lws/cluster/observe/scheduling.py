"""Which groups have pods without a node, and why.

This describes one moment. The caller decides whether a refusal has lasted long enough to act on.
"""

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe import kueue, volcano
from kubectl_lws.cluster.observe.evidence import Event, Evidence
from kubectl_lws.cluster.observe.incomplete import IncompleteGroup, incomplete_groups
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.placement import DETAIL_WIDTH
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import (
    ANSWER_SECONDS,
    Diagnosis,
    Scarcity,
    Unplaced,
    may_get_node,
    of_failed_create,
    of_scheduler,
    refused,
    room_under_way,
    stuck,
    waiting,
)
from kubectl_lws.model.resources import group_requests
from kubectl_lws.text import one_line


def unplaced(snapshot: Snapshot, now: float) -> list[Unplaced]:
    """`now` is in Unix seconds. Quotas, queues and node scale-ups show only in `snapshot.evidence`."""
    return [_explain(incomplete, snapshot.evidence, now) for incomplete in incomplete_groups(snapshot, now)]


def _explain(incomplete: IncompleteGroup, evidence: Evidence, now: float) -> Unplaced:
    diagnoses = [
        diagnosis for pod in incomplete.pending if (diagnosis := _of_pod(incomplete, pod, evidence, now))
    ]
    failure = _failed_create(incomplete, evidence) if incomplete.missing and not incomplete.deferred else None
    if failure:
        diagnoses.insert(0, of_failed_create(failure))
    elif incomplete.missing and (not diagnoses or incomplete.leader not in incomplete.pending):
        diagnoses.insert(0, waiting(incomplete.deferred or "its pods are being created"))
    worst = max(
        diagnoses, key=lambda diagnosis: diagnosis.state.value, default=waiting("it is being scheduled")
    )
    return Unplaced(
        lws=incomplete.live.name,
        group=incomplete.group,
        pods=len(incomplete.pending) + incomplete.missing,
        state=worst.state,
        cause=worst.cause,
        detail=one_line(worst.detail, DETAIL_WIDTH),
        controller=failure.subject if failure else None,
        may_get_nodes=worst.cause is Scarcity.NODES
        and any(may_get_node(pod, evidence, now) for pod in incomplete.pending),
    )


def _of_pod(incomplete: IncompleteGroup, pod: Pod, evidence: Evidence, now: float) -> Diagnosis | None:
    placement = pod.placement
    if placement.gates:
        return _of_scheduling_gates(pod, evidence, now)
    of_gang = (
        volcano.of_volcano(pod, group_requests(incomplete.live.spec), evidence)
        if volcano.has_gang_message(pod)
        else None
    )
    # A new node would not help a gang whose queue is full.
    queued = of_gang and of_gang.cause is Scarcity.QUEUE and not of_gang.detail.endswith(volcano.UNSURE)
    if not queued and (room_coming := room_under_way(pod, evidence, now)):
        return room_coming
    if placement.reason not in ("Unschedulable", "Schedulable", "Undetermined"):
        return waiting(f"no scheduler has placed {pod.name} yet")
    # A gang scheduler refuses a gang that lacks pods, however much room there is.
    if incomplete.missing and _is_gang_incomplete(incomplete, pod):
        return waiting(incomplete.deferred or "its pods are being created")
    if volcano.has_gang_message(pod):
        return of_gang
    return of_scheduler(pod) if placement.reason == "Unschedulable" else None


def _is_gang_incomplete(incomplete: IncompleteGroup, pod: Pod) -> bool:
    """If LWS creates the workers only after the leader, the leader alone is a complete gang."""
    exclusive = keys.EXCLUSIVE_TOPOLOGY in incomplete.live.obj["metadata"].get("annotations", {})
    leader_first = exclusive or incomplete.live.spec.get("startupPolicy") == "LeaderReady"
    return bool(pod.pod_group) and not leader_first


def _of_scheduling_gates(pod: Pod, evidence: Evidence, now: float) -> Diagnosis:
    gates = pod.placement.gates
    known = (kueue.ADMISSION_GATE, kueue.TOPOLOGY_GATE, volcano.QUEUE_GATE)
    if foreign := [gate for gate in gates if gate not in known and not gate.startswith(keys.LWS_PREFIX)]:
        return stuck(f"{pod.name} is scheduling-gated by {', '.join(foreign)}")
    if kueue.ADMISSION_GATE in gates:
        return kueue.of_kueue(pod, evidence, now)
    if volcano.QUEUE_GATE in gates and now - seconds_of(pod.placement.created) > ANSWER_SECONDS:
        return refused(
            Scarcity.QUEUE, f"the Volcano queue {volcano.queue_of(pod, evidence)} has not admitted it"
        )
    return waiting(f"{pod.name} is scheduling-gated by {', '.join(gates)}")


def _failed_create(incomplete: IncompleteGroup, evidence: Evidence) -> Event | None:
    """The last FailedCreate Event of the controller that should create the group's missing pod.

    After 25 Events on one object, a controller records only one every five minutes. So a quota's refusal
    counts for as long as a pod is missing, even if newer pods have been created since.
    """
    live = incomplete.live
    if incomplete.leader:
        events, created = (
            evidence.about("StatefulSet", incomplete.leader.name),
            incomplete.leader.placement.created,
        )
    else:
        created = live.obj["metadata"]["creationTimestamp"]
        events = _of_replica_sets(live, evidence) if live.hashed else evidence.about("StatefulSet", live.name)
    last = max((e for e in events if e.reason == "FailedCreate"), key=lambda event: event.at, default=None)
    if last is None or last.at < seconds_of(created):
        return None
    made = [
        pod for pod in live.pods if (pod.group == incomplete.group if incomplete.leader else pod.is_leader)
    ]
    outdated = any(seconds_of(pod.placement.created) > last.at for pod in made)
    return None if outdated and of_failed_create(last).cause is not Scarcity.QUOTA else last


def _of_replica_sets(live: LiveLws, evidence: Evidence) -> list[Event]:
    return [
        event
        for subject, events in evidence.events.items()
        if subject.kind == "ReplicaSet" and subject.name.rpartition("-")[0] == live.name
        for event in events
    ]
