"""A set's roles counted from its pods, and the one reason why it is or is not available."""

from enum import StrEnum
from typing import NamedTuple

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.status.desired import Desired, desired_of
from kubectl_lws.cluster.status.outage import outage
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import series


class StatusReason(StrEnum):
    """The `reason` of the conditions."""

    AVAILABLE = "AllRolesReady"
    IN_PROGRESS = "RolloutInProgress"
    BLOCKED = "RolloutBlocked"
    PAUSED = "RolloutPaused"
    PINNED = "RolloutPinned"
    FAILED = "RolloutFailed"
    DEGRADED = "Degraded"


BAD_REASONS = (StatusReason.FAILED, StatusReason.DEGRADED)
_STOPPED: dict[str, StatusReason] = {
    Phase.PAUSED: StatusReason.PAUSED,
    Phase.PINNED: StatusReason.PINNED,
    Phase.FAILED: StatusReason.FAILED,
}


class RoleStatus(NamedTuple):
    """Groups, summed over slices and revisions."""

    name: str
    desired: int
    replicas: int
    ready: int
    updated: int


class Verdict(NamedTuple):
    reason: StatusReason
    message: str


class Summary(NamedTuple):
    snapshot: Snapshot
    record: Record
    desired: Desired
    roles: list[RoleStatus]
    verdict: Verdict

    @property
    def available(self) -> bool:
        return self.verdict.reason is StatusReason.AVAILABLE


def summarise(snapshot: Snapshot, record: Record, dset: DisaggregatedSet | None = None) -> Summary:
    """`dset` is the set that is being applied, if the caller knows it."""
    record = record if record.generation or snapshot.upstream else snapshot.record_from_lws()
    desired = desired_of(snapshot, record, dset)
    roles = [_count(snapshot, desired, name) for name in desired.roles]
    verdict = _verdict(snapshot, record, desired, roles)
    return Summary(snapshot=snapshot, record=record, desired=desired, roles=roles, verdict=verdict)


def _count(snapshot: Snapshot, desired: Desired, name: str) -> RoleStatus:
    role, replicas, ready, updated = desired.roles[name], 0, 0, 0
    for live in snapshot.lws.values():
        for group in live.groups.values() if live.role == name else ():
            if group.leader:
                replicas += 1
                ready += group.ready
                updated += live.revision_of(group.leader) == role.revision
    wanted = role.replicas * desired.slices
    return RoleStatus(name=name, desired=wanted, replicas=replicas, ready=ready, updated=updated)


def _verdict(snapshot: Snapshot, record: Record, desired: Desired, roles: list[RoleStatus]) -> Verdict:
    behind = [role.name for role in roles if not role.desired == role.replicas == role.ready == role.updated]
    # Ready pods do not make a release that is still to pass its gates, or that has failed one.
    on_trial = record.trial is not None and bool(record.tallies or record.rejection or not record.generation)
    if roles and not behind and not on_trial:
        message = "every role has its desired groups, all Ready and updated"
        return Verdict(reason=StatusReason.AVAILABLE, message=message)
    if lost := outage(snapshot, record, desired):
        return Verdict(reason=StatusReason.DEGRADED, message=lost)
    waiting = f"waiting for {series(behind) or ('its checks' if on_trial else 'its LWS')}"
    if snapshot.upstream:
        message = f"{waiting}; the upstream controller runs this set"
        return Verdict(reason=StatusReason.IN_PROGRESS, message=message)
    if record.phase in _STOPPED:
        return Verdict(reason=_STOPPED[record.phase], message=record.message)
    if record.blocked:
        return Verdict(reason=StatusReason.BLOCKED, message=record.message)
    held = any(live.partition and not live.released for live in snapshot.lws.values())
    if record.finished and held and all(role.desired == role.ready for role in roles):
        return Verdict(reason=StatusReason.PINNED, message="a partition holds groups on an earlier revision")
    return Verdict(reason=StatusReason.IN_PROGRESS, message=waiting)
