"""Makes an imported set the manager of its running LWS. No spec changes, and every step is idempotent."""

from collections.abc import Callable
from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LWS, SETS
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.takeover import Takeover, taken_over
from kubectl_lws.cluster.write.autoscalers import live_autoscalers
from kubectl_lws.cluster.write.lws import LwsChange, LwsWriter
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.autoscalers import retarget, scale_target
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of
from kubectl_lws.text import count, duration, series

_DELETION_SECONDS = 120


def take_over(
    api: Api, dset: DisaggregatedSet, takeover: Takeover, rendered: list[Obj], say: Callable[[str], None]
) -> None:
    """Removes each LWS's owner reference before deleting the owner, so that none is garbage-collected."""
    say(f"{dset.name}: taking over {count(len(takeover.found), 'LeaderWorkerSet')}; no pod restarts")
    if not dset.was_plain:
        api.despite_conflicts(partial(_point_autoscalers, api, dset))
    for obj in rendered:
        if obj["kind"] == keys.LWS_KIND and name_of(obj) in takeover.pending:
            api.despite_conflicts(partial(_claim, api, dset, takeover.found[name_of(obj)], obj))
    if takeover.upstream:
        # Orphaning keeps its Services and role scalers too.
        api.delete(SETS, dset.namespace, dset.name, takeover.upstream["metadata"]["uid"], "Orphan")
        _await_deletion(api, dset)


def _point_autoscalers(api: Api, dset: DisaggregatedSet) -> None:
    """Points autoscalers at the LWS, since only the upstream controller acts on a role scaler. This runs
    first, because a later run would skip it once the LWS are ours."""
    names = {
        keys.scaler_name(dset.name, role.name): dset.lws_name(0, role)
        for role in dset.roles
        if role.replicas is None
    }
    for obj in live_autoscalers(api, dset.namespace) if names else ():
        if lws := names.get(scale_target(obj, keys.SCALER_KIND) or ""):
            target = retarget(obj, lws)["spec"]["scaleTargetRef"]
            api.patch_if_unchanged(obj, {"spec": {"scaleTargetRef": target}})


def _claim(api: Api, dset: DisaggregatedSet, checked: Obj, rendered: Obj) -> None:
    """Gives one LWS our labels. It is read again, since an autoscaler may have resized it meanwhile."""
    live = api.get(LWS, dset.namespace, name_of(checked))
    if live is None or drift.template_differs(live, checked):
        raise ClusterError(f"{name_of(checked)} changed during the takeover; run the command again")
    wanted = taken_over(live, rendered)
    removed = dict.fromkeys(annotations_of(live).keys() - annotations_of(wanted).keys())
    change = LwsChange(
        labels=dict(labels_of(wanted).items() - labels_of(live).items()),
        annotations={**dict(annotations_of(wanted).items() - annotations_of(live).items()), **removed},
        owners=wanted["metadata"]["ownerReferences"],
    )
    LwsWriter(api, dset.namespace).patch(LiveLws(live, None, []), change)


def _await_deletion(api: Api, dset: DisaggregatedSet) -> None:
    give_up, what = api.clock.monotonic() + _DELETION_SECONDS, f"the {keys.SET_KIND} {dset.name}"
    while obj := api.get(SETS, dset.namespace, dset.name):
        if "deletionTimestamp" not in obj["metadata"]:
            raise ClusterError(f"something has made {what} again; stop that, and run the command again")
        holding = f"(finalizers: {series(obj['metadata'].get('finalizers', ()))})"
        if api.clock.monotonic() > give_up:
            cause = f"after {duration(_DELETION_SECONDS)}, {what} is still there {holding}"
            raise ClusterError(f"{cause}; run the command again once it has gone")
        api.on_retry(f"waiting for {what} to go {holding}")
        api.sleep(0.2)
