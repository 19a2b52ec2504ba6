"""Works out which of a set's `steps` is due."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount, Pause, Step
from kubectl_lws.rollout.planner import decide, goals_for, reached
from kubectl_lws.rollout.state import State, total


class Due(NamedTuple):
    # How many steps are over, which is also the index of `step`.
    passed: int
    # None for the last batch, which goes to the pin or to the end.
    step: Step | None


def takes_steps(state: State) -> bool:
    """Steps apply until the rollout ends or rests at its pin, even after its last old group has gone."""
    at_pin = any(role.keep for role in state.roles) and all(
        total(role.old) <= role.keep and total(role.new) >= role.target - role.keep for role in state.roles
    )
    return state.stepped and state.rolling and not at_pin


def due_step(steps: Sequence[Step], passed: int, states: Sequence[State]) -> Due:
    """The first `passed` steps are over. So is a share after them that is Ready, but never a pause: only the
    caller can know that someone promoted it, or that its time has run out."""
    stepping = [state for state in states if takes_steps(state)]
    for index in range(passed, len(steps) if stepping else 0):
        step, share = steps[index], share_reached(steps, index + 1)
        if all(_pin_comes_first(state, share) for state in stepping):
            # This step stays due, for when the pin is lowered.
            return Due(passed=index, step=None)
        if isinstance(step, Pause) or not all(_batch_is_over(state, step) for state in stepping):
            return Due(passed=index, step=step)
    return Due(passed=max(passed, len(steps) if stepping else 0), step=None)


def share_reached(steps: Sequence[Step], passed: int) -> Amount:
    """The last share among the first `passed` steps."""
    shares = (step for step in reversed(steps[:passed]) if isinstance(step, Amount))
    return next(shares, Amount(value=0, percent=True))


def is_short_of(state: State, share: Amount) -> bool:
    """Whether a role has fewer new groups than `share` asks for, Ready or not."""
    goals = zip(state.roles, goals_for(state, share), strict=True)
    return takes_steps(state) and any(total(role.new) < goal.new for role, goal in goals)


def _pin_comes_first(state: State, share: Amount) -> bool:
    pinned = any(role.keep for role in state.roles)
    return pinned and all(share.up(role.target) >= role.target - role.keep for role in state.roles)


def _batch_is_over(state: State, share: Amount) -> bool:
    """A change of scale can put a share out of reach. The batch then ends as near as the rules allow."""
    if reached(state, goals_for(state, share)):
        return True
    healthy = all(run.ready for role in state.roles for run in (*role.old, *role.new))
    return healthy and decide(state, share).kind == "blocked"
