"""What a driver has seen of groups in earlier passes, which their present pods cannot tell.

None of it is stored. A driver that starts afresh only waits a little longer before it acts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_lws.cluster.observe.pods import Readiness
from kubectl_lws.cluster.observe.unplaced import Unplaced
from kubectl_lws.rollout.rules.room import Shortage


class GroupId(NamedTuple):
    lws: str
    # The key in `LiveLws.groups`.
    group: str


class UnreadyPeriod(NamedTuple):
    """A time in which a group has not been Ready."""

    since: float
    # The leaders under which a container crashed. LWS then recreates the group, which resets `restartCount`.
    crashed: frozenset[str] = frozenset()


class Turn(NamedTuple):
    """Where a set stands among the others of one `apply`."""

    # The part of `spare-gpus` that earlier sets are using.
    spare_taken: int = 0
    # Whether it must leave the room to another set that is short of it too.
    yielding: bool = False


@dataclass(frozen=True, kw_only=True)
class Memory:
    unready: Mapping[GroupId, UnreadyPeriod] = field(default_factory=dict)
    ready_since: Mapping[Readiness, float] = field(default_factory=dict)
    # The groups that have no nodes now.
    unplaced: tuple[Unplaced, ...] = ()
    refused_since: Mapping[GroupId, float] = field(default_factory=dict)
    # Whether their refusals have lasted long enough to be no mere race with pods that are on their way out.
    refusals_stand: bool = False
    shortages: tuple[Shortage, ...] = ()
    turn: Turn = field(default_factory=Turn)
