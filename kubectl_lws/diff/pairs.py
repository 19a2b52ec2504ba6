"""Pairs the sets and the plain LWS of two versions, each of which may come from many files or builds."""

import posixpath
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.plain_lws import is_lws
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of, namespace_of
from kubectl_lws.render.core import Rendering


class _Name(NamedTuple):
    kind: str
    namespace: str
    name: str


class _Entry(NamedTuple):
    source: str
    name: _Name
    # None for plain LWS, which are then the only objects.
    dset: DisaggregatedSet | None
    objects: list[Obj]


class Pair(NamedTuple):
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


def pairs_of(old: Mapping[str, Rendering], new: Mapping[str, Rendering], namespace: str) -> list[Pair]:
    """Each side maps a source's name to what it renders."""
    pairs = list(_pairs(_entries(old, namespace), _entries(new, namespace)))
    gone = {id(pair.old): pair.old for pair in pairs if pair.old and not pair.new}
    pairs = [_with_origin(pair, gone) for pair in pairs if pair.new]
    return [*pairs, *(Pair(old=entry, new=None, source=entry.source) for entry in gone.values())]


def _with_origin(pair: Pair, gone: dict[int, _Entry]) -> Pair:
    """An imported set stands for the plain LWS or the set that it was made from, which leave `gone`.
    It may name a namespace where they had none."""
    if pair.old or not (pair.new and (dset := pair.new.dset) and dset.imported):
        return pair
    found, new = [], pair.new
    for name in dset.imported.names.values() if dset.was_plain else [dset.name]:
        candidates = [
            entry
            for entry in gone.values()
            if (entry.name.kind, entry.name.name) == (dset.imported.kind, name)
            if len({entry.name.namespace, dset.namespace} - {""}) < 2
        ]
        if candidates:
            closest = max(
                candidates, key=lambda entry: len(posixpath.commonprefix([entry.source, new.source]))
            )
            found.append(gone.pop(id(closest)))
    if not found:
        return pair
    return pair._replace(old=found[0]._replace(objects=[obj for entry in found for obj in entry.objects]))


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


def _pairs(before: list[_Entry], after: list[_Entry]) -> Iterator[Pair]:
    for match in _MATCHES:
        waiting: dict[Hashable, list[_Entry]] = {}
        for entry in before:
            waiting.setdefault((entry.name, match(entry)), []).append(entry)
        unmatched = []
        for entry in after:
            if partners := waiting.get((entry.name, match(entry))):
                yield Pair(old=partners.pop(0), new=entry, source=entry.source)
            else:
                unmatched.append(entry)
        before, after = [entry for entries in waiting.values() for entry in entries], unmatched
    yield from (Pair(old=None, new=entry, source=entry.source) for entry in after)
    yield from (Pair(old=entry, new=None, source=entry.source) for entry in before)
