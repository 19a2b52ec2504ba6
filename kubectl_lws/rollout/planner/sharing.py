"""Shares a set's room between its cohorts, so that two never each hold half of what either needs.

They choose in turn. Each reserves the peak of its route, and the next plans with what is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.rollout.groups.state import State, advance
from kubectl_lws.rollout.moves.withdrawal import withdrawing_idle
from kubectl_lws.rollout.planner.waves import has_begun
from kubectl_lws.rollout.routes.course import Course, Known, course_for
from kubectl_lws.rollout.routes.search import Problem
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.room import (
    UNLIMITED,
    Holding,
    Room,
    fleets,
    gpus,
    holdings,
    limit_of,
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
    # None for a cohort that cannot finish in what is left to it.
    courses: dict[int, Course | None]
    # Whether those must give up their groups that are still starting.
    crowded: bool


def share_room(
    claimants: Sequence[Claimant],
    spare_gpus: int | None,
    room: Room,
    known: Known | None,
) -> Shares:
    """The course of each active claimant, by its index."""
    active = {index: claimant for index, claimant in enumerate(claimants) if claimant.active}
    if spare_gpus is None and not room.shortages:
        # Slices are usually alike.
        alike = {c: course_for(c.problem(), known) for c in set(active.values())}
        return Shares(courses={index: alike[claimant] for index, claimant in active.items()}, crowded=False)
    limit = None
    if spare_gpus is not None:
        limit = limit_of(spare_gpus + sum(max(map(gpus, fleets(c.state))) for c in claimants))
    claims = [_claim(claimant.state) for claimant in claimants]
    courses: dict[int, Course | None] = {}
    crowded = False
    for index in sorted(active, key=lambda index: not has_begun(active[index].state)):
        claimant = active[index]
        ahead = [course.peak for course in courses.values() if course and course.step]
        # Only a cohort that could not finish otherwise makes the others withdraw groups that have nodes.
        least = [
            _claim(advance(c.state, withdrawing_idle(c.state))) if c.active and not courses.get(i) else claim
            for i, (c, claim) in enumerate(zip(claimants, claims, strict=True))
        ]
        courses[index] = None
        for assumed in [claims] if least == claims else [claims, least]:
            left = _left_over(room._replace(limit=limit), assumed, index, ahead)
            if course := course_for(claimant.problem(left), known):
                crowded |= assumed is least
                courses[index], claims = course, list(assumed)
                claims[index] = max(course.peak, assumed[index], key=weight)
                break
    return Shares(courses=courses, crowded=crowded)


def _claim(state: State) -> list[Holding]:
    """What it holds, and at least the fleet that it is sure to need again."""
    return max(holdings(state), min(fleets(state), key=weight), key=weight)


def _left_over(room: Room, claims: list[list[Holding]], index: int, ahead: list[list[Holding]]) -> Room:
    others = [holding for other, claim in enumerate(claims) if other != index for holding in claim]
    shortages = tuple(shortage.beside(others) for shortage in room.shortages)
    limits = [] if room.limit is None else [room.limit - weight(others)]
    # A shortage refuses only groups that have no nodes yet. A limit also takes back those that have, which
    # is due where a cohort with an earlier turn counts on them going.
    limits += [
        max(shortage.in_all - 1, weight(claims[index]))
        for shortage in shortages
        if any(shortage.covers(holding.demand) for peak in ahead for holding in peak)
        and any(shortage.pool in (None, holding.demand.pool) for holding in claims[index])
    ]
    return room._replace(limit=min(limits, default=None), shortages=shortages)
