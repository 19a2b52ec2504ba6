"""The one way in which rules are relaxed: as mildly as still leaves a route to the end."""

from collections.abc import Iterator

from kubectl_lws.rollout.groups.runs import ready
from kubectl_lws.rollout.routes.search import Problem, Route, find_route
from kubectl_lws.rollout.rules.relief import STRICT, Relaxation, Relief, Slack
from kubectl_lws.rollout.rules.room import UNLIMITED


def mildest_route(problem: Problem, dearest: Relief = Relief.WITHDRAWAL) -> Route | None:
    """Adds relaxations in the order of `Relief` until there is a route, then takes back all that it can."""
    given = _given(problem)
    if route := find_route(problem, given):
        return route
    rungs = [rung for rung in _ladder(problem) if rung[0].relief <= dearest]
    route = find_route(problem, _with(given, rungs))
    if route is None or problem.hasty:
        return route
    for height in range(1, len(rungs)):
        if milder := find_route(problem, _with(given, rungs[:height])):
            route, rungs = milder, rungs[:height]
            break
    slack = _with(given, rungs)
    for rung in reversed(rungs):
        for dropped in [rung, *([relaxation] for relaxation in rung if len(rung) > 1)]:
            rest = Slack(slack.difference(dropped))
            if rest not in (slack, given) and (milder := find_route(problem, rest)):
                route, slack = milder, rest
    return route


def _with(given: Slack, rungs: list[list[Relaxation]]) -> Slack:
    return Slack(given.union(*rungs))


def _given(problem: Problem) -> Slack:
    """A route counts on unready old groups coming back. A role's first new group need not wait for that."""
    held_up = (role for role in problem.state.roles if not role.surge and ready(role.old_runs) < role.old)
    return Slack(Relaxation(relief=Relief.BOOTSTRAP, role=r.name) for r in held_up if not r.new) or STRICT


def _ladder(problem: Problem) -> Iterator[list[Relaxation]]:
    """Without what could make no difference to this problem."""
    roles = problem.state.roles
    several = len(problem.state.order) > 1
    if any(role.keep for role in roles) or not all(goal.last for goal in problem.goals):
        yield [Relaxation(relief=Relief.FINISHED_ROLES)]
    if several:
        yield [Relaxation(relief=Relief.ANY_ORDER)]
    if unstarted := [role for role in roles if role.target and not role.new]:
        yield [Relaxation(relief=Relief.BOOTSTRAP, role=role.name) for role in unstarted]
    for power in range(max(role.size for role in roles).bit_length()):
        yield [Relaxation(relief=Relief.WIDER_WINDOW, groups=2**power)]
    yield [Relaxation(relief=Relief.PARTIAL_REVISIONS)]
    yield [Relaxation(relief=Relief.EXTRA_GROUP, role=role.name) for role in roles]
    if problem.room != UNLIMITED:
        yield [Relaxation(relief=Relief.WITHDRAWAL)]
