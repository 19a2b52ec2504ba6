"""`pre-pull`: an old group that serves stays until its nodes have the new images.

On a full cluster the new groups land on the nodes that were freed, so their GPUs then wait for no pull.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kubectl_lws.cluster.driver.actions import Decision, Resize, StartPull
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.resize import resize
from kubectl_lws.cluster.observe.memory import PrePull
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.edits import has_completed
from kubectl_lws.model.resources import pod_accelerators
from kubectl_lws.model.types import Role, pod_templates
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.render.pre_pull import pull_pod, pull_spec
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.runs import NEW, Scheduling, total
from kubectl_lws.rollout.groups.state import STAY, once_ready
from kubectl_lws.rollout.planner.decide import Limits, decide, keeping_what_serves
from kubectl_lws.rollout.planner.decision import CohortDecision
from kubectl_lws.rollout.rules.availability import out_of_service
from kubectl_lws.text import series


class PullsForMoves:
    """One pass's view of the pulls that the planner's moves need."""

    def __init__(
        self,
        wanted: RenderedSet,
        snapshot: Snapshot,
        cohorts: list[Cohort],
        share: Amount | None,
        limits: Limits,
    ) -> None:
        self._wanted, self._snapshot = wanted, snapshot
        self._cohorts, self._share, self._limits = cohorts, share, limits
        self._needed: list[StartPull] = []

    def postpone(self, plans: list[CohortDecision]) -> list[CohortDecision]:
        """The plans, without the removals that must wait for a pull."""
        if not self._wanted.dset.options.pre_pull:
            return plans
        needed = self._pulls(plans)
        self._needed = [pull for pulls in needed for pull in pulls]
        held = {index for index, pulls in enumerate(needed) if pulls}
        return keeping_what_serves(self._cohorts, self._share, self._limits, plans, held) if held else plans

    def around(self, decision: Decision) -> Decision:
        """Starts those pulls, and the next step's while this one starts."""
        if not self._wanted.dset.options.pre_pull:
            return decision
        needed, outcome, running = self._needed, decision.outcome, self._snapshot.pre_pulls.running
        if not (outcome.wrote or outcome.meaning.momentary):
            needed = [*needed, *self._next_step()]
        new = {name_of(each.obj): each for each in needed if name_of(each.obj) not in running}
        pulls = [*running.values(), *(each.pull for each in new.values())]
        if pulls and outcome.message and not outcome.meaning.no_move:
            words = [outcome.message, f"pulling on {series(sorted({pull.node for pull in pulls}), most=3)}"]
            words += sorted({pull.failure for pull in pulls if pull.failure})[:1]
            outcome = outcome._replace(message="; ".join(words))
        return Decision(actions=[*decision.actions, *new.values()], outcome=outcome)

    def _next_step(self) -> list[StartPull]:
        """Not while a group waits for its pods, since ours could take their place in a quota."""
        states = [cohort.state for cohort in self._cohorts]
        runs = (run for state in states for role in state.roles for run in role.runs)
        if not any(state.order for state in states) or any(r.scheduling is Scheduling.PLACING for r in runs):
            return []
        started = [each._replace(state=once_ready(each.state, all_fit=False)) for each in self._cohorts]
        plans = decide(started, self._share, self._limits._replace(live=False))
        return [pull for pulls in self._pulls(plans) for pull in pulls]

    def _pulls(self, plans: Sequence[CohortDecision]) -> list[list[StartPull]]:
        """For each cohort, the pulls that are not over."""
        pairs = list(zip(self._cohorts, plans, strict=True))
        roles = {role.parent: role for cohort, plan in pairs for role in _needing_nodes(cohort, plan)}
        templates = [each["spec"] for role in roles.values() for each in pod_templates(role.spec).values()]
        specs = [(bool(pod_accelerators(each)), spec) for each in templates if (spec := pull_spec(each))]
        return [
            [pull for pod in self._leaving(cohort, plan) for pull in self._for_node_of(pod, specs)]
            for cohort, plan in pairs
        ]

    def _for_node_of(self, old: Pod, specs: list[tuple[bool, Obj]]) -> Iterator[StartPull]:
        """Any role's pod may land there, except that one with accelerators takes the place of its like."""
        alike = [spec for accelerated, spec in specs if accelerated == bool(old.gpus)]
        node = old.placement.node
        for spec in (alike or [spec for _, spec in specs]) if node else ():
            if name_of(obj := pull_pod(self._wanted.dset, spec, node)) not in self._snapshot.pre_pulls.over:
                yield StartPull(obj=obj, pull=PrePull(node=node, lenient=self._is_going_back))

    @cached_property
    def _is_going_back(self) -> bool:
        return bool(self._wanted.rejection) or has_completed(self._snapshot.record(), self._wanted.dset)

    def _leaving(self, cohort: Cohort, plan: CohortDecision) -> Iterator[Pod]:
        """The pods of the old groups that serve, and that the plan removes or releases."""
        revisions = {role.revision for role in self._wanted.dset.roles}
        removes, down = any(move.remove for move in plan.moves.values()), out_of_service(plan.state)
        for action in resize(self._wanted, self._snapshot, cohort, plan) if removes else ():
            if isinstance(action, Resize) and (spec := action.change.spec):
                live = action.live
                after = live.with_spec(spec)
                for ordinal, slot in enumerate(live.slots):
                    released = ordinal >= after.partition and slot.revision != live.revision
                    removed = ordinal >= after.replicas and slot.revision not in revisions
                    if slot.ready and slot.revision not in down and (released or removed):
                        yield from live.pods_of(slot)


def _needing_nodes(cohort: Cohort, plan: CohortDecision) -> Iterator[Role]:
    for slice_role, role in zip(cohort.slice_roles, plan.state.roles, strict=True):
        placed = total(r for r in role.runs if r.revision == NEW and r.scheduling is Scheduling.PLACED)
        if slice_role.role and (placed < role.target - role.keep or plan.moves.get(role.name, STAY).add):
            yield slice_role.role
