"""The limits on one run's input, so that a runaway file fails fast instead of exhausting memory.

The readers report what they meet. Only this module compares it with a limit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kubectl_lws.errors import LimitError, Problem

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
# A node is a scalar, a list or a mapping. Keys count too, so `a: [1, 2]` is 5 nodes.
MAX_NODES = 5_000_000
MAX_OBJECTS = 200_000


def exceeded(place: str, limit: str) -> LimitError:
    return LimitError(Problem(place, "", f"the input is past the limit of {limit}", "split or shrink it"))


def too_deep(place: str) -> LimitError:
    return exceeded(place, f"{MAX_DEPTH} levels of nesting")


def too_many_objects(place: str) -> LimitError:
    return exceeded(place, f"{MAX_OBJECTS:,} objects")


class Allowance:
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


class _Extent(NamedTuple):
    """A value's size with every alias in it written out. `value` is held so that its id stays its own."""

    value: Any
    nodes: int
    characters: int
    depth: int


class Tally:
    """What one document uses. It is charged only by `settle`, so a reader that gives up costs nothing."""

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.nodes = self.copied = self.deepest = 0
        # A reader that knows where it is replaces this. It is called only to word an error.
        self.place: Callable[[], str] = str
        self._extents: dict[int, _Extent] = {}

    def count(self, nodes: int, depth: int) -> None:
        """Add `nodes`, which reach `depth` lists and mappings deep."""
        self.nodes += nodes
        if depth > self.deepest or self.nodes > self.allowance.nodes:
            self.deepest = max(self.deepest, depth)
            self._check()

    def count_alias(self, value: Any, depth: int) -> None:
        """An alias shares its anchor's value, but the output repeats it, so it counts as a copy."""
        extent = self._measure(value)
        self.count(extent.nodes, depth + extent.depth)
        self.count_copied(extent.characters)

    def count_copied(self, characters: int) -> None:
        self.copied += characters
        if self.copied > self.allowance.bytes:
            self._check()

    def settle(self, place: str) -> None:
        self.allowance.spend(place, size=self.copied, nodes=self.nodes)

    def _check(self) -> None:
        self.allowance.check(self.place(), size=self.copied, nodes=self.nodes, depth=self.deepest)

    def _measure(self, value: Any) -> _Extent:
        if not isinstance(value, dict | list):
            return _Extent(value, nodes=1, characters=len(value) if isinstance(value, str) else 0, depth=0)
        if id(value) not in self._extents:
            nodes, characters, depth = 1, 0, 0
            for child in [*value, *value.values()] if isinstance(value, dict) else value:
                if type(child) is str:
                    nodes += 1
                    characters += len(child)
                else:
                    inner = self._measure(child)
                    nodes += inner.nodes
                    characters += inner.characters
                    depth = max(depth, inner.depth)
            self._extents[id(value)] = _Extent(value, nodes=nodes, characters=characters, depth=depth + 1)
        return self._extents[id(value)]
