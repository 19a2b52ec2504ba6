"""How much room a rollout needs at the least, and which budget would do with the room that there is."""

from bisect import bisect_left
from collections.abc import Sequence
from math import gcd

from kubectl_lws.rollout.groups.state import CohortState, advance
from kubectl_lws.rollout.moves.withdrawal import withdrawing_short
from kubectl_lws.rollout.routes.search import SearchProblem
from kubectl_lws.rollout.routes.selection import best_route
from kubectl_lws.rollout.rules.goals import goals_for
from kubectl_lws.rollout.rules.room import (
    Room,
    Shortage,
    fleets,
    gpus,
    limit_of,
    old_fleets,
    removed_usage,
    usage_of,
    weight,
)


def finishes(state: CohortState, room: Room) -> bool:
    return (
        best_route(SearchProblem(state=state, goals=goals_for(state, None), room=room, any_length=True))
        is not None
    )


def least_spare(state: CohortState, enough: int) -> int:
    """The fewest accelerators beyond the larger fleet with which the cohort finishes. `enough` will do."""
    held = fleets(state)
    unit = gcd(*(usage.demand.gpus for fleet in held for usage in fleet))
    if not (enough and unit and state.order):
        return 0
    base = max(map(gpus, held))

    def will_do(spare: int) -> bool:
        return finishes(state, Room(limit=limit_of(base + spare)))

    return 0 if will_do(0) else unit + unit * bisect_left(range(unit, enough, unit), True, key=will_do)


def needs_spare(state: CohortState) -> bool:
    """Whether the cohort needs more than the larger fleet, also where its accelerators cannot be counted."""
    return bool(state.order) and not finishes(state, Room(limit=max(map(weight, fleets(state)))))


def enough_unavailable(states: Sequence[CohortState], shortages: Sequence[Shortage]) -> int | None:
    """The smallest max-unavailable with which every cohort finishes in the room that it has had."""
    bare = [advance(state, withdrawing_short(state)) for state in states]
    placed = [[usage for usage in usage_of(state) if usage.placed] for state in bare]
    resting = [min([own, *old_fleets(state)], key=weight) for state, own in zip(bare, placed, strict=True)]
    freed = weight(removed_usage(states[0]))

    def will_do(unavailable: int) -> bool:
        for index, state in enumerate(bare):
            others = [usage for other, own in enumerate(resting) if other != index for usage in own]
            room = Room(
                limit=max(map(weight, [placed[index], *old_fleets(state)])) + freed,
                shortages=tuple(shortage.beside(others) for shortage in shortages),
            )
            roles = tuple(role._replace(unavailable=unavailable) for role in state.roles)
            if not finishes(state._replace(roles=roles), room):
                return False
        return True

    budgets = range(1, max(role.size for state in states for role in state.roles) + 1)
    index = bisect_left(budgets, True, key=will_do)
    return budgets[index] if index < len(budgets) else None
