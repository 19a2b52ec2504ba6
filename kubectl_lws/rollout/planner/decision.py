"""The planner's answer for one cohort."""

from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from kubectl_lws.rollout.groups.runs import ready
from kubectl_lws.rollout.groups.state import CohortState, Moves, advance
from kubectl_lws.rollout.rules.relaxations import Waiver
from kubectl_lws.text import count, series


class Verdict(StrEnum):
    MOVE = "move"
    DONE = "done"
    # Waiting helps.
    STARTING = "starting"
    PLACING = "placing"
    PULLING = "pulling"
    QUEUED = "queued"
    YIELDING = "yielding"
    # No order of steps keeps the budgets, or none that does fits.
    BLOCKED = "blocked"
    SHORT = "short"


class CohortDecision(NamedTuple):
    verdict: Verdict
    # What the moves start from: the cohort's state, or the one that `consolidating` made of it.
    state: CohortState
    moves: Moves = MappingProxyType({})
    waivers: tuple[Waiver, ...] = ()

    @property
    def after(self) -> CohortState:
        return advance(self.state, self.moves)


BLOCKED_FIX = "raise max-surge or max-unavailable, or change the pin"


def blocked_cause(state: CohortState) -> str:
    broken = [
        f"{count(n, 'old group')} of {role.name}"
        for role in state.roles
        if (n := role.old - ready(role.old_runs))
    ]
    cause = "no move keeps the budgets"
    return f"with {series(broken)} not Ready, {cause}" if broken else cause


def waiting_words(state: CohortState, verdict: Verdict) -> str:
    """For the verdicts where waiting helps."""
    if verdict is Verdict.PLACING:
        return "waiting for the scheduler to place new groups"
    if verdict is Verdict.PULLING:
        return "old groups stay until their nodes have the new images"
    if verdict is Verdict.QUEUED:
        return "waiting for other slices to finish (max-concurrent-slices)"
    if verdict is Verdict.YIELDING:
        return "waiting for the room that an earlier slice or set is using"
    if new := [f"{role.name} {n}" for role in state.roles if (n := role.new - role.new_ready)]:
        return f"waiting for new groups to be Ready ({', '.join(new)})"
    old = [f"{role.name} {n}" for role in state.roles if (n := role.old - ready(role.old_runs))]
    return (
        f"waiting for old groups to be Ready again, or to stay down for long enough to go ({', '.join(old)})"
    )
