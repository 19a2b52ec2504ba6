"""From one observation of a set to its next moves. It keeps no step counter, so it can resume anywhere."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, total
from kubectl_lws.rollout.groups.state import CohortState, Moves, advance, is_starting
from kubectl_lws.rollout.moves.withdrawal import (
    removing_abandoned,
    withdrawing_idle,
    withdrawing_short,
    withdrawing_surge,
    withdraws,
)
from kubectl_lws.rollout.planner.decision import CohortDecision, Verdict
from kubectl_lws.rollout.planner.issuing import (
    growth_only,
    must_test_the_room,
    one_size_at_a_time,
    placing_sizes,
    reusing_pending,
)
from kubectl_lws.rollout.planner.sharing import Allocation, CohortBatch, allocate_room
from kubectl_lws.rollout.planner.waves import queued, shares_of, wave_size
from kubectl_lws.rollout.routes.search import RouteStep
from kubectl_lws.rollout.routes.selection import RouteCache, route_summary
from kubectl_lws.rollout.rules.availability import out_of_service, serving
from kubectl_lws.rollout.rules.goals import goals_for, removing_more
from kubectl_lws.rollout.rules.packing import is_mixed
from kubectl_lws.rollout.rules.relaxations import Rule
from kubectl_lws.rollout.rules.room import (
    Room,
    Shortage,
    larger_fleet,
    limit_of,
    removed_usage,
    usage_of,
    weight,
)
from kubectl_lws.rollout.rules.waivers import measure


class Limits(NamedTuple):
    """What bounds a set as a whole."""

    concurrent_slices: Amount | None = None
    spare_gpus: int | None = None
    shortages: tuple[Shortage, ...] = ()
    # Whether one of those was learned from this very observation.
    is_news: bool = False
    # Whether a real scheduler answers the moves. A step is then issued in parts, each once it has answered.
    live: bool = False
    # Whether another set of the same `apply` is short of room too, and gets it first.
    yielding: bool = False


def decide(
    cohorts: Sequence[Cohort], share: Amount | None, limits: Limits, route_cache: RouteCache | None = None
) -> list[CohortDecision]:
    """Each cohort's next step towards `share` of the groups updated, or with None towards the pin."""
    pending = _pending(cohorts, limits)
    batches, room = _batches_that_fit(cohorts, share, limits, route_cache)
    decider = _Decider(cohorts, batches, room.steps, limits)
    decisions = []
    for index, (cohort, batch) in enumerate(zip(cohorts, batches, strict=True)):
        if not batch.active:
            decisions.append(CohortDecision(verdict=Verdict.QUEUED, state=cohort.state))
        elif route := room.routes[index]:
            decisions.append(decider.following(cohort.state, batch, route.step, pending[index]))
        else:
            decisions.append(decider.stuck(cohort.state, batch, must_withdraw=room.must_withdraw))
    if limits.shortages:
        decisions = _withdrawals_first(decisions)
    if room.freeing and not any(withdraws(decision.moves) for decision in decisions):
        # A refused request that is left standing would take the room that is freed for another cohort.
        freeing = dict(enumerate(pending)) if room.stuck and any(pending) else room.freeing
        return [
            _move(cohorts[index].state, freeing[index], batch) if freeing.get(index) else _postponed(decision)
            for index, (decision, batch) in enumerate(zip(decisions, batches, strict=True))
        ]
    if limits.shortages and not (decider.short or limits.yielding):
        return _with_a_standing_request(decisions, cohorts, batches, limits)
    return decisions


def keeping_what_serves(
    cohorts: Sequence[Cohort],
    share: Amount | None,
    limits: Limits,
    decisions: Sequence[CohortDecision],
    held: Collection[int],
) -> list[CohortDecision]:
    """For when no group that serves may go yet from the cohorts at the indexes `held`. No cohort then takes
    the room that those would have freed."""
    room, states, result = _room(cohorts, limits), [cohort.state for cohort in cohorts], []
    for index, (plan, batch) in enumerate(zip(decisions, _batches(cohorts, share, limits), strict=True)):
        step = RouteStep(state=plan.state, moves=plan.moves, waivers=plan.waivers)
        step = growth_only(step, batch.goals, _not_serving(plan.state)) if index in held else step
        after = advance(step.state, step.moves)
        others = [usage for state in states if state is not states[index] for usage in usage_of(state)]
        others += removed_usage(after if index == 0 else states[0])
        grows = any(move.add or move.regrow for move in step.moves.values())
        if (grows and not room.beside(others).fits(after)) or (plan.moves and not step.moves):
            result.append(CohortDecision(verdict=Verdict.PULLING, state=plan.state))
        else:
            states[index] = after
            result.append(plan._replace(moves=step.moves, waivers=step.waivers))
    return result


