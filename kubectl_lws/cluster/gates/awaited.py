"""Tells a wait for the release from a wait for the cluster. Only the first can get a release rejected."""

from kubectl_lws.cluster.observe.fleet import awaits_min_ready
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState, Unplaced
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.model.resources import group_requests
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.rollout.groups.demand import demand_of


def awaited(dset: DisaggregatedSet, snapshot: Snapshot, record: Record, reason: Reason) -> frozenset[str]:
    """The new groups that have all that they need from the cluster and are not available, and the checks."""
    found = {"checks"} if reason is Reason.UNANSWERED else set()
    # A group that keeps crashing has no pods for part of the time, and with Hash identity no lasting name.
    if any(failures.count > 1 for failures in record.failures):
        found.add("failing groups")
    for index in range(dset.slices):
        for role in dset.roles:
            live = snapshot.lws.get(dset.lws_name(index, role))
            if live and live.revision == role.revision:
                found.update(f"{live.name}-{group}" for group in _groups(dset, role, live, snapshot, record))
    return frozenset(found)


def _groups(
    dset: DisaggregatedSet, role: Role, live: LiveLws, snapshot: Snapshot, record: Record
) -> list[str]:
    unplaced = {entry.group: entry for entry in snapshot.memory.unplaced if entry.lws == live.name}
    names = []
    for slot in live.slots:
        if slot.revision != live.revision or (
            slot.ready and not awaits_min_ready(live, slot, dset, snapshot)
        ):
            continue
        group = live.groups.get(slot.group)
        if entry := unplaced.get(slot.group):
            counts = _is_its_own_fault(entry, role, record)
        else:
            pods = group.pods if group and group.leader else []
            counts = bool(pods) and not any(
                pod.terminating or pod.disrupted or pod.revision != live.revision for pod in pods
            )
        if counts:
            names.append(slot.group)
    return names


def _is_its_own_fault(group: Unplaced, role: Role, record: Record) -> bool:
    """A want of room or of suitable nodes is the cluster's fault, unless the release asks for more."""
    if group.state is PlacementState.STUCK and group.cause is None:
        return True
    if group.state not in (PlacementState.STUCK, PlacementState.REFUSED) or not record.stable:
        return False
    if (before := record.stable.roles.get(role.parent)) is None:
        return True
    old, new = group_requests(before["spec"]), group_requests(role.spec)
    asks_more = any(nanos > old.get(name, (0, ""))[0] for name, (nanos, _) in new.items())
    return asks_more or demand_of(before["spec"], role.labels).pool != demand_of(role.spec, role.labels).pool
