"""The order in which a step is put to a real scheduler, and what becomes of requests that are pending."""

from collections.abc import Collection, Mapping, Sequence

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, split
from kubectl_lws.rollout.groups.state import STAY, CohortState, Move, Moves, advance
from kubectl_lws.rollout.moves.solver import Solver
from kubectl_lws.rollout.moves.withdrawal import withdrawing
from kubectl_lws.rollout.routes.search import RouteStep, SearchProblem
from kubectl_lws.rollout.routes.selection import best_route
from kubectl_lws.rollout.rules.availability import out_of_service, serving
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.relaxations import Relaxation, RelaxationKind, Relaxations, Rule
from kubectl_lws.rollout.rules.room import Room, fleets, usage_of, weight
from kubectl_lws.rollout.rules.waivers import measure


def growth_only(step: RouteStep, goals: Sequence[Goal], free: Mapping[str, int] = {}) -> RouteStep:
    """The part of a step that needs no old group to go, beyond the first `free` ones of each role."""
    state = step.state
    waived = (waiver.role for waiver in step.waivers if waiver.rule is Rule.SURGE)
    relaxations = Relaxations(Relaxation(kind=RelaxationKind.EXTRA_GROUP, role=role) for role in waived)
    removable, addable = [], []
    for role in state.roles:
        move = step.moves.get(role.name, STAY)
        removable.append(going := min(move.remove, free.get(role.name, 0)))
        addable.append(move.regrow + max(0, move.add - role.released(move.remove) + role.released(going)))
    moves = Solver(state, goals, relaxations).furthest(removable, addable)
    return RouteStep(state=state, moves=moves, waivers=measure(state, moves, advance(state, moves), goals))


def must_test_the_room(step: RouteStep, goals: tuple[Goal, ...]) -> bool:
    """Whether a first step gives up old groups although it is not known that the rest would fit. Its growth
    then goes first, since the scheduler answers in seconds and a lost group takes a start-up to replace."""
    state = step.state
    if all(role.new_ready for role in state.roles if role.target) or not any(
        m.remove for m in step.moves.values()
    ):
        return False
    proven = max(map(weight, [[usage for usage in usage_of(state) if usage.placed], *fleets(state)]))
    return (
        best_route(SearchProblem(state=state, goals=goals, room=Room(limit=proven), any_length=True)) is None
    )


def one_size_at_a_time(state: CohortState, moves: Moves, placing: Collection[int]) -> Moves:
    """The part of a step to issue now. `placing` has the sizes of the pods that wait for a node.

    The largest pods go first, unless that would leave a revision with only prefill groups, which the router
    cannot use. If each pod just takes its predecessor's place, the other order packs as well.
    """
    if _follows_smaller_pods(state, moves, placing):
        return {}
    largest = max(placing, default=0)
    staged = _largest_pods_first(state, moves, largest)
    stranded = _only_prefill(advance(state, staged)) - _only_prefill(state) if staged != moves else set()
    if not stranded or not all(_packs_alike(role, moves.get(role.name, STAY)) for role in state.roles):
        return staged
    replacing = {
        role.name: Move(remove=move.remove, add=min(move.add, role.released(move.remove)))
        for role in state.roles
        if role.prefill and (move := moves.get(role.name, STAY)).remove
    }
    waits = any(role.name in replacing and role.demand.largest_pod < largest for role in state.roles)
    return {} if waits else replacing or staged


def _follows_smaller_pods(state: CohortState, moves: Moves, placing: Collection[int]) -> bool:
    """Whether the step replaces what is left of a revision, while a smaller pod could still take the gap."""
    return any(
        run.ready and run.revision in out_of_service(state)
        for role in state.roles
        if role.released(moves.get(role.name, STAY).remove)
        and any(0 < size < role.demand.largest_pod for size in placing)
        for run in role.leaving[:1]
    )


def _only_prefill(state: CohortState) -> set[str]:
    """The old revisions that have a Ready prefill group and do not serve."""
    ready = {run.revision for role in state.roles if role.prefill for run in role.old_runs if run.ready}
    return ready - serving(state).revisions


def _packs_alike(role: RoleState, move: Move) -> bool:
    """Whether the move needs no gap but those that it opens. Prefill's growth can be left for later."""
    going = split(role.leaving, move.remove).first
    return all(role.demand_of(run.revision) == role.demand for run in going) and (
        role.prefill or move.add <= role.released(move.remove)
    )


def _largest_pods_first(state: CohortState, moves: Moves, placing: int) -> Moves:
    """A small pod can land on the node that a large one has just freed, and leave no gap for its successor.
    So smaller pods wait until larger ones have nodes. `placing` is the largest pod that waits for one."""
    sizes = {role.name: role.demand.largest_pod for role in state.roles}
    if making_way := _for_pending_small_pods(state, moves):
        return making_way
    largest = max([placing, *(sizes[name] for name, move in moves.items() if move.add)])
    staged = dict(moves)
    for role in state.roles:
        move = moves.get(role.name, STAY)
        if move.add and 0 < sizes[role.name] < largest:
            released = role.released(move.remove)
            remove = min(move.remove, role.top_old) if released else move.remove
            staged[role.name] = move._replace(add=0, remove=remove)
    return {name: move for name, move in staged.items() if move != STAY}


def _for_pending_small_pods(state: CohortState, moves: Moves) -> Moves:
    """A pending pod that cannot be withdrawn takes the first gap that opens, which must be its own role's."""
    return {
        role.name: Move(remove=remove)
        for role in state.roles
        if any(run.revision == NEW and run.scheduling is Scheduling.SHORT for run in role.current)
        and any(
            other.demand.largest_pod > role.demand.largest_pod and moves.get(other.name, STAY).remove
            for other in state.roles
        )
        and (remove := moves.get(role.name, STAY).remove)
        and not role.released(remove)
    }


def placing_sizes(states: Sequence[CohortState]) -> set[int]:
    return {
        role.demand_of(run.revision).largest_pod
        for state in states
        for role in state.roles
        for run in role.runs
        if run.scheduling is Scheduling.PLACING
    }


def reusing_pending(pending: Moves, state: CohortState, moves: Moves) -> Moves:
    """`moves` were planned from `state`, which leaves out the requests that `pending` would withdraw.

    Those that `moves` would issue anyway stay. The others go, before room is freed that they could take.
    """
    if not pending:
        return moves
    withdraw, rest = {}, {}
    for role in state.roles:
        move, standing = moves.get(role.name, STAY), pending.get(role.name, STAY).withdraw
        reused = min(standing, max(0, move.add - role.released(move.remove)))
        withdraw[role.name] = standing - reused + move.withdraw
        rest[role.name] = Move(remove=move.remove, add=move.add - reused, regrow=move.regrow)
    return withdrawing(withdraw) or {name: move for name, move in rest.items() if move != STAY}
