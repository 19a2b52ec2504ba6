"""Keeps small pods out of the gaps that large ones need.

A scheduler prefers the emptiest node. If an old 8-GPU pod goes before its successor is issued, a 2-GPU pod
lands on its node, and eight free GPUs on other nodes do not make up for that. So with `keep_gaps`, a role
with larger pods gives up a group only as it starts one.
"""

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.state import CohortState, Moves


def has_larger_pods(state: CohortState, role: RoleState) -> bool:
    return any(0 < other.demand.largest_pod < role.demand.largest_pod for other in state.roles)


def is_mixed(state: CohortState) -> bool:
    return any(has_larger_pods(state, role) for role in state.roles)


def fills_a_gap(moves: Moves, after: CohortState) -> bool:
    """Whether the step starts small pods while a role with larger ones has fewer groups than it will need."""
    gaps = [role.demand.largest_pod for role in after.roles if role.old + role.new < role.baseline]
    return any(
        role.name in moves and moves[role.name].add and 0 < role.demand.largest_pod < max(gaps, default=0)
        for role in after.roles
    )
