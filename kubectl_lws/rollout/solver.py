"""Finds the furthest move that keeps the rules.

Each rule caps one role's move by an amount that only grows with the others' moves. So there is one
furthest move, and lowering every move to its caps until nothing changes finds it.
"""

from collections.abc import Collection, Sequence
from math import lcm
from typing import NamedTuple

from kubectl_lws.rollout.availability import NEW, complete_revisions, removable, required, usable
from kubectl_lws.rollout.state import IN_PLACE, Move, RoleState, State, ready, total


class Goal(NamedTuple):
    """Where a batch ends for one role."""

    old: int
    new: int
    # In the last batch, groups replaced in place may add to the surge beyond `new`.
    last: bool


def furthest(
    state: State, goals: Sequence[Goal], extra: Collection[str] = (), *, loose: bool = False
) -> tuple[Move, ...]:
    """`extra` names the roles that may have a bootstrap group. `loose` lets a role that has reached
    its goal stop holding the others, which a pin together with a change of scale can call for."""
    solver = _Solver(state, goals, extra, loose)
    complete = complete_revisions(state)
    floors = required(state, complete)
    serving = [revision for revision in solver.active if revision in complete]
    # A revision that stops serving costs all of its groups at once, so try giving it up as well.
    options: list[Collection[str]] = [
        (),
        *([revision] for revision in serving),
        *[serving] * (len(serving) > 1),
    ]
    candidates = []
    for given_up in options:
        counted = complete.difference(given_up)
        slack = [usable(role, counted) - floor for role, floor in zip(state.roles, floors, strict=True)]
        if min(slack) >= 0:
            candidates.append(
                solver.solve([removable(r, counted, s) for r, s in zip(state.roles, slack, strict=True)])
            )
    return max(candidates, key=lambda moves: sum(map(sum, moves)))


def _active(state: State) -> tuple[str, ...]:
    """The old revision to drain now, or all of them where restarts have mixed their ordinals."""
    if len(state.order) > 1:
        for revision in state.order:
            flags = ([run.revision == revision for run in role.old] for role in state.roles)
            if all(found == sorted(found, reverse=True) for found in flags):
                return (revision,)
    return state.order


class _Window:
    """The lockstep rule on one side, in whole units of a common denominator."""

    def __init__(self, sizes: list[int], max_skew: int) -> None:
        counted = [size for size in sizes if size]
        self.whole = lcm(100, *counted)
        self.units = [size and self.whole // size for size in sizes]
        self.width = max(self.whole // min(counted, default=1), self.whole // 100 * max_skew)

    def caps(self, counts: list[int], finished: list[int] | None) -> list[int | None]:
        slowest = self.whole
        for index, unit in enumerate(self.units):
            if (
                unit
                and counts[index] * unit < slowest
                and not (finished and counts[index] >= finished[index])
            ):
                slowest = counts[index] * unit
        reach = slowest + self.width
        return [reach // unit if unit and reach < self.whole else None for unit in self.units]


class _Solver:
    def __init__(self, state: State, goals: Sequence[Goal], extra: Collection[str], loose: bool) -> None:
        roles = self.roles = state.roles
        self.state, self.goals, self.loose, self.active = state, goals, loose, _active(state)
        self.old = [total(role.old) for role in roles]
        self.new = [total(role.new) for role in roles]
        if len(state.order) == 1:
            self.draining = self.old
            self.initial = [role.initial.get(state.order[0], 0) for role in roles]
        else:
            self.draining = [total(run for run in role.old if run.revision in self.active) for role in roles]
            self.initial = [
                max((role.initial.get(name, 0) for name in self.active), default=0) for role in roles
            ]
        self.old_side = _Window(self.initial, state.max_skew)
        self.new_side = _Window([role.target for role in roles], state.max_skew)
        sizes = [role.size for role in roles]
        largest = max(sizes) or 1
        self.allowance = [
            -(-size * (r.surge + r.unavailable) // largest) for r, size in zip(roles, sizes, strict=True)
        ]
        self.ceiling = [size + r.surge + (r.name in extra) for r, size in zip(roles, sizes, strict=True)]
        if any(role.keep for role in roles):
            self.limit_pinned_surge()

    def limit_pinned_surge(self) -> None:
        """Surge in place ends up on top of the new share, where it must still fit the window."""
        caps = self.new_side.caps([role.target - role.keep for role in self.roles], None)
        for index, (role, cap) in enumerate(zip(self.roles, caps, strict=True)):
            if cap is not None and role.old and role.old[0].lws == IN_PLACE:
                self.ceiling[index] = min(self.ceiling[index], max(role.target + 1, cap + role.keep))

    def solve(self, affordable: list[int]) -> tuple[Move, ...]:
        wanted = [
            max(0, min(d, old - goal.old))
            for d, old, goal in zip(self.draining, self.old, self.goals, strict=True)
        ]
        remove = self.follow_new_roles(list(map(min, affordable, wanted)))
        whole = not (self.loose and len(self.state.order) > 1 and wanted != self.draining)
        while True:
            before = remove
            if whole and remove != self.draining:
                remove = [max(0, min(k, left - 1)) for k, left in zip(remove, self.draining, strict=True)]
            remove = self.keep_old_side_together(remove, wanted)
            new = self.keep_new_side_together([self.most_new(index, k) for index, k in enumerate(remove)])
            # In place, an old group cannot go without a new one starting.
            remove = [
                k if role.replaced(k) <= n - n0 else n - n0 + role.droppable
                for role, k, n, n0 in zip(self.roles, remove, new, self.new, strict=True)
            ]
            if remove == before:
                return tuple(map(Move, remove, new))

    def follow_new_roles(self, remove: list[int]) -> list[int]:
        """When every role was renamed, no floor protects the old ones: they go as the new ones start."""
        if any(role.baseline for role in self.roles) or not self.active:
            return remove
        serving = NEW in complete_revisions(self.state)
        for successor in (role for role in self.roles if role.target):
            started = ready(successor.new) * serving
            remove = [
                max(0, min(k, size * started // successor.target - (size - left)))
                for k, size, left in zip(remove, self.initial, self.draining, strict=True)
            ]
        return remove

    def keep_old_side_together(self, remove: list[int], wanted: list[int]) -> list[int]:
        gone = [size - left for size, left in zip(self.initial, self.draining, strict=True)]
        finished = [a + b for a, b in zip(gone, wanted, strict=True)] if self.loose else None
        caps = self.old_side.caps([a + b for a, b in zip(gone, remove, strict=True)], finished)
        return [
            k if cap is None else max(0, min(k, cap - g))
            for k, cap, g in zip(remove, caps, gone, strict=True)
        ]

    def keep_new_side_together(self, new: list[int]) -> list[int]:
        if not self.state.order:
            return new
        caps = self.new_side.caps(new, [goal.new for goal in self.goals] if self.loose else None)
        return [
            n if cap is None else max(n0, min(n, cap)) for n, cap, n0 in zip(new, caps, self.new, strict=True)
        ]

    def most_new(self, index: int, remove: int) -> int:
        role: RoleState = self.roles[index]
        goal, now, old = self.goals[index], self.new[index], self.old[index] - remove
        forced = now + role.replaced(remove)
        most = min(max(self.ceiling[index] - old, forced), max(goal.new, forced) if goal.last else goal.new)
        if old:
            most = min(most, ready(role.new) + self.allowance[index])
        if role.sliding_window and self.state.rolling:
            most = min(most, ready(role.new) + role.sliding_window)
        return max(now, most)
