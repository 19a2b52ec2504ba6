"""Asks the planner for the next move, and turns its answer into writes, the same way for both strategies."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    DeleteLws,
    ExtendOldPodGroups,
    ProvidePodGroups,
    Resize,
    move,
    report,
    write,
)
from kubectl_lws.cluster.driver.hold import restore
from kubectl_lws.cluster.driver.partition import held, unavailable_for
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.cluster.write.lws import change_of
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.values import Amount
from kubectl_lws.rollout import planner
from kubectl_lws.rollout.batches import takes_steps
from kubectl_lws.rollout.cohorts import Cohort, Lane, Setting, settings_for
from kubectl_lws.rollout.state import IN_PLACE, Move, RoleState, total

# Which cohort's outcome stands for the set's. An ordinary wait, which is not listed, has rank 0.
_RANK = {Reason.MOVED: 2, Reason.WROTE: 1, Reason.BLOCKED: -1, Reason.COMPLETE: -2}


class _RoleMove(NamedTuple):
    lane: Lane
    role: RoleState
    move: Move


def advance(wanted: RenderedSet, snapshot: Snapshot, cohorts: list[Cohort], share: Amount | None) -> Decision:
    """Moves every cohort towards `share` of its groups updated, or with None towards its pin or its end.
    The outcome is COMPLETE once all are there."""
    decisions = []
    for cohort in cohorts:
        own_share = share if takes_steps(cohort.state) else None
        decisions.append(
            settling(cohort, snapshot)
            or _follow(wanted, snapshot, cohort, planner.decide(cohort.state, own_share), last=not own_share)
        )
    outcome = max(
        (decision.outcome for decision in decisions), key=lambda outcome: _RANK.get(outcome.reason, 0)
    )
    return Decision(
        actions=[action for decision in decisions for action in decision.actions], outcome=outcome
    )


def settling(cohort: Cohort, snapshot: Snapshot) -> Decision | None:
    """The wait for the controllers, while the cohort's pods do not yet reflect its LWS's specs."""
    for lane in cohort.lanes:
        for name in (lane.name, *(member.name for member in lane.draining)):
            if (live := snapshot.lws.get(name)) and live.unsettled:
                return report(Reason.TERMINATING if live.deleted else Reason.SETTLING, live.unsettled)
    return None


def _follow(
    wanted: RenderedSet, snapshot: Snapshot, cohort: Cohort, plan: planner.Decision, *, last: bool
) -> Decision:
    """`last` says that the plan is for the last batch."""
    if plan.kind == "move":
        return move(_issue(wanted, snapshot, cohort, plan.moves))
    drained = _delete_drained(cohort, snapshot)
    at_end = last and (plan.kind == "done" or not cohort.state.rolling)
    if at_end and (restoring := restore(wanted, cohort, snapshot)):
        return write(restoring).after(drained)
    if plan.kind == "done":
        return report(Reason.COMPLETE).after(drained)
    where = f"slice {cohort.slice}: " if wanted.dset.slices > 1 else ""
    if plan.kind == "blocked":
        return report(Reason.BLOCKED, f"blocked: {where}{plan.reason}").after(drained)
    return report(Reason.STARTING, f"{where}{plan.reason}").after(drained)


def _issue(wanted: RenderedSet, snapshot: Snapshot, cohort: Cohort, moves: tuple[Move, ...]) -> list[Action]:
    """If old LWS shrink, nothing grows in the same pass. The next one sees their groups terminating."""
    role_moves = [
        _RoleMove(lane=lane, role=role, move=role_move)
        for lane, role, role_move in zip(cohort.lanes, cohort.state.roles, moves, strict=True)
    ]
    pod_groups: list[Action] = []
    resizes: list[Resize] = []
    shrinking: list[Resize] = []
    # The slowest role goes first, so that a driver killed half way leaves no role further ahead.
    for each in sorted(role_moves, key=lambda each: total(each.role.new) / (each.role.target or 1)):
        for name, setting in settings_for(each.lane, each.role, each.move).items():
            live = snapshot.lws[name]
            in_place = name == each.lane.name and any(run.lws == IN_PLACE for run in each.role.old)
            if setting.replicas == live.replicas and not (in_place and each.move.remove):
                continue
            if each.move.remove < 0:
                pod_groups.append(
                    ExtendOldPodGroups(live=live, ordinals=setting.partition or setting.replicas)
                )
            if each.lane.role and name == each.lane.name:
                pod_groups.append(
                    ProvidePodGroups(slice=cohort.slice, role=each.lane.role, ordinals=setting.replicas)
                )
            setting = setting if in_place else setting._replace(partition=None)
            resizes.append(_resize(wanted, cohort, live, setting, each.role))
            if name not in wanted.lws and setting.replicas < live.replicas:
                shrinking.append(resizes[-1])
    return [*pod_groups, *(shrinking or resizes)]


def _resize(wanted: RenderedSet, cohort: Cohort, live: LiveLws, setting: Setting, role: RoleState) -> Resize:
    replicas, partition = setting.replicas, setting.partition
    spec = {**live.spec, "replicas": replicas}
    if partition is not None:
        unavailable = unavailable_for(live, replicas=replicas, partition=partition)
        spec = held(spec, replicas=replicas, partition=partition, unavailable=unavailable)
    annotations = {**wanted.progressing, keys.INITIAL_REPLICAS: _initial(wanted, cohort, live, role)}
    return Resize(live=live, change=change_of(live, spec=spec, annotations=annotations))


def _initial(wanted: RenderedSet, cohort: Cohort, live: LiveLws, role: RoleState) -> str | None:
    """The size that the LWS is meant to have, which its replicas no longer tell during a rollout."""
    if not cohort.state.rolling:
        return None
    if live.name in wanted.lws and wanted.dset.strategy == SIDE_BY_SIDE:
        return str(role.target)
    return str(live.replicas if live.initial is None else live.initial)


def _delete_drained(cohort: Cohort, snapshot: Snapshot) -> list[Action]:
    """An old revision's LWS go once none of them has a group left."""
    draining = (snapshot.lws[member.name] for lane in cohort.lanes for member in lane.draining)
    return [
        DeleteLws(live=live)
        for live in draining
        if live.revision not in cohort.state.order and not live.replicas and not live.pods
    ]
