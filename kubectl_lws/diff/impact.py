"""Judges what a change to one set does to its pods, and says so in words."""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lws.diff.autoscaling import assumptions, bound_changes
from kubectl_lws.diff.reasons import restart_reasons
from kubectl_lws.diff.report import Change, SetReport
from kubectl_lws.diff.reshaping import Reshaping, reshaping
from kubectl_lws.diff.updates import Updates, updates_of
from kubectl_lws.diff.words import SERVING_STOPS, cost_words, refusal_words, size_words
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, identity
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.footprint import Footprint, footprint, together
from kubectl_lws.rollout.forecast.gates import Gates
from kubectl_lws.rollout.forecast.writers import spare_words
from kubectl_lws.rollout.groups.cohorts import target_of
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.runs import total
from kubectl_lws.text import count, series


class _Verdict(NamedTuple):
    impact: str
    effects: list[str]


class _Facts(NamedTuple):
    old: DisaggregatedSet | None
    outlook: Forecast
    fleet: Fleet
    # The groups that each role has, in all slices together.
    sizes: dict[str, int]
    changes: list[Change]
    live: bool

    @property
    def wanted(self) -> dict[str, int]:
        new = self.outlook.dset
        return {role.name: target_of(role, self.fleet) * new.slices for role in new.roles}

    @property
    def replacing(self) -> bool:
        """Groups of a role that only goes away are not replaced, unless every role was renamed."""
        roles = self.wanted.keys()
        renamed = self.sizes and roles.isdisjoint(self.sizes) and self.outlook.replaced.groups
        return bool(renamed) or not roles.isdisjoint(self.outlook.replaced_by_role)

    @property
    def scaled(self) -> list[str]:
        wanted, sizes = self.wanted, self.sizes
        return [
            f"{name} from {sizes.get(name, 0)} to {count(wanted.get(name, 0), 'group')}"
            for name in {**wanted, **sizes}
            if sizes.get(name, 0) != wanted.get(name, 0)
        ]


def object_changes(old: list[Obj], new: list[Obj], namespace: str = "") -> list[Change]:
    def by_identity(objects: list[Obj]) -> dict[tuple[str, ...], Obj]:
        # Objects with only a generateName are told apart by their order.
        unnamed = iter(range(len(objects)))
        return {
            (*key, "" if key[-1] else str(next(unnamed))): o
            for o in objects
            for key in [identity(o, namespace)]
        }

    before, after = by_identity(old), by_identity(new)
    pairs = (Change(old=before.get(key), new=after.get(key)) for key in {**after, **before})
    return [change for change in pairs if change.differs]


def deletion(old: DisaggregatedSet, fleet: Fleet, changes: list[Change]) -> SetReport:
    gone = _footprint(fleet.members)
    effects = [f"deletes {size_words(gone)}", *[SERVING_STOPS] * bool(gone.groups), *assumptions(old, old)]
    return SetReport(
        name=old.name,
        namespace=old.namespace,
        impact="delete",
        summary="; ".join(effects),
        changes=changes,
        downtime=bool(gone.groups),
    )


def judge(
    old: DisaggregatedSet | None,
    new: DisaggregatedSet,
    fleet: Fleet,
    changes: list[Change],
    *,
    live: bool = False,
) -> SetReport:
    """`old` is the set that made `fleet`, where that is known. A `live` fleet was seen, and not assumed."""
    sizes: dict[str, int] = {}
    for member in fleet.members:
        sizes[member.role] = sizes.get(member.role, 0) + total(member.groups)
    outlook, updates = forecast(new, fleet), updates_of(changes, fleet)
    facts = _Facts(old=old, outlook=outlook, fleet=fleet, sizes=sizes, changes=changes, live=live)
    report = SetReport(
        name=new.name, namespace=new.namespace, impact="none", summary="no change", changes=changes
    )
    if not changes and not facts.replacing:
        return report
    if refusals := [*outlook.refusals, *updates.refusals]:
        return report._replace(impact="forbidden", summary=refusal_words(refusals))
    reshaped = reshaping(new, changes, sizes, facts.wanted)
    verdict = _verdict(facts, updates, reshaped)
    counted = verdict.impact != "config" and not live and (facts.scaled or verdict.impact != "scale")
    at_risk = _footprint(updates.at_risk).groups
    return report._replace(
        impact=verdict.impact,
        summary="; ".join([*verdict.effects, *(assumptions(old, new) if counted else ())]),
        warnings=(*outlook.warnings, *_cautions(facts), *updates.warnings, *reshaped.warnings),
        groups_replaced=(outlook.replaced.groups if facts.replacing else reshaped.moved.total()) + at_risk,
        restarted=frozenset(outlook.replaced_by_role),
        startups=outlook.startups,
        downtime=outlook.downtime,
        spare=outlook.spare,
        waivers=outlook.waivers,
        gates=outlook.gates if facts.replacing else Gates(),
    )


def _cautions(facts: _Facts) -> Iterator[str]:
    new = facts.outlook.dset
    if facts.replacing and (alone := [role.name for role in new.roles if not role.lockstep]):
        cause = f"{series(alone)} outside lockstep: each has its own revision and pace"
        yield f"{cause}, which suits only roles that no router pairs by revision"
    static = {role.name for role in facts.old.roles if role.replicas is not None} if facts.old else set()
    if freed := [role.name for role in new.roles if role.replicas is None and role.name in static]:
        yield f"{series(freed)} becomes External: without the driver, kubectl apply resets its replicas to 1"


def _verdict(facts: _Facts, updates: Updates, reshaped: Reshaping) -> _Verdict:
    outlook, new = facts.outlook, facts.outlook.dset
    if not facts.fleet.members:
        made = together(footprint(role.spec, facts.wanted[role.name]) for role in new.roles)
        return _Verdict(impact="create", effects=[f"creates {size_words(made)}"])
    bounds = bound_changes(facts.old, new, facts.sizes if facts.live else None)
    scaling = [*[f"scales {series(facts.scaled)}"] * bool(facts.scaled), *bounds.moves, *bounds.freedoms]
    risk = [f"may replace {size_words(_footprint(updates.at_risk))}, for {series(updates.unknown)}"]
    risk *= bool(updates.at_risk)
    if facts.replacing:
        effects = [
            f"replaces {size_words(outlook.replaced)}",
            *restart_reasons(facts.old, new),
            *risk,
            *scaling,
            cost_words(outlook.startups, outlook.lowest_capacity, down=outlook.downtime),
        ]
        return _Verdict(
            impact="rollout", effects=effects + ([spare_words(outlook.spare)] if outlook.spare else [])
        )
    moved = [
        f"moves {count(groups, 'group')} between the pools of {role}, which takes a restart"
        for role, groups in reshaped.moved.items()
    ]
    if moved or risk:
        return _Verdict(
            impact="rollout", effects=[*moved, *risk, *scaling, *[SERVING_STOPS] * outlook.downtime]
        )
    if len(outlook.steps) > 1 or facts.scaled or bounds.moves:
        moves = scaling if facts.scaled or bounds.moves else ["moves groups back to the pinned revision"]
        return _Verdict(
            impact="scale", effects=[*moves, SERVING_STOPS if outlook.downtime else "no pod restarts"]
        )
    revisions = {member.revision for member in facts.fleet.members}
    held = new.has_pin and any(role.revision not in revisions for role in new.roles)
    effects = ["no pod is touched", *["the pin holds the new template back"] * held, *scaling]
    return _Verdict(impact="config", effects=effects)


def _footprint(members: list[Member]) -> Footprint:
    return together(footprint(member.spec, total(member.groups)) for member in members)
