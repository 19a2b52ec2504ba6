"""What the planner sees of the roles that move together, and what a move does to them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kubectl_lws.rollout.groups.demand import Usage
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Run, Runs, Scheduling, Treatment, merged, split


class RemovedLws(NamedTuple):
    """An LWS of a slice or role that the set no longer has. It goes last, unless its room is needed."""

    name: str
    slice: int
    role: str
    # What it held before the rollout.
    initial_gpus: int
    # One entry for each group, the first to go at the front.
    groups: tuple[Usage, ...]


class CohortState(NamedTuple):
    roles: tuple[RoleState, ...]
    # The old revisions that still have groups, the one to drain first at the front.
    order: tuple[str, ...]
    # Stays true after the last old group has gone, until the rollout has ended.
    rolling: bool
    # The revisions whose Ready groups count even while another of their roles is down.
    protected: frozenset[str] = frozenset()
    max_skew: int = 0
    # Whether the set's `steps` apply.
    stepped: bool = True
    # Whether groups of later old revisions are going back to the oldest, to make a place for the new one.
    consolidating: bool = False
    # Whether its slice comes with this release, or comes back with a rollback, and has no old groups.
    added: bool = False
    # These belong to the whole set, so only its first cohort has them.
    removed: tuple[RemovedLws, ...] = ()

    @property
    def starting(self) -> bool:
        """Whether waiting would bring more Ready groups."""
        return any(is_starting(run) for role in self.roles for run in role.runs)


class Move(NamedTuple):
    """One role's part of a step, in groups."""

    remove: int = 0
    # New groups, those that replace a removed one in place included.
    add: int = 0
    withdraw: int = 0
    # Old groups to add.
    regrow: int = 0


STAY = Move()
# By the name of a role, or of a removed LWS. One that stays has no entry.
Moves = Mapping[str, Move]


def advance(state: CohortState, moves: Moves) -> CohortState:
    """The state just after `moves` were issued."""
    if state.removed:
        removed = (
            lws._replace(groups=lws.groups[moves.get(lws.name, STAY).remove :]) for lws in state.removed
        )
        state = state._replace(removed=tuple(removed))
    roles = [_moved(role, moves[role.name]) if role.name in moves else role for role in state.roles]
    left = {run.revision for role in roles for run in role.runs}
    if not left.issuperset(state.order):
        roles = [
            role._replace(revisions=tuple(r for r in role.revisions if r.name in left)).with_groups(
                role.current, role.draining
            )
            for role in roles
        ]
    return state._replace(roles=tuple(roles), order=tuple(name for name in state.order if name in left))


def _moved(role: RoleState, move: Move) -> RoleState:
    recreated, released = role.recreated(move.remove), role.released(move.remove)
    replaced = min(released, move.add)
    fresh = Run(revision=NEW, ready=False, groups=move.add - replaced, scheduling=Scheduling.PLACING)
    current = split(role.current, move.withdraw + released - replaced).rest
    current = tuple(_swapped(current, Treatment.REMOVE, replaced, fresh))
    draining = role.draining
    if drained := move.remove - recreated - released:
        draining = tuple(_swapped(draining, Treatment.REMOVE, drained, None))
    if role.old_source and (recreated or move.regrow):
        back = fresh._replace(
            revision=role.old_source.revision,
            groups=move.regrow,
            lws=role.old_source.lws,
            protected=True,
            treatment=Treatment.KEEP,
        )
        if back.lws == IN_PLACE:
            current = (back, *reversed(list(_swapped(current[::-1], Treatment.RECREATE, recreated, back))))
        else:
            draining = tuple(sorted((back, *draining), key=lambda run: run.lws))
    # New groups go above any old ones that are added with them, since the partition lies between the two.
    after = role.with_groups(merged((fresh, *current)), merged(draining))
    waived = after.old + after.new > max(role.ceiling, role.old + role.new)
    return after._replace(extra=True) if waived else after


def _swapped(runs: Runs, treatment: Treatment, groups: int, successor: Run | None) -> Iterator[Run]:
    """`runs`, with the first so many old groups of that treatment replaced by `successor` or dropped."""
    for run in runs:
        taken = min(groups, run.groups) if run.revision != NEW and run.treatment is treatment else 0
        groups -= taken
        if taken and successor:
            yield successor._replace(groups=taken)
        if taken < run.groups:
            yield run._replace(groups=run.groups - taken) if taken else run


def is_starting(run: Run) -> bool:
    return not run.ready and (run.protected or run.revision == NEW)


def once_ready(state: CohortState, *, all_fit: bool = True) -> CohortState:
    """The state one start-up later. Without `all_fit`, groups that have no nodes yet stay as they are."""

    def started(runs: Runs) -> Runs:
        return merged(
            Run(revision=run.revision, ready=True, groups=run.groups, lws=run.lws, treatment=run.treatment)
            if is_starting(run) and (all_fit or run.scheduling is Scheduling.PLACED)
            else run
            for run in runs
        )

    roles = (
        role.with_groups(started(role.current), started(role.draining))
        if any(map(is_starting, role.runs))
        else role
        for role in state.roles
    )
    return state._replace(roles=tuple(roles))
