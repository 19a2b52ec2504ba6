"""How one pass of the driver ended. Code looks at the reason; the message is only for people."""

from enum import Enum, auto
from typing import NamedTuple

from kubectl_lws.cluster.state.record import Phase


class Reason(Enum):
    # The pass issued or removed groups, or ended a timed pause.
    MOVED = auto()
    # It wrote something else that the next pass must see.
    WROTE = auto()
    # New groups are not Ready yet.
    STARTING = auto()
    # The scheduler has yet to place new groups, or to refuse them for long enough.
    PLACING = auto()
    # Other slices go first.
    QUEUED = auto()
    # Another set of the same `apply` has the room for now.
    YIELDING = auto()
    # A controller has yet to act on a write, which normally takes a moment.
    SETTLING = auto()
    # Removed groups or LWS are not gone yet.
    TERMINATING = auto()
    # No move keeps the budgets, and waiting will not help.
    BLOCKED = auto()
    # Some do, but none of them fits.
    SHORT_OF_ROOM = auto()
    # A write met a newer version of its object.
    CONFLICT = auto()
    # A request keeps failing.
    RETRYING = auto()
    # A watch broke, so the snapshot cannot be trusted.
    WATCH_BROKEN = auto()
    # New groups are Ready, but have not been so for `min-ready`.
    MIN_READY = auto()
    # Checks need more passes.
    CHECKING = auto()
    # A check can say nothing of the release, as when Prometheus has no data.
    UNANSWERED = auto()
    # The checks cannot run, since the new revision does not serve.
    NOT_SERVING = auto()
    CHECK_FAILED = auto()
    ABORTED = auto()
    PAUSED_BY_HAND = auto()
    PAUSED_AT_STEP = auto()
    PINNED = auto()
    COMPLETE = auto()
    # A gate has failed the rollout.
    FAILED = auto()
    # A request was refused or got no answer, or the driver has a bug.
    ERROR = auto()


_PHASES = {
    Reason.PAUSED_BY_HAND: Phase.PAUSED,
    Reason.PAUSED_AT_STEP: Phase.PAUSED,
    Reason.PINNED: Phase.PINNED,
    Reason.COMPLETE: Phase.COMPLETE,
    Reason.FAILED: Phase.FAILED,
    Reason.ERROR: Phase.FAILED,
}


class GroupCounts(NamedTuple):
    """The counts by which the deadline tells progress. The first should rise, and the others fall."""

    ready_new_groups: int
    old_groups: int
    pods: int


class Notice(NamedTuple):
    """Something that users must hear of once: in the output, and as an Event with this reason."""

    reason: str
    message: str
    warning: bool = True


class Outcome(NamedTuple):
    reason: Reason
    message: str = ""
    # None if the pass did not get as far as counting groups.
    counts: GroupCounts | None = None
    notices: tuple[Notice, ...] = ()
    # The new groups and the checks that the rollout waits for, without those that wait for the cluster.
    awaited: frozenset[str] = frozenset()
    # With SHORT_OF_ROOM: a node autoscaler has not had the time to answer.
    may_get_nodes: bool = False

    @property
    def phase(self) -> Phase:
        return _PHASES.get(self.reason, Phase.PROGRESSING)

    @property
    def wrote(self) -> bool:
        """Whether the snapshot is out of date, so that the next pass should follow at once."""
        return self.reason in (Reason.MOVED, Reason.WROTE)

    @property
    def finished(self) -> bool:
        return self.reason in (Reason.PINNED, Reason.COMPLETE)

    @property
    def failed(self) -> bool:
        return self.reason in (Reason.CHECK_FAILED, Reason.ABORTED, Reason.FAILED, Reason.ERROR)

    @property
    def blocked(self) -> bool:
        return self.has_no_move and not self.may_get_nodes

    @property
    def has_no_move(self) -> bool:
        return self.reason in (Reason.BLOCKED, Reason.SHORT_OF_ROOM)

    @property
    def lasting(self) -> bool:
        """Whether the message is worth storing. Most change with every pod."""
        at_gate = self.reason in (Reason.MIN_READY, Reason.CHECKING, Reason.UNANSWERED, Reason.NOT_SERVING)
        return self.phase != Phase.PROGRESSING or self.has_no_move or at_gate

    @property
    def momentary(self) -> bool:
        """Whether the wait is normally over before anyone could read about it."""
        return self.reason in (Reason.SETTLING, Reason.PLACING, Reason.CONFLICT)
