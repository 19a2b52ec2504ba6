"""Spares the search the cases that cannot fit, which would otherwise take it longest."""

from kubectl_lws.rollout.groups.demand import Demand, Holding
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, total
from kubectl_lws.rollout.groups.state import State
from kubectl_lws.rollout.rules.availability import floor, serving
from kubectl_lws.rollout.rules.room import Room, weight


def cannot_begin(state: State, room: Room) -> bool:
    """Whether there is no room for one new group of each role beside the old groups that have to serve."""
    now = serving(state)
    lacking = [role.demand for role in state.roles if role.target > role.keep and not _placed(role)]
    if not lacking:
        return False
    old = [min(now.usable(role), floor(state, role)) for role in state.roles]
    held = [Holding(demand=role.demand, groups=1) for role in state.roles if role.target > role.keep]
    for role, groups in zip(state.roles, old, strict=True):
        # A revision serves only with every role, even one whose own floor is zero.
        in_all = max(old) > 0 and len([entry for entry in role.revisions if entry.size]) == len(state.order)
        for demand in sorted((entry.demand for entry in role.revisions), key=lambda each: each.weight)[:1]:
            held.append(Holding(demand=demand, groups=max(groups, in_all)))
    return _refuses_all(room, lacking, held)


def cannot_end(state: State, room: Room) -> bool:
    """Whether there is no room for the new groups alone."""
    lacking = [role.demand for role in state.roles if _placed(role) < role.target - role.keep]
    held = [Holding(demand=role.demand, groups=max(0, role.target - role.keep)) for role in state.roles]
    return bool(lacking) and _refuses_all(room, lacking, held)


def _placed(role: RoleState) -> int:
    return total(run for run in role.current if run.revision == NEW and run.scheduling is Scheduling.PLACED)


def _refuses_all(room: Room, lacking: list[Demand], held: list[Holding]) -> bool:
    """One of the groups that are `lacking` has to be placed last, when all the rest is `held`."""
    if room.limit is not None and weight(held) > room.limit:
        return True
    refusing = [shortage for shortage in room.shortages if shortage.refuses(held)]
    return all(any(shortage.covers(demand) for shortage in refusing) for demand in lacking)
