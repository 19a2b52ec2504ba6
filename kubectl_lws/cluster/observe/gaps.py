"""What each issued group lacks: pods that do not exist, and pods that have no node."""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import Group, Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import ANSWER_SECONDS
from kubectl_lws.model.types import group_size


class Gap(NamedTuple):
    """What an issued group lacks."""

    live: LiveLws
    group: str
    leader: Pod | None
    # The pods that exist and have no node.
    pending: list[Pod]
    missing: int
    # Why no controller is trying to create the missing pods yet, if none is.
    deferred: str


def gaps(snapshot: Snapshot, now: float) -> Iterator[Gap]:
    for live in snapshot.lws.values():
        if live.deleted:
            continue
        if live.hashed:
            led = [key for key, group in live.groups.items() if group.leader]
            found = [gap for key in led if (gap := _gap(live, key, live.groups[key], now))]
            spare = live.replicas - len(led)
            # A ReplicaSet that has too many is about to remove these, the leaders without a node first.
            yield from sorted(found, key=lambda gap: gap.leader not in gap.pending)[max(0, -spare) :]
            yield from filter(None, (_gap(live, "", None, now) for _ in range(spare)))
        else:
            ordinals = map(str, range(live.replicas))
            yield from filter(None, (_gap(live, key, live.groups.get(key), now) for key in ordinals))


def _gap(live: LiveLws, key: str, group: Group | None, now: float) -> Gap | None:
    if group and group.ready:
        return None
    leader, pods = (group.leader, group.pods) if group else (None, [])
    # Workers go with their leader, so those of an earlier one are as good as gone.
    own = [pod for pod in pods if leader and not pod.terminating and pod.revision == leader.revision]
    pending = [pod for pod in own if not _counts_as_placed(pod, now)]
    missing = max(0, ((leader and leader.size) or group_size(live.spec)) - len(own))
    deferred = "its earlier pods are terminating" if len(own) < len(pods) else ""
    if leader and len(own) == 1 and _workers_wait(live, leader):
        if not pending:
            return None
        deferred = "its workers wait for their leader"
    if not pending and not missing:
        return None
    return Gap(live=live, group=key, leader=leader, pending=pending, missing=missing, deferred=deferred)


def _counts_as_placed(pod: Pod, now: float) -> bool:
    """A pod that no scheduler answers for is no sign of a shortage."""
    placement = pod.placement
    unanswered = not (placement.gates or placement.reason or placement.nominated_node)
    return placement.placed or (unanswered and now - seconds_of(placement.created) > ANSWER_SECONDS)


def _workers_wait(live: LiveLws, leader: Pod) -> bool:
    # With Hash, a leader is Ready only once its workers are, so LWS goes by its containers.
    started = leader.placement.containers_ready if live.hashed else leader.ready
    return live.spec.get("startupPolicy") == "LeaderReady" and not started
