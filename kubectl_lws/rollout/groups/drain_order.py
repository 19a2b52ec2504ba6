"""The order in which old revisions drain."""

from typing import NamedTuple

from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.role_state import RoleState


class DrainRank(NamedTuple):
    """The sort key of an old revision. The highest drains first."""

    nothing_ready: bool
    applied: int
    created: str
    name: str


def drain_ranks(fleet: Fleet, members: list[Member]) -> dict[str, DrainRank]:
    runs = [run for member in members for run in member.groups]
    ready_or_protected = {run.revision for run in runs if run.ready or run.protected}
    applied = {name: rank for rank, name in enumerate(fleet.sizes)}
    created = {member.revision: member.created for member in sorted(members, key=lambda m: m.created)}
    return {
        name: DrainRank(
            nothing_ready=name not in ready_or_protected,
            applied=applied.get(name, -1),
            created=created.get(name, ""),
            name=name,
        )
        for name in {*created, *(run.revision for run in runs)}
    }


def drain_order(roles: list[RoleState], preferred: list[str]) -> tuple[str, ...]:
    """As preferred, except that a revision cannot go before one whose groups lie above its own."""

    def is_on_top(name: str) -> bool:
        stacks = (
            [run.revision == name for run in role.leaving if run.revision in preferred] for role in roles
        )
        return all(stack == sorted(stack, reverse=True) for stack in stacks)

    order = []
    while preferred:
        order.append(next(filter(is_on_top, preferred), preferred[0]))
        preferred = [name for name in preferred if name != order[-1]]
    return tuple(order)
