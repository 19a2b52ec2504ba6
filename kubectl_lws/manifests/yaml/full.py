"""Builds one document from parser events as kubectl does: any syntax, with every limit checked."""

from collections.abc import Iterator
from typing import Any

from kubectl_lws.errors import Problem
from kubectl_lws.manifests.limits import MAX_DEPTH, Allowance, too_deep
from kubectl_lws.manifests.yaml import scalars
from kubectl_lws.manifests.yaml.events import SyntaxFault, consume
from kubectl_lws.text import shorten

_MOST_WARNINGS = 100


def read(text: str, source: str, first_line: int, allowance: Allowance) -> tuple[Any, list[Problem]]:
    def build(events: Iterator[Any]) -> tuple[Any, _Builder]:
        builder = _Builder(events, source, first_line, allowance)
        return builder.document(), builder

    data, builder = consume(text, build)
    allowance.spend(source, size=builder.copied, nodes=builder.nodes)
    return data, builder.warnings


class _Builder:
    def __init__(self, events: Iterator[Any], source: str, first_line: int, allowance: Allowance) -> None:
        self.events, self.source, self.first_line, self.allowance = events, source, first_line, allowance
        self.warnings: list[Problem] = []
        # An alias shares its anchor's value, and is charged what a copy would cost.
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.nodes = self.characters = self.copied = self.deepest = 0

    def document(self) -> Any:
        roots = (
            event for event in self.events if not type(event).__name__.startswith(("Stream", "Document"))
        )
        first = next(roots, None)
        data = None if first is None else self.node(first, 0)
        try:
            rest = next(roots, None)
        except Exception as error:
            rest = getattr(error, "problem_mark", None)
            if rest is None or "<document start>" not in str(error):
                raise
        if rest is not None:
            mark = getattr(rest, "start_mark", rest)
            self.warn(mark, "kubectl ignores the text from here on", "start a new document with ---")
        return data

    def node(self, event: Any, depth: int) -> Any:
        kind = type(event).__name__
        if kind == "AliasEvent":
            return self.alias(event, depth)
        anchor = event.anchor
        if anchor is not None:
            self.anchors.pop(anchor, None)
            nodes, characters, deepest, self.deepest = self.nodes, self.characters, self.deepest, depth
        self.nodes += 1
        if self.nodes > self.allowance.nodes:
            self.allowance.spend(self.place(event.start_mark), nodes=self.nodes)
        if kind == "ScalarEvent":
            value = self.scalar(event)
        elif depth >= MAX_DEPTH:
            raise too_deep(self.place(event.start_mark))
        else:
            self.deepest = max(self.deepest, depth + 1)
            value = self.mapping(depth + 1) if kind == "MappingStartEvent" else self.sequence(depth + 1)
        if anchor is not None:
            self.anchors[anchor] = (
                value,
                self.nodes - nodes,
                self.characters - characters,
                self.deepest - depth,
            )
            self.deepest = max(self.deepest, deepest)
        return value

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            cause = f"the alias *{event.anchor} has no finished anchor in this document"
            raise _fault(event, cause, f"define &{event.anchor} before it")
        value, nodes, characters, height = self.anchors[event.anchor]
        self.nodes += nodes
        self.characters += characters
        self.copied += characters
        self.deepest = max(self.deepest, depth + height)
        if self.deepest > MAX_DEPTH:
            raise too_deep(self.place(event.start_mark))
        if self.nodes > self.allowance.nodes or self.copied > self.allowance.bytes:
            self.allowance.spend(self.place(event.start_mark), size=self.copied, nodes=self.nodes)
        return value

    def scalar(self, event: Any) -> Any:
        text = event.value
        self.characters += len(text)
        try:
            if event.ctag is not None:
                return scalars.tagged(str(event.tag), text)
            return text if event.style else scalars.resolve(text)
        except scalars.ScalarError as error:
            raise _fault(event, *error.args) from None

    def sequence(self, depth: int) -> list[Any]:
        items = []
        for event in self.events:
            if type(event).__name__ == "SequenceEndEvent":
                break
            items.append(self.node(event, depth))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        merged: set[str] = set()
        for event in self.events:
            if type(event).__name__ == "MappingEndEvent":
                break
            key = self.node(event, depth)
            value = self.node(next(self.events), depth)
            if key == "<<" and not getattr(event, "style", None):
                self.merge(event, value, result, merged)
                continue
            try:
                key = scalars.key_text(key)
            except scalars.ScalarError as error:
                raise _fault(event, *error.args) from None
            if key in result and key not in merged:
                self.warn(event.start_mark, f"duplicate key {shorten(key)}: the last one wins", "remove one")
            merged.discard(key)
            result[key] = value
        return result

    def merge(self, event: Any, value: Any, result: dict[str, Any], merged: set[str]) -> None:
        for source in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise _fault(event, "<< merges something that is no mapping", "give it an alias of a mapping")
            if lost := sorted(key for key in source if key in result and key not in merged):
                cause = f"kubectl lets this merge overwrite the key {shorten(lost[0])} above it"
                self.warn(event.start_mark, cause, "move << to the top of its mapping")
            result.update(source)
            merged.update(source)

    def place(self, mark: Any) -> str:
        return f"{self.source}:{self.first_line + mark.line}:{mark.column + 1}"

    def warn(self, mark: Any, cause: str, fix: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(Problem(self.place(mark), "", cause, fix, "warning"))


def _fault(event: Any, cause: str, fix: str) -> SyntaxFault:
    return SyntaxFault(cause, fix, event.start_mark.line, event.start_mark.column)
