"""Pairs the sets and the plain LWS of two versions, each of which may come from many files or builds."""

import posixpath
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.verdicts.neighbours import is_neighbour
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, identity, name_of, namespace_of
from kubectl_lws.render.core import Rendering


class _Entry(NamedTuple):
    """A set, or one object that gets a verdict of its own, in one version."""

    source: str
    kind: str
    namespace: str
    name: str
    # None for anything but a set.
    dset: DisaggregatedSet | None
    objects: list[Obj]


class WorkloadPair(NamedTuple):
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


def pairs_of(old: Mapping[str, Rendering], new: Mapping[str, Rendering]) -> list[WorkloadPair]:
    """Each side maps a source's name to what it renders."""
    # A Deployment that only gains or loses its accelerators is still in both versions.
    objects = (obj for side in (old, new) for rendering in side.values() for obj in rendering.objects)
    neighbours = {identity(obj) for obj in objects if is_neighbour(obj)}
    pairs = list(_pairs(_entries(old, neighbours), _entries(new, neighbours)))
    gone = {id(pair.old): pair.old for pair in pairs if pair.old and not pair.new}
    pairs = [_with_origin(pair, gone) for pair in pairs if pair.new]
    return [*pairs, *(WorkloadPair(old=entry, new=None, source=entry.source) for entry in gone.values())]


def _with_origin(pair: WorkloadPair, gone: dict[int, _Entry]) -> WorkloadPair:
    """Pairs a newly imported set with the plain LWS or the set that it was made from.

    Those are removed from `gone`. The set may name a namespace where they had none.
    """
    if pair.old or not (pair.new and (dset := pair.new.dset) and dset.imported):
        return pair
    found, new = [], pair.new
    for name in dset.imported.names.values() if dset.was_plain else [dset.name]:
        candidates = [
            entry
            for entry in gone.values()
            if (entry.kind, entry.name) == (dset.imported.kind, name)
            if len({entry.namespace, dset.namespace} - {""}) < 2
        ]
        if candidates:
            closest = max(
                candidates, key=lambda entry: len(posixpath.commonprefix([entry.source, new.source]))
            )
            found.append(gone.pop(id(closest)))
    if not found:
        return pair
    return pair._replace(old=found[0]._replace(objects=[obj for entry in found for obj in entry.objects]))


def _entries(side: Mapping[str, Rendering], neighbours: Collection[Hashable]) -> list[_Entry]:
    entries: list[_Entry] = []
    # An imported set's autoscaler may also have been read as a file of its own.
    taken = [doc.data for each in side.values() for dset in each.sets for _, doc in dset.autoscalers]
    for source, rendering in side.items():
        own = {}
        for dset in rendering.sets:
            own[id(dset)] = _Entry(source, keys.SET_KIND, dset.namespace, dset.name, dset, objects=[])
        for item in rendering.items:
            if item.dset:
                own[id(item.dset)].objects.append(item.obj)
            elif is_lws(obj := item.obj) or (identity(obj) in neighbours and obj not in taken):
                space = namespace_of(obj) or rendering.namespace
                entries.append(_Entry(source, obj["kind"], space, name_of(obj), None, objects=[obj]))
        entries += own.values()
    return entries


def _pairs(before: list[_Entry], after: list[_Entry]) -> Iterator[WorkloadPair]:
    for match in _MATCHES:
        waiting: dict[Hashable, list[_Entry]] = {}
        for entry in before:
            waiting.setdefault((entry.kind, entry.namespace, entry.name, match(entry)), []).append(entry)
        unmatched = []
        for entry in after:
            if partners := waiting.get((entry.kind, entry.namespace, entry.name, match(entry))):
                yield WorkloadPair(old=partners.pop(0), new=entry, source=entry.source)
            else:
                unmatched.append(entry)
        before, after = [entry for entries in waiting.values() for entry in entries], unmatched
    yield from (WorkloadPair(old=None, new=entry, source=entry.source) for entry in after)
    yield from (WorkloadPair(old=entry, new=None, source=entry.source) for entry in before)
