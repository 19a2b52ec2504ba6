"""Everything that can be found out before the first write."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.commands.review import Review
from kubectl_lws.cluster.commands.reviewed_fleet import reviewed_fleet
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.gates.measure import permissions_of
from kubectl_lws.cluster.kube.access import Access, Attributes
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.codec import has_room
from kubectl_lws.cluster.state.edits import has_completed
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.errors import ClusterError, Fault
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.options import ROLLBACK
from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of, dig
from kubectl_lws.render.permissions import driver_permissions
from kubectl_lws.rollout.forecast.costs import forecast
from kubectl_lws.rollout.forecast.obstacles import cautions, refusals
from kubectl_lws.rollout.forecast.outlook import refuse
from kubectl_lws.rollout.groups.cohorts import cohorts_of
from kubectl_lws.rollout.routes.shortfall import needs_spare
from kubectl_lws.text import count, series


def check_permissions(access: Access, dset: DisaggregatedSet) -> None:
    lacking = []
    for needed in driver_permissions(dset):
        attributes = Attributes(
            verb="", group=needed.group, resource=needed.resource, namespace=dset.namespace, name=needed.name
        )
        if denied := [verb for verb in needed.verbs if not access.allows(attributes._replace(verb=verb))]:
            lacking.append(f"{'/'.join(denied)} {needed.resource}")
    if lacking:
        fix = "ask for a Role like the one that `kubectl lws render --argocd` prints"
        raise ClusterError(f"no permission in the namespace {dset.namespace} to {series(lacking)}; {fix}")


def check_gates(access: Access, dset: DisaggregatedSet, snapshot: Snapshot) -> None:
    """Only where checks will run, so that a missing permission never stands in the way of a revert."""
    record = snapshot.record()
    if not (
        dset.options.checks and start_of(dset, snapshot, record, snapshot.at, Attempt.BY_HAND)(record).trial
    ):
        return
    for check in dset.options.checks:
        for needed in permissions_of(check, dset.namespace):
            if not access.allows(needed):
                resource = "/".join(filter(None, (needed.resource, needed.subresource)))
                what = f"{needed.verb} {resource} {needed.name} in the namespace {needed.namespace}"
                raise ClusterError(f"no permission to {what}, which the check {check.name} needs; ask for it")


def check_record_size(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """Refuses a rollback that could not happen, and otherwise warns that there is no way back."""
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


class Outlook(NamedTuple):
    warnings: list[str]
    # How much of its `spare-gpus` the rollout will use.
    spare_gpus: int = 0


def check_rollout(dset: DisaggregatedSet, snapshot: Snapshot, review: Review) -> Outlook:
    """Refuses a change that no rollout can make."""
    fleet = reviewed_fleet(dset, snapshot, review)
    cohorts = cohorts_of(dset, fleet)
    refuse(dset, [*refusals(dset, fleet, cohorts), *review.refusals])
    warnings, given = (
        [*cautions(cohorts), *review.warnings, *surprises(dset, snapshot)],
        dset.options.spare_gpus,
    )
    if all(accelerators(role.spec) == {} for role in dset.roles):
        return Outlook(warnings=warnings)
    needy = any(map(needs_spare, {cohort.state for cohort in cohorts}))
    if given is None and not needy:
        return Outlook(warnings=warnings)
    plan = forecast(dset, fleet)
    spare = plan.spare
    if spare and given is not None:
        if spare.needed > given and not has_completed(snapshot.record(), dset):
            refuse(dset, plan.refusals)
        return Outlook(warnings=warnings, spare_gpus=spare.wanted)
    if needy and (spare is None or spare.needed):
        room = count(spare.needed, f"spare {spare.noun}") if spare else "room for extra groups"
        warnings.append(f"these budgets need {room}; on a full cluster, raise max-unavailable")
    return Outlook(warnings=warnings)


def surprises(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """Warnings about what the input alone does not show."""
    return [*_lost_restart(dset, snapshot), *_no_fleet(dset, snapshot)]


def _lost_restart(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """After `rollout restart`, until its annotation is in git."""
    key, history = f"{keys.PREFIX}restart", snapshot.record().history
    if dset.options.restart or not (history and (value := annotations_of(history[-1].set_manifest).get(key))):
        return []
    return [
        f"the set as last applied has {key}: {value!r}, and the input does not, which restarts every group"
    ]


def _no_fleet(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """It may be a new cluster, and it may be the wrong namespace."""
    if not dset.imported or snapshot.exists:
        return []
    return [f"none of the imported LWS is in the namespace {dset.namespace}, so they are created"]


def check_gang_api(api: Api, dset: DisaggregatedSet) -> None:
    provider = PROVIDERS.get(dset.options.gang)
    for kind in provider.kinds if provider else ():
        if provider and api.resource(provider.api_version, kind) is None:
            cause = (
                f"gang {dset.options.gang} needs {kind} in {provider.api_version}, "
                "which the cluster does not serve"
            )
            raise ClusterError(f"{cause}; install its CRD or enable the API, or choose another gang")
