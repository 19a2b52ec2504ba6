"""Bytes to documents: decodes a file, splits it as kubectl does, and picks a reader for each part."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator

from kubectl_lws.errors import Problem
from kubectl_lws.fast_typing import Any, NamedTuple
from kubectl_lws.manifests.document import Document, Position, position_at
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits
from kubectl_lws.manifests.yaml.fast import NeedsFullReader, block
from kubectl_lws.objects import Obj, Path, dig, list_at

# A shorter text is read to its end within a second, so counting it ahead would gain nothing.
_WORTH_PRECOUNTING = 2**20


class DocumentText(NamedTuple):
    """The text between two `---` lines."""

    text: str
    first_line: int
    # What follows `---` on the line that ends it.
    trailer: str


class Reader:
    """Reads any number of files against one set of limits, reporting faults to `findings`."""

    def __init__(self, findings: Findings | None = None) -> None:
        self.findings = findings or Findings()
        self.remaining = RemainingLimits()

    def read(self, content: bytes, source: str) -> list[Document]:
        """The file's Kubernetes objects."""
        return [document for part in self.parts(content, source) for document in self.objects(part)]

    def objects(self, part: Document) -> Iterator[Document]:
        """The Kubernetes objects in one document: itself, or the items of a List."""
        if isinstance(part.data, dict) and part.data.get("kind") == "List":
            self.remaining.check(part.source, objects=len(list_at(part.data, "items")))
        for document in _objects_in(part, self.findings):
            self.remaining.spend(part.source, objects=1)
            yield document

    def parts(self, content: bytes, source: str) -> Iterator[Document]:
        """The file's non-empty documents, whether or not they are Kubernetes objects."""
        return self.parts_of(self.decode(content, source), source)

    def parts_of(self, text: str, source: str) -> Iterator[Document]:
        if is_json(text):
            from kubectl_lws.manifests.yaml import json_text

            if (values := json_text.read(text, source, self.remaining)) is not None:
                line, previous = 1, 0
                for data, start, end in values:
                    line += text.count("\n", previous, start)
                    previous = start
                    yield Document(data, source, text[start:end], line, locate=_locate)
                return
        if len(text) > _WORTH_PRECOUNTING:
            from kubectl_lws.manifests.yaml import precount

            precount.check_yaml(text, (part.text for part in split_text(text)), source, self.remaining)
        for part in self.split(text, source):
            if document := self.parse(part, source):
                yield document

    def decode(self, content: bytes, source: str) -> str:
        """The file's text, without a BOM and with every line ending as `\\n`."""
        self.remaining.spend(source, size=len(content))
        encoding = encoding_of(content)
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            place = position_at(before, len(before)).in_file(source, first_line=1)
            cause = "a byte cannot be decoded, and becomes U+FFFD"
            self.findings.add(Problem(place, "", cause, "save the file as UTF-8", "warning"))
            text = content.decode(encoding, "replace")
        # Files that were joined with `cat` keep a BOM at the start of each.
        text = text.replace("\n\ufeff", "\n")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def split(self, text: str, source: str) -> Iterator[DocumentText]:
        """As `split_text`, and reports text on a `---` line, which kubectl refuses."""
        for part in split_text(text):
            yield part
            if part.trailer.strip()[:1] not in ("", "#"):
                place = Position(line=part.text.count("\n"), column=3).in_file(source, part.first_line)
                self.findings.add(Problem(place, "", "text follows ---", "move it to the next line"))

    def parse(self, part: DocumentText, source: str) -> Document | None:
        """None if the part is empty, or is not valid YAML."""
        usage = DocumentUsage(self.remaining)
        try:
            data = block.read(part.text, usage)
        except NeedsFullReader:
            usage = DocumentUsage(self.remaining)
            data = self._parse_fully(part, source, usage)
        usage.charge(source)
        return None if data is None else Document(data, source, part.text, part.first_line, locate=_locate)

    def _parse_fully(self, part: DocumentText, source: str, usage: DocumentUsage) -> Any:
        # Only comments, blank lines and end markers, which a parser refuses in some orders.
        if re.fullmatch(r"(?:[ \t]*(?:#[^\n\x85\u2028\u2029]*)?\n|\.\.\.\n)*+", part.text):
            return None
        from kubectl_lws.manifests.yaml.faults import SyntaxFault
        from kubectl_lws.manifests.yaml.full import FullReader

        reader = FullReader(part.text, usage, source, part.first_line)
        try:
            data, problems = reader.read(), reader.warnings
        except SyntaxFault as fault:
            error = Problem(fault.position.in_file(source, part.first_line), "", fault.cause, fault.fix)
            # A warning above the error, such as of a no-break space, often explains it.
            data, problems = None, [*(w for w in reader.warnings if w.cause != error.cause), error]
        for problem in problems:
            self.findings.add(problem)
        return data


