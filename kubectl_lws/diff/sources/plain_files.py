"""Reads the documents of a plain file in git that a change concerns, and leaves the rest unparsed."""

import re
from collections.abc import Collection
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.verdicts.neighbours import POD_OWNERS
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.layout import Layout, mentions, parent
from kubectl_lws.manifests.yaml.reader import DocumentText, Reader, is_json, split_text
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.imported import imported_names
from kubectl_lws.model.parsing.parse import is_set
from kubectl_lws.objects import Obj, name_of

# A `{{` that starts a line or a value, as in a Helm template outside any chart.
_TEMPLATE = re.compile(r"(?m)(?:^|: |- ) *\{\{")
_WORKLOAD = re.compile(rf"""kind["']?\s*:\s*["']?(?:{keys.SET_KIND}|{keys.LWS_KIND})\b""")
_MOST_NAMES = 50


class IsTemplate(Exception):
    pass


class PlainFile(NamedTuple):
    path: str
    content: bytes
    # The same file in the other version, or nothing, in which case all of it is read.
    other_version: bytes
    # The ConfigMaps and Secrets that have changed and that it may use.
    configs: Collection[str]


def plain_documents(reader: Reader, layout: Layout, file: PlainFile) -> list[Document] | None:
    """None for a file that holds no set and no LWS. Raises `IsTemplate` if another tool fills it in."""
    text = reader.decode(file.content, file.path)
    if not _WORKLOAD.search(text):
        return None
    if is_json(text):
        documents = [
            document for part in reader.parts_of(text, file.path) for document in reader.objects(part)
        ]
    else:
        documents = _affected(reader, text, file)
    if reader.findings.errors and _TEMPLATE.search(text) and not any(is_set(d.data) for d in documents):
        raise IsTemplate
    return documents + _autoscalers_beside(layout, file.path, documents)


def neighbours_in(layout: Layout, file: PlainFile) -> list[Document]:
    """Its Deployments and StatefulSets, if the directory also has a set or an LWS."""
    if any(mentions(file.content, kind) for kind in POD_OWNERS) and layout.has_workload_in(parent(file.path)):
        return [each for each in Reader().read(file.content, file.path) if each.data["kind"] in POD_OWNERS]
    return []


def _affected(reader: Reader, text: str, file: PlainFile) -> list[Document]:
    """The documents that differ, and the unchanged ones that name the same sets or a changed config.

    Both versions must pick the same unchanged documents, or one would seem to be added or deleted.
    """
    other_reader = Reader()
    other_version = other_reader.decode(file.other_version, file.path)
    parts, other_parts = list(reader.split(text, file.path)), list(split_text(other_version))
    unchanged = {part.text for part in parts} & {part.text for part in other_parts}
    if keys.IMPORTED in text or keys.IMPORTED in other_version:
        # Its autoscalers name its LWS, and that may be any name.
        unchanged = {part for part in unchanged if "External" not in part and "scaleTargetRef" not in part}
    elif keys.SCALER_KIND not in text or keys.SCALER_KIND not in other_version:
        # An autoscaler may lie in another file, which may be what changed.
        unchanged = {part for part in unchanged if "External" not in part}
    documents = _parsed(reader, [part for part in parts if part.text not in unchanged], file.path)
    rest = [part for part in parts if part.text in unchanged]
    gone = (
        _parsed(other_reader, [part for part in other_parts if part.text not in unchanged], file.path)
        if rest
        else []
    )
    names = {*file.configs, *_related_names([*documents, *gone])}
    while names and rest:
        named = re.compile(
            f"(?:{'|'.join(map(re.escape, names))})(?![a-z0-9])" if len(names) <= _MOST_NAMES else ""
        )
        found = _parsed(reader, [part for part in rest if named.search(part.text)], file.path)
        rest = [part for part in rest if not named.search(part.text)]
        documents += found
        names = _related_names(found)
    return sorted(documents, key=lambda document: document.first_line)


def _parsed(reader: Reader, parts: list[DocumentText], source: str) -> list[Document]:
    parsed = (reader.parse(part, source) for part in parts)
    return [document for part in parsed if part for document in reader.objects(part)]


def _related_names(documents: list[Document]) -> set[str]:
    names: set[str] = set()
    for obj in (document.data for document in documents):
        if target := scale_target(obj, keys.SCALER_KIND):
            names.update(target[: dash.start()] for dash in re.finditer("-", target))
        elif is_set(obj):
            names.add(name_of(obj))
    return names


def _autoscalers_beside(layout: Layout, source: str, documents: list[Document]) -> list[Document]:
    sets = [d.data for d in documents if is_set(d.data) and "External" in d.text]
    prefixes = tuple(f"{name_of(obj)}-" for obj in sets)
    imported = {name for obj in sets for name in imported_names(obj)}

    def scales(obj: Obj) -> bool:
        by_role = (scale_target(obj, keys.SCALER_KIND) or "").startswith(prefixes)
        return by_role or scale_target(obj, keys.LWS_KIND) in imported

    found = []
    mention = "scaleTargetRef" if imported else keys.SCALER_KIND
    for path, content in layout.plain_beside(source, mention).items() if prefixes else ():
        neighbours = Reader().read(content, path)
        # A file with a set of its own is another environment.
        if not any(is_set(d.data) and f"{name_of(d.data)}-" in prefixes for d in neighbours):
            found += [d for d in neighbours if scales(d.data)]
    return found
