"""The rules that can be waived, and the ways in which each may be relaxed.

Availability, room and pipelining have no entry, because they never are.
"""

from enum import IntEnum, StrEnum, auto
from typing import NamedTuple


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
