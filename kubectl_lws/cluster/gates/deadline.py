"""`progress-deadline`: fails a rollout that has made no progress for that long."""

from collections.abc import Collection

from kubectl_lws.cluster.gates.gate import Failure, FailureReason
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import Headway, Outcome, Reason
from kubectl_lws.text import duration


class Deadline:
    def __init__(
        self, seconds: float, now: float, *, exempt: Collection[Reason], probation: float = 0
    ) -> None:
        """A wait for one of the `exempt` reasons does not count against the deadline. A group that became
        Ready in time still gets its `probation`, which is `min-ready`."""
        self._probation, self._on_probation = probation, False
        self._seconds, self._exempt, self._progressed = seconds, exempt, now
        # The best counts since the last move. A pod that keeps failing and recovering never beats them.
        self._best: Headway | None = None

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        moved, best = outcome.reason is Reason.MOVED, _best_of(self._best, outcome.headway)
        if moved or outcome.reason in self._exempt or best != self._best:
            self._progressed = now
        self._best = None if moved else best
        if outcome.headway:
            self._on_probation = outcome.reason is Reason.PROBATION or (
                outcome.momentary and self._on_probation
            )
        return self.expired(now)

    def time_left(self, now: float) -> float:
        return self._progressed + self._seconds + self._probation * self._on_probation - now

    def expired(self, now: float) -> Failure | None:
        if self.time_left(now) <= 0:
            return Failure(
                reason=FailureReason.DEADLINE, message=f"no progress for {duration(self._seconds)}"
            )
        return None


def _best_of(one: Headway | None, other: Headway | None) -> Headway | None:
    if one is None or other is None:
        return one or other
    return Headway(
        ready_new_groups=max(one.ready_new_groups, other.ready_new_groups),
        old_groups=min(one.old_groups, other.old_groups),
        pods=min(one.pods, other.pods),
    )
