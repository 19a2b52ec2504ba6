"""The arithmetic of the lockstep and pipelining rules."""

from collections.abc import Sequence
from functools import lru_cache
from math import lcm

from kubectl_lws.rollout.groups.state import CohortState


def allowances(state: CohortState) -> list[int]:
    """The pipelining rule: the most new groups of each role that may be starting at once."""
    largest = max(role.size for role in state.roles) or 1
    return [role.growth - (-role.size * (role.surge + role.unavailable) // largest) for role in state.roles]


class Window:
    """The lockstep rule on one side. Progress is in whole units of a common denominator, never floats."""

    def __init__(self, sizes: Sequence[int], max_skew: int) -> None:
        counted = [size for size in sizes if size]
        self.whole = lcm(100, *counted)
        self.units = [size and self.whole // size for size in sizes]
        self.width = max(self.whole // min(counted, default=1), self.whole // 100 * max_skew)

    def caps(self, progress: Sequence[int], finished: Sequence[bool] = ()) -> list[int | None]:
        """The most groups of progress for each role, given the slowest. None where there is no limit."""
        slowest = self.whole
        for index, unit in enumerate(self.units):
            if unit and progress[index] * unit < slowest and not (finished and finished[index]):
                slowest = progress[index] * unit
        reach = slowest + self.width
        return [reach // unit if unit and reach < self.whole else None for unit in self.units]


_window = lru_cache(maxsize=64)(Window)


def new_window(state: CohortState) -> Window:
    return _window(tuple([role.target - role.growth for role in state.roles]), state.max_skew)


def new_caps(state: CohortState, new: Sequence[int], finished: Sequence[bool] = ()) -> list[int | None]:
    """The most new groups that lockstep allows each role, when the roles have so many."""
    growth = [role.growth for role in state.roles]
    if not any(growth):
        return new_window(state).caps(new, finished)
    caps = new_window(state).caps([max(0, n - more) for n, more in zip(new, growth, strict=True)], finished)
    return [None if cap is None else cap + more for cap, more in zip(caps, growth, strict=True)]


def old_window(state: CohortState, revision: str) -> Window:
    return _window(tuple([role.initial(revision) for role in state.roles]), state.max_skew)
