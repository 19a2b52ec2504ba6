"""Builds a document line by line, with indentation deciding which list or mapping a line belongs to."""

from itertools import islice, pairwise

from kubectl_lws.errors import LimitError
from kubectl_lws.fast_typing import Any
from kubectl_lws.manifests.limits import DocumentUsage
from kubectl_lws.manifests.yaml.fast import NeedsFullReader
from kubectl_lws.manifests.yaml.fast.inline import MERGE, Alias
from kubectl_lws.manifests.yaml.fast.line import CONSTANT, NESTED, REFERENCE, TEXT_BLOCK, YamlLine, parse_line
from kubectl_lws.manifests.yaml.scalars import merge_entries

# Splitting a longer document into lines could take too much memory.
_LONGEST = 2**24
# With a value in brackets on top, this is still well inside the limit on nesting.
_DEEPEST = 50


def read(text: str, usage: DocumentUsage) -> dict[str, Any] | None:
    """The document's mapping, or None if it has no content. Raises NeedsFullReader."""
    if len(text) > _LONGEST or text[-1:] not in ("\n", ""):
        raise NeedsFullReader
    try:
        return _DocumentBuilder(text.split("\n"), usage).build() or None
    except LimitError:
        # The full reader can say where.
        raise NeedsFullReader from None


class _DocumentBuilder:
    def __init__(self, lines: list[str], usage: DocumentUsage) -> None:
        self.lines = lines
        self.numbered = enumerate(lines)
        self.usage = usage
        # The lists and mappings around the one being filled, outermost first.
        self.parents: list[Any] = []
        self.anchors: dict[str, Any] = {}
        # By a mapping's id, the keys that came from a merge. A later key may replace one of them.
        self.merged: dict[int, set[str]] = {}

    def build(self) -> dict[str, Any]:
        """This loop runs for every line of the input, so the common lines are handled without a call."""
        lines, parents = self.lines, self.parents
        root: dict[str, Any] = {}
        node: Any = root
        # The indentation of `node`, and of each of its parents.
        level = 0
        levels: list[int] = []
        nodes = 1
        # The line before, if its value is on the lines below.
        opener = None
        for number, text in self.numbered:
            line = parse_line(text)
            if line is None:
                continue
            indent, item_indent, key = line.indent, line.item_indent, line.key
            nodes += line.nodes
            if opener is not None:
                # A list may be level with its key.
                if indent > level or (item_indent and indent == level and opener.key):
                    if len(parents) > _DEEPEST:
                        raise NeedsFullReader
                    parents.append(node)
                    levels.append(level)
                    level = indent
                    child: Any = [] if item_indent else {}
                    node[opener.key or -1] = child
                    node = child
                    if opener.anchor:
                        self.anchors[opener.anchor] = node
                opener = None
            while indent < level or (not item_indent and type(node) is list):
                node = parents.pop()
                level = levels.pop()
            if indent != level or (item_indent and type(node) is not list):
                raise NeedsFullReader
            if item_indent and key:
                parents.append(node)
                levels.append(level)
                level = item_indent
                node.append({})
                node = node[-1]
            value = line.value
            if line.kind is NESTED:
                opener = line
            elif line.kind is REFERENCE:
                value = self._value_of(line, node)
                if key == MERGE:
                    self._merge(value, node)
                    continue
            elif line.kind is not CONSTANT or lines[number + 1].startswith(line.continuation):
                value = self._multiline(line, number, node)
            if line.anchor:
                self._define(line.anchor, value, node)
            if not key:
                node.append(value)
                continue
            if key in node:
                self._replace_merged(key, node)
            node[key] = value
        self.usage.count(nodes, depth=0)
        return root

    def _multiline(self, line: YamlLine, number: int, node: Any) -> Any:
        below = _lines_below(self.lines, number + 1, line.continuation)
        if line.kind is CONSTANT and all(text.lstrip(" ")[:1] in ("", "#") for text in below):
            return line.value
        next(islice(self.numbered, len(below), len(below)), None)
        if line.kind is TEXT_BLOCK and (text := _text_block(line.value, below)) is not None:
            return text
        first = self.lines[number]
        if whole := _unwrapped([first, *below]):
            self.usage.count(whole.nodes - line.nodes, depth=0)
            return self._value_of(whole, node)
        return self._by_full_reader(line, first, below, node)

    def _by_full_reader(self, line: YamlLine, first: str, below: list[str], node: Any) -> Any:
        from kubectl_lws.manifests.yaml.fast.entry import read_entry

        if line.key and line.item_indent:
            first = first.replace("-", " ", 1)
        entry = read_entry("\n".join([first, *below, ""]), line.key)
        # The line has counted one node for its value.
        self.usage.count(entry.nodes - 1, depth=len(self.parents) + 1 + entry.depth)
        # In `- &a name: x` the anchor is on the key, not on the item.
        if line.anchor and entry.anchors.get(line.anchor) is not entry.value:
            raise NeedsFullReader
        for name, value in entry.anchors.items():
            self._define(name, value, node)
        return entry.value

    def _define(self, name: str, value: Any, node: Any) -> None:
        if name in self.anchors:
            self._finished(name, node)
        self.anchors[name] = value

    def _finished(self, name: str, node: Any) -> Any:
        """An anchor's value, unless there is none or its lines are still being read."""
        if name not in self.anchors:
            raise NeedsFullReader
        value = self.anchors[name]
        if value is node or id(value) in map(id, self.parents):
            raise NeedsFullReader
        return value

    def _value_of(self, line: YamlLine, node: Any) -> Any:
        # In `&a [*a]` the alias means the list itself, not an earlier anchor of that name.
        if line.anchor in self.anchors:
            raise NeedsFullReader
        return self._resolve(line.value, node, len(self.parents) + 1)

    def _resolve(self, value: Any, node: Any, depth: int) -> Any:
        """`value` with its aliases and merges filled in, for use inside `depth` lists and mappings."""
        if type(value) is Alias:
            target = self._finished(value, node)
            self.usage.count_alias(target, depth)
            return target
        if type(value) is list:
            return [self._resolve(item, node, depth + 1) for item in value]
        if type(value) is dict:
            own = {key: self._resolve(item, node, depth + 1) for key, item in value.items()}
            return {**_entries(own.pop(MERGE, {})), **own}
        return value

    def _merge(self, value: Any, node: dict[str, Any]) -> None:
        entries = _entries(value)
        merged = self.merged.setdefault(id(node), set())
        # A merge that overwrites a key written above it needs a warning.
        if not merged.issuperset(entries.keys() & node.keys()):
            raise NeedsFullReader
        node.update(entries)
        merged.update(entries)

    def _replace_merged(self, key: str, node: dict[str, Any]) -> None:
        """A key may replace a merged one. Any other duplicate needs a warning from the full reader."""
        if key not in self.merged.get(id(node), ()):
            raise NeedsFullReader
        self.merged[id(node)].remove(key)


