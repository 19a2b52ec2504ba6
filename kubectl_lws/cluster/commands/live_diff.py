"""`diff --live`: the render against what the cluster holds."""

from kubectl_lws import keys
from kubectl_lws.cluster.commands.gang_diff import gang_diff
from kubectl_lws.cluster.commands.inputs import autoscalers_of, other_objects
from kubectl_lws.cluster.commands.preflight import check_gang_api
from kubectl_lws.cluster.commands.survey import Survey
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.watches import require_lws
from kubectl_lws.cluster.status.desired import last_applied
from kubectl_lws.cluster.write.passthrough import apply_one
from kubectl_lws.diff.fields import same
from kubectl_lws.diff.impact import judge
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, bare, dig, name_of, namespace_of, put
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.cohorts import cohorts_of


def compare_live(api: Api, rendering: Rendering, namespace: str) -> Report:
    require_lws(api)
    sets, survey = [], Survey(api, rendering.sets)
    for dset in rendering.sets:
        scalers = [_other(api, obj, namespace) for obj in autoscalers_of(rendering, dset)]
        sets.append(_set_report(api, survey, dset, _differing(scalers)))
    others = [_other(api, obj, namespace) for obj in other_objects(rendering)]
    return Report(sets=sets, others=_differing(others))


def _differing(changes: list[Change]) -> list[Change]:
    return [change for change in changes if not same(change.old, change.new)]


def _set_report(api: Api, survey: Survey, dset: DisaggregatedSet, scalers: list[Change]) -> SetReport:
    check_gang_api(api, dset)
    rendered = render_set(dset)
    snapshot = survey.own(dset, rendered)
    record = snapshot.record()
    fleet = fleet_of(dset, snapshot, record)
    pinned = [cohort for cohort in cohorts_of(dset, fleet) if any(role.keep for role in cohort.state.roles)]
    kept = {member.name for cohort in pinned for lane in cohort.lanes for member in lane.draining}
    wanted = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
    changes = [
        _lws(snapshot.lws[name].obj, obj) if name in snapshot.lws else Change(old=None, new=obj)
        for name, obj in wanted.items()
    ]
    changes += [
        Change(old=_lws(live.obj, live.obj).old, new=None)
        for name, live in snapshot.lws.items()
        if name not in {*wanted, *kept}
    ]
    changes += gang_diff(api, dset, snapshot, rendered, pinned=bool(pinned))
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


def _lws(live: Obj, wanted: Obj) -> Change:
    old = {**bare(live), "spec": drift.comparable_spec(live["spec"], wanted["spec"])}
    new = {**old, "spec": drift.comparable_spec(wanted["spec"], wanted["spec"])}
    for field in ("labels", "annotations"):
        if changes := drift.metadata_changes(live, wanted, field):
            merged = {**(dig(live, "metadata", field) or {}), **changes}
            new = put(
                new, ("metadata", field), {key: value for key, value in merged.items() if value is not None}
            )
    return Change(old=old, new=new)


def _other(api: Api, obj: Obj, namespace: str) -> Change:
    """By a server-side dry run, or where that is not permitted, by the fields that the input sets."""
    resource = api.resource(obj["apiVersion"], obj["kind"])
    live = (
        api.get(resource, namespace_of(obj) or namespace, name_of(obj)) if resource and name_of(obj) else None
    )
    if resource is None or live is None:
        return Change(old=None, new=obj)
    try:
        return Change(old=bare(live), new=bare(apply_one(api, resource, obj, namespace, dry_run=True)))
    except ApiError:
        return Change(old=drift.restricted(bare(live), obj), new=bare(obj))
