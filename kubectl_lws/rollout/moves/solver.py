"""Finds the furthest move that keeps the rules.

Each rule caps one role's move by an amount that only grows with the other roles' moves. So there is one
furthest move, and lowering every role to its caps until nothing changes finds it.
"""

from collections.abc import Sequence

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, total
from kubectl_lws.rollout.groups.state import CohortState, Move, Moves
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.pace import allowances, new_caps, old_window
from kubectl_lws.rollout.rules.packing import has_larger_pods
from kubectl_lws.rollout.rules.relaxations import RelaxationKind, Relaxations


class Solver:
    def __init__(
        self,
        state: CohortState,
        goals: Sequence[Goal],
        relaxations: Relaxations,
        *,
        remove_early: bool = False,
        keep_gaps: bool = False,
    ) -> None:
        """With `remove_early`, an old group at the top of its LWS may go before its successor is issued.
        With `keep_gaps`, a role that has larger pods than another is excepted from that."""
        self.state, self.roles, self.goals, self.relaxations = state, state.roles, goals, relaxations
        self.allowances = allowances(state)
        self.wider = relaxations.allows(RelaxationKind.WIDER_WINDOW)
        self.ignores_finished = relaxations.allows(RelaxationKind.FINISHED_ROLES)
        self.leaving = [total(role.leaving) for role in self.roles]
        self.wanted = [max(0, n - goal.leaving) for n, goal in zip(self.leaving, goals, strict=True)]
        self.keep_gaps = [
            index for index, role in enumerate(self.roles) if keep_gaps and has_larger_pods(state, role)
        ]
        self.droppable = [
            role.top_old if remove_early else max(0, min(role.top_old, total(role.current) - role.target))
            for role in self.roles
        ]

    def furthest(self, removable: Sequence[int], addable: Sequence[int] | None = None) -> Moves:
        """`removable` is what availability lets each role lose. `addable` caps the groups that it starts."""
        remove = list(map(min, removable, self.wanted))
        while True:
            before = remove
            remove = self._cap_old_side(remove)
            moves = [self._most(index, n, addable) for index, n in enumerate(remove)]
            add = self._cap_new_side([move.add for move in moves])
            # In place, an old group cannot go without a new one starting.
            remove = [
                n if role.released(n) <= added + droppable else role.recreated(n) + added + droppable
                for role, n, added, droppable in zip(self.roles, remove, add, self.droppable, strict=True)
            ]
            for index in self.keep_gaps:
                role = self.roles[index]
                if role.new + add[index] < self.goals[index].new:
                    surplus = max(0, role.old + role.new - role.target - role.surge)
                    remove[index] = min(remove[index], add[index] + moves[index].regrow + surplus)
            if remove == before:
                return {
                    role.name: move if move.add == added else move._replace(add=added)
                    for role, move, added in zip(self.roles, moves, add, strict=True)
                    if move.remove or move.regrow or added
                }

    def _cap_old_side(self, remove: list[int]) -> list[int]:
        """The lockstep, whole-revisions and drain-order rules, for one old revision after another."""
        out_of_turn = False
        for revision in self.state.order:
            have = [total([run for run in role.runs if run.revision == revision]) for role in self.roles]
            taken = [_taken(role, n, revision) for role, n in zip(self.roles, remove, strict=True)]
            all_of_it = [_taken(role, n, revision) for role, n in zip(self.roles, self.wanted, strict=True)]
            gone = [role.initial(revision) - n for role, n in zip(self.roles, have, strict=True)]
            caps = old_window(self.state, revision).caps(
                list(map(int.__add__, gone, taken)),
                list(map(int.__ge__, taken, all_of_it)) if self.ignores_finished else (),
            )
            keeps_one = taken != have and not self.relaxations.allows(RelaxationKind.PARTIAL_REVISIONS)
            most = [
                0 if out_of_turn else min(n - keeps_one, n if cap is None else cap + self.wider - already)
                for n, cap, already in zip(have, caps, gone, strict=True)
            ]
            remove = [
                n if k <= max(0, limit) else _reach(role, max(0, limit), revision)
                for role, n, k, limit in zip(self.roles, remove, taken, most, strict=True)
            ]
            if len(self.state.order) > 1 and not self.relaxations.allows(RelaxationKind.ANY_ORDER):
                out_of_turn |= any(
                    _taken(role, n, revision) < _taken(role, everything, revision)
                    for role, n, everything in zip(self.roles, remove, self.leaving, strict=True)
                )
        return remove

    def _cap_new_side(self, add: list[int]) -> list[int]:
        """The lockstep rule."""
        if not self.state.order:
            return add
        new = [role.new + n for role, n in zip(self.roles, add, strict=True)]
        finished = (
            [n >= goal.new for n, goal in zip(new, self.goals, strict=True)] if self.ignores_finished else ()
        )
        caps = new_caps(self.state, new, finished)
        return [
            n if cap is None else max(0, min(n, cap + self.wider - role.new))
            for role, n, cap in zip(self.roles, add, caps, strict=True)
        ]

    def _most(self, index: int, remove: int, addable: Sequence[int] | None) -> Move:
        """The surge and pipelining rules: what one role may start if it removes so many."""
        role, goal = self.roles[index], self.goals[index]
        free = role.ceiling - (role.old + role.new - remove + role.recreated(remove))
        if self.relaxations:
            first = (
                not role.new and free <= 0 and self.relaxations.allows(RelaxationKind.BOOTSTRAP, role.name)
            )
            free += self.relaxations.allows(RelaxationKind.EXTRA_GROUP, role.name) or first
            # Old groups alone can exceed a lowered surge. Taking the place of one adds nothing to that.
            free = max(free, 1) if first and role.released(remove) else free
        regrow = max(0, min(role.missing, free, free if addable is None else addable[index]))
        forced = max(0, role.released(remove) - self.droppable[index])
        needed = goal.new - role.new
        add = min(max(free - regrow, forced), max(needed, forced) if goal.last else needed)
        starting = role.new - role.new_ready
        if remove < self.leaving[index]:
            add = min(add, self.allowances[index] - starting)
        if role.sliding_window and self.state.rolling:
            add = min(add, role.sliding_window - starting)
        if addable is not None:
            add = min(add, addable[index] - regrow)
        # A partition can add old groups only below every new one.
        if role.missing > regrow and role.old_source and role.old_source.lws == IN_PLACE:
            add = 0
        return Move(remove=remove, add=max(0, add), regrow=regrow)


def _taken(role: RoleState, remove: int, revision: str) -> int:
    """How many of the role's next so many leaving groups are of `revision`."""
    groups = 0
    for run in role.leaving:
        if run.revision == revision:
            groups += min(remove, run.groups)
        remove -= run.groups
        if remove <= 0:
            break
    return groups


def _reach(role: RoleState, most: int, revision: str) -> int:
    """How many leaving groups can go in their order, if at most so many may be of `revision`."""
    groups = 0
    for run in role.leaving:
        if run.revision == revision:
            if most < run.groups:
                return groups + most
            most -= run.groups
        groups += run.groups
    return groups