def _entries(value: Any) -> dict[str, Any]:
    if (entries := merge_entries(value)) is None:
        raise NeedsFullReader
    return entries


def _lines_below(lines: list[str], start: int, continuation: str) -> list[str]:
    """The lines from `start` on that are blank or indented by `continuation`."""
    end = start
    while end < len(lines) - 1 and (lines[end].startswith(continuation) or not lines[end].strip(" ")):
        end += 1
    below = lines[start:end]
    if not "".join(below).isprintable():
        raise NeedsFullReader
    return below


def _text_block(header: str, lines: list[str]) -> str | None:
    """`|` keeps line breaks, `>` makes them spaces, and `-` drops the last. None if more rules apply."""
    if not lines or not lines[0].strip(" "):
        return None
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    if "".join([line[:indent] for line in lines]).strip(" "):
        return None
    body = "\n".join([line[indent:] for line in lines]).rstrip("\n")
    if header[0] == ">":
        if "\n\n" in body or "\n " in body:
            return None
        body = body.replace("\n", " ")
    return body if header[-1] == "-" else f"{body}\n"


def _unwrapped(lines: list[str]) -> YamlLine | None:
    """A value that was wrapped over `lines`, read as one line. None if the line breaks might matter."""
    pieces = [line.strip(" ") for line in "\n".join(lines).rstrip(" \n").split("\n")]
    joined = " ".join(pieces)
    line = parse_line(joined) if all(pieces) and " #" not in joined else None
    if line is None or line.kind not in (CONSTANT, REFERENCE):
        return None
    # In brackets, a key must be on one line with its colon.
    if isinstance(line.value, list | dict) and not all(
        above[-1] in ",[{" or below[0] in "]}" for above, below in pairwise(pieces)
    ):
        return None
    return line
