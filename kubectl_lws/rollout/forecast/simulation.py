"""Runs the planner against groups that all start in the same time, to show a rollout before it happens."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.values import Amount, Pause, Step
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.pinning import pinned
from kubectl_lws.rollout.groups.state import CohortState, once_ready
from kubectl_lws.rollout.planner.batches import due_step, share_reached
from kubectl_lws.rollout.planner.decide import Limits, decide
from kubectl_lws.rollout.planner.decision import CohortDecision, Verdict
from kubectl_lws.rollout.routes.search import only_waiting_is_left
from kubectl_lws.rollout.routes.selection import RouteCache
from kubectl_lws.rollout.rules.relaxations import Waiver


class Round(NamedTuple):
    """Each cohort's state just after a step was issued."""

    states: tuple[CohortState, ...]
    # The pauses that come before this step.
    pauses: tuple[Pause, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    # The share among the set's steps that is reached once these groups are Ready.
    share: Amount | None = None

    @property
    def starts(self) -> bool:
        return any(state.starting for state in self.states)


class Simulation(NamedTuple):
    # The start comes first.
    rounds: list[Round]
    # Each cohort's last verdict.
    verdicts: list[Verdict]


def simulate(cohorts: Sequence[Cohort], steps: Sequence[Step], limits: Limits) -> Simulation:
    rounds = [Round(states=tuple(cohort.state for cohort in cohorts))]
    route_cache: RouteCache = {}
    passed = 0
    pauses: list[Pause] = []
    cohorts = _started(cohorts, rounds[0])
    while True:
        due = due_step(
            steps,
            passed,
            cohorts,
            limits.concurrent_slices,
            spare_gpus=limits.spare_gpus,
            route_cache=route_cache,
        )
        if due.passed > passed:
            rounds[-1] = rounds[-1]._replace(share=share_reached(steps, due.passed))
        passed = due.passed
        if isinstance(due.step, Pause):
            pauses.append(due.step)
            passed += 1
            continue
        issued = _issue(cohorts, due.step, limits, route_cache)
        if not issued.rounds:
            return issued._replace(rounds=rounds)
        rounds.append(issued.rounds[0]._replace(pauses=tuple(pauses)))
        pauses.clear()
        cohorts = _started(cohorts, rounds[-1])


def _issue(
    cohorts: Sequence[Cohort], share: Amount | None, limits: Limits, route_cache: RouteCache
) -> Simulation:
    """Everything that the driver would issue before it has to wait, as one round or none."""
    waivers: list[Waiver] = []
    rounds: list[Round] = []
    while True:
        decisions = decide(cohorts, share, limits, route_cache)
        if not any(decision.moves for decision in decisions):
            return Simulation(rounds=rounds, verdicts=[decision.verdict for decision in decisions])
        before = cohorts
        cohorts = [
            cohort._replace(state=_after(decision)) if decision.moves else cohort
            for cohort, decision in zip(before, decisions, strict=True)
        ]
        waivers += [waiver for decision in decisions for waiver in decision.waivers]
        rounds = [Round(states=tuple(cohort.state for cohort in cohorts), waivers=tuple(waivers))]
        if all(
            only_waiting_is_left(decision.state, decision.moves, cohort.state)
            for decision, cohort in zip(decisions, cohorts, strict=True)
            if decision.moves
        ):
            return Simulation(rounds=rounds, verdicts=[])


def _after(decision: CohortDecision) -> CohortState:
    return pinned(decision.after) if decision.state.consolidating else decision.after


def _started(cohorts: Sequence[Cohort], issued: Round) -> list[Cohort]:
    return [
        cohort._replace(state=once_ready(state) if state.starting else state)
        for cohort, state in zip(cohorts, issued.states, strict=True)
    ]
