"""Pairs the sets and the plain LWS of two versions, each of which may come from many files or builds."""

import posixpath
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.configs import User, by_config, roles_as_users, with_configs
from kubectl_lws.diff.impact import deletion, judge, object_changes
from kubectl_lws.diff.plain_lws import is_lws, judge_lws
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.diff.settings import with_settings
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.revision import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of, namespace_of
from kubectl_lws.render.core import Rendering
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet


class _Name(NamedTuple):
    kind: str
    namespace: str
    name: str


class _Entry(NamedTuple):
    source: str
    name: _Name
    # None for a plain LWS, which is then the only object.
    dset: DisaggregatedSet | None
    objects: list[Obj]


class _Pair(NamedTuple):
    old: _Entry | None
    new: _Entry | None
    source: str


# One name may stand in several environments, so the closest kind of match goes first.
_MATCHES: tuple[Callable[[_Entry], Hashable], ...] = (
    lambda entry: entry.source,
    lambda entry: (posixpath.basename(entry.source), digest(entry.objects, 16)),
    lambda entry: (
        posixpath.dirname(entry.source) if "." in posixpath.basename(entry.source) else entry.source
    ),
    lambda entry: digest(entry.objects, 16),
    lambda entry: posixpath.basename(entry.source),
    lambda entry: None,
)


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
        own = [change._replace(source=source) for change in object_changes(was, now, namespace)]
        others[source] = [*own, *others.get(source, ())]
    configs = {source: by_config(changes) for source, changes in others.items()}
    pairs = list(_pairs(_entries(old, namespace), _entries(new, namespace)))
    reports = [_report(pair, configs.get(pair.source, {}), namespace) for pair in pairs]
    reports.sort(key=lambda report: (report.source, report.namespace, report.name))
    unique = {id(change): change for source in sorted(others) for change in others[source]}
    return _without_echoes(Report(sets=reports, others=list(unique.values())))


def _other_objects(rendering: Rendering) -> list[Obj]:
    return [item.obj for item in rendering.items if item.dset is None and not is_lws(item.obj)]


def _entries(side: Mapping[str, Rendering], namespace: str) -> list[_Entry]:
    entries: list[_Entry] = []
    for source, rendering in side.items():
        own = {}
        for dset in rendering.sets:
            name = _Name(kind=keys.SET_KIND, namespace=dset.namespace, name=dset.name)
            own[id(dset)] = _Entry(source=source, name=name, dset=dset, objects=[])
        for item in rendering.items:
            if item.dset:
                own[id(item.dset)].objects.append(item.obj)
            elif is_lws(obj := item.obj):
                name = _Name(kind=keys.LWS_KIND, namespace=namespace_of(obj) or namespace, name=name_of(obj))
                entries.append(_Entry(source=source, name=name, dset=None, objects=[obj]))
        entries += own.values()
    return entries


def _pairs(before: list[_Entry], after: list[_Entry]) -> Iterator[_Pair]:
    for match in _MATCHES:
        waiting: dict[Hashable, list[_Entry]] = {}
        for entry in before:
            waiting.setdefault((entry.name, match(entry)), []).append(entry)
        unmatched = []
        for entry in after:
            if partners := waiting.get((entry.name, match(entry))):
                yield _Pair(old=partners.pop(0), new=entry, source=entry.source)
            else:
                unmatched.append(entry)
        before, after = [entry for entries in waiting.values() for entry in entries], unmatched
    yield from (_Pair(old=None, new=entry, source=entry.source) for entry in after)
    yield from (_Pair(old=entry, new=None, source=entry.source) for entry in before)


def _report(pair: _Pair, configs: dict[Config, list[Change]], namespace: str) -> SetReport:
    before, after = (entry.objects if entry else [] for entry in (pair.old, pair.new))
    old, new = (entry.dset if entry else None for entry in (pair.old, pair.new))
    if new:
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
