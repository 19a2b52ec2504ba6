"""The planner's rules by name, their arithmetic, and the ways in which one may be relaxed.

Availability and room have no entry in `Rule`, because they are never waived.
"""

from collections.abc import Sequence
from enum import IntEnum, StrEnum, auto
from functools import lru_cache
from math import lcm
from typing import NamedTuple

from kubectl_lws.rollout.state import State


class Rule(StrEnum):
    LOCKSTEP = "lockstep"
    SURGE = "surge"
    WHOLE_REVISIONS = "whole-revisions"
    DRAIN_ORDER = "drain-order"
    NO_UNDO = "no-undo"


class Waiver(NamedTuple):
    """A step breaks `rule` in `role` by `amount` groups."""

    rule: Rule
    role: str
    amount: int


class Relief(IntEnum):
    """The ways to relax a rule, from the mildest to the dearest."""

    # A role that has reached its pin or share no longer limits how far the others may go.
    FINISHED_ROLES = auto()
    # Old revisions may drain at the same time.
    ANY_ORDER = auto()
    # A role may exceed its surge by its first new group.
    BOOTSTRAP = auto()
    # A role may be so many groups outside the window.
    WIDER_WINDOW = auto()
    # An old revision may lose a role before the others.
    PARTIAL_REVISIONS = auto()
    # A role may exceed its surge by any one group.
    EXTRA_GROUP = auto()
    # New groups that have nodes, even Ready ones, may be withdrawn to free room.
    WITHDRAWAL = auto()

    @property
    def rule(self) -> Rule:
        return _RULES[self]


_RULES = {
    Relief.FINISHED_ROLES: Rule.LOCKSTEP,
    Relief.ANY_ORDER: Rule.DRAIN_ORDER,
    Relief.BOOTSTRAP: Rule.SURGE,
    Relief.WIDER_WINDOW: Rule.LOCKSTEP,
    Relief.PARTIAL_REVISIONS: Rule.WHOLE_REVISIONS,
    Relief.EXTRA_GROUP: Rule.SURGE,
    Relief.WITHDRAWAL: Rule.NO_UNDO,
}


class Relaxation(NamedTuple):
    relief: Relief
    # Empty for all roles.
    role: str = ""
    groups: int = 1


class Slack(frozenset[Relaxation]):
    """The relaxations that a step may use."""

    def allows(self, relief: Relief, role: str = "") -> int:
        """By how many groups."""
        return max([r.groups for r in self if r.relief is relief and r.role == role], default=0)


STRICT = Slack()


def allowances(state: State) -> list[int]:
    """The pipelining rule: the most new groups of each role that may be starting at once."""
    largest = max(role.size for role in state.roles) or 1
    return [-(-role.size * (role.surge + role.unavailable) // largest) for role in state.roles]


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


def new_window(state: State) -> Window:
    return _window(tuple([role.target for role in state.roles]), state.max_skew)


def old_window(state: State, revision: str) -> Window:
    return _window(tuple([role.initial(revision) for role in state.roles]), state.max_skew)
