"""What a driver remembers about groups from earlier passes, because the current pods do not show it.

None of it is stored. A restarted driver only waits a little longer before it acts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_lws.cluster.observe.pods import Pod, Readiness
from kubectl_lws.cluster.observe.unplaced import Unplaced
from kubectl_lws.rollout.rules.room import Shortage


class GroupId(NamedTuple):
    lws: str
    # The key in `LiveLws.groups`.
    group: str


class UnreadyPeriod(NamedTuple):
    """An unbroken period in which a group has not been Ready."""

    since: float
    # The UIDs of leaders whose group crashed. LWS recreates such a group, which resets `restartCount`.
    crashed: frozenset[str] = frozenset()


class Turn(NamedTuple):
    """How a set shares spare room with the other sets of one `apply`."""

    # The part of `spare-gpus` that earlier sets are using.
    spare_taken: int = 0
    # Whether it must wait, because another set that is also short of room goes first.
    yielding: bool = False


class PrePull(NamedTuple):
    """One pod of `pre-pull`."""

    node: str
    # On the way back, a pull that fails holds nothing up.
    lenient: bool
    # As last seen, with only the containers that lack their image.
    pod: Pod | None = None

    @property
    def failure(self) -> str:
        trouble = self.pod and self.pod.trouble
        return f"on {self.node}, {trouble.summary}" if trouble else ""


class PrePulls(NamedTuple):
    """By the name of the pod."""

    running: Mapping[str, PrePull] = {}
    # Those that have ended, or were given up.
    over: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Memory:
    unready: Mapping[GroupId, UnreadyPeriod] = field(default_factory=dict)
    ready_since: Mapping[Readiness, float] = field(default_factory=dict)
    # The groups that have no nodes now.
    unplaced: tuple[Unplaced, ...] = ()
    refused_since: Mapping[GroupId, float] = field(default_factory=dict)
    # Whether the refusals have lasted too long to be caused by pods that are still terminating.
    refusals_stand: bool = False
    shortages: tuple[Shortage, ...] = ()
    # By role: the size that was asked for when the requests for it were last withdrawn.
    refused_sizes: Mapping[str, int] = field(default_factory=dict)
    # By role: the last target that was given up because it left the rollout no room.
    unfit_targets: Mapping[str, int] = field(default_factory=dict)
    turn: Turn = field(default_factory=Turn)
