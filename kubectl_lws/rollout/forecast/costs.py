"""What a rollout of one set will cost: its steps, start-ups, lowest capacity and peak size."""

from bisect import bisect_left
from collections import Counter
from math import gcd
from typing import NamedTuple

from kubectl_lws.errors import Fault
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.model.gates import ONE_GROUP
from kubectl_lws.model.options import PARTITION, Options
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Amount, Pause
from kubectl_lws.rollout.forecast.footprint import Footprint, accelerator_noun, footprint, highest, together
from kubectl_lws.rollout.forecast.gates import Gates, gates_of
from kubectl_lws.rollout.forecast.load import Load, LoadModel
from kubectl_lws.rollout.forecast.obstacles import cautions, refusals, stopped_roles
from kubectl_lws.rollout.forecast.simulation import Round, Simulation, simulate
from kubectl_lws.rollout.groups.cohorts import Cohort, SliceRole, cohorts_of
from kubectl_lws.rollout.groups.fleet import Fleet
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, total
from kubectl_lws.rollout.groups.settings import partition_of
from kubectl_lws.rollout.planner.decide import Limits
from kubectl_lws.rollout.planner.decision import BLOCKED_FIX, Verdict, blocked_cause
from kubectl_lws.rollout.planner.waves import wave_size
from kubectl_lws.rollout.routes.shortfall import least_spare
from kubectl_lws.rollout.rules.availability import serving
from kubectl_lws.rollout.rules.relaxations import Waiver
from kubectl_lws.rollout.rules.room import fleets, gpus, larger_fleet, removed_usage, usage_of
from kubectl_lws.rollout.rules.waivers import describe, largest

_ALL = Amount(value=100, percent=True)


class RoleStep(NamedTuple):
    old: int
    new: int
    partition: int | None


class PlanStep(NamedTuple):
    roles: dict[str, RoleStep]
    pauses: tuple[Pause, ...]
    waivers: tuple[Waiver, ...]


class Spare(NamedTuple):
    """Accelerators beyond the larger of the old and the new fleet."""

    # What the plan holds at its peak, and the fewest with which the rollout can finish.
    wanted: int
    needed: int
    noun: str


class Forecast(NamedTuple):
    dset: DisaggregatedSet
    # Of the slice with the most to do, or if `summed`, of all slices together.
    steps: list[PlanStep]
    summed: bool
    concurrent_slices: int
    startups: int
    downtime: bool
    # In percent of the smaller of the old and the new size, for the worst role.
    lowest_capacity: int
    peak: Footprint
    # None where there are no accelerators to count.
    spare: Spare | None
    replaced: Footprint
    replaced_by_role: dict[str, int]
    waivers: tuple[Waiver, ...]
    refusals: list[Fault]
    warnings: list[str]
    gates: Gates
    # None if nothing rolls, or serving stops.
    peak_load: Load | None
    advice: list[Advice]


class _AlikeCohorts(NamedTuple):
    """Cohorts that roll alike, and so are simulated once."""

    cohort: Cohort
    slices: list[int]


def _simulate(
    dset: DisaggregatedSet, cohorts: list[Cohort]
) -> tuple[Simulation, list[_AlikeCohorts], int | None, bool]:
    """Also returns what was simulated, how many slices roll at once, and whether they take turns."""
    options = dset.options
    wave = wave_size(cohorts, options.max_concurrent_slices)
    uneven = wave is not None or options.spare_gpus is not None or ONE_GROUP in options.steps
    uneven |= dset.canary is not None and dset.canary.by_slices
    uneven |= any(cohort.state.added for cohort in cohorts)
    in_turns = dset.slices > 1 and uneven
    kinds = _kinds(cohorts, in_turns=in_turns)
    limits = Limits(
        concurrent_slices=options.max_concurrent_slices if wave else _ALL, spare_gpus=options.spare_gpus
    )
    return simulate([kind.cohort for kind in kinds], options.steps, limits), kinds, wave, in_turns


def rounds_of(dset: DisaggregatedSet, fleet: Fleet) -> list[Round]:
    return _simulate(dset, cohorts_of(dset, fleet))[0].rounds


