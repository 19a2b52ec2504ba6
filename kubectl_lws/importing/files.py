"""The user's files as one stream, with the set in place of their workloads. Comments and order stay."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from kubectl_lws.importing.deployments import is_deployment
from kubectl_lws.importing.workloads import Workload
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.limits import RemainingLimits
from kubectl_lws.manifests.yaml import json_text
from kubectl_lws.manifests.yaml.excerpt import Excerpt, with_own_anchors
from kubectl_lws.manifests.yaml.reader import Reader, is_json, split_text
from kubectl_lws.manifests.yaml.writer import as_written
from kubectl_lws.model.autoscalers import at_role_scaler
from kubectl_lws.objects import Obj, name_of, without

_HEAD = ("name", "scaling")


class SourceText(NamedTuple):
    """The text between two `---` lines, and its objects. The text is empty for a JSON file."""

    text: str
    documents: list[Document]


class TextKeepingReader(Reader):
    """A reader that also keeps the original text, including comments between the objects."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[SourceText] = []

    def read(self, content: bytes, source: str) -> list[Document]:
        documents = super().read(content, source)
        text, comment = Reader().decode(content, source), ""
        if is_json(text) and json_text.read(text, source, RemainingLimits()) is not None:
            self.texts.append(SourceText(text="", documents=documents))
            return documents
        by_line = {line: list(own) for line, own in groupby(documents, key=lambda each: each.first_line)}
        for part in split_text(text):
            self.texts.append(
                SourceText(text=comment + part.text, documents=by_line.get(part.first_line, []))
            )
            comment = f"{part.trailer.strip()}\n".lstrip()
        return documents


def with_set(texts: list[SourceText], dset: Obj, workloads: list[Workload], kept: list[Document]) -> str:
    """`workloads` are those of the set's roles, in their order. Only the objects in `kept` are printed."""
    roles = {id(each.document): role for each, role in zip(workloads, dset["spec"]["roles"], strict=True)}
    # An imported LWS keeps its name, so its autoscaler can stay as it is.
    retargeted = {
        id(scaler): at_role_scaler(scaler.data, f"{name_of(dset)}-{each.role}")
        for each in workloads
        if is_deployment(each.document.data)
        for scaler in each.autoscalers
    }
    wanted = set(map(id, kept))
    pieces: list[list[str]] = []
    body: list[str] = []
    anchors: set[str] = set()
    for text, document in (each for source in texts for each in _one_by_one(source)):
        if document and id(document) not in wanted:
            continue
        if document and id(document) in retargeted:
            text = _rewritten(Excerpt(text), document.data, retargeted[id(document)])
        if id(document) not in roles or document is None:
            pieces.append([text])
            continue
        excerpt = Excerpt(with_own_anchors(text, anchors))
        heading = excerpt.heading
        if not body:
            # Comments above the last blank line describe the file, so they go above the set.
            end = max((n + 1 for n, line in enumerate(heading) if not line.strip()), default=0)
            head = as_written(without(dset, "spec"))
            body += [*(f"{line}\n" for line in heading[:end]), head, "spec:\n  roles:\n"]
            heading = heading[end:]
            pieces.append(body)
        body.append(_indented(heading, "  ") + _role(excerpt, document.data, roles[id(document)]))
    return "---\n".join(text for piece in pieces if (text := "".join(piece)).strip())


def _one_by_one(source: SourceText) -> Iterator[tuple[str, Document | None]]:
    """Each object with a text of its own. The items of a List, and JSON, are written anew."""
    text, documents = source
    if text and len(documents) < 2 and not any(document.prefix for document in documents):
        yield text, next(iter(documents), None)
        return
    excerpt = Excerpt(text) if text else None
    comments = _indented([*excerpt.heading, *excerpt.comments], "") if excerpt else ""
    for document in documents:
        yield comments + as_written(document.data), document
        comments = ""


def _role(excerpt: Excerpt, lws: Obj, role: Obj) -> str:
    head, rest = as_written({key: role[key] for key in _HEAD if key in role}), without(role, *_HEAD)

    def item(lines: list[str]) -> str:
        return "  - " + _indented([*head.splitlines(), *lines], "    ").lstrip()

    text = item(excerpt.keeping(lws, rest))
    # Cutting a field may have removed an anchor that is still used. The role is then written afresh.
    reader = Reader()
    if [part.data for part in reader.parts_of(f"roles:\n{text}", "")] == [{"roles": [role]}]:
        return text
    return item([*excerpt.comments, *as_written(rest).splitlines()])


def _rewritten(excerpt: Excerpt, data: Obj, wanted: Obj) -> str:
    text = _indented([*excerpt.heading, *excerpt.keeping(data, wanted)], "")
    if [part.data for part in Reader().parts_of(text, "")] == [wanted]:
        return text
    return _indented([*excerpt.heading, *excerpt.comments], "") + as_written(wanted)


def _indented(lines: list[str], margin: str) -> str:
    return "".join(f"{margin}{line}\n" if line else "\n" for line in lines)
