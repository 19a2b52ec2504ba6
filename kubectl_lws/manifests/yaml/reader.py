"""Bytes to documents: decodes a file, splits it as kubectl does, and picks a parser for each part."""

import re
from collections.abc import Iterator
from typing import Any

from kubectl_lws.errors import Problem
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.envelope import objects_in
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.limits import MAX_OBJECTS, Allowance, too_many_objects
from kubectl_lws.manifests.yaml import block


class Reader:
    """Reads any number of files against one allowance, reporting faults to `findings`."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.allowance = Allowance()
        self._objects = 0

    def read(self, content: bytes, source: str) -> list[Document]:
        return [document for part in self.parts(content, source) for document in self.objects(part)]

    def objects(self, part: Document) -> Iterator[Document]:
        for document in objects_in(part, self.findings):
            self._objects += 1
            if self._objects > MAX_OBJECTS:
                raise too_many_objects(part.source)
            yield document

    def parts(self, content: bytes, source: str) -> Iterator[Document]:
        """The file's non-empty documents, whether or not they are Kubernetes objects."""
        return self.parts_of(self.decode(content, source), source)

    def parts_of(self, text: str, source: str) -> Iterator[Document]:
        if is_json(text):
            from kubectl_lws.manifests.yaml import json_text

            if (values := json_text.read(text, source, self.allowance)) is not None:
                line, previous = 1, 0
                for data, start, end in values:
                    line += text.count("\n", previous, start)
                    previous = start
                    yield Document(data, source, text[start:end], line)
                return
        for part, line in self.split(text, source):
            if (data := self.parse(part, source, line)) is not None:
                yield Document(data, source, part, line)

    def decode(self, content: bytes, source: str) -> str:
        self.allowance.spend(source, size=len(content))
        encoding = encoding_of(content)
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
            cause = "a byte cannot be decoded, and becomes U+FFFD"
            self.findings.add(
                Problem(f"{source}:{line}:{column}", "", cause, "save the file as UTF-8", "warning")
            )
            text = content.decode(encoding, "replace")
        # Files that were joined with `cat` keep a BOM at the start of each.
        text = text.replace("\n\ufeff", "\n")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def split(self, text: str, source: str) -> Iterator[tuple[str, int]]:
        line = 1
        for part, trailing in split_text(text):
            yield part, line
            line += part.count("\n") + 1
            if trailing.strip()[:1] not in ("", "#"):
                place = f"{source}:{line - 1}:4"
                self.findings.add(Problem(place, "", "text follows ---", "move it to the next line"))

    def parse(self, text: str, source: str, line: int) -> Any:
        try:
            data, nodes = block.read(text) if text else (None, 1)
        except block.Unusual:
            return self._parse_fully(text, source, line)
        self.allowance.spend(source, nodes=nodes)
        return data

    def _parse_fully(self, text: str, source: str, line: int) -> Any:
        if re.fullmatch(r"(?:[ \t]*(?:#[^\n\x85\u2028\u2029]*)?\n|\.\.\.\n)*+", text):
            return None
        from kubectl_lws.manifests.yaml import full
        from kubectl_lws.manifests.yaml.events import SyntaxFault

        try:
            data, warnings = full.read(text, source, line, self.allowance)
        except SyntaxFault as fault:
            place = f"{source}:{line + fault.line}:{fault.column + 1}"
            data, warnings = None, [Problem(place, "", fault.cause, fault.fix)]
        for problem in warnings:
            self.findings.add(problem)
        return data


def split_text(text: str) -> Iterator[tuple[str, str]]:
    """Each document's text, and the rest of the `---` line that ends it."""
    text = text if text.endswith("\n") else f"{text}\n"
    start = 0
    while True:
        end = start if text.startswith("---", start) else text.find("\n---", start) + 1 or len(text)
        if end == len(text):
            yield text[start:], ""
            return
        line_end = text.index("\n", end)
        yield text[start:end], text[end + 3 : line_end]
        start = line_end + 1


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*\{", text))


def encoding_of(content: bytes) -> str:
    return "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