def forecast(dset: DisaggregatedSet, fleet: Fleet) -> Forecast:
    cohorts, options = cohorts_of(dset, fleet), dset.options
    simulation, kinds, wave, in_turns = _simulate(dset, cohorts)
    rounds = simulation.rounds
    peak = _peak(kinds, rounds, fleet)
    spare = _spare(cohorts, kinds, options, simulation, peak)
    capacity, stopped = _Capacity(kinds, rounds), bool(stopped_roles(cohorts))
    waivers = largest(waiver for each in rounds for waiver in each.waivers)
    warnings = [*cautions(cohorts), *map(describe, waivers)]
    if capacity.downtime and any(role.target for cohort in cohorts for role in cohort.state.roles):
        fix = "Use max-surge 1 and max-unavailable 0"
        if dset.slices > 1:
            fix += ", or fewer concurrent slices,"
        warnings.insert(0, f"downtime: for a time no revision has every role Ready. {fix} to keep serving")
    busiest = max(cohorts, key=lambda cohort: sum(role.old for role in cohort.state.roles)).slice
    shown = [index for index, kind in enumerate(kinds) if in_turns or busiest in kind.slices]
    replaced = _replaced(kinds, rounds[-1])
    load = LoadModel(dset, rounds, [len(kind.slices) for kind in kinds])
    return Forecast(
        dset=dset,
        steps=[_step(dset, shown, each) for each in rounds],
        summed=in_turns,
        concurrent_slices=wave or dset.slices,
        startups=sum(each.starts for each in rounds[1:]),
        downtime=capacity.downtime or stopped,
        lowest_capacity=0 if stopped else capacity.lowest,
        peak=peak,
        spare=spare,
        replaced=together(replaced.values()),
        replaced_by_role={name: size.groups for name, size in replaced.items() if size.groups},
        waivers=waivers,
        refusals=refusals(dset, fleet, cohorts) or _why_unfinished(dset, simulation, spare),
        warnings=warnings,
        gates=gates_of(options, rounds),
        peak_load=None if capacity.downtime or stopped else load.peak(),
        advice=load.advice(),
    )


def _kinds(cohorts: list[Cohort], *, in_turns: bool) -> list[_AlikeCohorts]:
    alike: dict[object, _AlikeCohorts] = {}
    for index, cohort in enumerate(cohorts):
        key = index if in_turns else cohort.state
        alike.setdefault(key, _AlikeCohorts(cohort=cohort, slices=[])).slices.append(cohort.slice)
    return list(alike.values())


def _why_unfinished(dset: DisaggregatedSet, simulation: Simulation, spare: Spare | None) -> list[Fault]:
    if Verdict.BLOCKED in simulation.verdicts:
        state = simulation.rounds[-1].states[simulation.verdicts.index(Verdict.BLOCKED)]
        return [Fault(cause=f"the rollout would be blocked: {blocked_cause(state)}", fix=BLOCKED_FIX)]
    if spare and Verdict.SHORT in simulation.verdicts:
        cause = f"spare-gpus {dset.options.spare_gpus} is too few for these budgets"
        return [Fault(cause=cause, fix=f"the fewest that work are {spare.needed}, or raise max-unavailable")]
    return []


def _spare(
    cohorts: list[Cohort],
    kinds: list[_AlikeCohorts],
    options: Options,
    simulation: Simulation,
    peak: Footprint,
) -> Spare | None:
    if not peak.accelerators or not any(cohort.state.order for cohort in cohorts):
        return None
    base = larger_fleet(cohorts)
    held = max(
        sum(
            gpus(usage_of(state) + removed_usage(state)) * len(kind.slices)
            for kind, state in zip(kinds, each.states, strict=True)
        )
        for each in simulation.rounds
    )
    wanted = max(0, held - base)
    short = Verdict.SHORT in simulation.verdicts
    enough = 2 * base if short else wanted
    needed = max(least_spare(state, enough) for state in {cohort.state for cohort in cohorts})
    # That is exact unless steps stop a cohort half way, or room moves from one cohort to another for good.
    shifts_room = cohorts[0].state.removed or base != sum(max(map(gpus, fleets(c.state))) for c in cohorts)
    if short or shifts_room or options.steps:
        needed = _least_that_works(cohorts, options, enough, 0 if shifts_room else needed)
    return Spare(wanted=max(wanted, needed), needed=needed, noun=accelerator_noun(peak))


def _least_that_works(cohorts: list[Cohort], options: Options, enough: int, least: int) -> int:
    """The fewest spare accelerators with which the simulation of the whole set finishes, from `least` up."""

    def works(spare: int) -> bool:
        limits = Limits(concurrent_slices=options.max_concurrent_slices, spare_gpus=spare)
        return spare >= enough or Verdict.SHORT not in simulate(cohorts, options.steps, limits).verdicts

    if works(least):
        return least
    demands = (h.demand for c in cohorts for held in (*fleets(c.state), removed_usage(c.state)) for h in held)
    unit = gcd(*(demand.gpus for demand in demands))
    larger = range(least + unit, enough + unit, unit)
    return larger[bisect_left(larger, True, key=works)]


