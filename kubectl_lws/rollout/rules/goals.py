"""Where a batch ends: at a share of each role updated, or at the pin."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.runs import total
from kubectl_lws.rollout.groups.state import CohortState


class Goal(NamedTuple):
    """Of one role."""

    new: int
    # How many of the groups that have to go may still be there.
    leaving: int = 0
    # Only the last batch has to get rid of its surplus.
    last: bool = True


def goals_for(state: CohortState, share: Amount | None) -> tuple[Goal, ...]:
    if share is None:
        return tuple(Goal(new=max(0, role.target - role.keep)) for role in state.roles)
    goals = []
    for role in state.roles:
        new = min(share.up(role.target), max(0, role.target - role.keep))
        initial = max((revision.size for revision in role.revisions), default=0)
        old = min(role.target - new if role.target else initial, initial - share.up(initial))
        goals.append(Goal(new=new, leaving=max(0, old - role.keep), last=False))
    return tuple(goals)


def removing_more(state: CohortState, goals: Sequence[Goal]) -> tuple[Goal, ...]:
    """Lets one more old group of each role go, or in a large role a tenth of them."""
    return tuple(
        goal._replace(leaving=max(0, goal.leaving - max(1, role.size // 10)))
        for role, goal in zip(state.roles, goals, strict=True)
    )


def reached(state: CohortState, goals: Sequence[Goal]) -> bool:
    return all(
        role.new_ready >= goal.new
        and not (goal.last and (role.leaving or role.missing or role.new > goal.new))
        for role, goal in zip(state.roles, goals, strict=True)
    )


def drained(state: CohortState, goals: Sequence[Goal]) -> bool:
    """Whether the old groups that the batch removes are gone, whatever has become of the new ones."""
    return all(total(role.leaving) <= goal.leaving for role, goal in zip(state.roles, goals, strict=True))
