"""The full reader: builds one document from parser events as kubectl does, whatever its syntax."""

from typing import Any

import yaml

from kubectl_lws.errors import Problem
from kubectl_lws.manifests.limits import DocumentUsage, too_deep
from kubectl_lws.manifests.yaml import scalars
from kubectl_lws.manifests.yaml.faults import (
    SyntaxFault,
    TextAfterEnd,
    TooDeep,
    has_misplaced_space,
    misplaced_space,
)
from kubectl_lws.manifests.yaml.parser import events, position
from kubectl_lws.manifests.yaml.scalars import merge_entries
from kubectl_lws.text import shorten

_MOST_WARNINGS = 100


class FullReader:
    """Reads `text` once. `warnings` and `anchors` then hold what it met, even after a SyntaxFault."""

    def __init__(self, text: str, usage: DocumentUsage, source: str = "", first_line: int = 1) -> None:
        self.warnings: list[Problem] = []
        self.anchors: dict[str, Any] = {}
        self._text = text
        self._source = source
        self._first_line = first_line
        self._events = events(text)
        self._event: Any = None
        self._warned_of_spaces = False
        self._usage = usage
        usage.place = lambda: position(self._event.start_mark).in_file(source, first_line)

    def read(self) -> Any:
        roots = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        data = None
        try:
            if first := next(roots, None):
                data = self._node(first, 0)
            next(roots, None)
        except TextAfterEnd as fault:
            self._warn(fault)
        except TooDeep as fault:
            raise too_deep(fault.position.in_file(self._source, self._first_line)) from None
        return data

    def _node(self, event: Any, depth: int) -> Any:
        """The value that starts with `event`, inside `depth` lists and mappings."""
        self._event = event
        kind, anchor = type(event), event.anchor
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if anchor is not None:
            # An alias inside the value must not find an earlier anchor of this name.
            self.anchors.pop(anchor, None)
        if kind is yaml.ScalarEvent:
            self._usage.count(1, depth)
            value = self._scalar(event)
        else:
            self._usage.count(1, depth + 1)
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._sequence(depth + 1)
        if anchor is not None:
            self.anchors[anchor] = value
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            cause = f"the alias *{event.anchor} has no finished anchor in this document"
            raise _fault(event, cause, f"define &{event.anchor} before it")
        self._usage.count_alias(self.anchors[event.anchor], depth)
        return self.anchors[event.anchor]

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if not text.isascii() and not event.style:
            self._check_spaces(event)
        try:
            if event.tag is not None:
                return scalars.tagged(event.tag, text)
            return text if event.style else scalars.resolve(text)
        except scalars.ScalarError as error:
            raise _fault(event, error.cause, error.fix) from None

    def _check_spaces(self, event: Any) -> None:
        """A line indented with no-break spaces is often valid YAML, with a key in the wrong mapping."""
        if not self._warned_of_spaces and has_misplaced_space(event.value):
            self._warned_of_spaces = True
            if fault := misplaced_space(self._text, position(event.start_mark), event.end_mark.line):
                self._warn(fault)

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        for event in self._events:
            if type(event) is yaml.SequenceEndEvent:
                break
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        # The keys that came from a merge, which a later key may replace without being a duplicate.
        merged: set[str] = set()
        for event in self._events:
            if type(event) is yaml.MappingEndEvent:
                break
            key = self._node(event, depth)
            value = self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                self._merge(event, value, result, merged)
                continue
            try:
                key = scalars.key_text(key)
            except scalars.ScalarError as error:
                raise _fault(event, error.cause, error.fix) from None
            if key in result and key not in merged:
                self._warn(_fault(event, f"duplicate key {shorten(key)}: the last one wins", "remove one"))
            merged.discard(key)
            result[key] = value
        return result

    def _merge(self, event: Any, value: Any, result: dict[str, Any], merged: set[str]) -> None:
        if (entries := merge_entries(value)) is None:
            raise _fault(event, "<< merges something that is no mapping", "give it an alias of a mapping")
        if lost := [key for key in entries if key in result and key not in merged]:
            cause = f"kubectl lets this merge overwrite the key {shorten(min(lost))} above it"
            self._warn(_fault(event, cause, "move << to the top of its mapping"))
        result.update(entries)
        merged.update(entries)

    def _warn(self, fault: SyntaxFault) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            place = fault.position.in_file(self._source, self._first_line)
            self.warnings.append(Problem(place, "", fault.cause, fault.fix, "warning"))


def _fault(event: Any, cause: str, fix: str) -> SyntaxFault:
    return SyntaxFault(cause, fix, position(event.start_mark))
