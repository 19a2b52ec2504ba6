"""`diff --live`: the render against what the cluster holds."""

from kubectl_lws import keys
from kubectl_lws.cluster import drift
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.gangs import gang_id, gang_spec, live_gangs, pinned_stems, stem_of
from kubectl_lws.cluster.intent import last_applied
from kubectl_lws.cluster.kube.api import Api, ApiError
from kubectl_lws.cluster.observer import Snapshot, require_lws
from kubectl_lws.cluster.others import apply_one
from kubectl_lws.cluster.preflight import check_gang_api, observe_own
from kubectl_lws.diff.fields import same
from kubectl_lws.diff.impact import judge
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, name_of, namespace_of, put, without
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.cohorts import cohorts_of

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


def compare_live(api: Api, rendering: Rendering, namespace: str) -> Report:
    require_lws(api)
    sets = []
    for dset in rendering.sets:
        scalers = [i.obj for i in rendering.items if i.dset is dset and i.document is not dset.document]
        sets.append(_set_report(api, dset, _differing([_other(api, obj, namespace) for obj in scalers])))
    return Report(
        sets, _differing([_other(api, item.obj, namespace) for item in rendering.items if item.dset is None])
    )


def _differing(changes: list[Change]) -> list[Change]:
    return [change for change in changes if not same(change.old, change.new)]


def _set_report(api: Api, dset: DisaggregatedSet, scalers: list[Change]) -> SetReport:
    check_gang_api(api, dset)
    rendered = render_set(dset)
    snapshot = observe_own(api, dset, rendered)
    record = snapshot.record()
    fleet = fleet_of(dset, snapshot, record)
    pinned = [cohort for cohort in cohorts_of(dset, fleet) if any(role.keep for role in cohort.state.roles)]
    kept = {member.name for cohort in pinned for lane in cohort.lanes for member in lane.draining}
    wanted = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
    changes = [
        _lws(snapshot.lws[name].obj, obj) if name in snapshot.lws else Change(None, obj)
        for name, obj in wanted.items()
    ]
    changes += [
        Change(_lws(live.obj, live.obj).old, None)
        for name, live in snapshot.lws.items()
        if name not in {*wanted, *kept}
    ]
    changes += _gangs(
        api, dset, snapshot, [obj for obj in rendered if obj["kind"] != keys.LWS_KIND], pinned=bool(pinned)
    )
    # A template that was edited by hand is put back, which replaces the groups of that LWS.
    edited = {
        name
        for name, obj in wanted.items()
        if name in snapshot.lws and drift.template_differs(snapshot.lws[name].obj, obj)
    }
    members = [
        m._replace(groups=tuple(run._replace(revision=f"{run.revision}*") for run in m.groups))
        if m.name in edited and m.revision == wanted[m.name]["metadata"]["labels"][keys.REVISION]
        else m
        for m in fleet.members
    ]
    return judge(
        last_applied(snapshot, record), dset, fleet._replace(members=members), _differing(changes) + scalers
    )


def _bare(obj: Obj) -> Obj:
    return {**without(obj, "status"), "metadata": without(obj["metadata"], *_BOOKKEEPING)}


def _lws(live: Obj, wanted: Obj) -> Change:
    old = {**_bare(live), "spec": drift.comparable_spec(live["spec"], wanted["spec"])}
    new = {**old, "spec": drift.comparable_spec(wanted["spec"], wanted["spec"])}
    for field in ("labels", "annotations"):
        if changes := drift.metadata_changes(live, wanted, field):
            merged = {**(dig(live, "metadata", field) or {}), **changes}
            new = put(
                new, ("metadata", field), {key: value for key, value in merged.items() if value is not None}
            )
    return Change(old, new)


def _gangs(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool
) -> list[Change]:
    present = {key: _bare(obj) for key, obj in live_gangs(api, dset).items()}
    changes = []
    for wanted in rendered:
        live = present.pop(gang_id(wanted), None)
        changes.append(Change(live, {**live, "spec": gang_spec(live, wanted)} if live else wanted))
    stems = pinned_stems(snapshot) if pinned else set()
    return changes + [Change(obj, None) for obj in present.values() if stem_of(obj) not in stems]


def _other(api: Api, obj: Obj, namespace: str) -> Change:
    """By a server-side dry run, or where that is not permitted, by the fields that the input sets."""
    resource = api.resource(obj["apiVersion"], obj["kind"])
    live = (
        api.get(resource, namespace_of(obj) or namespace, name_of(obj)) if resource and name_of(obj) else None
    )
    if resource is None or live is None:
        return Change(None, obj)
    try:
        return Change(_bare(live), _bare(apply_one(api, resource, obj, namespace, dry_run=True)))
    except ApiError:
        return Change(drift.restricted(_bare(live), obj), _bare(obj))
