"""Keeps the driver's memory of the groups from pass to pass, and judges when a refusal stands."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.evidence_reader import EvidenceReader
from kubectl_lws.cluster.observe.health import ready_since, unready_periods
from kubectl_lws.cluster.observe.memory import GroupId, Memory, Turn
from kubectl_lws.cluster.observe.scheduling import unplaced
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import ANSWER_SECONDS, PlacementState, Unplaced
from kubectl_lws.cluster.write.quota_backoff import QuotaBackoff
from kubectl_lws.rollout.rules.room import Shortage


class Tracker:
    def __init__(self, api: Api, namespace: str, warn: Callable[[str], None]) -> None:
        self._evidence, self._backoff = EvidenceReader(api, warn), QuotaBackoff(api, namespace, warn)
        self.memory = Memory()

    def follow(self, snapshot: Snapshot, turn: Turn) -> Snapshot:
        """The snapshot with its memory."""
        snapshot = self._evidence.follow(snapshot)
        self.memory = replace(updated(self.memory, snapshot), turn=turn)
        self._backoff.retry(group for group in self.memory.unplaced if group.state is PlacementState.REFUSED)
        return replace(snapshot, memory=self.memory)

    def room_freed(self) -> None:
        """The scheduler's earlier refusals say nothing of the room that there is now."""
        self.memory = replace(self.memory, refused_since={})

    def remember(self, shortages: tuple[Shortage, ...]) -> None:
        self.memory = replace(self.memory, shortages=shortages)

    def remember_refusal(self, role: str, size: int) -> None:
        self.memory = replace(self.memory, refused_sizes={**self.memory.refused_sizes, role: size})

    def remember_unfit(self, role: str, size: int) -> None:
        self.memory = replace(self.memory, unfit_targets={**self.memory.unfit_targets, role: size})


def updated(memory: Memory, snapshot: Snapshot) -> Memory:
    now = snapshot.at
    groups = [group for group in unplaced(snapshot, now) if not _waits_for_lost_node(group, snapshot)]
    refused = (
        GroupId(lws=group.lws, group=group.group) for group in groups if group.state is PlacementState.REFUSED
    )
    before = {} if _is_freeing_room(snapshot) else memory.refused_since
    since = {key: before.get(key, now) for key in refused}
    ready = (group for live in snapshot.lws.values() for group in live.groups.values() if group.ready)
    remembering = replace(snapshot, memory=memory)
    return replace(
        memory,
        unready=unready_periods(snapshot, memory.unready),
        ready_since={group.readiness: ready_since(group, remembering) for group in ready},
        unplaced=tuple(groups),
        refused_since=since,
        refusals_stand=all(now - start >= ANSWER_SECONDS for start in since.values()),
    )


def _waits_for_lost_node(group: Unplaced, snapshot: Snapshot) -> bool:
    """Whether it waits for a predecessor on a lost node. That may take for ever, and is no matter of room."""
    present = snapshot.lws[group.lws].groups.get(group.group)
    return present is not None and any(pod.is_overdue(snapshot.at) for pod in present.pods)


def _is_freeing_room(snapshot: Snapshot) -> bool:
    """A pod that comes back as it was, as in a crash loop, frees none."""
    terminating = [pod for pod in snapshot.pods if pod.terminating and not pod.is_overdue(snapshot.at)]
    lives = snapshot.lws.values() if terminating else ()
    returning = {pod.uid for live in lives for slot in live.slots for pod in live.pods_of(slot)}
    return any(pod.uid not in returning for pod in terminating)
