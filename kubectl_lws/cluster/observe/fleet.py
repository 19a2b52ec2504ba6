"""Turns a snapshot and the record into the fleet that the planner takes."""

from kubectl_lws import keys
from kubectl_lws.cluster.observe.health import SliceHealth, ready_for
from kubectl_lws.cluster.observe.lws import LiveLws, Slot
from kubectl_lws.cluster.observe.memory import GroupId
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState
from kubectl_lws.cluster.state.record import HISTORY_LENGTH, Record
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of, labels_of
from kubectl_lws.rollout.groups.cohorts import target_of
from kubectl_lws.rollout.groups.demand import Demand, demand_of
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.runs import Run, Scheduling, merged, total

_SCHEDULING = {PlacementState.WAITING: Scheduling.PLACING, PlacementState.REFUSED: Scheduling.SHORT}


def fleet_of(dset: DisaggregatedSet, snapshot: Snapshot, record: Record) -> Fleet:
    by_slice: dict[int, list[LiveLws]] = {}
    for live in snapshot.lws.values():
        if not live.deleted:
            by_slice.setdefault(live.slice, []).append(live)
    # A rollback is urgent, so it does not wait for unready groups of other revisions to recover.
    rolling_back = record.stable is not None and record.stable.revision == dset.revision
    members, complete = [], set()
    for lives in by_slice.values():
        health = SliceHealth(dset, lives, snapshot, record)
        complete |= health.complete
        may_recover = set() if rolling_back else health.served
        protected = health.protected
        members += [
            _member(live, dset, snapshot, health, may_recover)._replace(protected=protected) for live in lives
        ]
    targets = external_targets(dset, snapshot, record)
    return Fleet(
        members=members,
        sizes=record.sizes,
        targets=targets,
        grown=frozenset(role for role, groups in record.grown.items() if groups),
        complete=frozenset(complete),
        stable=record.stable.revision if record.stable else "",
    )


def awaits_min_ready(live: LiveLws, slot: Slot, dset: DisaggregatedSet, snapshot: Snapshot) -> bool:
    """Whether the slot has a new group that has been Ready for less than `min-ready`."""
    if not (dset.options.min_ready and slot.ready):
        return False
    is_new = slot.revision == live.revision and any(role.revision == slot.revision for role in dset.roles)
    return is_new and ready_for(live.groups[slot.group], snapshot) < dset.options.min_ready


def _member(
    live: LiveLws, dset: DisaggregatedSet, snapshot: Snapshot, health: SliceHealth, may_recover: set[str]
) -> Member:
    states = {entry.group: entry.state for entry in snapshot.memory.unplaced if entry.lws == live.name}

    def run_of(slot: Slot) -> Run:
        down = None if slot.ready else health.downtimes[GroupId(lws=live.name, group=slot.group)]
        return Run(
            revision=slot.revision,
            ready=slot.ready and not awaits_min_ready(live, slot, dset, snapshot),
            groups=1,
            protected=down is not None and not down.lasting and slot.revision in may_recover,
            scheduling=_SCHEDULING.get(states.get(slot.group, PlacementState.HELPED), Scheduling.PLACED),
        )

    return Member(
        name=live.name,
        slice=live.slice,
        role=live.role,
        revision=live.revision,
        spec=live.spec,
        groups=merged(map(run_of, reversed(health.slots[live.name][: live.counted]))),
        initial=live.initial,
        created=live.created,
        held=live.held,
        extra=keys.EXTRA_GROUP in annotations_of(live.obj),
        demands=_demands(live),
    )


def _demands(live: LiveLws) -> dict[str, Demand]:
    """By revision, what one group needs. Only pods show that for a template that the LWS no longer has."""
    own = demand_of(live.spec, labels_of(live.obj))
    demands = {live.revision: own}
    for slot in live.slots:
        if slot.revision not in demands and (pods := live.pods_of(slot)) and len(pods) >= pods[0].size:
            gpus = [pod.gpus for pod in pods]
            demands[slot.revision] = own._replace(gpus=sum(gpus), pods=len(gpus), largest_pod=max(gpus))
    return demands


def external_targets(dset: DisaggregatedSet, snapshot: Snapshot, record: Record) -> dict[str, int]:
    """An External role's target is its live size. During a rollout that includes our own surge, so the
    record says. A role whose LWS was deleted gets the size that it last had."""
    last = record.history[-1].revision.split(",") if record.history else ()
    known = {
        role: size for name in last for role, size in record.sizes.get(name, {}).items()
    } | record.targets
    targets = {}
    for name in (role.name for role in dset.roles if role.replicas is None):
        own = [live for live in snapshot.lws.values() if live.role == name and live.slice == 0]
        before = [live.initial for live in own if live.initial is not None]
        if name in record.targets and (before or len(own) > 1 or any(live.noted for live in own)):
            targets[name] = record.targets[name]
        elif own:
            targets[name] = max(
                before or [live.noted.counted if live.noted else live.replicas for live in own]
            )
        elif name in known:
            targets[name] = known[name]
    return targets


def updated_sizes(dset: DisaggregatedSet, fleet: Fleet) -> dict[str, dict[str, int]]:
    """By revision, the intended size of each role. The revision that is being applied comes last."""
    sizes = dict(fleet.sizes)
    for member in fleet.members:
        if member.initial is None and member.groups:
            for revision in {run.revision for run in member.groups}:
                sizes[revision] = {**sizes.get(revision, {}), member.role: total(member.groups)}
    for cohort in dset.cohorts():
        revision = cohort[0].revision
        sizes.pop(revision, None)
        sizes[revision] = {role.name: target_of(role, fleet) for role in cohort}
    alive = {run.revision for member in fleet.members for run in member.groups}
    recent = list(sizes)[-HISTORY_LENGTH:]
    return {revision: roles for revision, roles in sizes.items() if revision in alive or revision in recent}
