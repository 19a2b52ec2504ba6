"""From one observation of a set to its next moves. It keeps no step counter, so it can resume anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.runs import NEW, Scheduling
from kubectl_lws.rollout.groups.state import Moves, State, advance
from kubectl_lws.rollout.moves.withdrawal import (
    withdrawing_idle,
    withdrawing_short,
    withdrawing_surge,
    withdraws,
)
from kubectl_lws.rollout.planner.decision import Decision, Verdict
from kubectl_lws.rollout.planner.issuing import (
    around,
    growth_only,
    largest_placing,
    largest_pods_first,
    needs_a_probe,
)
from kubectl_lws.rollout.planner.sharing import Claimant, Shares, share_room
from kubectl_lws.rollout.planner.waves import queued, shares_of, wave_size
from kubectl_lws.rollout.routes.course import Known, course_for
from kubectl_lws.rollout.routes.search import Step
from kubectl_lws.rollout.rules.availability import serving
from kubectl_lws.rollout.rules.goals import goals_for
from kubectl_lws.rollout.rules.packing import is_mixed
from kubectl_lws.rollout.rules.relief import Rule
from kubectl_lws.rollout.rules.room import Room, Shortage, holdings, larger_fleet, limit_of, weight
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
    # Whether another set is short of room too, and has the turn.
    yielding: bool = False


def decide(
    cohorts: Sequence[Cohort], share: Amount | None, limits: Limits, known: Known | None = None
) -> list[Decision]:
    """Each cohort's next step towards `share` of the groups updated, or with None towards the pin."""
    pending = _pending(cohorts, limits)
    claimants = _claimants(cohorts, share, limits)
    room = _share(cohorts, claimants, limits, known)
    situation = _Situation(cohorts, room.steps, limits)
    decisions = []
    for index, (cohort, claimant) in enumerate(zip(cohorts, claimants, strict=True)):
        if not claimant.active:
            decisions.append(Decision(verdict=Verdict.QUEUED, state=cohort.state))
        elif course := room.courses[index]:
            decisions.append(situation.following(cohort.state, claimant, course.step, pending[index]))
        else:
            decisions.append(situation.stuck(cohort.state, claimant, crowded=room.crowded))
    if limits.shortages:
        decisions = _withdrawals_first(decisions)
    if room.freeing and not any(withdraws(decision.moves) for decision in decisions):
        # A refused request that is left standing would take the room that is freed for another cohort.
        freeing = dict(enumerate(pending)) if room.stuck and any(pending) else room.freeing
        return [
            _move(cohorts[index].state, freeing[index], claimant)
            if freeing.get(index)
            else _postponed(decision)
            for index, (decision, claimant) in enumerate(zip(decisions, claimants, strict=True))
        ]
    if limits.shortages and not (situation.short or limits.yielding):
        return _with_a_standing_request(decisions, cohorts, claimants, limits)
    return decisions


def needs_a_later_batch(
    cohorts: Sequence[Cohort], share: Amount, limits: Limits, known: Known | None
) -> bool:
    """Whether the room lets no cohort come nearer to `share`, though the rollout could go on beyond it.

    In place, a slice keeps its surge until its last batch, and another slice may need that very room.
    """
    if limits.spare_gpus is None and not limits.shortages and not any(c.state.added for c in cohorts):
        return False
    claimants = _claimants(cohorts, share, limits)
    return (
        not any(claimant.state.starting for claimant in claimants)
        and any(cohort.state.stepped and NEW in serving(cohort.state).revisions for cohort in cohorts)
        and not _share(cohorts, claimants, limits, known).can_go_on
        and _share(cohorts, _claimants(cohorts, None, limits), limits, known).can_go_on
    )


def _pending(cohorts: Sequence[Cohort], limits: Limits) -> list[Moves]:
    """The moves that take back the refused requests. Routes are planned as if those had not been made."""
    return [withdrawing_short(cohort.state) if limits.shortages else {} for cohort in cohorts]


def _claimants(cohorts: Sequence[Cohort], share: Amount | None, limits: Limits) -> list[Claimant]:
    shares = shares_of(cohorts, share, wave_size(cohorts, limits.concurrent_slices))
    waiting = queued(cohorts, shares, limits.concurrent_slices)
    return [
        Claimant(
            state=advance(cohort.state, short) if short else cohort.state,
            goals=goals_for(cohort.state, own),
            active=cohort.slice not in waiting or not cohort.state.rolling,
            snug=limits.live and bool(cohort.state.order) and is_mixed(cohort.state),
        )
        for cohort, own, short in zip(cohorts, shares, _pending(cohorts, limits), strict=True)
    ]


def _share(
    cohorts: Sequence[Cohort], claimants: list[Claimant], limits: Limits, known: Known | None
) -> Shares:
    fleet_gpus = larger_fleet(cohorts)
    limit = None if limits.spare_gpus is None else limit_of(fleet_gpus + limits.spare_gpus)
    room = Room(limit=limit, shortages=limits.shortages, is_news=limits.is_news)
    return share_room(claimants, room, fleet_gpus, known)


