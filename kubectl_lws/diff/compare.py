"""The report on two versions, each of which may come from many files or builds."""

from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.diff.configs import User, by_config, roles_as_users, with_configs
from kubectl_lws.diff.impact import deletion, judge, object_changes
from kubectl_lws.diff.pairs import Pair, pairs_of
from kubectl_lws.diff.plain_lws import is_lws, judge_lws
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.diff.settings import with_settings
from kubectl_lws.diff.takeover import is_takeover, judge_takeover
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, identity, labels_of
from kubectl_lws.render.core import Rendering
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet


def compare(
    old: Mapping[str, Rendering],
    new: Mapping[str, Rendering],
    namespace: str = "",
    *,
    shared: Mapping[str, list[Change]] | None = None,
) -> Report:
    """Each side maps a source's name to what it renders. `shared` adds changes that concern a source."""
    others = {source: list(changes) for source, changes in (shared or {}).items()}
    # Other objects are compared only within one source; where a file moved, they would all look new.
    for source in old.keys() & new.keys():
        was, now = (_other_objects(side[source]) for side in (old, new))
        # The autoscaler of a plain LWS becomes the set's.
        taken = (doc.data for dset in new[source].sets if dset.was_plain for _, doc in dset.autoscalers)
        now += [obj for obj in taken if any(identity(obj, namespace) == identity(o, namespace) for o in was)]
        own = [change._replace(source=source) for change in object_changes(was, now, namespace)]
        others[source] = [*own, *others.get(source, ())]
    configs = {source: by_config(changes) for source, changes in others.items()}
    pairs = pairs_of(old, new, namespace)
    reports = [_report(pair, configs.get(pair.source, {}), namespace) for pair in pairs]
    reports.sort(key=lambda report: (report.source, report.namespace, report.name))
    unique = {id(change): change for source in sorted(others) for change in others[source]}
    return _without_echoes(Report(sets=reports, others=list(unique.values())))


def _other_objects(rendering: Rendering) -> list[Obj]:
    return [item.obj for item in rendering.items if item.dset is None and not is_lws(item.obj)]


def _report(pair: Pair, configs: dict[Config, list[Change]], namespace: str) -> SetReport:
    before, after = (entry.objects if entry else [] for entry in (pair.old, pair.new))
    old, new = (entry.dset if entry else None for entry in (pair.old, pair.new))
    if new:
        if pair.old and is_takeover(old, new):
            report = judge_takeover(old, before, new, after)
        else:
            report = _set_report(old, new, object_changes(before, after))
        report = with_configs(report, roles_as_users(new, report), configs)
    elif old:
        report = deletion(old, assumed_fleet(old, old), object_changes(before, []))
    else:
        change = Change(old=next(iter(before), None), new=next(iter(after), None))
        report = lws_report(change, configs, namespace)
    return report._replace(source=pair.source)


def _set_report(old: DisaggregatedSet | None, new: DisaggregatedSet, changes: list[Change]) -> SetReport:
    if old is None:
        return judge(None, new, NO_FLEET, changes)
    if changes:
        return with_settings(judge(old, new, assumed_fleet(old, new), changes), old, new)
    report = SetReport(name=new.name, namespace=new.namespace, impact="none", summary="no change", changes=[])
    return report if old.document.data == new.document.data else with_settings(report, old, new)


def lws_report(change: Change, configs: dict[Config, list[Change]], namespace: str) -> SetReport:
    report = judge_lws(change, namespace)
    user = User(name=report.name, spec=change.obj.get("spec", {}), restarts=bool(report.restarted))
    return with_configs(report, [user], configs)


def _without_echoes(report: Report) -> Report:
    """A committed render changes along with its set, whose verdict covers it. Unchanged LWS get no entry."""
    judged = {
        (entry.namespace, entry.name)
        for entry in report.sets
        if entry.kind == keys.SET_KIND and entry.impact not in ("none", "create", "delete")
    }
    made = {
        (entry.impact, entry.namespace, entry.name) for entry in report.sets if entry.kind == keys.SET_KIND
    }

    def is_echo(entry: SetReport) -> bool:
        labels = labels_of(entry.changes[0].obj) if entry.changes else {}
        owner = labels.get(keys.NAME) if labels.get(keys.MANAGED_BY) == keys.TOOL else None
        spaces = (entry.namespace, "")
        return any((space, owner) in judged or (entry.impact, space, owner) in made for space in spaces)

    kept = [e for e in report.sets if e.kind == keys.SET_KIND or (e.impact != "none" and not is_echo(e))]
    return report._replace(sets=kept)
