"""The mode of a driver in a pod, which is restarted automatically and not by a person."""

from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.gates.gate import Failure, FailureReason, Gate
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import PodHealth, Record
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Outcome, Reason


class InPod(Mode):
    applies_budgets = False
    attempt = Attempt.AUTOMATIC

    def gates(self, record: Record) -> list[Gate]:
        return [FailedBefore(record.failure)] if record.failure and self.attempt is Attempt.AUTOMATIC else []


class FailedBefore:
    """Fails a repeat of a failed rollout at its first wait, unless the pods have recovered or it can move.

    Argo CD retries a failed sync five times. A revert would otherwise wait for five whole deadlines.
    """

    def __init__(self, then: PodHealth) -> None:
        self._then, self._decided = then, False

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        if outcome.reason in (Reason.MOVED, Reason.PAUSED_AT_STEP):
            self._decided = True
        if self._decided or outcome.wrote or not outcome.counts:
            return None
        # It could move, and a pull that is going well is no sign of the old fault.
        pulls = snapshot.pre_pulls.running.values()
        if outcome.reason is Reason.PULLING and not any(pull.failure for pull in pulls):
            return None
        self._decided, pods = True, snapshot.pod_health()
        if pods.ready > self._then.ready or pods.troubled < self._then.troubled:
            return None
        message = "this rollout failed before, and its pods have not recovered"
        return Failure(reason=FailureReason.FAILED_BEFORE, message=message)
