"""Changes that no rollout can make, and those that need a word of warning."""

from kubectl_lws.errors import Fault
from kubectl_lws.model.fields import immutable_changes
from kubectl_lws.model.options import PARTITION, SIDE_BY_SIDE
from kubectl_lws.model.pins import unreachable
from kubectl_lws.model.types import DisaggregatedSet, group_size
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.fleet import Fleet
from kubectl_lws.rollout.groups.runs import IN_PLACE
from kubectl_lws.text import series

_USE_SIDE_BY_SIDE = "set the strategy to side-by-side, which makes new LWS"


def refusals(dset: DisaggregatedSet, fleet: Fleet, cohorts: list[Cohort]) -> list[Fault]:
    """Everything that stops the driver before its first write."""
    faults = [fault] if (fault := unreachable(dset, fleet.targets if _has_external(dset) else None)) else []
    for cohort in cohorts:
        for lane, state in zip(cohort.lanes, cohort.state.roles, strict=True):
            if lane.role is None:
                continue
            if lane.current and lane.current.spec is not lane.role.spec:
                faults += _in_place_faults(
                    state.name, lane.current.spec, lane.role.spec, bool(lane.current.groups)
                )
            if not lane.role.pinned(state.target):
                continue
            if dset.strategy == SIDE_BY_SIDE and not any(role.old for role in cohort.state.roles):
                cause = "a side-by-side pin with no old revision would only shrink the fleet"
                faults.append(
                    Fault(cause=cause, fix="remove the pin, or set it together with a template change")
                )
            elif cohort.state.order and not state.old and not state.new:
                cause = f"the new role {state.name} has no old groups to pin"
                faults.append(Fault(cause=cause, fix="add it without a pin"))
            elif dset.strategy == PARTITION and any(run.lws != IN_PLACE for run in state.old_runs):
                cause = "a partition cannot pin groups of other LWS"
                faults.append(Fault(cause=cause, fix="change the strategy without a pin"))
    return list(dict.fromkeys(faults))


def _has_external(dset: DisaggregatedSet) -> bool:
    return any(role.replicas is None for role in dset.roles)


def _in_place_faults(role: str, old: Obj, new: Obj, running: bool) -> list[Fault]:
    causes = [
        f"{path[-1]} of {role} is immutable, so it cannot change in place"
        for path in immutable_changes(old, new)
    ]
    if running and (group_size(old) == 1) != (group_size(new) == 1):
        causes.append(f"changing the size of {role} to or from 1 in place breaks its old groups")
    return [Fault(cause=cause, fix=_USE_SIDE_BY_SIDE) for cause in causes]


def cautions(cohorts: list[Cohort]) -> list[str]:
    return [*_resized_in_place(cohorts), *_missed_pins(cohorts)]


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
    for lane in (lane for cohort in cohorts for lane in cohort.lanes):
        if not (lane.role and lane.current):
            continue
        name, old, new = lane.role.name, group_size(lane.current.spec), lane.role.size
        if old != new and 1 not in (old, new):
            warnings[name] = (
                f"changing the size of {name} from {old} to {new} in place needs LWS v0.11.0 or later: "
                "v0.9.0 and v0.10.0 rebuild held groups at the wrong size. With those, use side-by-side"
            )
    return list(warnings.values())
