"""Bounds on one run's input, so that a runaway file fails fast instead of exhausting memory."""

from kubectl_lws.errors import LimitError, Problem

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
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

    def spend(self, place: str, *, size: int = 0, nodes: int = 0) -> None:
        self.bytes -= size
        self.nodes -= nodes
        if self.bytes < 0:
            raise exceeded(place, f"{MAX_BYTES // 2**20} MiB, with aliases expanded")
        if self.nodes < 0:
            raise exceeded(place, f"{MAX_NODES:,} nodes, with aliases expanded")
