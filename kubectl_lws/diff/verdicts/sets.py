"""Judges what a change to one set does to its pods, and says so in words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.report import Change, Growth, SetReport
from kubectl_lws.diff.verdicts.autoscaling import assumptions, bound_changes
from kubectl_lws.diff.verdicts.phrases import (
    SERVING_STOPS,
    cost_words,
    cutoff_warnings,
    growth_of,
    growth_words,
)
from kubectl_lws.diff.verdicts.updates import Updates, updates_of
from kubectl_lws.errors import Fault
from kubectl_lws.model.revision.hashing import revision
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, labels_of
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.footprint import Footprint, footprint, size_words, together
from kubectl_lws.rollout.forecast.gates import Gates
from kubectl_lws.rollout.forecast.writers import spare_words
from kubectl_lws.rollout.groups.cohorts import target_of
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.runs import total
from kubectl_lws.text import count, series


class _SetChange(NamedTuple):
    old: DisaggregatedSet | None
    plan: Forecast
    fleet: Fleet
    # The groups that each role has, in all slices together.
    sizes: dict[str, int]
    changes: list[Change]
    live: bool

    @property
    def wanted(self) -> dict[str, int]:
        new = self.plan.dset
        return {role.name: target_of(role, self.fleet) * new.slices for role in new.roles}

    @property
    def replacing(self) -> bool:
        """Whether groups are replaced. Removing a role is no replacement, but renaming all roles is."""
        roles = self.wanted.keys()
        renamed = self.sizes and roles.isdisjoint(self.sizes) and self.plan.replaced.groups
        return bool(renamed) or not roles.isdisjoint(self.plan.replaced_by_role)

    @property
    def parents(self) -> dict[str, str]:
        """The role of each pool, in either version. A role without pools maps to itself."""
        labels = (labels_of(change.obj) for change in self.changes if change.obj["kind"] == keys.LWS_KIND)
        earlier = {keys.role_of(each): each[keys.ROLE] for each in labels if keys.ROLE in each}
        return earlier | {role.name: role.parent for role in self.plan.dset.roles}

    @property
    def moved(self) -> Counter[str]:
        """For each role, the groups that one of its pools loses and another gains."""
        lost, gained, wanted = Counter[str](), Counter[str](), self.wanted
        for pool, role in self.parents.items():
            if pool != role:
                growth = wanted.get(pool, 0) - self.sizes.get(pool, 0)
                (gained if growth > 0 else lost)[role] += abs(growth)
        return lost & gained

    @property
    def scaled(self) -> list[str]:
        wanted, sizes = self.wanted, self.sizes
        return [
            f"{name} from {sizes.get(name, 0)} to {count(wanted.get(name, 0), 'group')}"
            for name in {**wanted, **sizes}
            if sizes.get(name, 0) != wanted.get(name, 0)
        ]


def deletion(old: DisaggregatedSet, fleet: Fleet, changes: list[Change]) -> SetReport:
    gone = _footprint(fleet.members)
    effects = [f"deletes {size_words(gone)}"]
    if gone.groups:
        effects.append(SERVING_STOPS)
    summary = "; ".join([*effects, *assumptions(old, old)])
    return SetReport(old.name, old.namespace, changes, "delete", summary, downtime=bool(gone.groups))


def judge(
    old: DisaggregatedSet | None,
    new: DisaggregatedSet,
    fleet: Fleet,
    changes: list[Change],
    *,
    live: bool = False,
    earlier: Iterable[Role] = (),
) -> SetReport:
    """`old` is the set that made `fleet`, if known. `live` says that `fleet` was read from a cluster.

    `earlier` are roles of past revisions, on which pinned groups may still run.
    """
    fleet = fleet._replace(targets=fleet.targets | new.paused_sizes)
    sizes: dict[str, int] = {}
    for member in fleet.members:
        sizes[member.role] = sizes.get(member.role, 0) + total(member.groups)
    plan, updates = forecast(new, fleet), updates_of(changes, fleet)
    facts = _SetChange(old=old, plan=plan, fleet=fleet, sizes=sizes, changes=changes, live=live)
    report = SetReport(new.name, new.namespace, changes)
    if not changes and not facts.replacing:
        return report
    if refusals := [*plan.refusals, *updates.refusals]:
        return report._replace(impact="forbidden", summary=_refusal_words(refusals))
    impact, effects = _impact(facts, updates)
    if impact != "config" and not live and (facts.scaled or impact != "scale"):
        effects += assumptions(old, new)
    specs = {role.parent: role.spec for role in new.roles}
    moved = (footprint(specs[role], groups) for role, groups in facts.moved.items())
    replaced = [plan.replaced] if facts.replacing else moved
    growth = fleet_growth(new, fleet)
    if growth and impact in ("rollout", "scale"):
        effects.insert(0, growth_words(growth))
    cutoffs = cutoff_warnings(_stopped(facts, updates, earlier), (role.spec for role in new.roles))
    warnings = (*plan.warnings, *cutoffs, *_role_warnings(facts), *updates.warnings)
    return report._replace(
        impact=impact,
        summary="; ".join(effects),
        warnings=(*warnings, *_capacity_warnings(facts)),
        replaced=together([*replaced, _footprint(updates.at_risk)]),
        restarted=frozenset(plan.replaced_by_role),
        startups=plan.startups,
        downtime=plan.downtime,
        spare=plan.spare,
        waivers=plan.waivers,
        gates=plan.gates if facts.replacing else Gates(),
        cuts_requests=bool(cutoffs),
        growth=growth,
        peak_load=plan.peak_load if facts.replacing else None,
        advice=tuple(plan.advice) if facts.replacing else (),
        wanted=tuple((role.spec, facts.wanted[role.name]) for role in new.roles),
    )


def fleet_growth(new: DisaggregatedSet, fleet: Fleet) -> Growth | None:
    """From `fleet` to the end of the rollout, past any pin."""
    return growth_of(_footprint(fleet.members), _full_size(new, fleet))


def _full_size(dset: DisaggregatedSet, fleet: Fleet) -> Footprint:
    return together(footprint(role.spec, target_of(role, fleet) * dset.slices) for role in dset.roles)


def _stopped(facts: _SetChange, updates: Updates, earlier: Iterable[Role]) -> Iterator[tuple[str, Obj]]:
    """The role and the LWS spec of the groups that go, in a rollout or by scaling down."""
    wanted, revisions = facts.wanted, {role.name: role.revision for role in facts.plan.dset.roles}
    specs = {(role.name, role.revision): role.spec for role in earlier}
    for member in facts.fleet.members:
        name = member.role
        any_may_go = wanted.get(name, 0) < facts.sizes[name] or member in updates.at_risk
        for run in member.groups:
            if any_may_go or (name in facts.plan.replaced_by_role and run.revision != revisions.get(name)):
                yield name, specs.get((name, run.revision), member.spec)


def _impact(facts: _SetChange, updates: Updates) -> tuple[str, list[str]]:
    """The impact, and the phrases of the summary."""
    plan, new = facts.plan, facts.plan.dset
    if not facts.fleet.members:
        return "create", [f"creates {size_words(_full_size(new, facts.fleet))}"]
    bounds = bound_changes(facts.old, new, facts.sizes if facts.live else None)
    scaling = [f"scales {series(facts.scaled)}"] if facts.scaled else []
    scaling += [*bounds.resizing, *bounds.harmless]
    risk = []
    if updates.at_risk:
        risk.append(f"may replace {size_words(_footprint(updates.at_risk))}, for {series(updates.unknown)}")
    if facts.replacing:
        effects = [f"replaces {size_words(plan.replaced)}", *_restart_reasons(facts.old, new), *risk]
        effects += [*scaling, cost_words(plan.startups, plan.lowest_capacity, down=plan.downtime)]
        if plan.spare:
            beyond = "beyond that growth, " if fleet_growth(new, facts.fleet) else ""
            effects.append(beyond + spare_words(plan.spare))
        return "rollout", effects
    moved = [
        f"moves {count(groups, 'group')} between the pools of {role}, which takes a restart"
        for role, groups in facts.moved.items()
    ]
    if moved or risk:
        effects = [*moved, *risk, *scaling]
        return "rollout", [*effects, SERVING_STOPS] if plan.downtime else effects
    if len(plan.steps) > 1 or facts.scaled or bounds.resizing:
        moves = scaling if facts.scaled or bounds.resizing else ["moves groups back to the pinned revision"]
        return "scale", [*moves, SERVING_STOPS if plan.downtime else "no pod restarts"]
    effects, revisions = ["no pod is touched"], {member.revision for member in facts.fleet.members}
    if new.has_pin and any(role.revision not in revisions for role in new.roles):
        effects.append("the pin holds the new template back")
    return "config", [*effects, *scaling]


def _role_warnings(facts: _SetChange) -> Iterator[str]:
    new = facts.plan.dset
    if facts.replacing and (alone := [role.name for role in new.roles if not role.lockstep]):
        cause = f"{series(alone)} outside lockstep: each has its own revision and pace"
        yield f"{cause}, which suits only roles that no router pairs by revision"
    static = {role.name for role in facts.old.roles if role.replicas is not None} if facts.old else set()
    if freed := [role.name for role in new.roles if role.replicas is None and role.name in static]:
        yield f"{series(freed)} becomes External: without the driver, kubectl apply resets its replicas to 1"


def _capacity_warnings(facts: _SetChange) -> Iterator[str]:
    parents, sizes = facts.parents, facts.sizes
    # A pool that is removed goes last, but one that shrinks does not wait for the new groups.
    smaller = (pool for pool, size in facts.wanted.items() if size < sizes.get(pool, 0))
    shrinking = {parents[pool] for pool in smaller if parents[pool] != pool}
    for role, groups in facts.moved.items():
        if role in shrinking:
            yield (
                f"{role} is short of up to {count(groups, 'group')} until the new ones are Ready. "
                "To keep its capacity, grow one pool first, and shrink the other in a later change"
            )
    before = {parents.get(name, name) for name, size in sizes.items() if size}
    after = {role.parent for role in facts.plan.dset.roles}
    # If a role is added as well, it is taken to replace the removed one.
    if after < before:
        yield (
            f"the set loses {series(sorted(before - after))}. "
            f"That is downtime unless {series(sorted(after))} can serve alone"
        )


def _footprint(members: list[Member]) -> Footprint:
    return together(footprint(member.spec, total(member.groups)) for member in members)


def _restart_reasons(old: DisaggregatedSet | None, new: DisaggregatedSet) -> list[str]:
    """Why roles restart whose own templates did not change."""
    if old is None:
        return []

    before = {role.name: role for role in old.roles}
    kept = [role for role in new.roles if role.name in before]
    moved = [role for role in kept if role.revision != before[role.name].revision]
    edited = [role for role in moved if revision(old, [before[role.name]]) != revision(new, [role])]
    reasons = []
    renamed = any(old.lws_name(0, before[role.name]) != new.lws_name(0, role) for role in kept)
    if old.imported != new.imported:
        verb = "changes" if new.imported else "is removed"
        return [f"{keys.IMPORTED} {verb}, which decides names and labels"]
    if old.strategy != new.strategy and (renamed or not kept):
        reasons.append(f"the strategy changes to {new.strategy}, so the old LWS drain into new ones")
    elif not moved and kept:
        reasons.append("the pin releases groups of the earlier revision")
    if old.options.restart != new.options.restart:
        return [*reasons, f"{keys.PREFIX}restart changes"]
    if along := [role.name for role in moved if role not in edited]:
        verb = "restarts because it shares" if len(along) == 1 else "restart because they share"
        causes = [f"{role.name}'s" for role in edited if role.lockstep]
        why = f"{series(causes)} revision" if causes else "a revision with other roles than before"
        reasons.append(f"{series(along)} {verb} {why}")
    return reasons


def _refusal_words(refusals: Iterable[Fault]) -> str:
    """Each fix is said once, after all the causes that it cures."""
    causes: dict[str, list[str]] = {}
    for fault in refusals:
        causes.setdefault(fault.fix, []).append(fault.cause)
    return ". ".join("; ".join([*found, fix]) for fix, found in causes.items())
