"""How one pass of the driver ended. Code looks at the reason; the message is only for people."""

from enum import Enum
from typing import NamedTuple

from kubectl_lws.cluster.state.record import Phase


class Meaning(NamedTuple):
    summary: str
    phase: Phase = Phase.PROGRESSING
    # The snapshot is out of date, so the next pass follows at once.
    wrote: bool = False
    # The wait is normally so short that it needs no line in the log.
    momentary: bool = False
    # The message goes into the record. Most do not, since they change with every pod.
    stored: bool = False
    # Waiting will not give the planner a move.
    no_move: bool = False
    fails: bool = False
    stops_deadline: bool = False
    # When slices have different outcomes, the set reports the one with the highest rank.
    rank: int = 0


class Reason(Enum):
    MOVED = Meaning("groups were issued or removed, or a timed pause ended", wrote=True, rank=2)
    WROTE = Meaning("something else was written that the next pass must see", wrote=True, rank=1)
    STARTING = Meaning("new groups are not Ready yet")
    PLACING = Meaning("the scheduler has yet to place new groups, or to refuse them", momentary=True)
    PULLING = Meaning("the nodes of the next old groups do not have the new images yet", stored=True)
    QUEUED = Meaning("other slices go first", rank=-3)
    YIELDING = Meaning("another set of the same `apply` has the room for now", stops_deadline=True)
    SETTLING = Meaning("a controller has yet to act on a write", momentary=True)
    TERMINATING = Meaning("removed groups or LWS are not gone yet")
    BLOCKED = Meaning("no move keeps the budgets", stored=True, no_move=True, rank=-2)
    SHORT_OF_ROOM = Meaning("no move that keeps the budgets fits", stored=True, no_move=True, rank=-1)
    CONFLICT = Meaning("a write met a newer version of its object", momentary=True)
    RETRYING = Meaning("a request keeps failing")
    WATCH_BROKEN = Meaning("a watch broke, so the snapshot cannot be trusted")
    MIN_READY = Meaning("new groups are Ready, but have not been so for `min-ready`", stored=True)
    CHECKING = Meaning("checks get answers, and need more passes", stored=True, stops_deadline=True)
    UNANSWERED = Meaning("a check can say nothing, as when Prometheus has no data", stored=True)
    NOT_SERVING = Meaning("the checks cannot run, since the new revision does not serve", stored=True)
    CHECK_FAILED = Meaning("a check has failed more often than it may", fails=True)
    ABORTED = Meaning("somebody has aborted the release", fails=True)
    PAUSED_BY_HAND = Meaning("`rollout pause` is in effect", Phase.PAUSED, stored=True, stops_deadline=True)
    PAUSED_AT_STEP = Meaning("the next step is a pause", Phase.PAUSED, stored=True, stops_deadline=True)
    PINNED = Meaning("the set is at its pin", Phase.PINNED, stored=True)
    COMPLETE = Meaning("the set is rolled out", Phase.COMPLETE, stored=True, rank=-4)
    FAILED = Meaning("a gate has failed the rollout", Phase.FAILED, stored=True, fails=True)
    ERROR = Meaning(
        "a request failed for good, or the driver has a bug", Phase.FAILED, stored=True, fails=True
    )


class GroupCounts(NamedTuple):
    """The progress deadline resets when the first count or the last rises, or another falls."""

    ready_new_groups: int
    old_groups: int
    pods: int
    # Those of `pre-pull` that are over.
    pulls: int = 0


class Notice(NamedTuple):
    """A message that is printed once, and recorded as an Event with this reason."""

    reason: str
    message: str
    warning: bool = True


class Outcome(NamedTuple):
    reason: Reason
    message: str = ""
    # None if the pass did not get as far as counting groups.
    counts: GroupCounts | None = None
    notices: tuple[Notice, ...] = ()
    # The new groups and checks that the rollout waits for, except groups that wait for room.
    awaited: frozenset[str] = frozenset()
    # With SHORT_OF_ROOM: a node autoscaler may still add nodes.
    may_get_nodes: bool = False

    @property
    def meaning(self) -> Meaning:
        return self.reason.value

    @property
    def wrote(self) -> bool:
        return self.meaning.wrote

    @property
    def finished(self) -> bool:
        return self.meaning.phase in (Phase.PINNED, Phase.COMPLETE)

    @property
    def blocked(self) -> bool:
        return self.meaning.no_move and not self.may_get_nodes
