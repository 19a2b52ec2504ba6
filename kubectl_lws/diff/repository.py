"""Renders the parts of a git repository that a change reaches, and no more."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.compare import compare
from kubectl_lws.diff.report import Report
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.layout import Layout, mentions
from kubectl_lws.manifests.yaml.reader import Reader, is_json, split_text
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.parse import is_set
from kubectl_lws.objects import name_of
from kubectl_lws.render.core import Rendering, render

# An action that starts a line or a value, as in a Helm template outside any chart.
_TEMPLATE = re.compile(r"(?m)(?:^|: |- ) *\{\{")
_SET = re.compile(rf"""kind["']?\s*:\s*["']?{keys.SET_KIND}\b""")
_MOST_NAMES = 50


class Settings(NamedTuple):
    overrides: Mapping[str, str]
    namespace: str = ""
    exclude: tuple[str, ...] = ()


class Side(NamedTuple):
    renderings: dict[str, Rendering]
    failures: dict[str, InputError]

    def problems(self) -> list[Problem]:
        """The warnings, or all errors raised."""
        warnings = [warning for rendering in self.renderings.values() for warning in rendering.warnings]
        if self.failures:
            raise InputError(*warnings, *(p for failure in self.failures.values() for p in failure.problems))
        return warnings


def diff_trees(old: Tree, new: Tree, settings: Settings) -> tuple[Report, list[Problem]]:
    changed = new.repository.changed(old, new)
    layouts = Layout(old), Layout(new)
    # A file or a base that a kustomization takes up or lets go changes its role without changing.
    moved = layouts[0].used_by.keys() ^ layouts[1].used_by.keys()
    sources = {*moved, *reached(layouts[0], changed), *reached(layouts[1], changed)}
    before = render_sources(layouts[0], sources, settings, layouts[1])
    after = render_sources(layouts[1], sources, settings, layouts[0])
    warnings = after.problems()
    report = compare(before.renderings, after.renderings, settings.namespace)
    note = "the old version was invalid, so what runs now is unknown; check with diff --live"
    sets = [
        e._replace(warnings=(*e.warnings, note)) if e.source in before.failures else e for e in report.sets
    ]
    return Report(sets, report.others if report.changed_sets else []), warnings


def reached(layout: Layout, paths: list[str]) -> set[str]:
    """The plain files and kustomize directories whose render depends on `paths`."""
    sources = layout.roots_over(paths)
    for path, content in layout.tree.read(filter(layout.is_plain, paths)).items():
        sources.add(path)
        if mentions(content, keys.SCALER_KIND):
            sources.update(layout.plain_beside(path, "External"))
    return sources


def render_sources(
    layout: Layout, sources: Iterable[str], settings: Settings, other: Layout | None = None
) -> Side:
    """Sets that are written the same in `other` are left out."""
    wanted = sorted(path for path in sources if not any(fnmatchcase(path, glob) for glob in settings.exclude))
    files = layout.tree.read(filter(layout.is_plain, wanted))
    twins = other.tree.read(filter(other.is_plain, files)) if other else {}
    side = Side({}, {})
    for source in wanted:
        reader = Reader(Findings())
        try:
            if source in files and mentions(files[source], keys.SET_KIND):
                documents = _plain_documents(reader, files[source], source, twins.get(source, b""))
                if documents is None:
                    continue
                documents += _autoscalers_beside(layout, source, documents)
            elif layout.is_root(source) and (output := layout.build(source)):
                documents = reader.read(*output)
            else:
                continue
            side.renderings[source] = render(
                documents, reader.findings, settings.overrides, settings.namespace
            )
        except InputError as error:
            side.failures[source] = error
    return side


def _plain_documents(reader: Reader, content: bytes, source: str, twin: bytes) -> list[Document] | None:
    """None for a file that holds no set."""
    text = reader.decode(content, source)
    if not _SET.search(text):
        return None
    if is_json(text):
        documents = [document for part in reader.parts_of(text, source) for document in reader.objects(part)]
    else:
        unchanged = {part.text for part in split_text(Reader(Findings()).decode(twin, source))}
        if "External" in text and keys.SCALER_KIND not in text:
            # Its autoscaler lies in another file, which may be what changed.
            unchanged = {part for part in unchanged if "External" not in part}
        documents = _changed_documents(reader, text, source, unchanged)
    return (
        None
        if reader.findings.errors and _TEMPLATE.search(text) and not any(is_set(d.data) for d in documents)
        else documents
    )


def _changed_documents(reader: Reader, text: str, source: str, unchanged: set[str]) -> list[Document]:
    """The documents that differ, with those that name them: their autoscalers, sets and namesakes."""
    parts = list(reader.split(text, source))
    queue = [entry for entry in parts if entry.text not in unchanged]
    rest = [entry for entry in parts if entry.text in unchanged]
    documents: list[Document] = []
    while queue:
        parsed = (reader.parse(entry, source) for entry in queue)
        found = [document for part in parsed if part for document in reader.objects(part)]
        documents += found
        names = {name for document in found for name in _related_names(document)}
        named = re.compile(
            f"(?:{'|'.join(map(re.escape, names))})(?![a-z0-9])" if len(names) <= _MOST_NAMES else ""
        )
        queue = [entry for entry in rest if named.search(entry.text)] if names else []
        taken = {entry.first_line for entry in queue}
        rest = [entry for entry in rest if entry.first_line not in taken]
    return sorted(documents, key=lambda document: document.first_line)


def _related_names(document: Document) -> list[str]:
    if target := scale_target(document.data, keys.SCALER_KIND):
        return [target[: dash.start()] for dash in re.finditer("-", target)]
    return [name_of(document.data)] if is_set(document.data) else []


def _autoscalers_beside(layout: Layout, source: str, documents: list[Document]) -> list[Document]:
    prefixes = tuple(f"{name_of(d.data)}-" for d in documents if is_set(d.data) and "External" in d.text)
    found = []
    for path, content in layout.plain_beside(source, keys.SCALER_KIND).items() if prefixes else ():
        neighbours = Reader(Findings()).read(content, path)
        # A file with a set of its own is another environment.
        if not any(is_set(d.data) and f"{name_of(d.data)}-" in prefixes for d in neighbours):
            found += [
                d for d in neighbours if (scale_target(d.data, keys.SCALER_KIND) or "").startswith(prefixes)
            ]
    return found
