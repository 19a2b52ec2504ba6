"""Pairs the sets of two versions, each of which may come from many files or builds."""

import posixpath
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from kubectl_lws.diff.impact import deletion, judge, object_changes
from kubectl_lws.diff.report import Report, SetReport
from kubectl_lws.model.revision import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet


class _Entry(NamedTuple):
    source: str
    dset: DisaggregatedSet
    objects: list[Obj]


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


def compare(old: Mapping[str, Rendering], new: Mapping[str, Rendering], namespace: str = "") -> Report:
    """Each side maps a source's name to what it renders."""
    before, after = _entries(old), _entries(new)
    reports: list[SetReport] = []
    for match in _MATCHES:
        waiting: dict[Hashable, list[_Entry]] = {}
        for entry in before:
            waiting.setdefault((entry.dset.namespace, entry.dset.name, match(entry)), []).append(entry)
        unmatched = []
        for entry in after:
            if partners := waiting.get((entry.dset.namespace, entry.dset.name, match(entry))):
                reports.append(_report(partners.pop(0), entry))
            else:
                unmatched.append(entry)
        before, after = [entry for entries in waiting.values() for entry in entries], unmatched
    reports += [_report(None, entry) for entry in after]
    for source, dset, objects in before:
        reports.append(
            deletion(dset, assumed_fleet(dset, dset), object_changes(objects, []))._replace(source=source)
        )
    others = []
    # Other objects are compared only within one source; where a file moved, they would all look new.
    for source in sorted(old.keys() & new.keys()):
        was, now = ([item.obj for item in side[source].items if item.dset is None] for side in (old, new))
        others += object_changes(was, now, namespace)
    return Report(sorted(reports, key=lambda report: (report.source, report.namespace, report.name)), others)


def _entries(side: Mapping[str, Rendering]) -> list[_Entry]:
    entries: list[_Entry] = []
    for source, rendering in side.items():
        own = {id(dset): _Entry(source, dset, []) for dset in rendering.sets}
        for item in rendering.items:
            if item.dset:
                own[id(item.dset)].objects.append(item.obj)
        entries += own.values()
    return entries


def _report(old: _Entry | None, new: _Entry) -> SetReport:
    changes = object_changes(old.objects if old else [], new.objects)
    if not changes:
        return SetReport(new.dset.name, new.dset.namespace, "none", "no change", [], source=new.source)
    fleet = assumed_fleet(old.dset, new.dset) if old else NO_FLEET
    return judge(old.dset if old else None, new.dset, fleet, changes)._replace(source=new.source)
