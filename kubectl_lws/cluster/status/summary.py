"""A set's roles counted from its pods, and the one reason why it is or is not available."""

from enum import StrEnum
from typing import NamedTuple

from kubectl_lws.cluster.observe.health import was_ready
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.status.desired import Desired, desired_of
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


class Availability(NamedTuple):
    reason: StatusReason
    message: str


class Summary(NamedTuple):
    snapshot: Snapshot
    record: Record
    desired: Desired
    roles: list[RoleStatus]
    verdict: Availability
    # The autoscalers that a killed driver has left unable to add groups. Only `status` looks for them.
    autoscalers_off: tuple[str, ...] = ()
    # How the LWS differ from the set as last applied. Only `status` looks for that too.
    drift: tuple[str, ...] = ()

    @property
    def available(self) -> bool:
        return self.verdict.reason is StatusReason.AVAILABLE


def summarise(snapshot: Snapshot, record: Record, dset: DisaggregatedSet | None = None) -> Summary:
    """`dset` is the set that is being applied, if the caller knows it."""
    record = record if record.generation or snapshot.upstream else snapshot.record_from_lws()
    desired = desired_of(snapshot, record, dset)
    roles = [_count(snapshot, desired, name) for name in desired.roles]
    verdict = _availability(snapshot, record, desired, roles)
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


def _availability(
    snapshot: Snapshot, record: Record, desired: Desired, roles: list[RoleStatus]
) -> Availability:
    behind = [role.name for role in roles if not role.desired == role.replicas == role.ready == role.updated]
    # Even with every pod Ready, a release is not available until it has passed its gates.
    is_unproven = record.analysis is not None and bool(
        record.check_results or record.rejection or not record.generation
    )
    if roles and not behind and not is_unproven:
        message = "every role has its desired groups, all Ready and updated"
        return Availability(reason=StatusReason.AVAILABLE, message=message)
    if lost := _outage(snapshot, record, desired):
        return Availability(reason=StatusReason.DEGRADED, message=lost)
    waiting = f"waiting for {series(behind) or ('its checks' if is_unproven else 'its LWS')}"
    if snapshot.upstream:
        message = f"{waiting}; the upstream controller runs this set"
        return Availability(reason=StatusReason.IN_PROGRESS, message=message)
    if record.phase in _STOPPED:
        return Availability(reason=_STOPPED[record.phase], message=record.message)
    if record.blocked:
        return Availability(reason=StatusReason.BLOCKED, message=record.message)
    held = any(live.partition and not live.released for live in snapshot.lws.values())
    if record.finished and held and all(role.desired == role.ready for role in roles):
        return Availability(
            reason=StatusReason.PINNED, message="a partition holds groups on an earlier revision"
        )
    return Availability(reason=StatusReason.IN_PROGRESS, message=waiting)


def _outage(snapshot: Snapshot, record: Record, desired: Desired) -> str | None:
    """Describes the groups or LWS that have been lost, if no rollout is under way to explain it."""
    lives = [live for live in snapshot.lws.values() if not live.deleted]
    # After a plain `kubectl apply`, LWS replaces the groups itself.
    if not record.finished or snapshot.upstream or any(live.released for live in lives):
        return None
    lost = []
    for name, role in desired.roles.items():
        own = [live for live in lives if live.role == name]
        ready = sum(group.ready for live in own for group in live.groups.values())
        wanted = role.replicas * desired.slices
        if missing := desired.slices - len({live.slice for live in own if live.slice < desired.slices}):
            if record.generation:
                where = f" in {missing} of the slices" if desired.slices > 1 else ""
                lost.append(f"{name} has lost its LWS{where}")
        elif ready < wanted and _has_lost(
            own, ready, record.sizes.get(role.revision, {}).get(name, 0) * desired.slices
        ):
            lost.append(f"{name} has {ready} of {wanted} groups Ready")
    return series(lost) or None


def _has_lost(own: list[LiveLws], ready: int, rolled_out: int) -> bool:
    """Tells lost groups from those that an autoscaler has added since the rollout, and are still starting."""
    if any(pod.failing or was_ready(pod) for live in own for pod in live.pods):
        return True
    return ready < min(rolled_out, sum(live.replicas for live in own) or rolled_out)
