"""The render for Argo CD: for each set, a Job that runs the driver, as a sync hook or in the background."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import Problem
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Pause
from kubectl_lws.objects import Obj, annotate, identity
from kubectl_lws.render import background
from kubectl_lws.render.core import Item, Rendering
from kubectl_lws.render.gangs import unreserved
from kubectl_lws.render.job import JobSettings, job_objects
from kubectl_lws.render.job_access import access_objects
from kubectl_lws.render.protection import protect
from kubectl_lws.render.waves import config_users, fit_for_apply, mark_config, mark_own, users_of


class Generated(NamedTuple):
    objects: list[Obj]
    warnings: list[Problem]


def for_argocd(
    rendering: Rendering, job: JobSettings | None, namespace: str, served: Sequence[str] = ()
) -> Generated:
    """The render with Argo CD's annotations and the Jobs. With no `job`, the plain render.

    `served` are the cluster's API versions, where they are known.
    """
    findings = Findings()
    _check_sets(rendering, job, findings)
    # Argo CD applies every PodGroup before any old group has gone, so only the driver can tell when one
    # may hold queue quota.
    items = [item._replace(obj=unreserved(item.obj)) if item.dset else item for item in rendering.items]
    upstream = _skipped_sets(rendering.sets, served)
    if job is None:
        return Generated(objects=[*(item.obj for item in items), *upstream], warnings=rendering.warnings)
    users = config_users(rendering)
    last_wave = background.last_wave(rendering) if job.background else None
    objects = [
        _marked_budget(item.obj, item.dset, last_wave)
        if item.dset and item.obj["kind"] == keys.BUDGET_KIND
        else _marked(item, users_of(item.obj, users, namespace), rendering, job)
        for item in items
    ]
    objects += driver_objects(
        rendering,
        namespace,
        findings,
        job,
        partial(job_objects, settings=job),
        partial(_in_wave, last_wave=last_wave),
    )
    if job.background:
        background.check_order(rendering, findings)
    return Generated(objects=[*objects, *upstream], warnings=[*rendering.warnings, *findings.settle()])


def _check_sets(rendering: Rendering, job: JobSettings | None, findings: Findings) -> None:
    for dset in rendering.sets:
        spot = findings.at(dset.document).at("metadata", "annotations")
        if job is None and dset.strategy == SIDE_BY_SIDE:
            cause = "without the driver, pruning a side-by-side set would delete the revision that serves"
            spot.at(f"{keys.PREFIX}strategy").error(
                cause, "remove driver=false, or use the partition strategy"
            )
        if job is None and dset.imported and not dset.was_plain:
            cause = "only the driver can take a fleet from the upstream controller"
            spot.at(keys.IMPORTED).error(cause, "remove driver=false")
        if job and not job.background and Pause(None) in dset.options.steps:
            cause = "a bare pause would hold the sync, and with it any revert"
            spot.at(f"{keys.PREFIX}steps").error(
                cause, "use driver=background, give it a time as in pause=15m, or commit a partition pin"
            )
    findings.settle()


def _marked_budget(obj: Obj, dset: DisaggregatedSet, last_wave: int | None) -> Obj:
    """No rollout changes it, so Argo CD applies it. It can be Degraded while a group restarts, which must
    neither show in the app's health nor fail a wave."""
    obj = annotate(obj, {keys.IGNORE_HEALTH: "true"})
    return mark_own(obj, dset) if last_wave is None else annotate(obj, {keys.SYNC_WAVE: str(last_wave)})


def _marked(item: Item, mounted_by: list[DisaggregatedSet], rendering: Rendering, job: JobSettings) -> Obj:
    if item.dset:
        return background.skipped(item.obj) if job.background else mark_own(item.obj, item.dset)
    if not mounted_by:
        return item.obj
    if job.background:
        return background.kept_config(item, mounted_by, rendering)
    return mark_config(item.obj, mounted_by)


def driver_objects(
    rendering: Rendering,
    namespace: str,
    findings: Findings,
    settings: JobSettings,
    driver: Callable[[DisaggregatedSet], tuple[Obj, Obj]],
    mark: Callable[[Obj, DisaggregatedSet], Obj] = lambda obj, dset: obj,
) -> list[Obj]:
    """For each set, the input and the workload that `driver` gives, and what that needs to be allowed."""
    users, objects = config_users(rendering), []
    present = {identity(item.obj, namespace): item.document for item in rendering.items}
    for dset in rendering.sets:
        named = (key for key, sets in users.items() if any(user is dset for user in sets))
        kept = sorted({kind for space, kind, name in named if ("", kind, space, name) in present})
        (config_map, workload), (account, *grants) = driver(dset), access_objects(dset, settings, kept)
        if not settings.deployment:
            # The ConfigMap and the ServiceAccount own parts of the fleet, so they share its protections.
            config_map = protect(fit_for_apply(config_map), dset)
            account = protect(account, dset) if settings.background else account
        for obj in (config_map, account, *grants, workload):
            if clash := present.get(identity(obj, namespace)):
                findings.at(clash).at("metadata", "name").error(
                    f"the driver of {dset.name} needs this name", "rename it"
                )
            objects.append(mark(obj, dset))
    return objects


def _in_wave(obj: Obj, dset: DisaggregatedSet, last_wave: int | None) -> Obj:
    wave = dset.wave if last_wave is None else str(last_wave or "")
    return annotate(obj, {keys.SYNC_WAVE: wave}) if wave else obj


def _skipped_sets(sets: list[DisaggregatedSet], served: Sequence[str]) -> list[Obj]:
    """Keeps Argo CD from pruning a set that the upstream controller still runs, and its fleet with it.

    Argo CD prunes what a render lacks before any Job runs, but leaves alone what is marked Skip. Sets that
    are not imported count too, since an app may opt in to the plugin before the import is committed.
    """
    return [
        background.skipped(dset.resolved()[0])
        for dset in sets
        if not dset.was_plain and (keys.SET_API in served if served else dset.imported)
    ]
