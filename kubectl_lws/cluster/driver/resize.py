"""Turns one cohort's moves into writes, the same way for both strategies."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    ExtendOldPodGroups,
    MarkForScaleDown,
    PatchLws,
    ProvidePodGroups,
    RecreateOnBaseline,
    Resize,
)
from kubectl_lws.cluster.driver.partition import unavailable_for
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.observe.lws import LiveLws, NotedSize
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.write.lws import Metadata, change_of, held
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.rollout.groups.cohorts import Cohort, SliceRole
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW
from kubectl_lws.rollout.groups.settings import Setting, settings_for
from kubectl_lws.rollout.groups.state import STAY
from kubectl_lws.rollout.planner.decision import CohortDecision


class _RoleMove(NamedTuple):
    slice_role: SliceRole
    before: RoleState
    after: RoleState


def resize(wanted: RenderedSet, snapshot: Snapshot, cohort: Cohort, plan: CohortDecision) -> list[Action]:
    """If old LWS shrink, nothing grows in the same pass. The next one sees their groups terminating."""
    if slices := {lws.slice for lws in plan.state.removed if lws.name in plan.moves}:
        removed = (snapshot.lws[lws.name] for lws in plan.state.removed if lws.slice in slices)
        return [a for live in removed for a in _shrink(wanted, live, plan.moves.get(live.name, STAY).remove)]
    role_moves = [
        _RoleMove(slice_role=slice_role, before=before, after=after)
        for slice_role, before, after in zip(
            cohort.slice_roles, plan.state.roles, plan.after.roles, strict=True
        )
        if before.name in plan.moves
    ]
    shrinking: list[Action] = []
    others: list[Action] = []
    # The slowest role goes first, so that a driver killed half way leaves no role further ahead.
    for each in sorted(role_moves, key=lambda each: each.before.new / (each.before.target or 1)):
        for name, setting in settings_for(each.slice_role, each.before, each.after).items():
            live = snapshot.lws[name]
            drains = name != each.slice_role.name and setting.replicas < live.replicas
            (shrinking if drains else others).extend(_set(wanted, cohort, live, setting, each))
    # In place a group goes and its successor comes in one write, which must not lag behind the other roles.
    in_place = any(each.before.released(plan.moves[each.before.name].remove) for each in role_moves)
    return [*shrinking, *others] if in_place else shrinking or others


def _shrink(wanted: RenderedSet, live: LiveLws, groups: int) -> list[Action]:
    """For the LWS of a removed slice whose room the next move needs. With `initial-replicas` 0, a rollback
    takes it for an added slice, which grows back only when the others no longer need that room."""
    annotations = {**wanted.progressing, keys.INITIAL_REPLICAS: "0"}
    if not groups:
        return (
            [] if live.initial == 0 else [Resize(live=live, change=change_of(live, annotations=annotations))]
        )
    replicas = live.replicas - groups
    change = change_of(live, spec={**live.spec, "replicas": replicas}, annotations=annotations)
    return [*_mark_for_scale_down(wanted, live, replicas), Resize(live=live, change=change)]


def set_replicas(wanted: RenderedSet, live: LiveLws, replicas: int, annotations: Metadata) -> list[Action]:
    """For a change of size that the planner did not choose."""
    spec = {**live.spec, "replicas": replicas} if replicas != live.replicas else None
    if live.name in wanted.rewritten:
        spec = held(live.spec, replicas=replicas, partition=replicas)
    return [
        *_mark_for_scale_down(wanted, live, replicas),
        PatchLws(live=live, change=change_of(live, spec=spec, annotations=annotations)),
    ]


def _mark_for_scale_down(wanted: RenderedSet, live: LiveLws, replicas: int) -> list[Action]:
    matters = wanted.dset.options.pre_pull or not all(slot.ready for slot in live.slots)
    if live.hashed and replicas < live.replicas and matters:
        return [MarkForScaleDown(live=live, groups=tuple(slot.group for slot in live.slots[replicas:]))]
    return []


def _set(
    wanted: RenderedSet, cohort: Cohort, live: LiveLws, setting: Setting, move: _RoleMove
) -> list[Action]:
    slice_role, before, after = move.slice_role, move.before, move.after
    is_current = live.name == slice_role.name
    in_place = is_current and any(run.revision != NEW for run in before.current)
    actions: list[Action] = [
        RecreateOnBaseline(pod=pod) for pod in map(live.leader_at, setting.recreate) if pod
    ]
    if setting.replicas == live.replicas and not (in_place and after.new != before.new):
        return actions
    if after.old > before.old:
        actions.append(ExtendOldPodGroups(live=live, ordinals=setting.partition or setting.replicas))
    if slice_role.role and is_current:
        actions.append(ProvidePodGroups(slice=cohort.slice, role=slice_role.role, ordinals=setting.replicas))
    actions += _mark_for_scale_down(wanted, live, setting.replicas)
    spec = {**live.spec, "replicas": setting.replicas}
    if in_place and setting.partition is not None:
        unavailable = unavailable_for(live, replicas=setting.replicas, partition=setting.partition)
        spec = held(spec, replicas=setting.replicas, partition=setting.partition, unavailable=unavailable)
    elif live.name in wanted.rewritten:
        spec = held(spec, replicas=setting.replicas, partition=setting.replicas)
    annotations = {**wanted.progressing, keys.INITIAL_REPLICAS: _initial(wanted, cohort, live, before)}
    if live.noted:
        annotations[keys.REPLICAS] = str(NotedSize(counted=setting.replicas, requested=0))
    if is_current and after.extra:
        annotations[keys.EXTRA_GROUP] = "true"
    return [*actions, Resize(live=live, change=change_of(live, spec=spec, annotations=annotations))]


def _initial(wanted: RenderedSet, cohort: Cohort, live: LiveLws, role: RoleState) -> str | None:
    """The size that the LWS is meant to have, which its replicas no longer tell during a rollout."""
    if not cohort.state.rolling:
        return None
    if live.name in wanted.lws and wanted.dset.strategy == SIDE_BY_SIDE and not cohort.state.added:
        return str(role.target)
    return str(live.replicas if live.initial is None else live.initial)
