"""The set's `steps`: records each one that is over, and waits at the pauses."""

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.driver.actions import Decision, PassSteps, StartPause, move, report, write
from kubectl_lws.cluster.driver.moves import settling
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Pause, Step
from kubectl_lws.rollout.cohorts import Cohort


def at_step(
    dset: DisaggregatedSet,
    snapshot: Snapshot,
    record: Record,
    cohorts: list[Cohort],
    index: int,
    step: Step | None,
    now: float,
) -> Decision | None:
    """`step` is the one that is due, at `index`. None means that the groups may move towards it."""
    if index != record.steps_passed:
        # The pods prove that a batch is over only once they reflect every LWS's spec.
        waits = (settling(cohort, snapshot) for cohort in cohorts)
        return next(filter(None, waits), None) or write([PassSteps(start=record.steps_passed, end=index)])
    return _pause(dset, record, step, now) if isinstance(step, Pause) else None


def _pause(dset: DisaggregatedSet, record: Record, pause: Pause, now: float) -> Decision:
    index = record.steps_passed
    if not record.pause_since:
        return write([StartPause(at=now)])
    until = f"`kubectl lws rollout promote {dset.name}`"
    if pause.seconds is not None:
        end = record.pause_since + pause.seconds
        if now >= end:
            return move([PassSteps(start=index, end=index + 1)])
        until = f"{timestamp(end)} or {until}"
    return report(Reason.PAUSED_AT_STEP, f"paused at step {index + 1} until {until}")
