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


class Leeway(NamedTuple):
    """What may bend, once it is certain that nothing else would ever move."""

    # The roles that may have a bootstrap group.
    extra: tuple[str, ...] = ()
    # A role that has reached its goal stops holding the others: for a pin with a change of scale.
    loose: bool = False
    # The new side may take one group beyond the window. Three revisions at once, or a large change of
    # scale in place, can make the rules exclude each other, and this way out needs no further capacity.
    wide: bool = False
    # The roles that may have one group more than they have, to reach groups that serve nothing.
    over: tuple[str, ...] = ()


STRICT = Leeway()


def furthest(state: State, goals: Sequence[Goal], leeway: Leeway = STRICT) -> tuple[Move, ...]:
    solver = _Solver(state, goals, leeway)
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
    def __init__(self, state: State, goals: Sequence[Goal], leeway: Leeway) -> None:
        extra, loose, self.wide, over = leeway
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
        self.ceiling = [size + role.surge for role, size in zip(roles, sizes, strict=True)]
        if any(role.keep for role in roles):
            self.limit_pinned_surge()
        self.limit_uneven_surge()
        for index, role in enumerate(roles):
            if role.name in extra:
                self.ceiling[index] += not role.surge
            if role.name in over:
                self.ceiling[index] = max(self.ceiling[index], self.old[index] + self.new[index] + 1)
        # The first new group is allowed even where interrupted rollouts have used up that room.
        self.least = [int(role.name in extra and len(state.order) > 1) for role in roles]

    def limit_pinned_surge(self) -> None:
        """Surge in place ends up on top of the new share, where it must still fit the window."""
        caps = self.new_side.caps([role.target - role.keep for role in self.roles], None)
        for index, (role, cap) in enumerate(zip(self.roles, caps, strict=True)):
            if cap is not None and role.old and role.old[0].lws == IN_PLACE:
                self.ceiling[index] = min(self.ceiling[index], max(role.target + 1, cap + role.keep))

    def limit_uneven_surge(self) -> None:
        """In place, a surge stays between a role's old and new side until the end. If one role's is a much
        larger share than another's, the two windows can come to leave no step that fits both."""
        window = self.new_side
        lanes = [
            index
            for index, role in enumerate(self.roles)
            if role.old and role.old[0].lws == IN_PLACE and role.target == self.initial[index]
        ]
        least = min((self.roles[index].surge * window.units[index] for index in lanes), default=0)
        for index in lanes:
            target, most = self.roles[index].target, (least + window.width) // window.units[index]
            self.ceiling[index] = min(self.ceiling[index], target + most)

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
        if self.wide and len(self.active) > 1:
            # Mixed revisions have no one size that their progress could be measured against.
            return remove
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
            n if cap is None else max(n0, min(n, max(cap, n0 + self.wide)))
            for n, cap, n0 in zip(new, caps, self.new, strict=True)
        ]

    def most_new(self, index: int, remove: int) -> int:
        role: RoleState = self.roles[index]
        goal, now, old = self.goals[index], self.new[index], self.old[index] - remove
        forced = now + role.replaced(remove)
        most = min(
            max(self.ceiling[index] - old, forced, self.least[index]),
            max(goal.new, forced) if goal.last else goal.new,
        )
        if old:
            most = min(most, ready(role.new) + self.allowance[index])
        if role.sliding_window and self.state.rolling:
            most = min(most, ready(role.new) + role.sliding_window)
        return max(now, most)
