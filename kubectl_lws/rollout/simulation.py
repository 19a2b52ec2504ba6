"""Runs the planner against groups that all start in the same time, to show a rollout before it happens."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount, Pause, Step
from kubectl_lws.rollout.batches import due_step, takes_steps
from kubectl_lws.rollout.planner import decide
from kubectl_lws.rollout.state import Run, State, advance, once_ready, ready, total


class Round(NamedTuple):
    """The states just after a step was issued."""

    states: tuple[State, ...]
    starts: bool = False
    # The pauses that come before this step.
    pauses: tuple[Pause, ...] = ()


def simulate(states: Sequence[State], steps: Sequence[Step]) -> tuple[list[Round], str | None]:
    """The rounds, the start first, and the reason if the rollout ends up blocked."""
    rounds = [Round(tuple(states))]
    passed = 0
    pauses: list[Pause] = []
    current = [once_ready(state) for state in states]
    while True:
        passed, step = due_step(steps, passed, current)
        if isinstance(step, Pause):
            pauses.append(step)
            passed += 1
            continue
        issued, reasons = zip(*(_issue(state, step) for state in current), strict=True)
        if list(issued) == current:
            return rounds, next(filter(None, reasons), None)
        starts = any(_starts(before, after) for before, after in zip(current, issued, strict=True))
        rounds.append(Round(issued, starts, tuple(pauses)))
        pauses.clear()
        current = [_started(before, after) for before, after in zip(current, issued, strict=True)]


def _issue(state: State, share: Amount | None) -> tuple[State, str]:
    """Everything that the driver would issue before it has to wait."""
    share = share if share and takes_steps(state) else None
    while (decision := decide(state, share)).kind == "move":
        state = advance(state, decision.moves)
        # Only making room for a raised pin leads straight to another move.
        if not any(role.keep for role in state.roles):
            break
    return state, decision.reason


def _starts(before: State, after: State) -> bool:
    pairs = zip(before.roles, after.roles, strict=True)
    return any(ready(b.new) < total(b.new) or total(b.old) > total(a.old) for a, b in pairs)


def _started(before: State, after: State) -> State:
    state = once_ready(after)
    regrown = [total(b.old) > total(a.old) for a, b in zip(before.roles, after.roles, strict=True)]
    if not any(regrown):
        return state
    roles = (
        role._replace(old=tuple(Run(run.revision, True, run.groups, run.lws) for run in role.old))
        if grew
        else role
        for role, grew in zip(state.roles, regrown, strict=True)
    )
    return state._replace(roles=tuple(roles))
