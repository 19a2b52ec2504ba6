"""The moves that take new groups away: at the end of a rollout, over a lowered surge, and for room."""

from collections.abc import Sequence
from itertools import takewhile

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, Treatment, ready, split, total
from kubectl_lws.rollout.groups.state import CohortState, Move, Moves, advance
from kubectl_lws.rollout.rules.availability import keeps_floors, out_of_service, serving
from kubectl_lws.rollout.rules.goals import Goal


def withdrawing(groups: dict[str, int]) -> Moves:
    return {role: Move(withdraw=number) for role, number in groups.items() if number > 0}


def withdraws(moves: Moves) -> bool:
    return any(move.withdraw for move in moves.values())


def is_briefly_down(state: CohortState) -> bool:
    """Whether the new revision has served and has nodes for every role, but lacks a Ready group of one. Its
    Ready groups then only seem to be worth nothing."""
    return NEW in state.protected and NEW not in serving(state).revisions and _has_nodes(state)


def _has_nodes(state: CohortState) -> bool:
    """Whether every role has a new group with nodes."""
    return all(
        any(run.revision == NEW and run.scheduling is Scheduling.PLACED for run in role.current)
        for role in state.roles
        if role.target
    )


def affordable(state: CohortState, role: RoleState, most: int) -> int:
    """How many new groups of the role, up to `most`, can be withdrawn within the availability rule."""
    down = is_briefly_down(state)
    for groups in range(min(most, total(role.top_new)), 0, -1):
        if not ready(split(role.top_new, groups).first):
            return groups
        if not down and keeps_floors(state, advance(state, withdrawing({role.name: groups}))):
            return groups
    return 0


def withdrawing_over_ceiling(state: CohortState) -> Moves:
    """Takes back a surge that `max-surge` no longer allows, except for a role's first new group."""
    return withdrawing(
        {
            role.name: affordable(state, role, min(over, role.new - 1))
            for role in state.roles
            if state.order and (over := role.old + role.new - role.ceiling - role.extra) > 0
        }
    )


def withdrawing_surplus(state: CohortState, goals: Sequence[Goal]) -> Moves:
    """Drops the surplus in the last batch. In a rollout it serves until the groups that stay are Ready."""
    surplus = {
        role.name: min(role.new - goal.new, total(role.top_new))
        for role, goal in zip(state.roles, goals, strict=True)
        if goal.last and role.new > goal.new
    }
    if not surplus or not state.rolling:
        return withdrawing(surplus)
    if any(role.leaving for role in state.roles):
        return {}
    after = advance(state, withdrawing(surplus))
    if all(role.new_ready == role.new for role in after.roles) and keeps_floors(state, after):
        return withdrawing(surplus)
    # Otherwise free only the places that the old side needs to grow back to a raised pin.
    return withdrawing(
        {
            role.name: affordable(state, role, min(surplus[role.name], role.new - 1, role.missing))
            for role in state.roles
            if role.name in surplus
        }
    )


def withdrawing_idle(state: CohortState) -> Moves:
    """Of a cohort in a rollout, every new group that serves nothing and can go."""
    # With the old revision down, new groups that only wait for `min-ready` may be all that serves.
    if not (state.added or serving(state).revisions) and _has_nodes(state):
        return withdrawing_short(state)
    all_idle = NEW not in serving(state).revisions and not is_briefly_down(state)
    return withdrawing(
        {r.name: total(r.top_new) if all_idle else r.top_starting for r in state.roles if state.rolling}
    )


def withdrawing_short(state: CohortState) -> Moves:
    """Of a cohort in a rollout, every new group that is short of room and can go."""
    return withdrawing(
        {
            role.name: total(takewhile(lambda run: run.scheduling is Scheduling.SHORT, role.top_new))
            for role in state.roles
            if state.rolling
        }
    )


def withdrawing_surge(state: CohortState) -> Moves:
    """Of the first role that can spare them, the groups beyond its size."""
    for role in state.roles:
        if groups := affordable(state, role, min(role.old + role.new - role.size, role.new - 1)):
            return withdrawing({role.name: groups})
    return {}


def removing_abandoned(state: CohortState) -> Moves:
    """The groups of a release that never served, while another revision does. They only hold room."""
    abandoned = out_of_service(state) if serving(state).revisions else frozenset()
    moves = {}
    for role in state.roles:
        groups = total(
            takewhile(lambda r: r.revision in abandoned and r.treatment is Treatment.REMOVE, role.leaving)
        )
        # In place only the surge can go, and only from the top. The others need a successor.
        if role.released(groups) > (surge := max(0, min(role.top_old, role.old + role.new - role.size))):
            groups = surge
        if groups:
            moves[role.name] = Move(remove=groups)
    return moves


def withdrawing_one(state: CohortState) -> Moves:
    """One new group that availability can spare, of the role that is furthest beyond its old size."""
    # Slices that end at a pin could take the room from one another for ever.
    if not state.order or any(role.keep for role in state.roles):
        return {}
    roles = sorted(state.roles, key=lambda role: role.baseline - role.old - role.new)
    return next((withdrawing({role.name: 1}) for role in roles if affordable(state, role, 1)), {})
