"""Works out which of a set's `steps` is due."""

from collections.abc import Sequence

from kubectl_lws.model.values import Amount, Step
from kubectl_lws.rollout.planner import decide, goals_for, reached
from kubectl_lws.rollout.state import State, total


def takes_steps(state: State) -> bool:
    return state.stepped and any(total(role.old) > role.keep for role in state.roles)


def _batch_is_over(state: State, share: Amount) -> bool:
    """A change of scale can put a share out of reach. The batch then ends as near as the rules allow."""
    if reached(state, goals_for(state, share)):
        return True
    healthy = all(run.ready for role in state.roles for run in (*role.old, *role.new))
    return healthy and decide(state, share).kind == "blocked"


def due_step(steps: Sequence[Step], passed: int, states: Sequence[State]) -> tuple[int, Step | None]:
    """The index and the step, or None for the last batch. The first `passed` steps are over.

    A pause is also over once the groups are past it, so a revert or a lost record does not wait again.
    """
    stepping = [state for state in states if takes_steps(state)] if steps else []
    if not stepping:
        return passed, None
    share = Amount(0, True)
    for index, step in enumerate(steps):
        if isinstance(step, Amount):
            share = step
            over = index < passed or all(_batch_is_over(state, share) for state in stepping)
        else:
            over = any(total(role.new) > share.up(role.target) for state in stepping for role in state.roles)
        if index >= passed and not over:
            return index, step
    return len(steps), None
