"""Looks ahead for a route: steps that lead all the way to the end of the batch.

The furthest step can lead into a dead end, for example by spending the last GPUs on a group that frees
nothing. The search goes one start-up at a time, follows the states that are furthest along, and turns back at
a dead end. It sees every state of a small fleet, and the most promising ones of a large fleet.
"""

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from kubectl_lws.rollout.groups.runs import total
from kubectl_lws.rollout.groups.state import CohortState, Moves, advance, once_ready
from kubectl_lws.rollout.moves.choices import choices
from kubectl_lws.rollout.moves.withdrawal import withdrawing, withdraws
from kubectl_lws.rollout.rules.goals import Goal, reached
from kubectl_lws.rollout.rules.packing import fills_a_gap
from kubectl_lws.rollout.rules.relaxations import Relaxations, Waiver
from kubectl_lws.rollout.rules.room import UNLIMITED, Room
from kubectl_lws.rollout.rules.waivers import measure

# How many states are followed at once: this budget divided by the fleet's groups and roles, up to a maximum.
_WIDTH_BUDGET, _MAX_WIDTH = 400, 16
# Divided by the number of roles.
_TRIES_AFTER_DEAD_END = 4000


class SearchProblem(NamedTuple):
    state: CohortState
    goals: tuple[Goal, ...]
    room: Room = UNLIMITED
    is_solved: Callable[[CohortState, Sequence[Goal]], bool] = reached
    # Whether any route will do, however long.
    any_length: bool = False
    # Whether to keep small pods out of the gaps that large ones need.
    keep_gaps: bool = False


class RouteStep(NamedTuple):
    state: CohortState
    # Empty for a wait of one start-up.
    moves: Moves
    waivers: tuple[Waiver, ...] = ()


class Route(NamedTuple):
    steps: tuple[RouteStep, ...]
    end: CohortState

    @property
    def startups(self) -> int:
        return sum(not step.moves for step in self.steps)

    @property
    def waived(self) -> set[Waiver]:
        return {waiver for step in self.steps for waiver in step.waivers}


class _Deviation(NamedTuple):
    """A step that was not the first choice. A later one, or a higher choice, sorts first."""

    negated_depth: int
    rank: int


class _Cost(NamedTuple):
    """Decides between routes of equal length."""

    waived: int = 0
    withdrawn: int = 0
    deviations: tuple[_Deviation, ...] = ()


class _SearchNode(NamedTuple):
    cost: _Cost
    # Unique, so that the comparison of two nodes ends here.
    serial: int
    state: CohortState
    depth: int = 0
    steps: tuple[RouteStep, ...] = ()
    parent: "_SearchNode | None" = None

    @property
    def waited(self) -> bool:
        return not self.steps[-1].moves


def find_route(problem: SearchProblem, relaxations: Relaxations) -> Route | None:
    return _Search(problem, relaxations).run()