def _not_serving(state: CohortState) -> dict[str, int]:
    """How many of each role's old groups can go before the first that serves."""
    down = out_of_service(state)
    return {
        role.name: total(takewhile(lambda run: not run.ready or run.revision in down, role.leaving))
        for role in state.roles
    }


def needs_a_later_batch(
    cohorts: Sequence[Cohort], share: Amount, limits: Limits, route_cache: RouteCache | None
) -> bool:
    """Whether the room lets no cohort come nearer to `share`, though the rollout could go on beyond it.

    In place, a slice keeps its surge until its last batch, and another slice may need that very room.
    """
    if limits.spare_gpus is None and not limits.shortages and not any(c.state.added for c in cohorts):
        return False
    return (
        not _is_worth_waiting(_batches(cohorts, share, limits))
        and any(cohort.state.stepped and NEW in serving(cohort.state).revisions for cohort in cohorts)
        and not _batches_that_fit(cohorts, share, limits, route_cache)[1].can_go_on
        and _allocate(cohorts, _batches(cohorts, None, limits), limits, route_cache).can_go_on
    )


def _is_worth_waiting(batches: list[CohortBatch]) -> bool:
    """A refused group below a Ready one cannot be withdrawn. It is not starting either."""
    return any(
        is_starting(run) and run.scheduling is not Scheduling.SHORT
        for batch in batches
        for role in batch.state.roles
        for run in role.runs
    )


def _pending(cohorts: Sequence[Cohort], limits: Limits) -> list[Moves]:
    """The moves that take back the refused requests. Routes are planned as if those had not been made."""
    return [withdrawing_short(cohort.state) if limits.shortages else {} for cohort in cohorts]


def _batches(cohorts: Sequence[Cohort], share: Amount | None, limits: Limits) -> list[CohortBatch]:
    shares = shares_of(cohorts, share, wave_size(cohorts, limits.concurrent_slices))
    waiting = queued(cohorts, shares, limits.concurrent_slices)
    return [
        CohortBatch(
            state=advance(cohort.state, short) if short else cohort.state,
            goals=goals_for(cohort.state, own),
            active=cohort.slice not in waiting or not cohort.state.rolling,
            keep_gaps=limits.live and bool(cohort.state.order) and is_mixed(cohort.state),
        )
        for cohort, own, short in zip(cohorts, shares, _pending(cohorts, limits), strict=True)
    ]


def _batches_that_fit(
    cohorts: Sequence[Cohort], share: Amount | None, limits: Limits, route_cache: RouteCache | None
) -> tuple[list[CohortBatch], Allocation]:
    """A share may need the room of more old groups than it replaces. On a full cluster, the first new groups
    of 4 prefill and 1 decode take the places of two old prefill groups, since the old decode must stay."""
    exact = batches = _batches(cohorts, share, limits)
    first = allocation = _allocate(cohorts, batches, limits, route_cache)
    while not allocation.can_go_on and not _is_worth_waiting(exact):
        if not any(goal.leaving for batch in batches for goal in batch.goals):
            return exact, first
        batches = [batch._replace(goals=removing_more(batch.state, batch.goals)) for batch in batches]
        allocation = _allocate(cohorts, batches, limits, route_cache)
    return batches, allocation


def _allocate(
    cohorts: Sequence[Cohort], batches: list[CohortBatch], limits: Limits, route_cache: RouteCache | None
) -> Allocation:
    return allocate_room(batches, _room(cohorts, limits), larger_fleet(cohorts), route_cache)


def _room(cohorts: Sequence[Cohort], limits: Limits) -> Room:
    limit = None if limits.spare_gpus is None else limit_of(larger_fleet(cohorts) + limits.spare_gpus)
    return Room(limit=limit, shortages=limits.shortages, just_learned=limits.is_news)


