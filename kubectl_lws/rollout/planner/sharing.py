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

from kubectl_lws.rollout.groups.demand import Holding
from kubectl_lws.rollout.groups.state import Move, Moves, RemovedLws, State, advance
from kubectl_lws.rollout.moves.withdrawal import withdrawing_idle, withdrawing_one
from kubectl_lws.rollout.planner.waves import has_begun
from kubectl_lws.rollout.routes.course import Course, Known, course_for
from kubectl_lws.rollout.routes.search import Problem, Step
from kubectl_lws.rollout.routes.shortfall import finishes
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.room import (
    UNLIMITED,
    Room,
    fleets,
    holdings,
    limit_of,
    new_fleet,
    weight,
)


class Claimant(NamedTuple):
    state: State
    goals: tuple[Goal, ...]
    # False while its slice waits for a wave.
    active: bool
    snug: bool

    def problem(self, room: Room = UNLIMITED) -> Problem:
        return Problem(state=self.state, goals=self.goals, room=room, snug=self.snug)


class Shares(NamedTuple):
    # By the index of each active claimant. None for one that cannot finish in what is left to it.
    courses: dict[int, Course | None]
    # Whether those must give up their groups that are still starting.
    crowded: bool = False
    # By the index of a claimant: the moves that must free room before any other step.
    freeing: Mapping[int, Moves] = MappingProxyType({})

    @property
    def steps(self) -> list[Step]:
        """The next step of each rollout that is under way."""
        steps = (course.step for course in self.courses.values() if course)
        return [step for step in steps if step and step.state.rolling]

    @property
    def stuck(self) -> bool:
        return not self.steps and None in self.courses.values()

    @property
    def can_go_on(self) -> bool:
        return bool(self.freeing) or not self.stuck


def share_room(claimants: Sequence[Claimant], room: Room, fleet_gpus: int, known: Known | None) -> Shares:
    """`fleet_gpus` is the larger of the old and the new fleet, which the cluster must be able to hold."""
    sure = limit_of(fleet_gpus) if room.limit is None else room.limit
    deferred = {index for index in range(len(claimants)) if _must_go_last(claimants, index, sure)}
    if room == UNLIMITED:
        active = {index: claimant for index, claimant in enumerate(claimants) if claimant.active}
        # Slices are usually alike.
        alike = {c: course_for(c.problem(), known) for c in set(active.values())}
        return Shares(courses={i: None if i in deferred else alike[c] for i, c in active.items()})
    order = _removal_order(claimants[0].state.removed)

    def room_without(groups: int) -> Room:
        return room.beside([holding for _, holding in order[groups:]])

    @cache
    def without(groups: int) -> Shares:
        return _in_turns(claimants, room_without(groups), deferred, known)

    # The routes count on as few removed groups going as will do, and each goes only when a step needs it to.
    counts = range(len(order) + 1)
    planned = bisect_left(counts, True, key=lambda n: not without(n).stuck) if without(0).stuck else 0
    if planned not in counts:
        return without(0)._replace(freeing=_break_deadlock(claimants, room))
    shares = without(planned)
    if not order:
        return shares
    due = bisect_left(counts, True, key=lambda n: _first_steps_fit(claimants, shares, room_without(n)))
    # Scaling has no route that could have been planned around them.
    if shares.steps or due not in counts:
        due = min(due, planned)
    going = Counter(name for name, _ in order[:due])
    return shares._replace(freeing={0: {name: Move(remove=n) for name, n in going.items()}} if going else {})


def _break_deadlock(claimants: Sequence[Claimant], room: Room) -> dict[int, Moves]:
    """Earlier batches can leave each slice with a part of the room that one needs to finish. The last of the
    others then withdraws a new group, even a Ready one, until that one can."""
    if len(claimants) == 1 or not all(goal.last for claimant in claimants for goal in claimant.goals):
        return {}
    least = [_claim(_without_spare_groups(claimant.state)) for claimant in claimants]
    for index, claimant in enumerate(claimants):
        unfinished = claimant.active and any(role.leaving for role in claimant.state.roles)
        if unfinished and course_for(claimant.problem(room.beside(_others(least, index)))):
            for other, state in reversed(list(enumerate(each.state for each in claimants))):
                if other != index and weight(holdings(state)) > weight(least[other]):
                    return {other: withdrawing_one(state)}
    return {}


