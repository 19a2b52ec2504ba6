"""Keeps the driver's memory of the groups from pass to pass, and judges when a refusal stands."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.evidence import seconds_of
from kubectl_lws.cluster.observe.health import spells_of
from kubectl_lws.cluster.observe.inquiry import Inquiry
from kubectl_lws.cluster.observe.memory import GroupId, Memory, Turn
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.scheduling import unplaced
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.verdicts import ANSWER_SECONDS, State, Unplaced
from kubectl_lws.cluster.write.retries import Retries
from kubectl_lws.rollout.rules.room import Shortage

# A pod that is still there this long after its grace period has ended is on a lost node, and frees nothing.
_OVERDUE_SECONDS = 30


class Tracker:
    def __init__(self, api: Api, namespace: str, warn: Callable[[str], None]) -> None:
        self._inquiry, self._retries = Inquiry(api, warn), Retries(api, namespace, warn)
        self.memory = Memory()

    def follow(self, snapshot: Snapshot, turn: Turn) -> Snapshot:
        """The snapshot with its memory."""
        snapshot = self._inquiry.follow(snapshot)
        self.memory = replace(updated(self.memory, snapshot), turn=turn)
        self._retries.retry(group for group in self.memory.unplaced if group.state is State.REFUSED)
        return replace(snapshot, memory=self.memory)

    def room_freed(self) -> None:
        """The scheduler's earlier refusals say nothing of the room that there is now."""
        self.memory = replace(self.memory, refused_since={})

    def remember(self, shortages: tuple[Shortage, ...]) -> None:
        self.memory = replace(self.memory, shortages=shortages)


def updated(memory: Memory, snapshot: Snapshot) -> Memory:
    now = snapshot.at
    groups = [group for group in unplaced(snapshot, now) if not _is_stranded(group, snapshot)]
    refused = (GroupId(lws=group.lws, group=group.group) for group in groups if group.state is State.REFUSED)
    before = {} if _is_freeing_room(snapshot) else memory.refused_since
    since = {key: before.get(key, now) for key in refused}
    spells = spells_of(snapshot, memory.spells)
    ready_since = {**memory.ready_since, **dict.fromkeys(memory.spells, now)}
    return replace(
        memory,
        spells=spells,
        ready_since={
            key: at for key, at in ready_since.items() if key not in spells and key.lws in snapshot.lws
        },
        unplaced=tuple(groups),
        refused_since=since,
        refusals_stand=all(now - start >= ANSWER_SECONDS for start in since.values()),
    )


def _is_overdue(pod: Pod, now: float) -> bool:
    return pod.terminating and now > seconds_of(pod.deadline) + _OVERDUE_SECONDS


def _is_stranded(group: Unplaced, snapshot: Snapshot) -> bool:
    """Whether it waits for a predecessor on a lost node. That may take for ever, and is no matter of room."""
    present = snapshot.lws[group.lws].groups.get(group.group)
    return present is not None and any(_is_overdue(pod, snapshot.at) for pod in present.pods)


def _is_freeing_room(snapshot: Snapshot) -> bool:
    """A pod that comes back as it was, as in a crash loop, frees none."""
    terminating = [pod for pod in snapshot.pods if pod.terminating and not _is_overdue(pod, snapshot.at)]
    lives = snapshot.lws.values() if terminating else ()
    returning = {pod.uid for live in lives for slot in live.slots for pod in live.pods_of(slot)}
    return any(pod.uid not in returning for pod in terminating)
