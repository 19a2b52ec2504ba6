"""What every gate has in common."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import Outcome, Reason


class FailureReason(Enum):
    # The release's own groups or checks have used up the deadline.
    DEADLINE = auto()
    GROUP = auto()
    CHECK = auto()
    ABORT = auto()
    # The rest are no evidence against the release, so they hold the rollout and never roll it back.
    # The deadline has passed in a wait for the cluster.
    STALLED = auto()
    FAILED_BEFORE = auto()

    @property
    def blames_release(self) -> bool:
        return self not in (FailureReason.STALLED, FailureReason.FAILED_BEFORE)


class Failure(NamedTuple):
    reason: FailureReason
    message: str

    def with_details(self, details: str) -> "Failure":
        return self._replace(message=f"{self.message}: {details}") if details else self


class RecordedFailures:
    """For the failures that a pass finds in the record."""

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        reasons = {Reason.CHECK_FAILED: FailureReason.CHECK, Reason.ABORTED: FailureReason.ABORT}
        return (
            Failure(reason=reasons[outcome.reason], message=outcome.message)
            if outcome.reason in reasons
            else None
        )


class Gate(Protocol):
    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        """Takes in one pass, and returns a failure if the rollout must end. `now` is monotonic."""
