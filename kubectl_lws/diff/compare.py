"""The report on two versions, each of which may come from many files or builds."""

from collections.abc import Collection, Mapping

from kubectl_lws import keys
from kubectl_lws.diff.fields import ABSENT, FieldChange, field_changes
from kubectl_lws.diff.pairs import WorkloadPair, pairs_of
from kubectl_lws.diff.report import Change, Report, SetReport, object_changes
from kubectl_lws.diff.takeover import is_takeover, judge_takeover
from kubectl_lws.diff.verdicts.configs import ConfigUser, by_config, roles_as_users, with_configs
from kubectl_lws.diff.verdicts.neighbours import judge_neighbour
from kubectl_lws.diff.verdicts.phrases import OLD_INVALID
from kubectl_lws.diff.verdicts.plain_lws import judge_lws
from kubectl_lws.diff.verdicts.services import service_warnings
from kubectl_lws.diff.verdicts.sets import deletion, judge
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.options import OPTIONS
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, identity, labels_of, path_text, without
from kubectl_lws.render.core import Rendering
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet
from kubectl_lws.text import series


def compare(
    old: Mapping[str, Rendering],
    new: Mapping[str, Rendering],
    namespace: str = "",
    *,
    shared: Mapping[str, list[Change]] | None = None,
    invalid: Collection[str] = (),
) -> Report:
    """Each side maps a source's name to what it renders.

    `shared` adds changes that concern a source. `invalid` are the sources whose old version does not render.
    """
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
    reports = [
        _report(pair, configs.get(pair.source, {}), unknown=pair.source in invalid and not pair.old)
        for pair in pairs_of(old, new)
    ]
    reports.sort(key=lambda report: (report.source, report.namespace, report.name))
    unique = {id(change): change for source in sorted(others) for change in others[source]}
    return _without_committed_renders(Report(sets=reports, others=list(unique.values())))


def compare_inputs(old: Rendering, new: Rendering) -> Report:
    """Of two whole inputs."""
    notes = (*new.warnings, *service_warnings(old.items, new.items, new.namespace))
    report = compare({"": old}, {"": new}, new.namespace)
    return report._replace(notes=tuple(map(str, notes)), input_advice=tuple(new.advice()))


def _other_objects(rendering: Rendering) -> list[Obj]:
    return [item.obj for item in rendering.items if item.dset is None and not is_lws(item.obj)]


def _report(pair: WorkloadPair, configs: dict[Config, list[Change]], *, unknown: bool) -> SetReport:
    before, after = (entry.objects if entry else [] for entry in (pair.old, pair.new))
    old, new = (entry.dset if entry else None for entry in (pair.old, pair.new))
    if new:
        if pair.old and is_takeover(old, new):
            report = judge_takeover(old, before, new, after)
        elif unknown:
            report = judge(None, new, assumed_fleet(new, new, outdated=True), object_changes([], after))
            summary = report.summary.replace("replaces", "may replace", 1)
            report = report._replace(summary=summary, warnings=(OLD_INVALID, *report.warnings))
        else:
            report = _set_report(old, new, object_changes(before, after))
        report = with_configs(report, roles_as_users(new, report), configs)
    elif old:
        report = deletion(old, assumed_fleet(old, old), object_changes(before, []))
    else:
        change = Change(old=next(iter(before), None), new=next(iter(after), None))
        if unknown and is_lws(change.obj):
            change = change._replace(old=without(change.obj, "spec"))
        report = object_report(change, configs, next(filter(None, (pair.new, pair.old))).namespace)
    return report._replace(source=pair.source)


def _set_report(old: DisaggregatedSet | None, new: DisaggregatedSet, changes: list[Change]) -> SetReport:
    if old is None:
        return judge(None, new, NO_FLEET, changes)
    if changes:
        return _with_settings(judge(old, new, assumed_fleet(old, new), changes), old, new)
    report = SetReport(new.name, new.namespace, changes=[])
    return report if old.document.data == new.document.data else _with_settings(report, old, new)


def object_report(change: Change, configs: dict[Config, list[Change]], namespace: str) -> SetReport:
    """The verdict on a plain LWS, or on an object for which `is_neighbour` holds."""
    if not is_lws(change.obj):
        return judge_neighbour(change, namespace)
    report = judge_lws(change, namespace)
    user = ConfigUser(name=report.name, spec=change.obj.get("spec", {}), restarts=bool(report.restarted))
    return with_configs(report, [user], configs)


def _without_committed_renders(report: Report) -> Report:
    """Drops the plain LWS that are unchanged, or are the committed render of a set with a verdict."""
    judged = {
        (entry.namespace, entry.name)
        for entry in report.sets
        if entry.kind == keys.SET_KIND and entry.impact not in ("none", "create", "delete")
    }
    made = {
        (entry.impact, entry.namespace, entry.name) for entry in report.sets if entry.kind == keys.SET_KIND
    }

    def is_covered(entry: SetReport) -> bool:
        labels = labels_of(entry.changes[0].obj) if entry.changes else {}
        owner = labels.get(keys.NAME) if labels.get(keys.MANAGED_BY) == keys.TOOL else None
        spaces = (entry.namespace, "")
        return any((space, owner) in judged or (entry.impact, space, owner) in made for space in spaces)

    kept = [e for e in report.sets if e.kind == keys.SET_KIND or (e.impact != "none" and not is_covered(e))]
    return report._replace(sets=kept)


def _with_settings(report: SetReport, old: DisaggregatedSet, new: DisaggregatedSet) -> SetReport:
    """Adds the changes of options and other settings that steer the driver, and are in no rendered object."""
    changes = [*_option_changes(old, new), *field_changes(_other_settings(old), _other_settings(new))]
    report = report._replace(settings=tuple(changes))
    if not changes or report.impact != "none":
        return report
    names = series(path_text(change.path) for change in changes)
    return report._replace(impact="config", summary=f"no pod is touched; changes only {names}")


def _option_changes(old: DisaggregatedSet, new: DisaggregatedSet) -> list[FieldChange]:
    """With the values as written. Respelling a value, or writing out a default, is no change."""
    before, after = (annotations_of(dset.resolved()[0]) for dset in (old, new))
    was, now = (dset.options._replace(strategy=dset.strategy)._asdict() for dset in (old, new))
    changes = [
        FieldChange((name,), before.get(keys.PREFIX + name, ABSENT), after.get(keys.PREFIX + name, ABSENT))
        for name in OPTIONS
        if was[name.replace("-", "_")] != now[name.replace("-", "_")]
    ]
    return [change for change in changes if change.old != change.new]


def _other_settings(dset: DisaggregatedSet) -> Obj:
    data = dset.document.data
    upstream = {k: v for k, v in annotations_of(data).items() if k.startswith(f"{keys.SET_GROUP}/")}
    spec = without(data["spec"], "roles", "slices", "placementPolicy")
    return {**upstream, **{name: value for name, value in spec.items() if value}}
