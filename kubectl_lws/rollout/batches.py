"""Works out which of a set's `steps` is due."""

from collections.abc import Sequence

from kubectl_lws.model.values import Amount, Step
from kubectl_lws.rollout.planner import goals_for, reached
from kubectl_lws.rollout.state import State, total


def takes_steps(state: State) -> bool:
    return state.stepped and any(total(role.old) > role.keep for role in state.roles)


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
            over = all(reached(state, goals_for(state, share)) for state in stepping)
        else:
            over = any(total(role.new) > share.up(role.target) for state in stepping for role in state.roles)
        if index >= passed and not over:
            return index, step
    return len(steps), None
