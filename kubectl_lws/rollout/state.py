"""What the planner sees of one slice's roles, and the moves that it answers with."""

from collections.abc import Iterable
from typing import NamedTuple

# The `lws` of groups in the LWS that the role ends in. Removing an old one there starts a new one.
IN_PLACE = -1


class Run(NamedTuple):
    """Neighbouring groups that are alike. Runs keep a step's cost independent of the replicas."""

    revision: str
    ready: bool
    groups: int
    lws: int = IN_PLACE


# In the order in which groups can be removed: LWS drops its highest ordinal first.
Runs = tuple[Run, ...]


def merged(runs: Iterable[Run]) -> Runs:
    result: list[Run] = []
    for run in runs:
        last = result[-1] if result else None
        if last and last.revision == run.revision and last.ready == run.ready and last.lws == run.lws:
            result[-1] = Run(run.revision, run.ready, last.groups + run.groups, run.lws)
        elif run.groups:
            result.append(run)
    return tuple(result)


def split(runs: Runs, first: int) -> tuple[Runs, Runs]:
    """The first so many groups, and the rest."""
    for index, run in enumerate(runs):
        if first < run.groups:
            if not first:
                return runs[:index], runs[index:]
            head = Run(run.revision, run.ready, first, run.lws)
            tail = Run(run.revision, run.ready, run.groups - first, run.lws)
            return (*runs[:index], head), (tail, *runs[index + 1 :])
        first -= run.groups
    return runs, ()


def total(runs: Iterable[Run]) -> int:
    groups = 0
    for run in runs:
        groups += run.groups
    return groups


def ready(runs: Runs) -> int:
    groups = 0
    for run in runs:
        groups += run.groups * run.ready
    return groups


class RoleState(NamedTuple):
    name: str
    target: int
    surge: int
    unavailable: int
    # The intended size of each old revision that the role belongs to.
    initial: dict[str, int]
    old: Runs
    new: Runs
    # Old groups that the pin keeps.
    keep: int = 0
    # Old groups at the very top of their LWS and past the target, which can go without replacement.
    droppable: int = 0
    sliding_window: int | None = None

    @property
    def size(self) -> int:
        return max((self.target, *self.initial.values()))

    @property
    def baseline(self) -> int:
        """The capacity that availability is measured against."""
        return min(self.target, max(self.initial.values(), default=0))

    def replaced(self, removed: int) -> int:
        """How many new groups start by themselves when the next so many old ones go."""
        in_place = 0
        for run in self.old:
            if run.lws != IN_PLACE:
                break
            in_place += run.groups
        return max(0, min(removed, in_place) - self.droppable)


class State(NamedTuple):
    roles: tuple[RoleState, ...]
    # The old revisions that still have groups, the one to drain first at the front.
    order: tuple[str, ...]
    # Stays true after the last old group has gone, until the rollout has ended.
    rolling: bool
    max_skew: int = 0
    # Whether the set's `steps` apply.
    stepped: bool = True


class Move(NamedTuple):
    """One role's part of a step."""

    # Old groups to remove; below zero, to add, because the pin keeps more than there are.
    remove: int
    new: int


def advance(state: State, moves: tuple[Move, ...]) -> State:
    """The state just after `moves` were issued."""
    roles = []
    for role, (remove, new) in zip(state.roles, moves, strict=True):
        added = new - total(role.new)
        if remove < 0:
            last = role.old[-1]
            old = merged((*role.old, Run(last.revision, False, -remove, last.lws)))
        else:
            old = split(role.old, remove)[1]
        replaced = role.replaced(remove)
        if added > 0:
            fresh = merged((Run("", False, added - replaced), *role.new, Run("", False, replaced)))
        else:
            fresh = split(role.new, -added)[1]
        droppable = 0 if added > 0 else max(0, role.droppable - remove)
        roles.append(RoleState(*role[:5], old, fresh, role.keep, droppable, role.sliding_window))
    left = {run.revision for role in roles for run in role.old}
    if len(left) < len(state.order):
        roles = [
            role._replace(initial={k: v for k, v in role.initial.items() if k in left}) for role in roles
        ]
    return state._replace(roles=tuple(roles), order=tuple(name for name in state.order if name in left))


def once_ready(state: State) -> State:
    """The state when every new group has started."""
    roles = (
        RoleState(*role[:6], (Run("", True, total(role.new)),) if role.new else (), *role[7:])
        for role in state.roles
    )
    return state._replace(roles=tuple(roles))
