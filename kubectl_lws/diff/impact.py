"""Judges what a change to one set does to its pods, and says so in words."""

from kubectl_lws import keys
from kubectl_lws.diff.fields import same
from kubectl_lws.diff.report import Change, SetReport
from kubectl_lws.model.gangs import family
from kubectl_lws.model.revision import revision
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, identity
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.footprint import Footprint, accelerator_words, footprint, together
from kubectl_lws.rollout.forecast.writers import spare_words
from kubectl_lws.rollout.groups.cohorts import target_of
from kubectl_lws.rollout.groups.fleet import Fleet
from kubectl_lws.rollout.groups.runs import total
from kubectl_lws.text import count, series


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
    pairs = (Change(before.get(key), after.get(key)) for key in {**after, **before})
    return [change for change in pairs if not same(change.old, change.new)]


def deletion(old: DisaggregatedSet, fleet: Fleet, changes: list[Change]) -> SetReport:
    gone = together(footprint(member.spec, total(member.groups)) for member in fleet.members)
    return SetReport(old.name, old.namespace, "delete", f"deletes {_size(gone)}; serving stops", changes)


def judge(
    old: DisaggregatedSet | None, new: DisaggregatedSet, fleet: Fleet, changes: list[Change]
) -> SetReport:
    """`old` is the set that made `fleet`, where that is known."""
    outlook = forecast(new, fleet)
    impact, summary = _verdict(old, outlook, fleet, changes)
    report = SetReport(new.name, new.namespace, impact, summary, changes)
    if impact in ("none", "forbidden"):
        return report
    warnings = list(outlook.warnings)
    if impact == "rollout" and (alone := [role.name for role in new.roles if not role.lockstep]):
        cause = f"{series(alone)} outside lockstep: each has its own revision and pace"
        warnings.append(f"{cause}, which suits only roles that no router pairs by revision")
    static = {role.name for role in old.roles if role.replicas is not None} if old else set()
    if freed := [role.name for role in new.roles if role.replicas is None and role.name in static]:
        warnings.append(
            f"{series(freed)} becomes External: without the driver, kubectl apply resets its replicas to 1"
        )
    replaced = outlook.replaced.groups if impact == "rollout" else 0
    return report._replace(
        warnings=tuple(warnings),
        groups_replaced=replaced,
        startups=outlook.startups,
        downtime=outlook.downtime,
        spare=outlook.spare,
        waivers=outlook.waivers,
    )


def _verdict(
    old: DisaggregatedSet | None, outlook: Forecast, fleet: Fleet, changes: list[Change]
) -> tuple[str, str]:
    new = outlook.dset
    targets = {role.name: target_of(role, fleet) for role in new.roles}
    sizes: dict[str, int] = {}
    for member in fleet.members:
        sizes[member.role] = sizes.get(member.role, 0) + total(member.groups)
    renamed = bool(sizes) and targets.keys().isdisjoint(sizes) and outlook.replaced.groups
    replacing = renamed or not targets.keys().isdisjoint(outlook.replaced_by_role)
    if not changes and not replacing:
        return "none", "no change"
    if outlook.refusals:
        return "forbidden", ". ".join(f"{fault.cause}; {fault.fix}" for fault in outlook.refusals)
    if not fleet.members:
        made = together(footprint(role.spec, targets[role.name] * new.slices) for role in new.roles)
        return "create", f"creates {_size(made)}"
    wanted = {name: target * new.slices for name, target in targets.items()}
    scaled = [
        f"{name} from {sizes.get(name, 0)} to {count(wanted.get(name, 0), 'group')}"
        for name in {**wanted, **sizes}
        if sizes.get(name, 0) != wanted.get(name, 0)
    ]
    scaling = [f"scales {series(scaled)}"] if scaled else []
    if replacing:
        cost = f"{count(outlook.startups, 'start-up')} in sequence"
        serving = (
            "serving stops" if outlook.downtime else f"at least {outlook.lowest_capacity}% keeps serving"
        )
        room = [spare_words(outlook.spare)] if outlook.spare else []
        replaces = f"replaces {_size(outlook.replaced)}"
        return "rollout", "; ".join(
            [replaces, *_reasons(old, new), *scaling, f"{cost}, and {serving}", *room]
        )
    if len(outlook.steps) > 1 or scaled:
        moves = scaling or ["moves groups back to the pinned revision"]
        return "scale", "; ".join([*moves, "serving stops" if outlook.downtime else "no pod restarts"])
    staged = any(
        c.old and c.new and c.obj["kind"] == keys.LWS_KIND and _templates_differ(c.old, c.new)
        for c in changes
    )
    held = staged and new.has_pin
    return "config", "no pod is touched" + "; the pin holds the new template back" * held


def _templates_differ(old: Obj, new: Obj) -> bool:
    return bool(old["metadata"]["labels"].get(keys.REVISION) != new["metadata"]["labels"].get(keys.REVISION))


def _size(size: Footprint) -> str:
    return ", ".join(filter(None, (count(size.groups, "group"), accelerator_words(size))))


def _reasons(old: DisaggregatedSet | None, new: DisaggregatedSet) -> list[str]:
    """Why roles restart whose own templates did not change."""
    if old is None:
        return []

    def own(dset: DisaggregatedSet, role: Role) -> str:
        return revision([role], dset.placement, family(dset.options.gang))

    before = {role.name: role for role in old.roles}
    kept = [role for role in new.roles if role.name in before]
    moved = [role for role in kept if role.revision != before[role.name].revision]
    edited = [role for role in moved if own(old, before[role.name]) != own(new, role)]
    reasons = []
    if old.strategy != new.strategy:
        reasons.append(f"the strategy changes to {new.strategy}, so the old LWS drain into new ones")
    elif not moved and kept:
        reasons.append("the pin releases groups of the earlier revision")
    if along := [role.name for role in moved if role not in edited]:
        verb = "restarts because it shares" if len(along) == 1 else "restart because they share"
        causes = [f"{role.name}'s" for role in edited if role.lockstep]
        why = f"{series(causes)} revision" if causes else "a revision with other roles than before"
        reasons.append(f"{series(along)} {verb} {why}")
    return reasons