class _Search:
    def __init__(self, problem: SearchProblem, relaxations: Relaxations) -> None:
        self.problem, self.relaxations, self.serials = problem, relaxations, count()
        roles = problem.state.roles
        work = len(roles) * sum(max(total(role.leaving), role.target - role.new) for role in roles)
        self.width = 1 if problem.any_length else max(1, min(_MAX_WIDTH, _WIDTH_BUDGET // max(1, work)))
        self.seen: set[CohortState] = set()
        self.tried = 0

    def run(self) -> Route | None:
        untried = [[_SearchNode(cost=_Cost(), serial=next(self.serials), state=self.problem.state)]]
        give_up: int | None = None
        while untried and (give_up is None or self.tried < give_up):
            batch, untried[-1] = sorted(untried[-1][: self.width]), untried[-1][self.width :]
            if not batch:
                untried.pop()
                give_up = give_up or self.tried + _TRIES_AFTER_DEAD_END // len(self.problem.state.roles)
                continue
            later: dict[CohortState, _SearchNode] = {}
            if last := self._issue(batch, later):
                return _route_to(last, self.problem.goals)
            if batch:
                untried.append(batch)
            untried.append(self._most_promising_first(list(later.values())))
        return None

    def _issue(self, heap: list[_SearchNode], later: dict[CohortState, _SearchNode]) -> _SearchNode | None:
        """Tries what can be issued before the next start-up, and returns any node that ends the route.

        The states one start-up on go into `later`. What there was no time for stays in `heap`.
        """
        problem = self.problem
        enough = len(self.seen) + 2 * self.width + 8
        while heap and len(self.seen) < enough:
            node = heappop(heap)
            if node.state in self.seen:
                continue
            if problem.is_solved(node.state, problem.goals):
                return node
            self.seen.add(node.state)
            for child in self._children(node):
                if not child.waited:
                    heappush(heap, child)
                elif child.state not in self.seen:
                    later[child.state] = min(child, later.get(child.state, child))
        return None

    def _children(self, node: _SearchNode) -> Iterator[_SearchNode]:
        problem, before = self.problem, node.state
        room, tried = problem.room, []
        for moves in choices(before, problem.goals, room, self.relaxations, keep_gaps=problem.keep_gaps):
            if moves in tried:
                continue
            tried.append(moves)
            self.tried += 1
            state = advance(before, moves)
            fits = room.fits(state)
            if (not fits and _starts(before, moves)) or (problem.keep_gaps and fills_a_gap(moves, state)):
                continue
            waivers = measure(before, moves, state, problem.goals)
            steps = [RouteStep(state=before, moves=moves, waivers=waivers)] if moves else []
            if not moves or only_waiting_is_left(before, moves, state):
                if room.exceeded(state) and any(role.top_starting for role in state.roles):
                    continue
                steps.append(RouteStep(state=state, moves={}))
                state = once_ready(state, all_fit=fits)
            deviation = _Deviation(negated_depth=-node.depth, rank=len(tried) - 1)
            cost = _Cost(
                waived=node.cost.waived + sum(waiver.amount for waiver in waivers),
                withdrawn=node.cost.withdrawn + _withdrawn(moves, state, problem.goals),
                deviations=(*node.cost.deviations, deviation) if deviation.rank else node.cost.deviations,
            )
            serial, depth = next(self.serials), node.depth + 1
            yield _SearchNode(
                cost=cost, serial=serial, state=state, depth=depth, steps=tuple(steps), parent=node
            )

    def _most_promising_first(self, nodes: list[_SearchNode]) -> list[_SearchNode]:
        """The route of best guesses always goes on, so that looking ahead never makes a rollout longer."""
        nodes.sort(key=lambda node: (-_progress(node.state), node))
        if self.width > 1 and nodes:
            best_guesses = min(nodes, key=lambda node: node.cost.deviations)
            return [best_guesses, *(node for node in nodes if node is not best_guesses)]
        return nodes


def _starts(state: CohortState, moves: Moves) -> bool:
    return any(
        move.add or move.regrow or role.recreated(move.remove)
        for role in state.roles
        if (move := moves.get(role.name))
    )


def only_waiting_is_left(before: CohortState, moves: Moves, after: CohortState) -> bool:
    """False for a step that starts nothing or frees a place, since another may follow it at once."""
    frees = len(after.order) < len(before.order) or any(
        move.withdraw or move.regrow for move in moves.values()
    )
    return _starts(before, moves) and not frees


def _withdrawn(moves: Moves, after: CohortState, goals: Sequence[Goal]) -> int:
    """Groups that will have to be started again."""
    return sum(
        min(moves[role.name].withdraw, max(0, goal.new - role.new))
        for role, goal in zip(after.roles, goals, strict=True)
        if role.name in moves
    )


def _progress(state: CohortState) -> int:
    """In millionths of each role. The slowest role counts most, since it holds the others back."""
    shares = [
        10**6 * (min(role.new, role.target) - total(role.leaving)) // role.size
        for role in state.roles
        if role.size
    ]
    return sum(shares) + min(shares, default=0)


def _route_to(last: _SearchNode, goals: Sequence[Goal]) -> Route:
    """Withdrawals that follow one another become one step."""
    backwards: list[RouteStep] = []
    node: _SearchNode | None = last
    while node:
        backwards += reversed(node.steps)
        node = node.parent
    steps: list[RouteStep] = []
    for step in reversed(backwards):
        if steps and withdraws(steps[-1].moves) and withdraws(step.moves):
            start, end = steps.pop().state, advance(step.state, step.moves)
            moves = withdrawing({a.name: a.new - b.new for a, b in zip(start.roles, end.roles, strict=True)})
            step = RouteStep(state=start, moves=moves, waivers=measure(start, moves, end, goals))
        steps.append(step)
    return Route(steps=tuple(steps), end=last.state)