def _without_spare_groups(state: State) -> State:
    while moves := withdrawing_one(state):
        state = advance(state, moves)
    return state


def _removal_order(removed: Sequence[RemovedLws]) -> list[tuple[str, Holding]]:
    """The highest slice first. Its roles shrink in proportion, so that it serves for as long as it can."""
    groups = [(lws, index) for lws in removed for index in range(len(lws.groups))]
    groups.sort(key=lambda each: (-each[0].slice, Fraction(each[1] + 1, len(each[0].groups))))
    return [(lws.name, lws.groups[index]) for lws, index in groups]


def _first_steps_fit(claimants: Sequence[Claimant], shares: Shares, room: Room) -> bool:
    steps = {index: course.step for index, course in shares.courses.items() if course and course.step}
    after = [
        advance(steps[index].state, steps[index].moves) if index in steps else claimant.state
        for index, claimant in enumerate(claimants)
    ]
    held = list(map(holdings, after))
    return all(room.beside(_others(held, index)).fits(after[index]) for index in steps)


def _must_go_last(claimants: Sequence[Claimant], index: int, limit: int) -> bool:
    """Whether an added slice would take room for good that another slice needs for its surge."""
    state, goals = claimants[index].state, claimants[index].goals
    if not state.added or all(role.new >= goal.new for role, goal in zip(state.roles, goals, strict=True)):
        return False
    ends = [
        [Holding(demand=r.demand, groups=goal.new) for r, goal in zip(c.state.roles, c.goals, strict=True)]
        if c.state.added
        else max(holdings(c.state), new_fleet(c.state), key=weight)
        for c in claimants
    ]
    return not all(
        finishes(claimant.state, Room(limit=limit - weight(_others(ends, other))))
        for other, claimant in enumerate(claimants)
        if any(role.leaving for role in claimant.state.roles)
    )


def _in_turns(claimants: Sequence[Claimant], room: Room, deferred: set[int], known: Known | None) -> Shares:
    active = {index: claimant for index, claimant in enumerate(claimants) if claimant.active}
    claims = [_claim(claimant.state) for claimant in claimants]
    courses: dict[int, Course | None] = {}
    crowded = False
    for index in sorted(active, key=lambda i: (active[i].state.added, not has_begun(active[i].state))):
        claimant = active[index]
        ahead = [course.peak for course in courses.values() if course and course.step]
        # Only a cohort that could not finish otherwise makes the others withdraw groups that have nodes.
        least = [
            _least_claim(c.state) if c.active and not courses.get(i) else claim
            for i, (c, claim) in enumerate(zip(claimants, claims, strict=True))
        ]
        courses[index] = None
        if index in deferred:
            continue
        for assumed in [claims] if least == claims else [claims, least]:
            left = _left_over(room, assumed, index, ahead)
            if course := course_for(claimant.problem(left), known):
                crowded |= assumed is least
                courses[index], claims = course, list(assumed)
                claims[index] = max(course.peak, assumed[index], key=weight)
                break
    return Shares(courses=courses, crowded=crowded)


def _claim(state: State) -> list[Holding]:
    """What it holds, and at least the fleet that it is sure to need again."""
    return max(holdings(state), [] if state.added else min(fleets(state), key=weight), key=weight)


def _least_claim(state: State) -> list[Holding]:
    """Without its groups that serve nothing. With no old groups left, the rest of its fleet can wait."""
    state = advance(state, withdrawing_idle(state))
    return _claim(state) if state.order else holdings(state)


def _others(held: list[list[Holding]], index: int) -> list[Holding]:
    return [holding for other, own in enumerate(held) if other != index for holding in own]


def _left_over(room: Room, claims: list[list[Holding]], index: int, ahead: list[list[Holding]]) -> Room:
    room = room.beside(_others(claims, index))
    limits = [] if room.limit is None else [room.limit]
    # A shortage refuses only groups that have no nodes yet. A limit also takes back those that have, which
    # is due where a cohort with an earlier turn counts on them going.
    limits += [
        max(shortage.in_all - 1, weight(claims[index]))
        for shortage in room.shortages
        if any(shortage.covers(holding.demand) for peak in ahead for holding in peak)
        and any(shortage.pool in (None, holding.demand.pool) for holding in claims[index])
    ]
    return room._replace(limit=min(limits, default=None))
