"""The part of `diff --live` that is about PodGroups and Workloads: what `apply` would leave of them."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.gang_annotations import annotation_changes
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pod_groups import (
    gang_changes,
    gang_id,
    is_volcano,
    live_gangs,
    pinned_stems,
    stem_of,
)
from kubectl_lws.cluster.observe.reservations import reservation
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.diff.report import Change
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, bare, labels_of, name_of, put
from kubectl_lws.render.gangs import with_min_resources


def gang_diff(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool
) -> list[Change]:
    present = {gang: bare(obj) for gang, obj in live_gangs(api, dset).items()}
    wanted_lws = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
    changes = []
    for wanted in (obj for obj in rendered if obj["kind"] != keys.LWS_KIND):
        live, lws = present.pop(gang_id(wanted), None), snapshot.lws.get(stem_of(wanted).lws)
        if live is None:
            changes.append(Change(old=None, new=wanted))
            continue
        spec = {**live["spec"], **gang_changes(live, wanted, lws)}
        if is_volcano(live):
            # The render cannot know which groups a pin has left on which template.
            settled = lws and _is_as_rendered(lws, wanted_lws[lws.name])
            amounts = reservation(live, lws, dset) if settled else wanted["spec"].get("minResources")
            spec = with_min_resources(spec, amounts)
        new = {**live, "spec": spec}
        if edits := annotation_changes(live, wanted, lws):
            merged = {**annotations_of(live), **edits}
            kept = {key: value for key, value in merged.items() if value is not None}
            new = put(new, ("metadata", "annotations"), kept)
        changes.append(Change(old=live, new=new))
    stems = pinned_stems(snapshot) if pinned else set()
    return changes + [Change(old=obj, new=None) for obj in present.values() if stem_of(obj) not in stems]


def _is_as_rendered(live: LiveLws, wanted: Obj) -> bool:
    same_size = live.replicas == wanted["spec"].get("replicas", live.replicas)
    return bool(same_size and live.revision == labels_of(wanted)[keys.REVISION])