class _Situation:
    def __init__(self, cohorts: Sequence[Cohort], steps: list[Step], limits: Limits) -> None:
        self.limits = limits
        self.short = limits.live and any(_has(cohort.state, Scheduling.SHORT) for cohort in cohorts)
        self.placing = largest_placing([cohort.state for cohort in cohorts]) if limits.live else 0
        self.under_way = bool(steps)
        # Whether a pending request could take room that a route needs.
        self.contested = self.short and any(
            step.moves or _has(step.state, Scheduling.SHORT) for step in steps
        )

    def following(self, state: State, claimant: Claimant, step: Step | None, pending: Moves) -> Decision:
        """For a cohort that has a route, of which `step` is the first."""
        if step is None or not step.moves:
            if pending and (self.contested or step is None):
                return Decision(verdict=Verdict.MOVE, state=state, moves=pending)
            short = not state.rolling and _has(state, Scheduling.SHORT)
            return Decision(
                verdict=Verdict.SHORT if short else Verdict.STARTING if step else Verdict.DONE, state=state
            )
        if self.limits.live and state.rolling:
            step = self._first_part(step, claimant, pending)
        if not step.moves:
            return Decision(verdict=Verdict.PLACING, state=state)
        waivers = step.waivers
        if withdraws(step.moves):
            waivers = tuple(waiver for waiver in waivers if waiver.rule is Rule.NO_UNDO)
        return Decision(
            verdict=Verdict.MOVE, state=state if pending else step.state, moves=step.moves, waivers=waivers
        )

    def _first_part(self, step: Step, claimant: Claimant, pending: Moves) -> Step:
        state = step.state
        if not self.limits.shortages and needs_a_probe(step, claimant.goals):
            probe = growth_only(step, claimant.goals)
            # `spare-gpus` has been checked only for the whole step, with the room that it frees.
            allowed = self.limits.spare_gpus is None or _weight_after(probe) <= _weight_after(step)
            step = probe if allowed and (probe.moves or _has(state, Scheduling.PLACING)) else step
        moves = around(pending, state, largest_pods_first(state, step.moves, self.placing))
        # The larger pods are pending already, so it is the rest of the step that must free their room.
        return step._replace(moves=around(pending, state, step.moves) if pending and not moves else moves)

    def stuck(self, state: State, claimant: Claimant, *, crowded: bool) -> Decision:
        """For a cohort that has no route in the room that is left to it."""
        if course_for(claimant.problem()) is None:
            return Decision(verdict=Verdict.STARTING if state.starting else Verdict.BLOCKED, state=state)
        crowded_out = any(
            run.protected and run.revision != NEW and run.scheduling is Scheduling.SHORT
            for role in state.roles
            for run in role.runs
        )
        if crowded or crowded_out or self.limits.yielding:
            moves = withdrawing_idle(state)
        elif _has(claimant.state, Scheduling.SHORT):
            # A route counts on all pending groups fitting, but even one more may open a way.
            moves = withdrawing_short(state) or withdrawing_surge(state)
        else:
            moves = withdrawing_short(state) if self.contested else {}
        if moves:
            return _move(state, moves, claimant)
        return Decision(verdict=Verdict.YIELDING if self.under_way else Verdict.SHORT, state=state)


def _move(state: State, moves: Moves, claimant: Claimant) -> Decision:
    waivers = measure(state, moves, advance(state, moves), claimant.goals)
    return Decision(verdict=Verdict.MOVE, state=state, moves=moves, waivers=waivers)


def _weight_after(step: Step) -> int:
    return weight(holdings(advance(step.state, step.moves)))


def _has(state: State, scheduling: Scheduling) -> bool:
    return any(
        run.scheduling is scheduling and (run.revision == NEW or run.protected)
        for role in state.roles
        for run in role.runs
    )


def _withdrawals_first(decisions: list[Decision]) -> list[Decision]:
    """Room that one cohort frees for another must not go to a third one's pending request."""
    if not any(withdraws(decision.moves) for decision in decisions):
        return decisions
    return [each if withdraws(each.moves) else _postponed(each) for each in decisions]


def _postponed(decision: Decision) -> Decision:
    return Decision(verdict=Verdict.PLACING, state=decision.state) if decision.moves else decision


def _with_a_standing_request(
    decisions: list[Decision], cohorts: Sequence[Cohort], claimants: list[Claimant], limits: Limits
) -> list[Decision]:
    """With nothing else to do, ask for what a larger cluster would take. A pending pod is what makes a node
    autoscaler add nodes, and its placement shows that there is more room."""
    if any(decision.verdict in (Verdict.MOVE, Verdict.PLACING) for decision in decisions):
        return decisions
    for index, course in _share(
        cohorts, claimants, Limits(spare_gpus=limits.spare_gpus), None
    ).courses.items():
        if course and course.step and (request := growth_only(course.step, claimants[index].goals)).moves:
            standing = Decision(
                verdict=Verdict.MOVE, state=request.state, moves=request.moves, waivers=request.waivers
            )
            return [standing if other == index else decision for other, decision in enumerate(decisions)]
    return decisions
