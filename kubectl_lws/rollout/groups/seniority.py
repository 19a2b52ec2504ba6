"""The order in which old revisions drain."""

from typing import NamedTuple

from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.role_state import RoleState


class Seniority(NamedTuple):
    """Of an old revision. The lowest drains last."""

    worthless: bool
    applied: int
    created: str
    name: str


def seniorities(fleet: Fleet, members: list[Member]) -> dict[str, Seniority]:
    runs = [run for member in members for run in member.groups]
    valued = {run.revision for run in runs if run.ready or run.protected}
    applied = {name: rank for rank, name in enumerate(fleet.sizes)}
    created = {member.revision: member.created for member in sorted(members, key=lambda m: m.created)}
    return {
        name: Seniority(
            worthless=name not in valued,
            applied=applied.get(name, -1),
            created=created.get(name, ""),
            name=name,
        )
        for name in {*created, *(run.revision for run in runs)}
    }


def drain_order(roles: list[RoleState], wished: list[str]) -> tuple[str, ...]:
    """As wished, except that a revision cannot go before one whose groups lie above its own."""

    def is_on_top(name: str) -> bool:
        stacks = ([run.revision == name for run in role.leaving if run.revision in wished] for role in roles)
        return all(stack == sorted(stack, reverse=True) for stack in stacks)

    order = []
    while wished:
        order.append(next(filter(is_on_top, wished), wished[0]))
        wished = [name for name in wished if name != order[-1]]
    return tuple(order)
