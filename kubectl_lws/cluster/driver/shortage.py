"""From the groups that the cluster refuses to what the planner knows of the room, and to words for people."""

from collections import Counter
from typing import NamedTuple

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState, Scarcity, Unplaced
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.runs import NEW, Scheduling
from kubectl_lws.rollout.planner.learning import RefusedGroup, learn
from kubectl_lws.rollout.routes.shortfall import enough_unavailable
from kubectl_lws.rollout.rules.room import Shortage
from kubectl_lws.text import count, series


class Refusal(NamedTuple):
    """A group that is wanted, and has no room."""

    role: str
    request: RefusedGroup
    group: Unplaced


class KnownRoom(NamedTuple):
    shortages: tuple[Shortage, ...]
    refusals: list[Refusal]
    # Whether the scheduler has yet to give an answer that could change the plan.
    in_doubt: bool

    @property
    def may_get_nodes(self) -> bool:
        return any(refusal.group.may_get_nodes for refusal in self.refusals)


def known_room(snapshot: Snapshot, cohorts: list[Cohort]) -> KnownRoom:
    memory, states = snapshot.memory, [cohort.state for cohort in cohorts]
    refusals = _refusals(snapshot, cohorts)
    # With more room on its way, earlier refusals are no guide.
    helped = any(group.state is PlacementState.HELPED for group in memory.unplaced)
    known = learn(() if helped else memory.shortages, states, [])
    learned = learn(known, states, [refusal.request for refusal in refusals])
    if not (memory.refusals_stand or set(learned) <= set(memory.shortages)):
        return KnownRoom(shortages=known, refusals=refusals, in_doubt=True)
    placing = any(
        run.scheduling is Scheduling.PLACING and run.revision == NEW
        for state in states
        for role in state.roles
        for run in role.runs
    )
    return KnownRoom(shortages=learned, refusals=refusals, in_doubt=bool(learned) and placing)


def _refusals(snapshot: Snapshot, cohorts: list[Cohort]) -> list[Refusal]:
    """An old group counts only while it is protected, or holds room with some of its pods. One that has long
    had no node may be unable to run."""
    refused: dict[str, list[Unplaced]] = {}
    for group in snapshot.memory.unplaced:
        if group.state is PlacementState.REFUSED:
            refused.setdefault(group.lws, []).append(group)
    refusals = []
    for cohort in cohorts if refused else ():
        for slice_role, role in zip(cohort.slice_roles, cohort.state.roles, strict=True):
            for member in slice_role.members:
                short = [run for run in member.groups if run.scheduling is Scheduling.SHORT]
                runs = [run for run in short for _ in range(run.groups)]
                # Runs go from the highest ordinal down.
                for run, group in zip(runs, reversed(refused.get(member.name, [])), strict=False):
                    is_new = member is slice_role.current and run.revision == member.revision
                    demand = role.demand_of(NEW if is_new else run.revision)
                    placed = max(0, demand.pods - group.pods)
                    if is_new or run.protected or placed:
                        request = RefusedGroup(
                            demand=demand, placed_pods=placed, by_quota=group.cause is Scarcity.QUOTA
                        )
                        refusals.append(Refusal(role=role.name, request=request, group=group))
    return refusals


def what_is_short(refusals: list[Refusal]) -> str:
    groups = Counter(refusal.role for refusal in refusals)
    gpus = sum(refusal.request.demand.gpus - refusal.request.placed.demand.gpus for refusal in refusals)
    who = series(f"{count(number, 'group')} of {role}" for role, number in sorted(groups.items()))
    worst = max(refusals, key=lambda refusal: refusal.request.demand.weight)
    amount = f" ({count(gpus, 'accelerator')})" if gpus else ""
    return f"no room for {who}{amount}: {worst.group.detail}"


def dead_end(dset: DisaggregatedSet, cohorts: list[Cohort], known: KnownRoom) -> str:
    """For a set that no order of steps can finish."""
    if not known.refusals:
        cause = f"spare-gpus {dset.options.spare_gpus} is too few for these budgets"
        return f"blocked: {cause}; raise it, or max-unavailable"
    rolling = [cohort.state for cohort in cohorts if cohort.state.order]
    budget = enough_unavailable([cohort.state for cohort in cohorts], known.shortages) if rolling else None
    advice = "no max-unavailable would help, as the new fleet itself does not fit"
    if budget:
        advice = f"max-unavailable {budget} would need no more room"
        if all(role.baseline <= budget for state in rolling for role in state.roles):
            advice += ", but would let serving stop"
    if known.may_get_nodes:
        return f"{what_is_short(known.refusals)}; {advice}. A node autoscaler may still add nodes"
    return f"blocked: {what_is_short(known.refusals)}; {advice}. It goes on by itself once there is room"
