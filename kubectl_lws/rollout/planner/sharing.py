"""Shares a set's room between its cohorts, so that two never each hold half of what either needs.

They choose in turn. Each reserves the peak of its route, and the next plans with what is left.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from kubectl_lws.rollout.groups.demand import Usage
from kubectl_lws.rollout.groups.state import CohortState, Move, Moves, RemovedLws, advance
from kubectl_lws.rollout.moves.withdrawal import withdrawing_idle, withdrawing_one
from kubectl_lws.rollout.planner.waves import has_begun
from kubectl_lws.rollout.routes.search import RouteStep, SearchProblem
from kubectl_lws.rollout.routes.selection import RouteCache, RouteSummary, route_summary
from kubectl_lws.rollout.routes.shortfall import finishes
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.room import (
    UNLIMITED,
    Room,
    fleets,
    limit_of,
    new_fleet,
    usage_of,
    weight,
)


class CohortBatch(NamedTuple):
    """One cohort, and where the current batch takes it."""

    state: CohortState
    goals: tuple[Goal, ...]
    # False while its slice waits for a wave.
    active: bool
    keep_gaps: bool

    def problem(self, room: Room = UNLIMITED) -> SearchProblem:
        return SearchProblem(state=self.state, goals=self.goals, room=room, keep_gaps=self.keep_gaps)


class Allocation(NamedTuple):
    # By the index of each active cohort. None for one that cannot finish in what is left to it.
    routes: dict[int, RouteSummary | None]
    # Whether those must give up their groups that are still starting.
    must_withdraw: bool = False
    # By the index of a cohort: the moves that must free room before any other step.
    freeing: Mapping[int, Moves] = MappingProxyType({})

    @property
    def steps(self) -> list[RouteStep]:
        """The next step of each rollout that is under way."""
        steps = (route.step for route in self.routes.values() if route)
        return [step for step in steps if step and step.state.rolling]

    @property
    def stuck(self) -> bool:
        return not self.steps and None in self.routes.values()

    @property
    def can_go_on(self) -> bool:
        return bool(self.freeing) or not self.stuck


def allocate_room(
    batches: Sequence[CohortBatch], room: Room, fleet_gpus: int, route_cache: RouteCache | None
) -> Allocation:
    """`fleet_gpus` is the larger of the old and the new fleet, which the cluster must be able to hold."""
    sure = limit_of(fleet_gpus) if room.limit is None else room.limit
    deferred = {index for index in range(len(batches)) if _must_go_last(batches, index, sure)}
    if room == UNLIMITED:
        active = {index: batch for index, batch in enumerate(batches) if batch.active}
        # Slices are usually alike.
        alike = {c: route_summary(c.problem(), route_cache) for c in set(active.values())}
        return Allocation(routes={i: None if i in deferred else alike[c] for i, c in active.items()})
    order = _removal_order(batches[0].state.removed)

    def room_without(groups: int) -> Room:
        return room.beside([usage for _, usage in order[groups:]])

    @cache
    def without(groups: int) -> Allocation:
        return _in_turns(batches, room_without(groups), deferred, route_cache)

    # The routes count on as few removed groups going as will do, and each goes only when a step needs it to.
    counts = range(len(order) + 1)
    planned = bisect_left(counts, True, key=lambda n: not without(n).stuck) if without(0).stuck else 0
    if planned not in counts:
        return without(0)._replace(freeing=_break_deadlock(batches, room))
    allocation = without(planned)
    if not order:
        return allocation
    due = bisect_left(counts, True, key=lambda n: _first_steps_fit(batches, allocation, room_without(n)))
    # Plain scaling has no route, so nothing was planned for it: it takes what it needs to fit.
    if allocation.steps or due not in counts:
        due = min(due, planned)
    going = Counter(name for name, _ in order[:due])
    return allocation._replace(
        freeing={0: {name: Move(remove=n) for name, n in going.items()}} if going else {}
    )


def _break_deadlock(batches: Sequence[CohortBatch], room: Room) -> dict[int, Moves]:
    """Earlier batches can leave each slice with a part of the room that one needs to finish. The last of the
    others then withdraws a new group, even a Ready one, until that one can."""
    if len(batches) == 1 or not all(goal.last for batch in batches for goal in batch.goals):
        return {}
    least = [_reservation(_without_spare_groups(batch.state)) for batch in batches]
    for index, batch in enumerate(batches):
        unfinished = batch.active and any(role.leaving for role in batch.state.roles)
        if unfinished and route_summary(batch.problem(room.beside(_others(least, index)))):
            for other, state in reversed(list(enumerate(each.state for each in batches))):
                if other != index and weight(usage_of(state)) > weight(least[other]):
                    return {other: withdrawing_one(state)}
    return {}


def _without_spare_groups(state: CohortState) -> CohortState:
    while moves := withdrawing_one(state):
        state = advance(state, moves)
    return state


def _removal_order(removed: Sequence[RemovedLws]) -> list[tuple[str, Usage]]:
    """The highest slice first. Its roles shrink in proportion, so that it serves for as long as it can."""
    groups = [(lws, index) for lws in removed for index in range(len(lws.groups))]
    groups.sort(key=lambda each: (-each[0].slice, Fraction(each[1] + 1, len(each[0].groups))))
    return [(lws.name, lws.groups[index]) for lws, index in groups]


def _first_steps_fit(batches: Sequence[CohortBatch], allocation: Allocation, room: Room) -> bool:
    steps = {index: route.step for index, route in allocation.routes.items() if route and route.step}
    after = [
        advance(steps[index].state, steps[index].moves) if index in steps else batch.state
        for index, batch in enumerate(batches)
    ]
    held = list(map(usage_of, after))
    return all(room.beside(_others(held, index)).fits(after[index]) for index in steps)


def _must_go_last(batches: Sequence[CohortBatch], index: int, limit: int) -> bool:
    """Whether an added slice would take room for good that another slice needs for its surge."""
    state, goals = batches[index].state, batches[index].goals
    if not state.added or all(role.new >= goal.new for role, goal in zip(state.roles, goals, strict=True)):
        return False
    ends = [
        [Usage(demand=r.demand, groups=goal.new) for r, goal in zip(c.state.roles, c.goals, strict=True)]
        if c.state.added
        else max(usage_of(c.state), new_fleet(c.state), key=weight)
        for c in batches
    ]
    return not all(
        finishes(batch.state, Room(limit=limit - weight(_others(ends, other))))
        for other, batch in enumerate(batches)
        if any(role.leaving for role in batch.state.roles)
    )


def _in_turns(
    batches: Sequence[CohortBatch], room: Room, deferred: set[int], route_cache: RouteCache | None
) -> Allocation:
    active = {index: batch for index, batch in enumerate(batches) if batch.active}
    reservations = [_reservation(batch.state) for batch in batches]
    routes: dict[int, RouteSummary | None] = {}
    must_withdraw = False
    for index in sorted(active, key=lambda i: (active[i].state.added, not has_begun(active[i].state))):
        batch = active[index]
        ahead = [route.peak for route in routes.values() if route and route.step]
        # Only a cohort that could not finish otherwise makes the others withdraw groups that have nodes.
        least = [
            _least_reservation(c.state) if c.active and not routes.get(i) else reservation
            for i, (c, reservation) in enumerate(zip(batches, reservations, strict=True))
        ]
        routes[index] = None
        if index in deferred:
            continue
        for assumed in [reservations] if least == reservations else [reservations, least]:
            left = _left_over(room, assumed, index, ahead)
            if route := route_summary(batch.problem(left), route_cache):
                must_withdraw |= assumed is least
                routes[index], reservations = route, list(assumed)
                reservations[index] = max(route.peak, assumed[index], key=weight)
                break
    return Allocation(routes=routes, must_withdraw=must_withdraw)


def _reservation(state: CohortState) -> list[Usage]:
    """What it holds, or the smaller of its fleets if that is more, since it will need that room again."""
    return max(usage_of(state), [] if state.added else min(fleets(state), key=weight), key=weight)


def _least_reservation(state: CohortState) -> list[Usage]:
    """Without its groups that serve nothing. With no old groups left, the rest of its fleet can wait."""
    state = advance(state, withdrawing_idle(state))
    return _reservation(state) if state.order else usage_of(state)


def _others(held: list[list[Usage]], index: int) -> list[Usage]:
    return [usage for other, own in enumerate(held) if other != index for usage in own]


def _left_over(room: Room, reservations: list[list[Usage]], index: int, ahead: list[list[Usage]]) -> Room:
    room = room.beside(_others(reservations, index))
    limits = [] if room.limit is None else [room.limit]
    # A shortage refuses only groups that have no nodes yet. A limit also takes back those that have, which
    # is due where a cohort with an earlier turn counts on them going.
    limits += [
        max(shortage.in_all - 1, weight(reservations[index]))
        for shortage in room.shortages
        if any(shortage.covers(usage.demand) for peak in ahead for usage in peak)
        and any(shortage.pool in (None, usage.demand.pool) for usage in reservations[index])
    ]
    return room._replace(limit=min(limits, default=None))
