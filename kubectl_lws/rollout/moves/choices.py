"""The steps worth trying from one state. With room to spare there is usually one: the furthest."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import prod

from kubectl_lws.rollout.groups.runs import IN_PLACE
from kubectl_lws.rollout.groups.state import STAY, CohortState, Moves, advance
from kubectl_lws.rollout.moves.solver import Solver
from kubectl_lws.rollout.moves.withdrawal import (
    affordable,
    withdrawing,
    withdrawing_over_ceiling,
    withdrawing_surplus,
)
from kubectl_lws.rollout.rules.availability import removal_limits
from kubectl_lws.rollout.rules.goals import Goal, reached
from kubectl_lws.rollout.rules.pace import new_caps, new_window
from kubectl_lws.rollout.rules.relaxations import STRICT, Relaxation, RelaxationKind, Relaxations
from kubectl_lws.rollout.rules.room import UNLIMITED, Room

# With at most this many ways to start fewer groups than the furthest move does, all are tried.
_MAX_VARIANTS = 40


def furthest(state: CohortState, goals: Sequence[Goal], relaxations: Relaxations = STRICT) -> Moves:
    """The one step that a rollout with no obstacle takes."""
    solver = Solver(state, goals, relaxations)
    return max(map(solver.furthest, removal_limits(state)), key=_length) or withdrawing_surplus(state, goals)


def scaling_down(state: CohortState, goals: Sequence[Goal]) -> Moves:
    """An Immediate scale-down, which comes before any other step. Old groups go if they can, and else new."""
    over = [role.excess for role in state.roles]
    if not (state.order and any(over)):
        return {}
    solver, nothing = Solver(state, goals, STRICT), [0] * len(over)
    drains = (solver.furthest(list(map(min, most, over)), nothing) for most in removal_limits(state))
    return max(drains, key=_length) or {
        role.name: move
        for role in state.roles
        if role.excess and (move := withdrawing_over_ceiling(state).get(role.name))
    }


def draining(state: CohortState, goals: Sequence[Goal]) -> Moves:
    """The furthest step that starts no group."""
    solver, nothing = Solver(state, goals, STRICT), [0] * len(state.roles)
    return max((solver.furthest(most, nothing) for most in removal_limits(state)), key=_length)


def batch_is_over(state: CohortState, goals: Sequence[Goal]) -> bool:
    """A share can be out of reach: in place, 90% of 4 groups is all of them, and the old revision must keep
    one. The batch then ends as near to the share as it can get without waiving a rule."""
    if reached(state, goals):
        return True
    return (
        not any(goal.last for goal in goals)
        and all(role.new or not role.target for role in state.roles)
        and all(run.ready for role in state.roles for run in role.runs)
        and not furthest(
            state,
            goals,
            Relaxations(
                [Relaxation(kind=RelaxationKind.FINISHED_ROLES), Relaxation(kind=RelaxationKind.ANY_ORDER)]
            ),
        )
    )


def choices(
    state: CohortState, goals: Sequence[Goal], room: Room, relaxations: Relaxations, *, keep_gaps: bool
) -> Iterator[Moves]:
    """The best guess first. They may repeat, and need not fit. No moves at all means waiting."""
    if moves := withdrawing_over_ceiling(state):
        yield moves
        return
    limits = list(removal_limits(state))
    for allowed in (STRICT, relaxations) if relaxations else (STRICT,):
        solver = Solver(
            state, goals, allowed, remove_early=state.consolidating or room != UNLIMITED, keep_gaps=keep_gaps
        )
        best = {index: solver.furthest(removable) for index, removable in enumerate(limits)}
        for index in sorted(best, key=lambda index: -_length(best[index])):
            yield from filter(None, _variants(solver, limits[index], best[index], room))
    if moves := withdrawing_surplus(state, goals):
        yield moves
    if room != UNLIMITED:
        yield from _making_room(state, room, relaxations)
    yield {}


def _length(moves: Moves) -> int:
    return sum([move.remove + move.add + move.regrow for move in moves.values()])


def _variants(solver: Solver, removable: list[int], most: Moves, room: Room) -> Iterator[Moves]:
    """The furthest move, and where it could lead into a dead end, shorter ones."""
    state = solver.state
    starts = [move.add + move.regrow for move in (most.get(role.name, STAY) for role in state.roles)]
    if not has_even_surge(state, most):
        yield solver.furthest(removable, _caps_for_even_surge(solver, removable, starts))
    yield most
    if room == UNLIMITED:
        return
    if prod(number + 1 for number in starts) <= _MAX_VARIANTS:
        fewer = sorted(product(*(range(number, -1, -1) for number in starts)), key=sum, reverse=True)
        yield from (solver.furthest(removable, addable) for addable in fewer[1:])
        return

    def fits(addable: list[int]) -> bool:
        return room.fits(advance(state, solver.furthest(removable, addable)))

    yield from (solver.furthest(removable, addable) for addable in _some_of(state, starts, fits))


def _some_of(state: CohortState, starts: list[int], fits: Callable[[list[int]], bool]) -> Iterator[list[int]]:
    """For large fleets: spend the room on the roles that are furthest behind, or start one group."""
    indexes = range(len(starts))
    by_progress: dict[Fraction, list[int]] = {}
    for index, role in enumerate(state.roles):
        for new in range(role.new, role.new + starts[index]):
            by_progress.setdefault(Fraction(new, role.target or 1), []).append(index)
    turns = [index for progress in sorted(by_progress) for index in by_progress[progress]]

    def first(number: int) -> list[int]:
        return [turns[:number].count(index) for index in indexes]

    fitting = bisect_left(range(1, len(turns) + 1), True, key=lambda number: not fits(first(number)))
    fair = first(fitting)
    filled = fair
    for index in turns[fitting + 1 : fitting + _MAX_VARIANTS]:
        more = [number + (index == other) for other, number in enumerate(filled)]
        filled = more if fits(more) else filled
    yield from (filled, fair, first(fitting // 2))
    yield from ([int(other == index) for other in indexes] for index in indexes if starts[index])


def _surge_limits(state: CohortState) -> dict[str, int]:
    """The most groups that each role may have without blocking a later step.

    In place, a role with a surge has added more groups than it has removed, until the end. If the surge is
    60% in one role and 0% in another, a window of 25% cannot be kept for both added and removed groups.
    """
    window = new_window(state)
    in_place = {
        index: role for index, role in enumerate(state.roles) if any(r.lws == IN_PLACE for r in role.leaving)
    }
    alike = {i: role for i, role in in_place.items() if 0 < role.baseline == role.size - role.growth}
    least = min((role.surge * window.units[index] for index, role in alike.items()), default=0)
    limits = {r.name: r.target + (least + window.width) // window.units[i] for i, r in alike.items()}
    if any(role.keep for role in state.roles):
        caps = new_caps(state, [role.target - role.keep for role in state.roles])
        for index, role in in_place.items():
            if (cap := caps[index]) is not None:
                most = max(role.target + 1, cap + role.keep)
                limits[role.name] = min(most, limits.get(role.name, most))
    return limits


def has_even_surge(state: CohortState, moves: Moves) -> bool:
    """Whether each role is within `_surge_limits` after `moves`."""
    surging = {
        role.name: groups
        for role in state.roles
        for move in [moves.get(role.name, STAY)]
        if (groups := role.old + role.new + move.add - move.remove) > role.target
    }
    limits = _surge_limits(state) if surging else {}
    return all(groups <= limits.get(name, groups) for name, groups in surging.items())


def _caps_for_even_surge(solver: Solver, removable: list[int], starts: list[int]) -> list[int]:
    """Caps on the groups to start that add no surge beyond `_surge_limits`."""
    limits = _surge_limits(solver.state)
    while True:
        moves = solver.furthest(removable, starts)
        fewer = [
            min(most, moves.get(role.name, STAY).remove + max(0, limits[role.name] - role.old - role.new))
            if role.name in limits
            else most
            for role, most in zip(solver.roles, starts, strict=True)
        ]
        if fewer == starts:
            return starts
        starts = fewer


def _making_room(state: CohortState, room: Room, relaxations: Relaxations) -> Iterator[Moves]:
    """A new group that is still starting may be withdrawn as soon as it is in another's way."""
    anything = relaxations.allows(RelaxationKind.WITHDRAWAL)
    if anything or room.just_learned or room.exceeded(state) or not room.fits(state):
        for role in state.roles:
            most = affordable(state, role, role.new) if anything else role.top_starting
            yield from (withdrawing({role.name: 2**power}) for power in range(most.bit_length()))
