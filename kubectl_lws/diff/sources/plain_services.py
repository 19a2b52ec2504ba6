"""Checks the Services in plain files against the pods of the plain files in the same directory."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from kubectl_lws.diff.sources.version import RepositoryVersion
from kubectl_lws.diff.verdicts.services import SELECTING_KINDS, service_warnings
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.sources.layout import mentions, parent
from kubectl_lws.manifests.yaml.reader import Reader, split_text
from kubectl_lws.render.core import Item, render


def plain_service_warnings(
    before: RepositoryVersion, after: RepositoryVersion, changed: Iterable[str]
) -> Iterator[Problem]:
    sides, namespace = (before, after), after.settings.namespace
    for folder in sorted({parent(path) for path in changed if any(s.layout.is_plain(path) for s in sides)}):
        if not before.layout.has_workload_in(folder):
            continue
        old, new = (list(_services(side, folder)) for side in sides)
        is_edited = [item.obj for item in old] != [item.obj for item in new]
        # Only the changed sets are rendered so far. The others are read if they may decide the matter.
        for side, items in zip(sides, (old, new), strict=True):
            items += [
                i for name, each in side.renderings.items() if parent(name) == folder for i in each.items
            ]
        if is_edited or service_warnings(old, new, namespace):
            yield from service_warnings(_everything(before, folder), _everything(after, folder), namespace)


def _services(side: RepositoryVersion, folder: str) -> Iterator[Item]:
    reader = Reader()
    for path, content in side.layout.plain_in(folder).items():
        has_any = any(mentions(content, kind) for kind in SELECTING_KINDS)
        for part in split_text(reader.decode(content, path)) if has_any else ():
            if any(kind in part.text for kind in SELECTING_KINDS) and (parsed := reader.parse(part, path)):
                documents = (each for each in reader.objects(parsed) if each.data["kind"] in SELECTING_KINDS)
                yield from (Item(each.data, None, each) for each in documents)


def _everything(side: RepositoryVersion, folder: str) -> list[Item]:
    items: list[Item] = []
    for path, content in side.layout.plain_in(folder).items():
        with suppress(InputError):
            documents = [] if side.excludes(path) else Reader().read(content, path)
            items += render(documents, Findings(), side.settings.overrides, side.settings.namespace).items
    return items
