"""What a driver settles once, before its first pass."""

from kubectl_lws.cluster.observe.fleet import fleet_of, updated_sizes
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.analysis import begin_analysis, clear_failures
from kubectl_lws.cluster.state.record import Analysis, Phase, Record
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.cohorts import Cohort, cohorts_of


def start_of(
    dset: DisaggregatedSet, snapshot: Snapshot, record: Record, now: float, attempt: Attempt
) -> edits.Edit:
    """The edit that records the set as applied."""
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
    for name in targets.keys() & record.thawed.keys():
        # An earlier release noted no sizes on the LWS. Its autoscaler may have added groups since.
        own = [live for live in snapshot.lws.values() if live.role == name]
        if not any(live.noted for live in own):
            targets[name] += max(0, sum(live.replicas for live in own) - record.thawed[name])
    running = {run.revision for member in fleet.members for run in member.groups}

    def edit(before: Record) -> Record:
        after = edits.begin(
            before,
            dset,
            sizes=updated_sizes(dset, fleet),
            targets=targets,
            has_old_groups=any(role.old for cohort in cohorts for role in cohort.state.roles),
            untried=sorted({role.revision for role in dset.roles} - running),
            now=now,
        )
        same_release = bool(before.history) and edits.is_of(before.history[-1], dset)
        after = begin_analysis(after, _analysis(dset, before, cohorts, snapshot), same_release=same_release)
        changed = after.generation != before.generation
        if before.phase == Phase.FAILED and (changed or attempt is not Attempt.AUTOMATIC):
            after = edits.set_phase(clear_failures(after), Phase.PROGRESSING, edits.rolling_out(dset))
        return after

    return edit


def _analysis(
    dset: DisaggregatedSet, record: Record, cohorts: list[Cohort], snapshot: Snapshot
) -> Analysis | None:
    """A first creation, a change that replaces no group and a return to the stable revision have none."""
    stable = record.stable
    replacing = next((cohort for cohort in cohorts if cohort.state.order), None)
    if stable and edits.is_of(stable, dset):
        return None
    if replacing is None:
        # Without a record, only the LWS tell that a release has yet to pass its last checks.
        unfinished = not record.generation and not snapshot.record_from_lws().finished
        return Analysis(revision=dset.cohorts()[0][0].revision) if unfinished else None
    revision = next(slice_role.role.revision for slice_role in replacing.slice_roles if slice_role.role)
    # Where roles are outside lockstep, the stable revision has a hash for each.
    hashes = stable.revision.split(",") if stable else replacing.state.order[-1:]
    return Analysis(
        revision=revision, baseline=next((h for h in hashes if h in replacing.state.order), hashes[0])
    )
