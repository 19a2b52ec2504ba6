"""Which issued groups are not on nodes, and why.

This reports one moment. Whether a refusal has lasted long enough to act on is for the caller to judge.
"""

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe import kueue, volcano
from kubectl_lws.cluster.observe.evidence import Event, Evidence
from kubectl_lws.cluster.observe.gaps import Gap, gaps
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.placement import DETAIL_WIDTH
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import (
    ANSWER_SECONDS,
    Diagnosis,
    Scarcity,
    Unplaced,
    help_for,
    may_get_node,
    of_failed_create,
    of_scheduler,
    refused,
    stuck,
    waiting,
)
from kubectl_lws.model.resources import group_requests
from kubectl_lws.text import one_line


def unplaced(snapshot: Snapshot, now: float) -> list[Unplaced]:
    """`now` is in Unix seconds. Quotas, queues and node scale-ups show only in `snapshot.evidence`."""
    return [_explain(gap, snapshot.evidence, now) for gap in gaps(snapshot, now)]


def _explain(gap: Gap, evidence: Evidence, now: float) -> Unplaced:
    verdicts = [verdict for pod in gap.pending if (verdict := _of_pod(gap, pod, evidence, now))]
    failure = _failed_create(gap, evidence) if gap.missing and not gap.deferred else None
    if failure:
        verdicts.insert(0, of_failed_create(failure))
    elif gap.missing and (not verdicts or gap.leader not in gap.pending):
        verdicts.insert(0, waiting(gap.deferred or "its pods are being created"))
    worst = max(verdicts, key=lambda verdict: verdict.state.value, default=waiting("it is being scheduled"))
    return Unplaced(
        lws=gap.live.name,
        group=gap.group,
        pods=len(gap.pending) + gap.missing,
        state=worst.state,
        cause=worst.cause,
        detail=one_line(worst.detail, DETAIL_WIDTH),
        controller=failure.subject if failure else None,
        may_get_nodes=worst.cause is Scarcity.NODES
        and any(may_get_node(pod, evidence, now) for pod in gap.pending),
    )


def _of_pod(gap: Gap, pod: Pod, evidence: Evidence, now: float) -> Diagnosis | None:
    placement = pod.placement
    if placement.gates:
        return _of_gates(pod, evidence, now)
    of_gang = (
        volcano.of_volcano(pod, group_requests(gap.live.spec), evidence)
        if volcano.speaks_of_gang(pod)
        else None
    )
    # No new node helps a gang whose queue is full.
    queued = of_gang and of_gang.cause is Scarcity.QUEUE and not of_gang.detail.endswith(volcano.UNSURE)
    if not queued and (help_coming := help_for(pod, evidence, now)):
        return help_coming
    if placement.reason not in ("Unschedulable", "Schedulable", "Undetermined"):
        return waiting(f"no scheduler has placed {pod.name} yet")
    # A gang scheduler refuses a gang that lacks pods, however much room there is.
    if gap.missing and _is_gang_incomplete(gap, pod):
        return waiting(gap.deferred or "its pods are being created")
    if volcano.speaks_of_gang(pod):
        return of_gang
    return of_scheduler(pod) if placement.reason == "Unschedulable" else None


def _is_gang_incomplete(gap: Gap, pod: Pod) -> bool:
    """Where LWS makes the workers only after the leader, the gang's minimum is the leader alone."""
    exclusive = keys.EXCLUSIVE_TOPOLOGY in gap.live.obj["metadata"].get("annotations", {})
    leader_first = exclusive or gap.live.spec.get("startupPolicy") == "LeaderReady"
    return bool(pod.pod_group) and not leader_first


def _of_gates(pod: Pod, evidence: Evidence, now: float) -> Diagnosis:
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


def _failed_create(gap: Gap, evidence: Evidence) -> Event | None:
    """The last failure of the controller that owes the group a pod.

    After 25 Events on one object, a controller records only one in five minutes. So a quota's refusal stands
    for as long as a pod is missing, even if the quota has let others through since.
    """
    live = gap.live
    if gap.leader:
        events, born = evidence.about("StatefulSet", gap.leader.name), gap.leader.placement.created
    else:
        born = live.obj["metadata"]["creationTimestamp"]
        events = _of_replica_sets(live, evidence) if live.hashed else evidence.about("StatefulSet", live.name)
    last = max((e for e in events if e.reason == "FailedCreate"), key=lambda event: event.at, default=None)
    if last is None or last.at < seconds_of(born):
        return None
    made = [pod for pod in live.pods if (pod.group == gap.group if gap.leader else pod.is_leader)]
    outdated = any(seconds_of(pod.placement.created) > last.at for pod in made)
    return None if outdated and of_failed_create(last).cause is not Scarcity.QUOTA else last


def _of_replica_sets(live: LiveLws, evidence: Evidence) -> list[Event]:
    return [
        event
        for subject, events in evidence.events.items()
        if subject.kind == "ReplicaSet" and subject.name.rpartition("-")[0] == live.name
        for event in events
    ]
