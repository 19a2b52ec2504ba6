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


class RelaxationKind(IntEnum):
    """The ways to relax a rule, the mildest first."""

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


class Relaxation(NamedTuple):
    kind: RelaxationKind
    # Empty for all roles.
    role: str = ""
    groups: int = 1


class Relaxations(frozenset[Relaxation]):
    """The relaxations that a step may use."""

    def allows(self, kind: RelaxationKind, role: str = "") -> int:
        """By how many groups."""
        return max([r.groups for r in self if r.kind is kind and r.role == role], default=0)


STRICT = Relaxations()
