"""A model of one slice's LWS and groups, and a checker of the eight rules. It shares no code with the
planner: it is handed only the replicas and partitions to set, as a cluster would be."""

from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil


@dataclass
class Group:
    revision: str
    ready: bool = False


@dataclass
class Lws:
    role: str
    revision: str
    hashed: bool = False
    initial: int | None = None
    groups: list = field(default_factory=list)

    def removal_order(self):
        return sorted(self.groups, key=lambda group: group.ready) if self.hashed else self.groups[::-1]

    def set(self, replicas, partition, new):
        keep = self.removal_order()[max(0, len(self.groups) - replicas) :][::-1]
        older = next((group.revision for group in keep if group.revision != self.revision), self.revision)
        keep += [Group(older if n < (partition or 0) else self.revision) for n in range(len(keep), replicas)]
        if partition is not None:
            keep[partition:] = [group if group.revision == new else Group(new) for group in keep[partition:]]
        self.groups = keep


@dataclass
class Rules:
    """By role: target, budgets and pin. `sizes` has each revision's intended sizes, the newest last."""

    new: str
    target: dict
    surge: dict
    unavailable: dict
    sizes: dict
    skew: Fraction = Fraction(0)
    window: int | None = None
    last_resorts: int = 0


class Census:
    def __init__(self, world, rules):
        self.rules = rules
        self.groups = {}
        for lws in world.values():
            for group in lws.groups:
                self.groups.setdefault((group.revision, lws.role), []).append(group.ready)
        self.old = [
            name for name in rules.sizes if name != rules.new and any(key[0] == name for key in self.groups)
        ]
        self.roles = {role for _, role in self.groups} | set(rules.target)

    def count(self, revision, role, ready=None):
        return sum(ready in (None, flag) for flag in self.groups.get((revision, role), ()))

    def olds(self, role):
        return sum(self.count(name, role) for name in self.old)

    def usable(self, role):
        whole = [
            name for name, sizes in self.rules.sizes.items() if all(self.count(name, r, True) for r in sizes)
        ]
        return sum(self.count(name, role, True) for name in whole)

    def initial(self, role):
        return max((self.rules.sizes[name].get(role, 0) for name in self.old), default=0)

    def progress(self, revision):
        sizes = self.rules.sizes[revision]
        if revision == self.rules.new:
            return {role: min(1, Fraction(self.count(revision, role), size)) for role, size in sizes.items()}
        return {role: 1 - Fraction(self.count(revision, role), size) for role, size in sizes.items()}


def violations(before, after, *, lockstep=True, may_keep_extra=()):
    """The rules that the step from one census to the next breaks."""
    rules, found = before.rules, []
    size = {role: max(before.initial(role), rules.target.get(role, 0)) for role in before.roles}
    for role, target in rules.target.items():
        was, now = before.count(rules.new, role), after.count(rules.new, role)
        surge, unavailable = rules.surge[role], rules.unavailable[role]
        bootstrap = surge == 0 and (was == 0 or role in may_keep_extra)
        first_after_interruption = len(before.old) > 1 and (was, now) == (0, 1)
        # Where reverts have mixed the ordinals, groups of an incomplete revision can lie out of reach.
        idle = sum(before.count(name, role, True) for name in rules.sizes) > before.usable(role)
        digging = not lockstep and len(before.old) > 1 and idle
        most = max(
            size[role] + surge + bootstrap, was + before.olds(role) + (first_after_interruption or digging)
        )
        if now + after.olds(role) > most:
            found.append(f"surge of {role}")
        floor = (min(before.initial(role), target) if before.old else target) - unavailable
        if after.usable(role) < min(floor, before.usable(role)):
            found.append(f"availability of {role}")
        allowance = ceil(Fraction(size[role] * (surge + unavailable), max(size.values())))
        limits = [allowance] * bool(after.olds(role)) + [rules.window] * bool(rules.window and before.old)
        if now > was and any(after.count(rules.new, role, False) > limit for limit in limits):
            found.append(f"pipelining of {role}")
        if now < was and after.olds(role) < before.olds(role):
            found.append(f"work undone in {role}")
    if not lockstep:
        return found
    for name in after.old:
        if any(before.count(name, role) and not after.count(name, role) for role in before.roles):
            found.append(f"revision {name} is not whole")
    if sum(before.progress(name) != after.progress(name) for name in after.old) > 1:
        found.append("two old revisions drain at once")
    for name in [*after.old, rules.new] if after.old else ():
        was, now = before.progress(name), after.progress(name)
        width = max(Fraction(1, min(rules.sizes[name].values())), rules.skew)
        leading = [role for role in now if now[role] > was[role] and now[role] - min(now.values()) > width]
        if leading and name == rules.new and _is_last_resort(before, after, leading):
            rules.last_resorts += 1
        elif leading:
            found.append(f"lockstep of {name}")
    return found


def _is_last_resort(before, after, leading):
    """The documented way out: one group more, with the old ones Ready, "
    "among three revisions or a change of scale."""
    rules = before.rules
    tangled = len(before.old) > 1 or rules.sizes[before.old[0]] != rules.target
    old_ready = not any(before.count(name, role, False) for name in before.old for role in before.roles)
    single = all(after.count(rules.new, role) == before.count(rules.new, role) + 1 for role in leading)
    return tangled and old_ready and single