def _step(dset: DisaggregatedSet, shown: list[int], now: Round) -> PlanStep:
    alike: dict[str, list[RoleState]] = {}
    for index in shown:
        for role in now.states[index].roles:
            alike.setdefault(role.name, []).append(role)
    in_place = {role.name for role in dset.roles if dset.strategy == PARTITION}
    roles = {
        name: RoleStep(
            old=sum([role.old for role in own]),
            new=sum([role.new for role in own]),
            partition=sum([partition_of(role.current) for role in own]) if name in in_place else None,
        )
        for name, own in alike.items()
    }
    return PlanStep(roles=roles, pauses=now.pauses, waivers=largest(now.waivers))


class _Capacity:
    """Of the whole set: a role's usable groups are summed over the slices."""

    def __init__(self, kinds: list[_AlikeCohorts], rounds: list[Round]) -> None:
        moments = [self._usable(kinds, each) for each in rounds]
        role_sets = {frozenset(role.name for role in kind.cohort.state.roles) for kind in kinds}
        self.downtime = any(
            any(moments[0][name] for name in names) and not any(moment[name] for name in names)
            for names in role_sets
            for moment in moments
        )
        baselines: Counter[str] = Counter()
        for kind in kinds:
            baselines.update(
                {role.name: role.baseline * len(kind.slices) for role in kind.cohort.state.roles}
            )
        # A slice with no old groups has no baseline, and adds nothing to the shares.
        rolling = [index for index, kind in enumerate(kinds) if kind.cohort.state.order]
        if len(rolling) < len(kinds):
            rounds = [each._replace(states=tuple(each.states[index] for index in rolling)) for each in rounds]
            moments = [self._usable([kinds[index] for index in rolling], each) for each in rounds]
        shares = [100 * min(moment[name] for moment in moments) // n for name, n in baselines.items() if n]
        self.lowest = 0 if self.downtime else min([100, *shares])

    @staticmethod
    def _usable(kinds: list[_AlikeCohorts], now: Round) -> Counter[str]:
        groups: Counter[str] = Counter()
        for kind, state in zip(kinds, now.states, strict=True):
            view = serving(state)
            for role in state.roles:
                groups[role.name] += view.usable(role) * len(kind.slices)
        return groups


def _old_group(slice_role: SliceRole, role: RoleState) -> Footprint:
    if not role.old:
        return together([])
    index = role.old_runs[0].lws
    return footprint(
        slice_role.current.spec
        if slice_role.current and index == IN_PLACE
        else slice_role.draining[index].spec
    )


def _replaced(kinds: list[_AlikeCohorts], end: Round) -> dict[str, Footprint]:
    """By role: the old groups that go and have a successor."""
    replaced: dict[str, list[Footprint]] = {}
    for kind, state in zip(kinds, end.states, strict=True):
        for slice_role, start, role in zip(
            kind.cohort.slice_roles, kind.cohort.state.roles, state.roles, strict=True
        ):
            staying = min(role.old, start.old - total(start.leaving) + total(role.leaving))
            gone = max(0, min(start.old, role.target or start.old) - staying)
            replaced.setdefault(role.name, []).append(
                _old_group(slice_role, start).times(gone * len(kind.slices))
            )
    return {name: together(parts) for name, parts in replaced.items()}


def _peak(kinds: list[_AlikeCohorts], rounds: list[Round], fleet: Fleet) -> Footprint:
    specs = {member.name: member.spec for member in fleet.members}
    moments = [
        [footprint(specs[lws.name], len(lws.groups)) for lws in each.states[0].removed] for each in rounds
    ]
    for index, kind in enumerate(kinds):
        for place, (slice_role, start) in enumerate(
            zip(kind.cohort.slice_roles, kind.cohort.state.roles, strict=True)
        ):
            old = _old_group(slice_role, start).times(len(kind.slices))
            new = footprint(slice_role.role.spec, len(kind.slices)) if slice_role.role else together([])
            for moment, each in zip(moments, rounds, strict=True):
                role = each.states[index].roles[place]
                moment += [old.times(role.old), new.times(role.new)]
    return highest(list(map(together, moments)))
