"""The set's `steps`: moves towards each share, waits for its checks, and takes the pauses."""

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.driver.actions import Decision, PassSteps, StartPause, move, report, write
from kubectl_lws.cluster.driver.checks import check_at
from kubectl_lws.cluster.driver.moves import advance, settling
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.shortage import known_room
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.model.gates import share_name
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.planner.batches import due_step, is_short_of, share_reached
from kubectl_lws.text import command, joined


def follow_steps(
    wanted: RenderedSet, snapshot: Snapshot, record: Record, cohorts: list[Cohort], now: float
) -> Decision:
    dset = wanted.dset
    steps, concurrent = dset.options.steps, dset.options.max_concurrent_slices
    shortages = known_room(snapshot, cohorts).shortages if steps else ()
    due = due_step(
        steps,
        len(steps) if record.promoted else record.steps_passed,
        cohorts,
        concurrent,
        spare_gpus=dset.options.spare_gpus,
        shortages=shortages,
    )
    share = share_reached(steps, due.passed)
    if due.passed != record.steps_passed:
        # The pods prove that a batch is over only once they reflect every LWS's spec.
        if wait := next(filter(None, (settling(cohort, snapshot) for cohort in cohorts)), None):
            return wait
        checking = check_at(share_name(share), dset, record, cohorts, now)
        passing = write([PassSteps(start=record.steps_passed, end=due.passed)])
        return passing.following(checking) if checking.outcome.finished else checking
    if not isinstance(due.step, Pause):
        return advance(wanted, snapshot, cohorts, due.step)
    checking = check_at(share_name(share), dset, record, cohorts, now, again=True)
    pause = _pause(dset, record, due.step, checking.outcome, now).following(checking)
    # After a scale-up the share is more groups than before, and those need not wait for the pause to end.
    if not pause.outcome.wrote and is_short_of(cohorts, share, concurrent):
        growing = advance(wanted, snapshot, cohorts, share)
        return growing if growing.outcome.wrote else pause.after(growing.actions)
    return pause


def _pause(dset: DisaggregatedSet, record: Record, pause: Pause, checks: Outcome, now: float) -> Decision:
    """Its time ends it only while every check passes. A person can end it regardless."""
    index = record.steps_passed
    if not record.pause_since:
        return write([StartPause(step=index, at=now)])
    until = command("rollout promote", dset)
    if pause.seconds is not None:
        end = record.pause_since + pause.seconds
        if now >= end:
            over = move([PassSteps(start=index, end=index + 1)])
            return over if checks.finished else report(checks.reason, checks.message)
        until = f"{timestamp(end)} or {until}"
    paused = f"paused at step {index + 1} until {until}"
    return report(Reason.PAUSED_AT_STEP, joined(paused, checks.message))