class _Decider:
    def __init__(
        self, cohorts: Sequence[Cohort], batches: list[CohortBatch], steps: list[RouteStep], limits: Limits
    ) -> None:
        self.limits = limits
        self.short = limits.live and any(_has(cohort.state, Scheduling.SHORT) for cohort in cohorts)
        self.placing = placing_sizes([cohort.state for cohort in cohorts]) if limits.live else set()
        self.under_way = bool(steps)
        # Whether nothing moves while a refused group lies below others, where it cannot be withdrawn.
        self.jammed = not steps and any(b.state.rolling and _has(b.state, Scheduling.SHORT) for b in batches)
        # Whether a pending request could take room that a route needs.
        self.contested = self.short and any(
            step.moves or _has(step.state, Scheduling.SHORT) for step in steps
        )

    def following(
        self, state: CohortState, batch: CohortBatch, step: RouteStep | None, pending: Moves
    ) -> CohortDecision:
        """For a cohort that has a route, of which `step` is the first."""
        if step is None or not step.moves:
            if pending and (self.contested or step is None):
                return CohortDecision(verdict=Verdict.MOVE, state=state, moves=pending)
            short = not state.rolling and _has(state, Scheduling.SHORT)
            return CohortDecision(
                verdict=Verdict.SHORT if short else Verdict.STARTING if step else Verdict.DONE, state=state
            )
        if self.limits.live and state.rolling:
            step = self._first_part(step, batch, pending)
        if not step.moves:
            return CohortDecision(verdict=Verdict.PLACING, state=state)
        waivers = step.waivers
        if withdraws(step.moves):
            waivers = tuple(waiver for waiver in waivers if waiver.rule is Rule.NO_UNDO)
        return CohortDecision(
            verdict=Verdict.MOVE, state=state if pending else step.state, moves=step.moves, waivers=waivers
        )

    def _first_part(self, step: RouteStep, batch: CohortBatch, pending: Moves) -> RouteStep:
        state = step.state
        if not self.limits.shortages and must_test_the_room(step, batch.goals):
            growth = growth_only(step, batch.goals)
            # `spare-gpus` has been checked only for the whole step, with the room that it frees.
            allowed = self.limits.spare_gpus is None or _weight_after(growth) <= _weight_after(step)
            step = growth if allowed and (growth.moves or _has(state, Scheduling.PLACING)) else step
        moves = reusing_pending(pending, state, one_size_at_a_time(state, step.moves, self.placing))
        # The larger pods are pending already, so it is the rest of the step that must free their room.
        return step._replace(
            moves=reusing_pending(pending, state, step.moves) if pending and not moves else moves
        )

    def stuck(self, state: CohortState, batch: CohortBatch, *, must_withdraw: bool) -> CohortDecision:
        """For a cohort that has no route in the room that is left to it."""
        if route_summary(batch.problem()) is None:
            return CohortDecision(
                verdict=Verdict.STARTING if state.starting else Verdict.BLOCKED, state=state
            )
        old_group_refused = any(
            run.protected and run.revision != NEW and run.scheduling is Scheduling.SHORT
            for role in state.roles
            for run in role.runs
        )
        if must_withdraw or old_group_refused or self.limits.yielding:
            moves = withdrawing_idle(state)
        elif self.jammed or _has(batch.state, Scheduling.SHORT):
            # A route counts on all pending groups fitting, but even one more may open a way.
            moves = withdrawing_short(state) or withdrawing_surge(state)
        else:
            moves = withdrawing_short(state) if self.contested else {}
        if moves := moves or removing_abandoned(state):
            return _move(state, moves, batch)
        return CohortDecision(verdict=Verdict.YIELDING if self.under_way else Verdict.SHORT, state=state)


def _move(state: CohortState, moves: Moves, batch: CohortBatch) -> CohortDecision:
    waivers = measure(state, moves, advance(state, moves), batch.goals)
    return CohortDecision(verdict=Verdict.MOVE, state=state, moves=moves, waivers=waivers)


def _weight_after(step: RouteStep) -> int:
    return weight(usage_of(advance(step.state, step.moves)))


def _has(state: CohortState, scheduling: Scheduling) -> bool:
    return any(
        run.scheduling is scheduling and (run.revision == NEW or run.protected)
        for role in state.roles
        for run in role.runs
    )


def _withdrawals_first(decisions: list[CohortDecision]) -> list[CohortDecision]:
    """Room that one cohort frees for another must not go to a third one's pending request."""
    if not any(withdraws(decision.moves) for decision in decisions):
        return decisions
    return [each if withdraws(each.moves) else _postponed(each) for each in decisions]


def _postponed(decision: CohortDecision) -> CohortDecision:
    return CohortDecision(verdict=Verdict.PLACING, state=decision.state) if decision.moves else decision


def _with_a_standing_request(
    decisions: list[CohortDecision], cohorts: Sequence[Cohort], batches: list[CohortBatch], limits: Limits
) -> list[CohortDecision]:
    """With nothing else to do, ask for what a larger cluster would take. A pending pod is what makes a node
    autoscaler add nodes, and its placement shows that there is more room."""
    if any(decision.verdict in (Verdict.MOVE, Verdict.PLACING) for decision in decisions):
        return decisions
    for index, route in _allocate(
        cohorts, batches, Limits(spare_gpus=limits.spare_gpus), None
    ).routes.items():
        if route and route.step and (request := growth_only(route.step, batches[index].goals)).moves:
            standing = CohortDecision(
                verdict=Verdict.MOVE, state=request.state, moves=request.moves, waivers=request.waivers
            )
            return [standing if other == index else decision for other, decision in enumerate(decisions)]
    return decisions
