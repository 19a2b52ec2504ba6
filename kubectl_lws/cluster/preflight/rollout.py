"""Whether the change can be rolled out from the live fleet, and rolled back."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.preflight.dry_runs import Review
from kubectl_lws.cluster.preflight.fleet import reviewed_fleet
from kubectl_lws.cluster.state.codec import has_room
from kubectl_lws.cluster.state.edits import has_completed, with_budgets
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.errors import Fault
from kubectl_lws.model.options import ROLLBACK
from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of, dig
from kubectl_lws.rollout.forecast.costs import forecast
from kubectl_lws.rollout.forecast.obstacles import cautions, refusals, refuse
from kubectl_lws.rollout.groups.cohorts import cohorts_of
from kubectl_lws.rollout.routes.shortfall import needs_spare
from kubectl_lws.text import count


def check_record_size(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """If the record has no room for the previous revision: refuses `on-failure: rollback`, or else warns."""
    record = snapshot.record()
    if has_room(
        start_of(dset, snapshot, record, snapshot.at, Attempt.BY_HAND)(record), dig(snapshot.state, "data")
    ):
        return []
    cause = f"the ConfigMap {keys.state_name(dset.name)} is too small for this set and the revision before it"
    if dset.options.on_failure == ROLLBACK and not has_completed(record, dset):
        refuse(
            dset,
            [Fault(cause=cause, fix="move large text into ConfigMaps of its own, or set on-failure to hold")],
        )
    return [f"{cause}, so `rollout abort` and `rollout undo` may not work; apply the old manifest instead"]


def check_rollout(dset: DisaggregatedSet, snapshot: Snapshot, review: Review) -> list[str]:
    """Refuses a change that no rollout can make, and returns the warnings about any other."""
    fleet = reviewed_fleet(dset, snapshot, review)
    cohorts = cohorts_of(dset, fleet)
    refuse(dset, [*refusals(dset, fleet, cohorts), *review.refusals])
    return [*cautions(cohorts), *review.warnings, *surprises(dset, snapshot)]


def check_spare_gpus(dset: DisaggregatedSet, snapshot: Snapshot, review: Review) -> tuple[int, list[str]]:
    """Returns how many `spare-gpus` the rollout will use, and a warning if it needs some and none are set."""
    dset = with_budgets(dset, snapshot.record().budgets)
    if all(accelerators(role.spec) == {} for role in dset.roles):
        return 0, []
    fleet, given = reviewed_fleet(dset, snapshot, review), dset.options.spare_gpus
    needs_room = any(map(needs_spare, {cohort.state for cohort in cohorts_of(dset, fleet)}))
    if given is None and not needs_room:
        return 0, []
    plan = forecast(dset, fleet)
    spare = plan.spare
    if spare and given is not None:
        if spare.needed > given and not has_completed(snapshot.record(), dset):
            refuse(dset, plan.refusals)
        return spare.wanted, []
    if not needs_room or (spare and not spare.needed):
        return 0, []
    room = count(spare.needed, f"spare {spare.noun}") if spare else "room for extra groups"
    return 0, [f"these budgets need {room}; on a full cluster, raise max-unavailable"]


def surprises(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """Warnings that depend on the live state."""
    warnings = []
    key, last = f"{keys.PREFIX}restart", snapshot.record().history[-1:]
    # `rollout restart` has set this annotation, and it is not in git yet.
    value = last and last[0].completed_as and annotations_of(last[0].set_manifest).get(key)
    if value and not dset.options.restart:
        cause = f"the set as last applied has {key}: {value!r}, and the input does not"
        warnings.append(f"{cause}, which restarts every group")
    # This may be a new cluster, or the wrong namespace.
    if dset.imported and not snapshot.exists:
        warnings.append(f"none of the imported LWS is in the namespace {dset.namespace}, so they are created")
    return warnings
