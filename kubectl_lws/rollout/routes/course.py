"""Chooses the route of one cohort."""

from functools import lru_cache
from typing import NamedTuple

from kubectl_lws.rollout.groups.demand import Holding
from kubectl_lws.rollout.groups.pinning import pinned, retreating
from kubectl_lws.rollout.groups.runs import NEW, total
from kubectl_lws.rollout.groups.state import STAY, State, advance
from kubectl_lws.rollout.moves.choices import batch_is_over, draining, furthest, is_even, scaling_down
from kubectl_lws.rollout.moves.withdrawal import is_briefly_down, withdrawing
from kubectl_lws.rollout.routes.bounds import cannot_begin, cannot_end
from kubectl_lws.rollout.routes.relaxing import mildest_route
from kubectl_lws.rollout.routes.search import Problem, Route, Step
from kubectl_lws.rollout.rules.availability import serving
from kubectl_lws.rollout.rules.goals import Goal, drained, reached
from kubectl_lws.rollout.rules.packing import fills_a_gap
from kubectl_lws.rollout.rules.relief import Relief
from kubectl_lws.rollout.rules.room import UNLIMITED, holdings, new_fleet, old_fleets, weight
from kubectl_lws.rollout.rules.waivers import measure


class Course(NamedTuple):
    """What the caller needs of a route."""

    # None once the batch has ended.
    step: Step | None
    # The most that the cohort will hold on the way.
    peak: list[Holding]


# Every later state of the routes found so far, so that a simulation need not search again at each step.
Known = dict[Problem, Course]


def course_for(problem: Problem, known: Known | None = None) -> Course | None:
    """None if no order of steps keeps the budgets and fits."""
    state = problem.state
    if moves := scaling_down(state, problem.goals):
        waivers = measure(state, moves, advance(state, moves), problem.goals)
        return Course(step=Step(state=state, moves=moves, waivers=waivers), peak=holdings(state))
    if not state.rolling or (problem.room == UNLIMITED and not problem.snug and _is_ordinary(state)):
        moves = furthest(state, problem.goals)
        if not moves and reached(state, problem.goals):
            return Course(step=None, peak=[])
        begun = not state.order or all(role.new or moves.get(role.name, STAY).add for role in state.roles)
        if begun and (moves or state.starting) and is_even(state, moves):
            return Course(step=Step(state=state, moves=moves), peak=[])
    if known and problem in known:
        return known[problem]
    route = best_route(problem)
    if route is None:
        return None
    # A cohort that has its share gives back its surge, which another may be waiting for.
    if not route.steps and problem.room != UNLIMITED and (moves := draining(state, problem.goals)):
        return Course(step=Step(state=state, moves=moves), peak=holdings(state))
    course = Course(step=None, peak=holdings(route.end))
    for step in reversed(route.steps):
        peak = [] if problem.room == UNLIMITED else max(holdings(step.state), course.peak, key=weight)
        course = Course(step=step, peak=peak)
        if known is not None:
            known[problem._replace(state=step.state)] = course
    return course


def _is_ordinary(state: State) -> bool:
    """In such a rollout, once each role has a new group, the furthest step is best and needs no search."""
    return not state.order or (
        len(state.order) == 1
        and all(
            role.size == role.baseline
            and not role.pin
            and all(run.ready or run.protected for run in role.leaving)
            and role.old + role.new <= role.ceiling
            for role in state.roles
        )
    )


@lru_cache(maxsize=256)
def best_route(problem: Problem) -> Route | None:
    """Cached, because the driver asks again and again while it waits."""
    if problem.room != UNLIMITED and cannot_begin(problem.state, problem.room):
        return None
    if problem.room != UNLIMITED and problem.goals[0].last and cannot_end(problem.state, problem.room):
        return _as_far_as_fits(problem)
    if problem.snug:
        return _snug_if_worth_it(problem)
    if not all(goal.last for goal in problem.goals):
        if exact := mildest_route(problem, dearest=Relief.BOOTSTRAP):
            return exact
        problem = problem._replace(is_solved=batch_is_over)
    return mildest_route(problem) or _by_way_of_the_baseline(problem) or _as_far_as_fits(problem)


def _snug_if_worth_it(problem: Problem) -> Route | None:
    """A snug route may cost start-ups only once the nodes have proved to be full, and never a waiver."""
    any_route = best_route(problem._replace(snug=False))
    if any_route is None or not any(
        fills_a_gap(step.moves, advance(step.state, step.moves)) for step in any_route.steps
    ):
        return any_route
    snug = mildest_route(problem, dearest=Relief.BOOTSTRAP)
    full = any(shortage.pool is not None for shortage in problem.room.shortages)
    if snug and snug.waived <= any_route.waived and (full or snug.startups <= any_route.startups):
        return snug
    return any_route


def _by_way_of_the_baseline(problem: Problem) -> Route | None:
    """Two old revisions may both be needed to serve, and leave no place for a third. Then the later one
    goes back to the baseline, until the new revision can start."""
    state = problem.state
    if len(state.order) < 2 or NEW in serving(state).revisions or is_briefly_down(state):
        return None
    clearing = withdrawing({role.name: total(role.top_new) for role in state.roles})
    cleared = advance(state, clearing)
    back = retreating(cleared)
    if back is None or any(role.new for role in back.roles):
        return None
    goals = tuple(Goal(new=0) for _ in back.roles)
    first = mildest_route(problem._replace(state=back, goals=goals, is_solved=_is_back))
    if first is None or not first.steps:
        return None
    again = pinned(first.end)
    if (then := mildest_route(problem._replace(state=again))) is None:
        return None
    waivers = measure(state, clearing, cleared, problem.goals)
    steps = (Step(state=state, moves=clearing, waivers=waivers),) if clearing else ()
    return Route(steps=steps + first.steps + then.steps, end=then.end)


def _is_back(state: State, goals: object) -> bool:
    return not state.starting and not any(role.leaving or role.missing for role in state.roles)


def _as_far_as_fits(problem: Problem) -> Route | None:
    """On a cluster that has lost nodes, not even the old fleet fits. Its groups can still be replaced."""
    new, old = weight(new_fleet(problem.state)), map(weight, old_fleets(problem.state))
    if problem.room == UNLIMITED or new > max(old, default=0):
        return None
    route = mildest_route(problem._replace(is_solved=drained, snug=False))
    return route if route and route.steps else None
