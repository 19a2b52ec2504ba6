"""Chooses the route of one cohort."""

from functools import lru_cache
from typing import NamedTuple

from kubectl_lws.rollout.groups.demand import Demand, Usage
from kubectl_lws.rollout.groups.pinning import consolidating, pinned
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, total
from kubectl_lws.rollout.groups.state import STAY, CohortState, advance
from kubectl_lws.rollout.moves.choices import batch_is_over, draining, furthest, has_even_surge, scaling_down
from kubectl_lws.rollout.moves.withdrawal import is_briefly_down, withdrawing
from kubectl_lws.rollout.routes.relaxing import mildest_route
from kubectl_lws.rollout.routes.search import Route, RouteStep, SearchProblem
from kubectl_lws.rollout.rules.availability import floor, serving
from kubectl_lws.rollout.rules.goals import Goal, drained, reached
from kubectl_lws.rollout.rules.packing import fills_a_gap
from kubectl_lws.rollout.rules.relaxations import RelaxationKind
from kubectl_lws.rollout.rules.room import UNLIMITED, Room, new_fleet, old_fleets, usage_of, weight
from kubectl_lws.rollout.rules.waivers import measure


class RouteSummary(NamedTuple):
    """What the caller needs of a route."""

    # None once the batch has ended.
    step: RouteStep | None
    # The most that the cohort will hold on the way.
    peak: list[Usage]


# Every later state of the routes found so far, so that a simulation need not search again at each step.
RouteCache = dict[SearchProblem, RouteSummary]


def route_summary(problem: SearchProblem, route_cache: RouteCache | None = None) -> RouteSummary | None:
    """None if no order of steps keeps the budgets and fits."""
    state = problem.state
    if moves := scaling_down(state, problem.goals):
        waivers = measure(state, moves, advance(state, moves), problem.goals)
        return RouteSummary(step=RouteStep(state=state, moves=moves, waivers=waivers), peak=usage_of(state))
    if not state.rolling or (problem.room == UNLIMITED and not problem.keep_gaps and _is_ordinary(state)):
        moves = furthest(state, problem.goals)
        if not moves and reached(state, problem.goals):
            return RouteSummary(step=None, peak=[])
        begun = not state.order or all(role.new or moves.get(role.name, STAY).add for role in state.roles)
        if begun and (moves or state.starting) and has_even_surge(state, moves):
            return RouteSummary(step=RouteStep(state=state, moves=moves), peak=[])
    if route_cache and problem in route_cache:
        return route_cache[problem]
    route = best_route(problem)
    if route is None:
        return None
    # A cohort that has its share gives back its surge, which another may be waiting for.
    if not route.steps and problem.room != UNLIMITED and (moves := draining(state, problem.goals)):
        return RouteSummary(step=RouteStep(state=state, moves=moves), peak=usage_of(state))
    summary = RouteSummary(step=None, peak=usage_of(route.end))
    for step in reversed(route.steps):
        peak = [] if problem.room == UNLIMITED else max(usage_of(step.state), summary.peak, key=weight)
        summary = RouteSummary(step=step, peak=peak)
        if route_cache is not None:
            route_cache[problem._replace(state=step.state)] = summary
    return summary


def _is_ordinary(state: CohortState) -> bool:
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
def best_route(problem: SearchProblem) -> Route | None:
    """Cached, because the driver asks again and again while it waits."""
    # Two quick tests spare the search the cases that cannot fit, which would take it longest.
    if problem.room != UNLIMITED and _cannot_begin(problem.state, problem.room):
        return None
    if problem.room != UNLIMITED and problem.goals[0].last and _cannot_end(problem.state, problem.room):
        return _as_far_as_fits(problem)
    if problem.keep_gaps:
        return _keeping_gaps_if_worth_it(problem)
    if not all(goal.last for goal in problem.goals):
        if exact := mildest_route(problem, at_most=RelaxationKind.BOOTSTRAP):
            return exact
        problem = problem._replace(is_solved=batch_is_over)
    return mildest_route(problem) or _consolidating_first(problem) or _as_far_as_fits(problem)


