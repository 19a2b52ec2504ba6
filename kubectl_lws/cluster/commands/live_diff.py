"""`diff --live`: the render against what the cluster holds."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.node_room import shortage
from kubectl_lws.cluster.observe.pod_groups import (
    annotation_changes,
    gang_changes,
    gang_id,
    is_volcano,
    live_gangs,
    pinned_stems,
    stem_of,
)
from kubectl_lws.cluster.observe.reservations import reservation
from kubectl_lws.cluster.observe.routers import live_router_advice
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.watches import require_lws
from kubectl_lws.cluster.preflight.budgets import check_budgets, given_budgets
from kubectl_lws.cluster.preflight.dry_runs import Review, Reviewer, lws_change
from kubectl_lws.cluster.preflight.fleet import reviewed_fleet
from kubectl_lws.cluster.preflight.gangs import check_gang_api
from kubectl_lws.cluster.preflight.live_sets import LiveSets
from kubectl_lws.cluster.preflight.rollout import surprises
from kubectl_lws.cluster.preflight.takeover import takeover_faults
from kubectl_lws.cluster.preflight.work import autoscalers_of, other_objects
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.status.desired import last_applied
from kubectl_lws.cluster.write.budgets import obsolete_budgets
from kubectl_lws.cluster.write.passthrough import apply_one
from kubectl_lws.diff.compare import object_report
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.diff.takeover import takeover_words
from kubectl_lws.diff.verdicts.configs import by_config, roles_as_users, with_configs
from kubectl_lws.diff.verdicts.neighbours import is_neighbour
from kubectl_lws.diff.verdicts.services import service_warnings
from kubectl_lws.diff.verdicts.sets import judge
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.manifests.document import Document
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, annotations_of, bare, labels_of, name_of, namespace_of, put, with_changes
from kubectl_lws.render.budgets import render_budgets
from kubectl_lws.render.core import Item, Rendering, render_set
from kubectl_lws.render.gangs import with_min_resources
from kubectl_lws.rollout.groups.cohorts import cohorts_of
from kubectl_lws.rollout.groups.fleet import Fleet


def compare_live(api: Api, rendering: Rendering, namespace: str, say: Callable[[str], None]) -> Report:
    """`say` gets the warnings about the cluster, which hold even if nothing differs."""
    require_lws(api)
    sets, live_sets, reviewer = [], LiveSets(api, rendering.sets), Reviewer(api)
    others = [_other(api, obj, namespace) for obj in other_objects(rendering)]
    configs = by_config(others)
    warnings: list[str] = []
    # What runs now, and the LWS whose pods make way for the new ones.
    before = [Item(change.old, None, Document(change.old, "")) for change in others if change.old]
    own: list[tuple[str, str]] = []
    for dset in rendering.sets:
        check_gang_api(api, dset)
        scalers = [_other(api, obj, namespace) for obj in autoscalers_of(rendering, dset)]
        rendered = render_set(dset)
        snapshot = live_sets.own(dset, rendered)
        review = reviewer.review(dset, rendered, snapshot)
        clashes, overlaps = check_budgets(api, dset, snapshot, given_budgets(rendering, dset))
        review.refusals += clashes
        warnings += [*review.warnings, *overlaps, *surprises(dset, snapshot)]
        changes = _set_changes(api, dset, rendered, snapshot, review)
        changes += [_other(api, obj, namespace) for obj in render_budgets(dset)]
        changes += [Change(old=bare(obj), new=None) for obj in obsolete_budgets(api, dset)]
        report = _set_report(dset, snapshot, review, _differing(changes + scalers))
        sets.append(with_configs(report, roles_as_users(dset, report), configs))
        own += [(snapshot.namespace, name) for name in snapshot.lws if sets[-1].wanted]
        applied = last_applied(snapshot, snapshot.record())
        before += [Item(live.obj, applied, dset.document) for live in snapshot.lws.values()]
    judged = (change for change in others if is_lws(change.obj) or is_neighbour(change.obj))
    plain = [object_report(change, configs, namespace) for change in judged]
    own += [(report.namespace, report.name) for report in plain if report.wanted]
    sets += [report for report in plain if report.impact != "none"]
    try:
        sets = _with_shortage(api, sets, own)
    except ApiError as error:
        warnings.append(f"whether the nodes can hold the larger fleet was not checked: {error}")
    shown = {warning for report in sets for warning in report.warnings}
    notes = [f"warning: {warning}" for warning in dict.fromkeys(warnings) if warning not in shown]
    notes += map(str, service_warnings(before, rendering.items, namespace))
    for note in notes:
        say(note)
    return Report(
        sets=sets,
        others=_differing([change for change in others if not is_lws(change.obj)]),
        notes=(*map(str, rendering.warnings), *notes),
        input_advice=(*rendering.advice(), *live_router_advice(api, rendering, say)),
    )


def _with_shortage(api: Api, sets: list[SetReport], own: list[tuple[str, str]]) -> list[SetReport]:
    wanted = [each for report in sets for each in report.wanted]
    if not (any(report.growth for report in sets) and (cause := shortage(api, wanted, own))):
        return sets
    warning = f"the nodes cannot hold it unless more are added: {cause}"
    return [each._replace(warnings=(warning, *each.warnings)) if each.growth else each for each in sets]


def _earlier_roles(snapshot: Snapshot, fleet: Fleet) -> Iterator[Role]:
    """The roles of past releases that groups still run, although their LWS has another template by now."""
    behind = {
        run.revision for member in fleet.members for run in member.groups if run.revision != member.revision
    }
    for entry in snapshot.record().history:
        if behind.intersection(entry.revision.split(",")):
            with suppress(InputError, ClusterError):
                yield from rendering_of(snapshot.namespace, entry, entry.manifests).sets[0].roles


def _differing(changes: list[Change]) -> list[Change]:
    return [change for change in changes if change.differs]


def _set_report(
    dset: DisaggregatedSet, snapshot: Snapshot, review: Review, changes: list[Change]
) -> SetReport:
    fleet = reviewed_fleet(dset, snapshot, review)
    old = last_applied(snapshot, snapshot.record())
    report = judge(old, dset, fleet, changes, live=True, earlier=_earlier_roles(snapshot, fleet))
    if snapshot.takeover and report.impact in ("none", "config"):
        report = report._replace(impact="config", summary=takeover_words(dset))
    refusals = takeover_faults(dset, snapshot, review)
    faults = [f"{fault.cause}; {fault.fix}" for fault in refusals or review.refusals]
    faults += [f"the server refuses it: {review.error}"] if review.error else []
    if not faults or (report.impact == "forbidden" and not refusals):
        return report
    return SetReport(dset.name, dset.namespace, changes, "forbidden", ". ".join(faults))


def _set_changes(
    api: Api, dset: DisaggregatedSet, rendered: list[Obj], snapshot: Snapshot, review: Review
) -> list[Change]:
    fleet = fleet_of(dset, snapshot, snapshot.record())
    pinned = [cohort for cohort in cohorts_of(dset, fleet) if any(role.keep for role in cohort.state.roles)]
    kept = {
        member.name
        for cohort in pinned
        for slice_role in cohort.slice_roles
        for member in slice_role.draining
    }
    wanted = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
    found = snapshot.takeover.found if snapshot.takeover else {}
    changes = [
        lws_change(found.get(name) or snapshot.lws[name].obj, review.expected.get(name, obj))
        if name in snapshot.lws
        else Change(old=None, new=obj)
        for name, obj in wanted.items()
    ]
    changes += [
        Change(old=lws_change(live.obj, live.obj).old, new=None)
        for name, live in snapshot.lws.items()
        if name not in {*wanted, *kept}
    ]
    return changes + _gang_changes(api, dset, snapshot, rendered, pinned=bool(pinned))


def _other(api: Api, obj: Obj, namespace: str) -> Change:
    """The change of an object that no set renders, found by a server-side dry run.

    If that is refused, only the fields that the input sets are compared.
    """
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


def _gang_changes(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool
) -> list[Change]:
    """What `apply` would create, change or delete among the PodGroups and Workloads."""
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
            new = put(new, ("metadata", "annotations"), with_changes(annotations_of(live), edits))
        changes.append(Change(old=live, new=new))
    stems = pinned_stems(snapshot) if pinned else set()
    return changes + [Change(old=obj, new=None) for obj in present.values() if stem_of(obj) not in stems]


def _is_as_rendered(live: LiveLws, wanted: Obj) -> bool:
    same_size = live.replicas == wanted["spec"].get("replicas", live.replicas)
    return bool(same_size and live.revision == labels_of(wanted)[keys.REVISION])
