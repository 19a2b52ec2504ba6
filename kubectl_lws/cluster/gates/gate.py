"""What every gate has in common."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import Outcome


class FailureReason(Enum):
    DEADLINE = auto()
    FAILED_BEFORE = auto()


class Failure(NamedTuple):
    reason: FailureReason
    message: str


class Gate(Protocol):
    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        """Takes in one pass, and returns a failure if the rollout must end. `now` is monotonic."""
