"""The limits on one run's input, so that a runaway file fails fast instead of exhausting memory.

The readers report what they meet. Only this module compares it with a limit.
"""

from collections.abc import Callable

from kubectl_lws.errors import LimitError, Problem
from kubectl_lws.fast_typing import Any

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
# A node is a scalar, a list or a mapping. Keys count too, so the document `a: [1, 2]` has 5.
MAX_NODES = 5_000_000
MAX_OBJECTS = 200_000


def exceeded(place: str, limit: str) -> LimitError:
    return LimitError(Problem(place, "", f"the input is past the limit of {limit}", "split or shrink it"))


def too_deep(place: str) -> LimitError:
    return exceeded(place, f"{MAX_DEPTH} levels of nesting")


def too_many_objects(place: str) -> LimitError:
    return exceeded(place, f"{MAX_OBJECTS:,} objects")


class RemainingLimits:
    """What is left of the limits that all files of a run share."""

    def __init__(self) -> None:
        self.bytes = MAX_BYTES
        self.nodes = MAX_NODES
        self.objects = MAX_OBJECTS

    def check(self, place: str, *, size: int = 0, nodes: int = 0, objects: int = 0, depth: int = 0) -> None:
        """Raise unless this much more still fits."""
        if depth > MAX_DEPTH:
            raise too_deep(place)
        if size > self.bytes:
            raise exceeded(place, f"{MAX_BYTES // 2**20} MiB, with aliases expanded")
        if nodes > self.nodes:
            raise exceeded(place, f"{MAX_NODES:,} nodes, with aliases expanded")
        if objects > self.objects:
            raise too_many_objects(place)

    def spend(self, place: str, *, size: int = 0, nodes: int = 0, objects: int = 0) -> None:
        self.check(place, size=size, nodes=nodes, objects=objects)
        self.bytes -= size
        self.nodes -= nodes
        self.objects -= objects


class _ExpandedSize:
    """A value's size with every alias in it written out."""

    __slots__ = ("characters", "depth", "nodes", "value")

    def __init__(self, value: Any, known: dict[int, "_ExpandedSize"]) -> None:
        """`known` has the lists and mappings measured so far, by id. Holding each keeps its id its own."""
        self.value = value
        nodes, characters, depth = 1, 0, 0
        if type(value) is dict or type(value) is list:
            known[id(value)] = self
            children: Any = value
            if type(value) is dict:
                nodes += len(value)
                characters = len("".join(value))
                children = value.values()
            for child in children:
                if type(child) is str:
                    nodes += 1
                    characters += len(child)
                else:
                    inner = known.get(id(child)) or _ExpandedSize(child, known)
                    nodes += inner.nodes
                    characters += inner.characters
                    if inner.depth > depth:
                        depth = inner.depth
            depth += 1
        elif type(value) is str:
            characters = len(value)
        self.nodes: int = nodes
        self.characters: int = characters
        self.depth: int = depth


class DocumentUsage:
    """What one document uses of the limits. Only `charge` spends it, so a reader can give up for free."""

    def __init__(self, remaining: RemainingLimits) -> None:
        self.remaining = remaining
        # `copied` is the text that aliases add to the file's own, in characters.
        self.nodes = self.copied = self.deepest = 0
        # A reader that knows where it is replaces this. It is called only to word an error.
        self.place: Callable[[], str] = str
        self._sizes: dict[int, _ExpandedSize] = {}

    def count(self, nodes: int, depth: int) -> None:
        """Add `nodes`, which reach `depth` lists and mappings deep."""
        self.nodes += nodes
        if depth > self.deepest or self.nodes > self.remaining.nodes:
            self.deepest = max(self.deepest, depth)
            self._check()

    def count_alias(self, value: Any, depth: int) -> None:
        """An alias shares its anchor's value, but the output repeats it, so it counts as a copy."""
        expanded = self._sizes.get(id(value)) or _ExpandedSize(value, self._sizes)
        self.count(expanded.nodes, depth + expanded.depth)
        self.copied += expanded.characters
        if self.copied > self.remaining.bytes:
            self._check()

    def charge(self, place: str) -> None:
        self.remaining.spend(place, size=self.copied, nodes=self.nodes)

    def _check(self) -> None:
        self.remaining.check(self.place(), size=self.copied, nodes=self.nodes, depth=self.deepest)
