"""What a rollout of one set will cost: its steps, start-ups, lowest capacity and peak size."""

from collections import Counter
from typing import NamedTuple

from kubectl_lws.model.options import PARTITION
from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.types import DisaggregatedSet, group_size
from kubectl_lws.model.values import Pause
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.availability import complete_revisions, usable
from kubectl_lws.rollout.cohorts import Cohort, Lane, cohorts_of, settings_for
from kubectl_lws.rollout.fleet import Fleet
from kubectl_lws.rollout.obstacles import cautions, refusals
from kubectl_lws.rollout.simulation import Round, simulate
from kubectl_lws.rollout.state import IN_PLACE, Move, RoleState, total


class RoleStep(NamedTuple):
    old: int
    new: int
    partition: int | None


class PlanStep(NamedTuple):
    roles: dict[str, RoleStep]
    pauses: tuple[Pause, ...]


class Footprint(NamedTuple):
    groups: int
    pods: int
    # By resource name. None where DRA claims hide the number.
    accelerators: dict[str, int] | None


class Forecast(NamedTuple):
    dset: DisaggregatedSet
    # Of one slice: the one with the most to do.
    steps: list[PlanStep]
    startups: int
    downtime: bool
    # In percent of the smaller of the old and the new size, for the worst role.
    lowest_capacity: int
    peak: Footprint
    replaced: Footprint
    replaced_by_role: dict[str, int]
    refusals: list[tuple[str, str]]
    warnings: list[str]


def footprint(counts: list[tuple[Obj, int]]) -> Footprint:
    """Of so many groups of each LWS spec."""
    devices: Counter[str] = Counter()
    known = True
    for spec, groups in counts:
        each = accelerators(spec) if groups else {}
        known &= each is not None
        devices.update({name: number * groups for name, number in (each or {}).items()})
    pods = sum(group_size(spec) * groups for spec, groups in counts)
    return Footprint(sum(groups for _, groups in counts), pods, dict(devices) if known else None)


def forecast(dset: DisaggregatedSet, fleet: Fleet) -> Forecast:
    cohorts = cohorts_of(dset, fleet)
    faults = refusals(dset, fleet, cohorts)
    # Slices are usually alike, so each distinct state is simulated once.
    alike: dict[str, list[Cohort]] = {}
    for cohort in cohorts:
        alike.setdefault(repr(cohort.state), []).append(cohort)
    kinds = list(alike.values())
    rounds, blocked = simulate([kind[0].state for kind in kinds], dset.options.steps)
    if blocked and not faults:
        cause, _, fix = blocked.rpartition("; ")
        faults = [(f"the rollout would be blocked: {cause}", fix)]
    serving = [
        [[usable(role, c) for role in state.roles] for state in r.states for c in [complete_revisions(state)]]
        for r in rounds
    ]
    busiest = max(cohorts, key=lambda cohort: sum(total(role.old) for role in cohort.state.roles)).slice
    shown = [index for index, kind in enumerate(kinds) if any(cohort.slice == busiest for cohort in kind)]
    steps = [_step(dset, kinds, shown, r) for r in rounds]
    downtime = any(
        any(first) and not any(now)
        for counts in serving
        for first, now in zip(serving[0], counts, strict=True)
    )
    replaced = _replaced(kinds, rounds[-1])
    by_role: Counter[str] = Counter()
    for name, _, groups in replaced:
        by_role[name] += groups
    warnings = cautions(cohorts)
    if downtime and any(role.target for cohort in cohorts for role in cohort.state.roles):
        warnings.insert(
            0,
            "downtime: for a time no revision has every role Ready. "
            "Use max-surge 1 and max-unavailable 0 to keep serving",
        )
    return Forecast(
        dset=dset,
        steps=steps,
        startups=sum(r.starts for r in rounds),
        downtime=downtime,
        lowest_capacity=0 if downtime else _lowest_capacity(rounds[0], serving),
        peak=_peak(kinds, rounds),
        replaced=footprint([(spec, groups) for _, spec, groups in replaced]),
        replaced_by_role=dict(+by_role),
        refusals=faults,
        warnings=warnings,
    )


def _step(dset: DisaggregatedSet, kinds: list[list[Cohort]], shown: list[int], now: Round) -> PlanStep:
    roles = {}
    for index in shown:
        cohort = kinds[index][0]
        for lane, start, role in zip(cohort.lanes, cohort.state.roles, now.states[index].roles, strict=True):
            old, new, partition = total(role.old), total(role.new), None
            if dset.strategy == PARTITION and lane.role:
                partition = settings_for(lane, start, Move(total(start.old) - old, new))[lane.name].partition
            roles[role.name] = RoleStep(old, new, partition)
    return PlanStep(roles, now.pauses)


def _lowest_capacity(start: Round, serving: list[list[list[int]]]) -> int:
    shares = [
        100 * min(counts[i][j] for counts in serving) // role.baseline
        for i, state in enumerate(start.states)
        for j, role in enumerate(state.roles)
        if role.baseline
    ]
    return min([100, *shares])


def _old_spec(lane: Lane, role: RoleState) -> Obj | None:
    if not role.old:
        return None
    index = role.old[0].lws
    return lane.current.spec if lane.current and index == IN_PLACE else lane.draining[index].spec


def _replaced(kinds: list[list[Cohort]], end: Round) -> list[tuple[str, Obj, int]]:
    """The old groups that go and have a successor."""
    result = []
    for kind, state in zip(kinds, end.states, strict=True):
        for lane, start, role in zip(kind[0].lanes, kind[0].state.roles, state.roles, strict=True):
            if spec := _old_spec(lane, start):
                gone = min(total(start.old), role.target or total(start.old)) - total(role.old)
                result.append((role.name, spec, max(0, gone) * len(kind)))
    return result


def _peak(kinds: list[list[Cohort]], rounds: list[Round]) -> Footprint:
    """Each figure at its own highest step."""
    columns: list[tuple[Footprint, list[int]]] = []
    for i, kind in enumerate(kinds):
        for j, (lane, start) in enumerate(zip(kind[0].lanes, kind[0].state.roles, strict=True)):
            roles = [r.states[i].roles[j] for r in rounds]
            if spec := _old_spec(lane, start):
                columns.append((footprint([(spec, len(kind))]), [total(role.old) for role in roles]))
            if lane.role:
                columns.append(
                    (footprint([(lane.role.spec, len(kind))]), [total(role.new) for role in roles])
                )

    def highest(weights: list[int]) -> int:
        rows = zip(*(counts for _, counts in columns), strict=True)
        return max(sum(map(int.__mul__, weights, row)) for row in rows)

    devices = [unit.accelerators for unit, _ in columns]
    names = sorted({name for each in devices for name in each or ()})
    peaks = {name: highest([(each or {}).get(name, 0) for each in devices]) for name in names}
    groups, pods = highest([unit.groups for unit, _ in columns]), highest([unit.pods for unit, _ in columns])
    return Footprint(groups, pods, None if None in devices else peaks)
