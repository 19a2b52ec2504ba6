"""Changes that no rollout can make, and those that need a word of warning."""

from collections import Counter

from kubectl_lws import keys
from kubectl_lws.errors import Fault, InputError, Problem
from kubectl_lws.model.options import PARTITION, SIDE_BY_SIDE
from kubectl_lws.model.revision.fields import immutable_changes, restarts_outside_revision
from kubectl_lws.model.types import DisaggregatedSet, Role, group_size
from kubectl_lws.model.validation.pins import unreachable
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, ready
from kubectl_lws.text import count, series

_USE_SIDE_BY_SIDE = "set the strategy to side-by-side, which makes new LWS"
_SHRINKING_CANARY = Fault(
    cause="a side-by-side canary has no earlier revision to keep, so its render would shrink the fleet",
    fix="remove the canary, or set it together with a template change",
)


def refuse(dset: DisaggregatedSet, faults: list[Fault]) -> None:
    if faults:
        place = f"{dset.document.source}:{dset.document.first_line}:1"
        raise InputError(
            *(Problem(place=place, path=f"set {dset.name}", cause=f.cause, fix=f.fix) for f in faults)
        )


def refusals(dset: DisaggregatedSet, fleet: Fleet, cohorts: list[Cohort]) -> list[Fault]:
    """Everything that stops the driver before its first write."""
    has_external = any(role.replicas is None for role in dset.roles)
    faults = [fault] if (fault := unreachable(dset, fleet.targets if has_external else None)) else []
    for cohort in cohorts:
        for slice_role, state in zip(cohort.slice_roles, cohort.state.roles, strict=True):
            if slice_role.role is None:
                continue
            if slice_role.current and slice_role.current.spec is not slice_role.role.spec:
                faults += _in_place_faults(slice_role.role, slice_role.current)
            if fault := _pin_fault(dset, cohort, slice_role.role, state):
                faults.append(fault)
    return list(dict.fromkeys(faults))


def _pin_fault(dset: DisaggregatedSet, cohort: Cohort, role: Role, state: RoleState) -> Fault | None:
    canary = dset.canary if role.lockstep else None
    pin = "canary" if canary else "pin"
    if cohort.ignores_canary:
        return _SHRINKING_CANARY if dset.reapplied and dset.strategy == SIDE_BY_SIDE else None
    splits = canary and canary.percent and not canary.by_slices and not dset.single_groups
    if splits and cohort.state.order and role.replicas is None and state.target < 2:
        cause = f"a canary cannot split the {count(state.target, 'group')} that the External {role.name} has"
        return Fault(cause=cause, fix="raise its autoscaler's minimum to 2 first")
    if role.pool and state.pin and not state.target:
        cause = f"the pool {role.name} cannot go to 0 while its old groups are kept"
        return Fault(cause=cause, fix=f"scale it to 0 before or after the {pin}")
    if not dset.pinned(cohort.slice, role, state.target):
        return None
    if dset.strategy == SIDE_BY_SIDE and not any(each.old for each in cohort.state.roles):
        cause = "a side-by-side pin with no old revision would only shrink the fleet"
        return Fault(cause=cause, fix="remove the pin, or set it together with a template change")
    if cohort.state.order and not state.old and not state.new:
        return Fault(
            cause=f"the new role {role.name} has no old groups to pin", fix=f"add it without a {pin}"
        )
    if dset.strategy == PARTITION and any(run.lws != IN_PLACE for run in state.old_runs):
        cause = "a partition cannot pin groups of other LWS"
        return Fault(cause=cause, fix=f"change the strategy without a {pin}")
    return None


def _in_place_faults(role: Role, member: Member) -> list[Fault]:
    old, new = member.spec, role.spec
    if member.groups and member.revision == role.revision and (fields := restarts_outside_revision(old, new)):
        cause = (
            f"LWS restarts the groups of {role.parent} for a change of {series(fields)}, "
            "outside lockstep, since the revision does not cover that"
        )
        return [Fault(cause=cause, fix=f"give {keys.PREFIX}restart a new value as well")]
    causes = [
        f"{path[-1]} of {role.parent} is immutable, so it cannot change in place"
        for path in immutable_changes(old, new)
    ]
    if member.groups and (group_size(old) == 1) != (group_size(new) == 1):
        causes.append(f"changing the size of {role.parent} to or from 1 in place breaks its old groups")
    return [Fault(cause=cause, fix=_USE_SIDE_BY_SIDE) for cause in causes]


def cautions(cohorts: list[Cohort]) -> list[str]:
    return [
        *_outages(cohorts),
        *_resized_in_place(cohorts),
        *_missed_pins(cohorts),
        *_ignored_canary(cohorts),
    ]


def stopped_roles(cohorts: list[Cohort]) -> list[str]:
    """The roles that scaling leaves without a Ready group, for good or until another pool has started."""
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for cohort in cohorts:
        for slice_role, role in zip(cohort.slice_roles, cohort.state.roles, strict=True):
            if slice_role.role:
                before[slice_role.role.parent] += ready(role.runs)
                after[slice_role.role.parent] += (
                    role.target if cohort.state.order else min(role.target, role.new_ready)
                )
    return [name for name, groups in before.items() if groups and not after[name]]


def _outages(cohorts: list[Cohort]) -> list[str]:
    """Scaling the whole set to 0 needs no warning."""
    stopped = stopped_roles(cohorts)
    if not (stopped and any(role.target for cohort in cohorts for role in cohort.state.roles)):
        return []
    return [f"downtime: this takes every Ready group of {series(stopped)}. Keep one until others are Ready"]


def _ignored_canary(cohorts: list[Cohort]) -> list[str]:
    ignoring = [cohort for cohort in cohorts if cohort.ignores_canary]
    if not ignoring:
        return []
    slices = series(str(cohort.slice) for cohort in ignoring)
    where = f" in slice {slices}" if any(cohort.slice for cohort in cohorts) else ""
    warning = f"the canary has no earlier revision to keep{where}, so every group gets this one"
    if ignoring[0].strategy == SIDE_BY_SIDE:
        warning += (
            ". The render has only the canary's groups, so a plain apply would shrink the fleet, "
            "and the Argo CD hook refuses it"
        )
    return [warning]


def _missed_pins(cohorts: list[Cohort]) -> list[str]:
    """A partition cannot add old groups below new ones, so a canary grows with its role."""
    missed = [
        role for cohort in cohorts for role in cohort.state.roles if role.target and role.keep < role.pin
    ]
    if not missed:
        return []
    ends = dict.fromkeys(f"{r.name} with {r.keep} old and {r.target - r.keep} new groups" for r in missed)
    share = max(100 * (role.target - role.keep) // role.target for role in missed)
    return [
        f"the canary becomes {share}%, more than the pin says: it leaves {series(ends)}, since old groups "
        "cannot be added below new ones. To keep the split, scale before you pin, or use side-by-side"
    ]


def _resized_in_place(cohorts: list[Cohort]) -> list[str]:
    warnings = {}
    for slice_role in (slice_role for cohort in cohorts for slice_role in cohort.slice_roles):
        if not (slice_role.role and slice_role.current):
            continue
        name, old, new = slice_role.role.parent, group_size(slice_role.current.spec), slice_role.role.size
        if old != new and 1 not in (old, new):
            warnings[name] = (
                f"changing the size of {name} from {old} to {new} in place needs LWS v0.11.0 or later: "
                "v0.9.0 and v0.10.0 rebuild held groups at the wrong size. With those, use side-by-side"
            )
    return list(warnings.values())
