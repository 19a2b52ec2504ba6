"""`apply` from end to end: check every set, apply the other objects, then drive all sets at once."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster import preflight
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.driver import Driver, Listener
from kubectl_lws.cluster.job import report_failure
from kubectl_lws.cluster.kube.api import Api, Interrupted
from kubectl_lws.cluster.lease import Lease
from kubectl_lws.cluster.observer import require_lws
from kubectl_lws.cluster.others import apply_others, check_others, new_namespaces
from kubectl_lws.cluster.ownership import hook_owner
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.render.waves import mark_own
from kubectl_lws.rollout.forecast import Forecast, forecast
from kubectl_lws.rollout.outlook import refuse


class Run(NamedTuple):
    namespace: str
    # When the command started, which decides between two drivers.
    started: float
    listener: Listener
    warn: Callable[[str], None]
    # As an Argo CD hook, which applies everything but the LWS itself.
    in_hook: bool = False


def preview(api: Api, rendering: Rendering) -> list[Forecast]:
    forecasts = []
    for dset in rendering.sets:
        snapshot = preflight.observe_own(api, dset, render_set(dset))
        forecasts.append(forecast(dset, fleet_of(dset, snapshot, snapshot.record())))
        refuse(dset, forecasts[-1].refusals)
    return forecasts


def apply(api: Api, rendering: Rendering, run: Run) -> list[str]:
    """Returns a closing line for each set. If any fails, the others still run to their end."""
    try:
        return _check_and_drive(api, rendering, run)
    except (ClusterError, InputError) as error:
        for dset in rendering.sets if run.in_hook else ():
            report_failure(api, dset, str(error))
        raise


def _check_and_drive(api: Api, rendering: Rendering, run: Run) -> list[str]:
    if rendering.sets:
        require_lws(api)
    others = [] if run.in_hook else [item.obj for item in rendering.items if item.dset is None]
    scalers = [
        []
        if run.in_hook
        else [i.obj for i in rendering.items if i.dset is dset and i.document is not dset.document]
        for dset in rendering.sets
    ]
    rendered = [
        [mark_own(obj, dset) if run.in_hook else obj for obj in render_set(dset)] for dset in rendering.sets
    ]
    coming = new_namespaces(api, others)
    for dset, objects in zip(rendering.sets, rendered, strict=True):
        preflight.check_gang_api(api, dset)
        preflight.check_permissions(api, dset)
        for warning in preflight.check_rollout(dset, preflight.observe_own(api, dset, objects)):
            run.warn(f"{dset.name}: {warning}")
        if dset.namespace not in coming:
            preflight.check_admission(api, dset, objects)
    check_others(api, [*others, *(obj for own in scalers for obj in own)], run.namespace, coming)
    if api.stop.is_set():
        raise Interrupted
    apply_others(api, others, run.namespace)
    for dset, objects in zip(rendering.sets, rendered, strict=True):
        if dset.namespace in coming:
            preflight.check_admission(api, dset, objects)
    with ThreadPoolExecutor(max(1, len(rendering.sets)), keys.TOOL) as pool:
        futures = [
            pool.submit(_drive, api, run, *work)
            for work in zip(rendering.sets, rendered, scalers, strict=True)
        ]
    errors = [error for future in futures if (error := future.exception())]
    if unexpected := [error for error in errors if not isinstance(error, ClusterError)]:
        raise unexpected[0]
    if errors:
        raise ClusterError(*(line for error in errors for line in error.args))
    return [future.result() for future in futures]


def _drive(api: Api, run: Run, dset: DisaggregatedSet, rendered: list[Obj], scalers: list[Obj]) -> str:
    lease = Lease(api.variant(patience=Driver.OUTAGE_SECONDS), dset.namespace, dset.name, run.started)
    try:
        lease.owner = hook_owner(api, dset) if run.in_hook else None
        lease.acquire()
        try:
            driver = Driver(api, dset, rendered, lease, run.listener)
            # Autoscalers go in last, since they point at LWS that the rollout has yet to make.
            return f"{dset.name}: {driver.run(lambda fenced: apply_others(fenced, scalers, run.namespace))}"
        finally:
            lease.use(api.variant(stop=threading.Event(), patience=Driver.FAREWELL_SECONDS))
            with suppress(ClusterError):
                lease.release()
    except ClusterError as error:
        raise ClusterError(f"{dset.name}: {error}") from None