def split_text(text: str) -> Iterator[DocumentText]:
    """kubectl cuts a file at every line that starts with `---`, even inside a string, before it parses."""
    text = text if text.endswith("\n") else f"{text}\n"
    start, line = 0, 1
    while True:
        end = start if text.startswith("---", start) else text.find("\n---", start) + 1 or len(text)
        if end == len(text):
            yield DocumentText(text[start:], first_line=line, trailer="")
            return
        line_end = text.index("\n", end)
        yield DocumentText(text[start:end], first_line=line, trailer=text[end + 3 : line_end])
        line += text.count("\n", start, end) + 1
        start = line_end + 1


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*\{", text))


def encoding_of(content: bytes) -> str:
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if content.startswith(BOM_UTF8) else "utf-8"


def _locate(text: str, paths: list[Path]) -> dict[Path, Position]:
    # Imported here, so that input without a fault never loads the parser.
    from kubectl_lws.manifests.yaml.parser import locate

    return locate(text, paths)


def _objects_in(document: Document, findings: Findings) -> Iterator[Document]:
    """The document itself, or a List's items. What is no valid object is reported and left out."""
    data, spot = document.data, findings.at(document)
    if not isinstance(data, dict):
        spot.error("the document is not a mapping", "write a Kubernetes object with apiVersion and kind")
        return
    missing = [key for key in ("apiVersion", "kind") if not (data.get(key) and isinstance(data[key], str))]
    if missing:
        cause = f"the document has no {' or '.join(missing)}"
        spot.error(cause, "add it, or leave out files that are not Kubernetes objects")
    elif data["kind"] == "List" or (data["kind"].endswith("List") and "items" in data):
        items = data.get("items") or []
        if not isinstance(items, list):
            spot.at("items").error("expected a list", "write each object as an item")
            return
        for index, item in enumerate(items):
            inner = document._replace(data=item, prefix=(*document.prefix, "items", index))
            yield from _objects_in(inner, findings)
    else:
        errors = findings.errors
        _check_metadata(spot)
        if findings.errors == errors:
            yield document


def _check_metadata(spot: Spot) -> None:
    data = spot.document.data
    path: tuple[str, ...]
    for path in (("metadata",), ("metadata", "labels"), ("metadata", "annotations")):
        if not isinstance(dig(data, *path), dict | None):
            spot.at(*path).error("expected a mapping", "write key: value lines under it")
            return
    metadata = data.get("metadata") or {}
    _check_strings(spot.at("metadata"), {key: metadata.get(key) for key in ("name", "namespace")})
    for field in ("labels", "annotations"):
        _check_strings(spot.at("metadata", field), metadata.get(field) or {})


def _check_strings(spot: Spot, values: Obj) -> None:
    for key, value in values.items():
        if value is not None and not isinstance(value, str):
            fix = "write | after the key" if isinstance(value, list | dict) else "put the value in quotes"
            spot.at(key).error("expected a string", fix)


def first_document(content: bytes) -> Any:
    """The data of the first document that parses, or None. Faults are not reported."""
    return next((part.data for part in Reader().parts(content, "")), None)
