"""The one way in which rules are relaxed: as mildly as still leaves a route to the end."""

from collections.abc import Iterator

from kubectl_lws.rollout.groups.runs import ready
from kubectl_lws.rollout.routes.search import Route, SearchProblem, find_route
from kubectl_lws.rollout.rules.relaxations import STRICT, Relaxation, RelaxationKind, Relaxations
from kubectl_lws.rollout.rules.room import UNLIMITED


def mildest_route(
    problem: SearchProblem, at_most: RelaxationKind = RelaxationKind.WITHDRAWAL
) -> Route | None:
    """Adds relaxations, the mildest first, until there is a route. Then drops those that it does not need."""
    given = _always_allowed(problem)
    if route := find_route(problem, given):
        return route
    levels = [level for level in _levels(problem) if level[0].kind <= at_most]
    route = find_route(problem, _with(given, levels))
    if route is None or problem.any_length:
        return route
    for used in range(1, len(levels)):
        if milder := find_route(problem, _with(given, levels[:used])):
            route, levels = milder, levels[:used]
            break
    relaxations = _with(given, levels)
    for level in reversed(levels):
        for dropped in [level, *([relaxation] for relaxation in level if len(level) > 1)]:
            rest = Relaxations(relaxations.difference(dropped))
            if rest not in (relaxations, given) and (milder := find_route(problem, rest)):
                route, relaxations = milder, rest
    return route


def _with(given: Relaxations, levels: list[list[Relaxation]]) -> Relaxations:
    return Relaxations(given.union(*levels))


def _always_allowed(problem: SearchProblem) -> Relaxations:
    """A route counts on unready old groups coming back. A role's first new group need not wait for that."""
    held_up = (role for role in problem.state.roles if not role.surge and ready(role.old_runs) < role.old)
    return (
        Relaxations(Relaxation(kind=RelaxationKind.BOOTSTRAP, role=r.name) for r in held_up if not r.new)
        or STRICT
    )


def _levels(problem: SearchProblem) -> Iterator[list[Relaxation]]:
    """Without what could make no difference to this problem."""
    roles = problem.state.roles
    several = len(problem.state.order) > 1
    if any(role.keep for role in roles) or not all(goal.last for goal in problem.goals):
        yield [Relaxation(kind=RelaxationKind.FINISHED_ROLES)]
    if several:
        yield [Relaxation(kind=RelaxationKind.ANY_ORDER)]
    if unstarted := [role for role in roles if role.target and not role.new]:
        yield [Relaxation(kind=RelaxationKind.BOOTSTRAP, role=role.name) for role in unstarted]
    for power in range(max(role.size for role in roles).bit_length()):
        yield [Relaxation(kind=RelaxationKind.WIDER_WINDOW, groups=2**power)]
    yield [Relaxation(kind=RelaxationKind.PARTIAL_REVISIONS)]
    yield [Relaxation(kind=RelaxationKind.EXTRA_GROUP, role=role.name) for role in roles]
    if problem.room != UNLIMITED:
        yield [Relaxation(kind=RelaxationKind.WITHDRAWAL)]
