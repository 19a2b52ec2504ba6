"""`progress-deadline`: fails a rollout that has made no progress for that long.

That counts against the release only if one of its groups, or its checks, had the whole time. So a group that
is evicted 50 minutes into its start gets its hour again. The wait ends at twice the deadline at most.
"""

from collections.abc import Collection

from kubectl_lws.cluster.gates.gate import Failure, FailureReason
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import GroupCounts, Outcome, Reason
from kubectl_lws.text import duration

# Of a longer time between two passes, as when the driver was suspended, only this much counts.
_LONGEST_PASS_SECONDS = 120


class Deadline:
    def __init__(
        self, seconds: float, now: float, *, exempt: Collection[Reason], min_ready: float = 0
    ) -> None:
        """A wait for one of the `exempt` reasons does not count against the deadline. A group that became
        Ready in time still gets its `min_ready`."""
        self._seconds, self._exempt, self._min_ready = seconds, exempt, min_ready
        self._judged, self._waited, self._awaits_min_ready = now, 0.0, False
        # For each of `Outcome.awaited`, how much of that time it has had.
        self._awaited: dict[str, float] = {}
        # The best counts since the last move. A pod that keeps failing and recovering never beats them.
        self._best: GroupCounts | None = None

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        elapsed, self._judged = min(now - self._judged, _LONGEST_PASS_SECONDS), now
        self._waited += elapsed
        moved, best = outcome.reason is Reason.MOVED, _best_of(self._best, outcome.counts)
        if moved or outcome.reason in self._exempt or best != self._best:
            self._waited, self._awaited = 0, {}
        self._best = None if moved else best
        if not outcome.counts:
            return self.expired(now)
        self._awaited = {name: self._awaited.get(name, -elapsed) + elapsed for name in outcome.awaited}
        self._awaits_min_ready = outcome.reason is Reason.MIN_READY or (
            outcome.meaning.momentary and self._awaits_min_ready
        )
        if snapshot.cached or not (failure := self.expired(now)):
            return None
        had_its_time = max(self._awaited.values(), default=0) >= self._seconds
        return failure._replace(reason=FailureReason.DEADLINE) if had_its_time else failure

    def time_left(self, now: float) -> float:
        used = max(self._waited - self._seconds, *self._awaited.values()) if self._awaited else self._waited
        allowed = self._seconds + (self._min_ready if self._awaits_min_ready else 0)
        return allowed - used - (now - self._judged)

    def is_near(self, now: float) -> bool:
        return self.time_left(now) < self._seconds / 4

    def expired(self, now: float) -> Failure | None:
        if self.time_left(now) <= 0:
            return Failure(reason=FailureReason.STALLED, message=f"no progress for {duration(self._seconds)}")
        return None


def _best_of(one: GroupCounts | None, other: GroupCounts | None) -> GroupCounts | None:
    if one is None or other is None:
        return one or other
    return GroupCounts(
        ready_new_groups=max(one.ready_new_groups, other.ready_new_groups),
        old_groups=min(one.old_groups, other.old_groups),
        pods=min(one.pods, other.pods),
        pulls=max(one.pulls, other.pulls),
    )
