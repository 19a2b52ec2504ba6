"""Cuts fields out of a document's text, and leaves the rest, and every comment, as they were written."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import yaml

from kubectl_lws.manifests.yaml.parser import events
from kubectl_lws.manifests.yaml.writer import as_written
from kubectl_lws.objects import Obj, without

# Stands for a character inside a scalar, where `#` starts no comment.
_MASK = "x"


class _MappingEntry(NamedTuple):
    key: str
    column: int
    lines: range
    # Empty unless the value is a block mapping.
    entries: list["_MappingEntry"]


class Excerpt:
    def __init__(self, text: str) -> None:
        """`text` is one valid document, whose root is a mapping."""
        self._lines = text.removesuffix("\n").split("\n")
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        parsed, masked = list(events(text)), list(text)
        scalars: list[Any] = [event for event in parsed if isinstance(event, yaml.ScalarEvent)]
        for event in scalars:
            start, end = event.start_mark.index, event.end_mark.index
            # A block scalar's first line is only its header, which may have a comment.
            start = text.index("\n", start) if event.style in ("|", ">") else start
            masked[start:end] = [char if char == "\n" else _MASK for char in text[start:end]]
        found = (re.search(r"(?<!\S)#", line) for line in "".join(masked).split("\n"))
        self._comments = {n: self._lines[n][each.start() :] for n, each in enumerate(found) if each}
        stream = iter(parsed)
        root = next(event for event in stream if isinstance(event, yaml.NodeEvent))
        self._first, self._entries = self._line(root.start_mark), self._read(stream, root)

    @property
    def heading(self) -> list[str]:
        """The comments and blank lines above the first field."""
        return [line for line in self._lines[: self._first] if line.lstrip()[:1] in ("", "#")]

    @property
    def comments(self) -> list[str]:
        """The comments from the first field on."""
        return [comment for number, comment in self._comments.items() if number >= self._first]

    def keeping(self, data: Obj, wanted: Obj) -> list[str]:
        """The lines from the first field on. `wanted` is the document's `data`, with some fields changed."""
        if not self._entries:
            return [*self.comments, *as_written(wanted).splitlines()]
        lines = {number: [line] for number, line in enumerate(self._lines) if number >= self._first}
        self._cut(self._entries, data, wanted, lines)
        return [line for each in lines.values() for line in each]

    def _cut(self, entries: list[_MappingEntry], data: Obj, wanted: Obj, lines: dict[int, list[str]]) -> None:
        for key, column, numbers, inner in entries:
            if key not in data or (key in wanted and wanted[key] == data[key]):
                continue
            if inner and wanted.get(key) and isinstance(wanted[key], dict):
                self._cut(inner, data[key], wanted[key], lines)
                if added := without(wanted[key], *data[key]):
                    margin = " " * inner[0].column
                    lines[numbers[0]] += [margin + line for line in as_written(added).splitlines()]
                continue
            rewritten = as_written({key: wanted[key]}).splitlines() if key in wanted else []
            for number in numbers:
                comment = [self._comments[number]] if number in self._comments else []
                lines[number] = [" " * column + line for line in (*comment, *rewritten)]
                rewritten = []

    def _line(self, mark: Any) -> int:
        return bisect_left(self._breaks, int(mark.index))

    def _read(self, stream: Iterator[Any], start: Any) -> list[_MappingEntry]:
        """Consumes the node that begins with `start`."""
        if not isinstance(start, yaml.CollectionStartEvent):
            return []
        children = []
        while not isinstance(event := next(stream), yaml.CollectionEndEvent):
            children.append((event, self._read(stream, event)))
        if start.flow_style or not isinstance(start, yaml.MappingStartEvent):
            return []
        keys = [key for key, _ in children[::2]]
        return [
            _MappingEntry(
                key=getattr(key, "value", ""),
                column=key.start_mark.column,
                lines=range(self._line(key.start_mark), self._line(following.start_mark)),
                entries=entries,
            )
            for key, following, (_, entries) in zip(keys, [*keys[1:], event], children[1::2], strict=False)
        ]


def with_own_anchors(text: str, taken: set[str]) -> str:
    """Renames the anchors that are in `taken`, and adds the document's to it. YAML lets a name be used again
    in one document, but many parsers do not."""
    marked = [event for event in events(text) if getattr(event, "anchor", None)]
    own = dict.fromkeys(event.anchor for event in marked)
    names = {
        name: next(free for n in count(2) if (free := f"{name}-{n}") not in {*taken, *own})
        for name in own
        if name in taken
    }
    taken.update(own, names.values())
    for event in (event for event in reversed(marked) if event.anchor in names):
        sign = "*" if isinstance(event, yaml.AliasEvent) else "&"
        before, rest = text[: event.start_mark.index], text[event.start_mark.index :]
        text = before + rest.replace(sign + event.anchor, sign + names[event.anchor], 1)
    return text
