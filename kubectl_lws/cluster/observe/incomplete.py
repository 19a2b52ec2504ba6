"""Finds the groups that an LWS asks for and that are incomplete: pods are missing, or have no node."""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import Group, Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import ANSWER_SECONDS
from kubectl_lws.model.types import group_size


class IncompleteGroup(NamedTuple):
    live: LiveLws
    group: str
    leader: Pod | None
    # The pods that exist and have no node.
    pending: list[Pod]
    missing: int
    # Why no controller is creating the missing pods yet. Empty if one should be.
    deferred: str


def incomplete_groups(snapshot: Snapshot, now: float) -> Iterator[IncompleteGroup]:
    for live in snapshot.lws.values():
        if live.deleted:
            continue
        if live.hashed:
            led = [key for key, group in live.groups.items() if group.leader]
            found = [each for key in led if (each := _if_incomplete(live, key, live.groups[key], now))]
            spare = live.replicas - len(led)
            # A ReplicaSet with too many leaders is about to remove some, first those without a node.
            yield from sorted(found, key=lambda each: each.leader not in each.pending)[max(0, -spare) :]
            yield from filter(None, (_if_incomplete(live, "", None, now) for _ in range(spare)))
        else:
            ordinals = map(str, range(live.replicas))
            yield from filter(
                None, (_if_incomplete(live, key, live.groups.get(key), now) for key in ordinals)
            )


def _if_incomplete(live: LiveLws, key: str, group: Group | None, now: float) -> IncompleteGroup | None:
    if group and group.ready:
        return None
    leader, pods = (group.leader, group.pods) if group else (None, [])
    # The workers of an earlier leader are about to be deleted, so they do not count.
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
    return IncompleteGroup(
        live=live, group=key, leader=leader, pending=pending, missing=missing, deferred=deferred
    )


def _counts_as_placed(pod: Pod, now: float) -> bool:
    """A pod that no scheduler has looked at for a while is no sign of a shortage, so it counts as placed."""
    placement = pod.placement
    unanswered = not (placement.gates or placement.reason or placement.nominated_node)
    return placement.placed or (unanswered and now - seconds_of(placement.created) > ANSWER_SECONDS)


def _workers_wait(live: LiveLws, leader: Pod) -> bool:
    # With Hash, a leader is Ready only once its workers are, so LWS goes by its containers.
    started = leader.placement.containers_ready if live.hashed else leader.ready
    return live.spec.get("startupPolicy") == "LeaderReady" and not started
