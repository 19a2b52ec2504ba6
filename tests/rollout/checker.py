"""Checks one step of one slice against the rules. It shares no code with the planner, and knows no exception:
whatever it finds must have been declared as a waiver."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor


@dataclass
class Rules:
    """By role: target, budgets and pin. `sizes` has each revision's intended sizes, the newest last."""

    new: str
    target: dict
    surge: dict
    unavailable: dict
    pin: dict
    sizes: dict
    # The revisions that have had a Ready group of every role, and have not since been down for long.
    served: set
    skew: Fraction = Fraction(0)
    window: int | None = None
    # The roles whose scale-up is Immediate.
    at_once: frozenset = frozenset()


class GroupCounts:
    def __init__(self, lwses, rules):
        self.rules, self.groups, self.served = rules, {}, set(rules.served)
        for lws in lwses:
            for group in lws.groups:
                self.groups.setdefault((group.revision, lws.role), {})[group] = (group.ready, group.dead)
        present = {revision for revision, _ in self.groups}
        self.old = [name for name in rules.sizes if name != rules.new and name in present]
        self._complete = {}
        self.roles = {role for _, role in self.groups} | set(rules.target)

    def of(self, revision, role):
        return self.groups.get((revision, role), {})

    def count(self, revision, role):
        return len(self.of(revision, role))

    def ready(self, revision, role, assume_recovery=False):
        """If `assume_recovery`, with the old groups whose trouble may pass."""
        passing = assume_recovery and revision != self.rules.new and revision in self.served
        return sum(ready or (passing and not dead) for ready, dead in self.of(revision, role).values())

    def olds(self, role):
        return sum(self.count(name, role) for name in self.old)

    def total(self, role):
        return self.olds(role) + self.count(self.rules.new, role)

    def complete(self, assume_recovery=False):
        """Any pool of a role, such as `decode-long` of `decode`, will do."""

        if assume_recovery in self._complete:
            return self._complete[assume_recovery]

        def parents(roles):
            return {role.partition("-")[0] for role in roles}

        self._complete[assume_recovery] = {
            name
            for name, sizes in self.rules.sizes.items()
            if parents(sizes)
            <= parents(role for role in self.roles if self.ready(name, role, assume_recovery))
        }
        return self._complete[assume_recovery]

    def usable(self, role, assume_recovery=False, also=()):
        return sum(
            self.ready(name, role, assume_recovery) for name in self.complete(assume_recovery).union(also)
        )

    def initial(self, role):
        return max((self.rules.sizes[name].get(role, 0) for name in self.old), default=0)

    def size(self, role):
        return max(self.initial(role), self.rules.target.get(role, 0))

    def added(self, role):
        """The groups of an Immediate scale-up, which replace none."""
        return max(0, self.rules.target[role] - self.initial(role)) if role in self.rules.at_once else 0

    def progress(self, revision, sizes):
        """In groups, by role. `sizes` are those that the revision has to replace, or to lose."""
        if revision == self.rules.new:
            added = {role: self.rules.target[role] - size for role, size in sizes.items()}
            return {r: min(size, max(0, self.count(revision, r) - added[r])) for r, size in sizes.items()}
        return {role: size - self.count(revision, role) for role, size in sizes.items()}


def budget_violations(before, after):
    """By rule and role, in groups."""
    rules, found = before.rules, {}
    down = set(before.old).intersection(before.served) - before.complete()
    for role, target in rules.target.items():
        if after.total(role) > before.total(role):
            found["surge", role] = after.total(role) - before.size(role) - rules.surge[role]
        least = (min(before.initial(role), target) if before.old else target) - rules.unavailable[role]
        # As things are, as if a served revision had all its roles, and as if passing trouble had passed.
        found["availability", role] = max(
            min(least, before.usable(role, assume_recovery, also)) - after.usable(role, assume_recovery, also)
            for assume_recovery, also in ((False, ()), (False, down), (True, down))
        )
    return {key: amount for key, amount in found.items() if amount > 0}


def violations(before, after):
    rules, found = before.rules, budget_violations(before, after)
    largest = max(map(before.size, before.roles))
    for role, target in rules.target.items():
        was, now = before.of(rules.new, role), after.of(rules.new, role)
        allowance = ceil(Fraction(before.size(role) * (rules.surge[role] + rules.unavailable[role]), largest))
        limits = [rules.window] if rules.window and before.old else []
        if after.olds(role) > rules.pin[role]:
            limits.append(allowance + before.added(role))
        if len(now) > len(was):
            found["pipelining", role] = (
                len(now) - after.ready(rules.new, role) - min(limits, default=len(now))
            )
        surplus = max(
            0, len(was) - target + rules.pin[role], before.total(role) - before.size(role) - rules.surge[role]
        )
        undone = sum(ready for group, (ready, _) in was.items() if group not in now) - surplus
        regrown = any(
            group not in before.of(name, role) for name in after.old for group in after.of(name, role)
        )
        found["no-undo", role] = max(undone, regrown and not rules.pin[role])
    draining = []
    for name in after.old:
        shrunk = [role for role in before.roles if after.count(name, role) < before.count(name, role)]
        found.update({("whole-revisions", role): 1 for role in shrunk if not after.count(name, role)})
        if shrunk:
            draining.append(shrunk)
    if len(draining) > 1 and not any(rules.pin.values()):
        found["drain-order", None] = 1
    for name in [*after.old, rules.new] if after.old else ():
        sizes = {r: size - (name == rules.new and before.added(r)) for r, size in rules.sizes[name].items()}
        sizes = {role: size for role, size in sizes.items() if size}
        was, now = before.progress(name, sizes), after.progress(name, sizes)
        width = max(Fraction(1, min(sizes.values(), default=1)), rules.skew)
        reach = min((Fraction(now[role], size) for role, size in sizes.items()), default=0) + width
        for role in (role for role in sizes if now[role] > was[role]):
            found["lockstep", role] = max(
                now[role] - floor(reach * sizes[role]), found.get(("lockstep", role), 0)
            )
    return {key: amount for key, amount in found.items() if amount > 0}


def undeclared(found, waivers):
    """A finding with no role is covered by a waiver of that rule in any role."""
    return {
        (rule, role): amount
        for (rule, role), amount in found.items()
        if not any(w.rule == rule and role in (None, w.role) and w.amount >= amount for w in waivers)
    }