def _keeping_gaps_if_worth_it(problem: SearchProblem) -> Route | None:
    """Keeping gaps may cost start-ups only once the nodes have proved to be full, and never a waiver."""
    any_route = best_route(problem._replace(keep_gaps=False))
    if any_route is None or not any(
        fills_a_gap(step.moves, advance(step.state, step.moves)) for step in any_route.steps
    ):
        return any_route
    careful = mildest_route(problem, at_most=RelaxationKind.BOOTSTRAP)
    full = any(shortage.pool is not None for shortage in problem.room.shortages)
    if careful and careful.waived <= any_route.waived and (full or careful.startups <= any_route.startups):
        return careful
    return any_route


def _consolidating_first(problem: SearchProblem) -> Route | None:
    """Two old revisions may both be needed to serve, and leave no place for a third. Then the later one
    goes back to the oldest, until the new revision can start."""
    state = problem.state
    if len(state.order) < 2 or NEW in serving(state).revisions or is_briefly_down(state):
        return None
    clearing = withdrawing({role.name: total(role.top_new) for role in state.roles})
    cleared = advance(state, clearing)
    back = consolidating(cleared)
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
    steps = (RouteStep(state=state, moves=clearing, waivers=waivers),) if clearing else ()
    return Route(steps=steps + first.steps + then.steps, end=then.end)


def _is_back(state: CohortState, goals: object) -> bool:
    return not state.starting and not any(role.leaving or role.missing for role in state.roles)


def _as_far_as_fits(problem: SearchProblem) -> Route | None:
    """On a cluster that has lost nodes, not even the old fleet fits. Its groups can still be replaced."""
    new, old = weight(new_fleet(problem.state)), map(weight, old_fleets(problem.state))
    if problem.room == UNLIMITED or new > max(old, default=0):
        return None
    route = mildest_route(problem._replace(is_solved=drained, keep_gaps=False))
    return route if route and route.steps else None


def _cannot_begin(state: CohortState, room: Room) -> bool:
    """Whether there is no room for one new group of each role beside the old groups that have to serve."""
    now = serving(state)
    lacking = [role.demand for role in state.roles if role.target > role.keep and not _placed(role)]
    if not lacking:
        return False
    old = [min(now.usable(role), floor(state, role)) for role in state.roles]
    held = [Usage(demand=role.demand, groups=1) for role in state.roles if role.target > role.keep]
    for role, groups in zip(state.roles, old, strict=True):
        # A revision serves only with every role, even one whose own floor is zero.
        in_all = max(old) > 0 and len([entry for entry in role.revisions if entry.size]) == len(state.order)
        for demand in sorted((entry.demand for entry in role.revisions), key=lambda each: each.weight)[:1]:
            held.append(Usage(demand=demand, groups=max(groups, in_all)))
    return _refuses_all(room, lacking, held)


def _cannot_end(state: CohortState, room: Room) -> bool:
    """Whether there is no room for the new groups alone."""
    lacking = [role.demand for role in state.roles if _placed(role) < role.target - role.keep]
    held = [Usage(demand=role.demand, groups=max(0, role.target - role.keep)) for role in state.roles]
    return bool(lacking) and _refuses_all(room, lacking, held)


def _placed(role: RoleState) -> int:
    return total(run for run in role.current if run.revision == NEW and run.scheduling is Scheduling.PLACED)


def _refuses_all(room: Room, lacking: list[Demand], held: list[Usage]) -> bool:
    """One of the groups that are `lacking` has to be placed last, when all the rest is `held`."""
    if room.limit is not None and weight(held) > room.limit:
        return True
    refusing = [shortage for shortage in room.shortages if shortage.refuses(held)]
    return all(any(shortage.covers(demand) for shortage in refusing) for demand in lacking)
