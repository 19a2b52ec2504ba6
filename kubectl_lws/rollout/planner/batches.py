"""Works out which of a set's `steps` is due."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount, Pause, Step
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.state import CohortState
from kubectl_lws.rollout.moves.choices import batch_is_over
from kubectl_lws.rollout.planner.decide import Limits, needs_a_later_batch
from kubectl_lws.rollout.planner.waves import shares_of, takes_steps, wave_size
from kubectl_lws.rollout.routes.selection import RouteCache
from kubectl_lws.rollout.rules.goals import Goal, goals_for
from kubectl_lws.rollout.rules.room import Shortage


class Due(NamedTuple):
    # How many steps are over, which is also the index of `step`.
    passed: int
    # None for the last batch, which goes to the pin or to the end.
    step: Step | None


class _CohortGoals(NamedTuple):
    """One cohort's part."""

    state: CohortState
    goals: tuple[Goal, ...]


def due_step(
    steps: Sequence[Step],
    passed: int,
    cohorts: Sequence[Cohort],
    concurrent_slices: Amount | None,
    *,
    spare_gpus: int | None = None,
    shortages: tuple[Shortage, ...] = (),
    route_cache: RouteCache | None = None,
) -> Due:
    """The first `passed` steps are over. So is a share after them that is Ready, but never a pause: only the
    caller can know that someone promoted it, or that its time has run out."""
    if not steps or not any(takes_steps(cohort.state) for cohort in cohorts):
        return Due(passed=passed, step=None)
    limits = Limits(concurrent_slices=concurrent_slices, spare_gpus=spare_gpus, shortages=shortages)
    for index, step in enumerate(steps[passed:], passed):
        batches = _batches(cohorts, share_reached(steps, index + 1), concurrent_slices)
        if all(_pin_comes_first(batch) for batch in batches if not batch.state.added):
            # This step stays due, for when the pin is lowered.
            return Due(passed=index, step=None)
        if isinstance(step, Pause) or not (
            all(batch_is_over(batch.state, batch.goals) for batch in batches)
            or needs_a_later_batch(cohorts, step, limits, route_cache)
        ):
            return Due(passed=index, step=step)
    return Due(passed=max(passed, len(steps)), step=None)


def share_reached(steps: Sequence[Step], passed: int) -> Amount:
    """The last share among the first `passed` steps."""
    shares = (step for step in reversed(steps[:passed]) if isinstance(step, Amount))
    return next(shares, Amount(value=0, percent=True))


def is_short_of(cohorts: Sequence[Cohort], share: Amount, concurrent_slices: Amount | None) -> bool:
    """Whether a role has fewer new groups than `share` asks for, Ready or not, or must shrink at once."""
    return any(
        role.new < goal.new or role.excess
        for batch in _batches(cohorts, share, concurrent_slices)
        for role, goal in zip(batch.state.roles, batch.goals, strict=True)
    )


def _batches(
    cohorts: Sequence[Cohort], share: Amount, concurrent_slices: Amount | None
) -> list[_CohortGoals]:
    shares = shares_of(cohorts, share, wave_size(cohorts, concurrent_slices))
    return [
        _CohortGoals(state=cohort.state, goals=goals_for(cohort.state, own))
        for cohort, own in zip(cohorts, shares, strict=True)
        if takes_steps(cohort.state)
    ]


def _pin_comes_first(batch: _CohortGoals) -> bool:
    roles = batch.state.roles
    return any(role.keep for role in roles) and all(
        goal.new >= role.target - role.keep for role, goal in zip(roles, batch.goals, strict=True)
    )
