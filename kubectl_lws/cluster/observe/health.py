"""Decides which old groups and revisions are healthy enough to protect from early removal.

A replacement can take an hour to start, so an unready group that may be back in seconds is kept.
"""

from collections.abc import Mapping
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.lws import LiveLws, Slot
from kubectl_lws.cluster.observe.memory import GroupId, UnreadyPeriod
from kubectl_lws.cluster.observe.pods import Group, Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.trouble import TroubleKind
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.fleet import EARLIER

PATIENCE_SECONDS = 5 * 60
# A kubelet sets Ready=False as it starts a pod. A later transition means that the pod was once Ready.
_FIRST_REPORT_SECONDS = 5
_CRASHES = 2


class Downtime(NamedTuple):
    """How long one group has not been Ready."""

    since: float
    # Whether it is down for good, so that removing it costs no capacity.
    lasting: bool


def unready_periods(
    snapshot: Snapshot, before: Mapping[GroupId, UnreadyPeriod]
) -> dict[GroupId, UnreadyPeriod]:
    periods = {}
    for live in snapshot.lws.values():
        for slot in live.slots:
            if not slot.ready:
                key, pods = GroupId(lws=live.name, group=slot.group), live.pods_of(slot)
                period = before.get(key, UnreadyPeriod(since=snapshot.at))
                if any(
                    pod.restarts or (pod.trouble and pod.trouble.kind is TroubleKind.CONTAINER_EXITED)
                    for pod in pods
                ):
                    period = period._replace(
                        crashed=period.crashed | {pod.uid for pod in pods if pod.is_leader}
                    )
                periods[key] = period
    return periods


def downtime(pods: list[Pod], period: UnreadyPeriod | None, now: float, deadline: float) -> Downtime:
    """`deadline` is how long a group may take to start."""
    unready = [pod for pod in pods if not pod.ready]
    since = min((seconds_of(pod.changed) for pod in unready), default=period.since if period else now)
    if period and period.crashed:
        since = min(since, period.since)
    crashing = any(pod.crash_looping or pod.given_up for pod in pods) or bool(
        period and len(period.crashed) >= _CRASHES
    )
    starting = all(map(_is_starting, unready)) and not (period and period.crashed)
    return Downtime(
        since=since, lasting=crashing or now - since >= (deadline if starting else PATIENCE_SECONDS)
    )


def was_ready(pod: Pod) -> bool:
    """Whether it has been Ready, and no longer is."""
    later = seconds_of(pod.changed) - seconds_of(pod.started) > _FIRST_REPORT_SECONDS
    return later and not pod.ready and not pod.terminating


def ready_since(group: Group, snapshot: Snapshot) -> float:
    """When a Ready group became Ready, at the latest. This does not rely on any node's clock."""
    if (known := snapshot.memory.ready_since.get(group.readiness)) is not None:
        return known
    # Timestamps are truncated to seconds, so round up.
    return min(snapshot.at, seconds_of(max(pod.reported for pod in group.pods)) + 1)


def ready_for(group: Group, snapshot: Snapshot) -> float:
    return snapshot.at - ready_since(group, snapshot)


def _is_starting(pod: Pod) -> bool:
    troubled = (
        pod.restarts or pod.terminating or (pod.trouble and pod.trouble.kind is not TroubleKind.PENDING)
    )
    return not troubled and abs(seconds_of(pod.changed) - seconds_of(pod.started)) <= _FIRST_REPORT_SECONDS


def _routed_slots(live: LiveLws, lives: list[LiveLws], dset: DisaggregatedSet) -> list[Slot]:
    """The slots of `live`, each with the revision label by which routers would pair its group."""
    slots = live.slots
    if all(role.revision != live.revision for role in dset.roles):
        # Manual edits to an old revision do not matter, since its groups are going anyway.
        slots = [slot._replace(revision=slot.revision.removesuffix("*")) for slot in slots]
    # If an LWS's last old group was evicted, no pod shows its revision, so take it from the other roles.
    lowest = (other.slots[0].revision for other in lives if other.slots and other.revision == live.revision)
    name = next((name for name in lowest if name not in (live.revision, EARLIER)), EARLIER)
    return [slot._replace(revision=name) if slot.revision == EARLIER else slot for slot in slots]


class SliceHealth:
    """Which revisions of one slice serve or have served, and how long each unready group has been down."""

    def __init__(
        self, dset: DisaggregatedSet, lives: list[LiveLws], snapshot: Snapshot, record: Record
    ) -> None:
        self.slots = {live.name: _routed_slots(live, lives, dset) for live in lives}
        self._dset, self._record, self._now = dset, record, snapshot.at
        # By revision: the roles that have a Ready group, and when each role last had one.
        self._ready: dict[str, set[str]] = {}
        self._last_ready: dict[str, dict[str, float]] = {}
        self.downtimes: dict[GroupId, Downtime] = {}
        for live in lives:
            role = dset.parent_of(live.role)
            for slot in self.slots[live.name]:
                roles = self._last_ready.setdefault(slot.revision, {})
                if slot.ready:
                    self._ready.setdefault(slot.revision, set()).add(role)
                    roles[role] = self._now
                    continue
                key = GroupId(lws=live.name, group=slot.group)
                period, deadline = snapshot.memory.unready.get(key), dset.options.progress_deadline
                down = self.downtimes[key] = downtime(live.pods_of(slot), period, self._now, deadline)
                roles[role] = max(down.since, roles.get(role, 0))

    def _roles(self, revision: str) -> set[str]:
        own = {role.parent for role in self._dset.roles if role.revision == revision and role.replicas != 0}
        sizes = self._record.sizes.get(revision, {})
        recorded = {self._dset.parent_of(role) for role, groups in sizes.items() if groups}
        return own or recorded or set(self._last_ready[revision])

    @property
    def complete(self) -> set[str]:
        """The revisions that have a Ready group of every role."""
        return {revision for revision, roles in self._ready.items() if self._roles(revision) <= roles}

    @property
    def served(self) -> set[str]:
        """The revisions that serve now, or are known or presumed to have served before."""
        record = self._record
        ended = (e for e in record.history if e.completed_as or e.outcome == Phase.PINNED)
        presumed = {revision for entry in ended for revision in entry.revision.split(",")}.union(self._ready)
        return self.complete.union(
            name for name in self._last_ready if record.served.get(name, name in presumed)
        )

    @property
    def protected(self) -> frozenset[str]:
        """The revisions whose Ready groups may be removed only within the budget."""
        last = self._record.history[-1] if self._record.history else None
        began = (
            seconds_of(last.time)
            if last and last.time and last.revision == self._dset.revision
            else self._now
        )
        replaced = all(role.revision in self.complete for role in self._dset.roles if role.lockstep)
        before = (self._now if replaced else began) - PATIENCE_SECONDS
        return frozenset(
            revision
            for revision in self.served
            if min(self._last_ready[revision].get(role, 0) for role in self._roles(revision)) > before
        )
