"""What a driver settles once, before its first pass."""

from functools import partial
from typing import NamedTuple

from kubectl_lws.cluster.observe.fleet import fleet_of, updated_sizes
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.cohorts import cohorts_of


class Start(NamedTuple):
    # Records the set as applied.
    edit: edits.Edit
    # The LWS of the External roles that are about to move, each with its role.
    autoscaled: dict[str, str]


def start_of(dset: DisaggregatedSet, snapshot: Snapshot, record: Record, now: float) -> Start:
    fleet = fleet_of(dset, snapshot, record)
    cohorts = cohorts_of(dset, fleet)
    under_way = any(member.initial is not None for member in fleet.members)
    moving = {
        role.name
        for cohort in cohorts
        if under_way or any(role.leaving for role in cohort.state.roles)
        for role in cohort.state.roles
    }
    targets = {name: size for name, size in fleet.targets.items() if name in moving}
    running = {run.revision for member in fleet.members for run in member.groups}
    edit = partial(
        edits.begin,
        dset=dset,
        sizes=updated_sizes(dset, fleet),
        targets=targets,
        has_old_groups=any(role.old for cohort in cohorts for role in cohort.state.roles),
        untried=sorted({role.revision for role in dset.roles} - running),
        now=now,
    )
    return Start(edit=edit, autoscaled={m.name: m.role for m in fleet.members if m.role in targets})
