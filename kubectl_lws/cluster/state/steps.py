"""How far a newly applied set has come in its `steps`. Only what is in the record counts, never the groups:
a change of replicas can put those past a pause that nobody has promoted."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.state.record import HistoryEntry, Record
from kubectl_lws.model import values
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Amount, Step
from kubectl_lws.objects import annotations_of


class StepPosition(NamedTuple):
    passed: int
    pause_since: float = 0.0


def place_in_steps(record: Record, dset: DisaggregatedSet, *, has_old_groups: bool) -> StepPosition:
    """`record` is from before `dset` was applied."""
    steps = dset.options.steps
    if record.stable and _same_rollout(record.stable, dset):
        # The way back to the stable revision has nothing to prove.
        return StepPosition(passed=len(steps))
    if record.history and _same_rollout(record.history[-1], dset):
        return _carry_over(record, _steps_of(record.history[-1]), steps)
    return StepPosition(passed=0 if has_old_groups else len(steps))


def _same_rollout(entry: HistoryEntry, dset: DisaggregatedSet) -> bool:
    """Steps pace only the roles in lockstep. Theirs is the first hash, where a revision has several."""
    lockstep, *_ = entry.revision.split(",")
    return entry.strategy == dset.strategy and lockstep == dset.cohorts()[0][0].revision


def _steps_of(entry: HistoryEntry) -> tuple[Step, ...]:
    try:
        return values.steps(annotations_of(entry.set_manifest).get(f"{keys.PREFIX}steps") or "")
    except ValueError:
        # A later release wrote them.
        return ()


def _carry_over(record: Record, before: tuple[Step, ...], steps: tuple[Step, ...]) -> StepPosition:
    """The steps may have been edited. Those that are unchanged from the start keep their state, and so does
    a share that was reached.

    From `10%,pause,50%,pause`, waiting at the second pause, `20%,pause,50%,pause=1h` starts its last pause.
    `20%,pause,60%` waits at its pause, since nobody has agreed to more than 50%.
    """
    unchanged = 0
    for old, new in zip(before, steps, strict=False):
        if old != new:
            break
        unchanged += 1
    if record.steps_passed < unchanged:
        return StepPosition(passed=record.steps_passed, pause_since=record.pause_since)
    reached = max((s.value for s in before[: record.steps_passed] if isinstance(s, Amount)), default=0)
    shares = [index for index, step in enumerate(steps) if isinstance(step, Amount) and step.value <= reached]
    return StepPosition(passed=max([unchanged, *shares]))
