"""Turns a snapshot and the record into the fleet that the planner takes."""

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import HISTORY_LENGTH, Record
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.cohorts import target_of
from kubectl_lws.rollout.fleet import Fleet


def fleet_of(dset: DisaggregatedSet, snapshot: Snapshot, record: Record) -> Fleet:
    members = [live.member for live in snapshot.lws.values() if not live.deleted]
    targets = {}
    for role in dset.roles:
        own = [
            live for live in snapshot.lws.values() if live.member.role == role.name and live.member.slice == 0
        ]
        if role.replicas is not None or not own:
            continue
        # An External role's target is its live size. During a rollout that includes our own surge, so
        # use the size from before the rollout.
        before = [live.initial for live in own if live.initial is not None]
        if role.name in record.targets and (before or len(own) > 1):
            targets[role.name] = record.targets[role.name]
        else:
            targets[role.name] = max(before or [live.replicas for live in own])
    return Fleet(members=members, sizes=record.sizes, targets=targets)


def updated_sizes(dset: DisaggregatedSet, fleet: Fleet) -> dict[str, dict[str, int]]:
    """Each revision's intended sizes, with the one being applied last."""
    sizes = dict(fleet.sizes)
    for member in fleet.members:
        if member.initial is None and member.groups:
            replicas = sum(run.groups for run in member.groups)
            for revision in {run.revision for run in member.groups}:
                sizes[revision] = {**sizes.get(revision, {}), member.role: replicas}
    for cohort in dset.cohorts():
        revision = cohort[0].revision
        sizes.pop(revision, None)
        sizes[revision] = {role.name: target_of(role, fleet) for role in cohort}
    alive = {run.revision for member in fleet.members for run in member.groups}
    recent = list(sizes)[-HISTORY_LENGTH:]
    return {revision: roles for revision, roles in sizes.items() if revision in alive or revision in recent}
