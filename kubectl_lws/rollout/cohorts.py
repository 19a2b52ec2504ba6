"""Sorts a fleet into the planner's states, and turns its moves back into replicas and partitions."""

from typing import NamedTuple

from kubectl_lws.model.options import PARTITION
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.rollout.fleet import Fleet, Member
from kubectl_lws.rollout.state import IN_PLACE, Move, RoleState, Run, Runs, State, merged, split, total


class Lane(NamedTuple):
    """One role of one slice. A removed role has no `role`, and no `name` of an LWS to end in."""

    role: Role | None
    name: str
    current: Member | None
    # The role's other LWS, which only drain. `Run.lws` is an index into these.
    draining: tuple[Member, ...]


class Cohort(NamedTuple):
    """The roles of one slice that move together."""

    slice: int
    lanes: tuple[Lane, ...]
    state: State


class Setting(NamedTuple):
    replicas: int
    partition: int | None


def target_of(role: Role, fleet: Fleet) -> int:
    return fleet.targets.get(role.name, max(role.fewest, 1)) if role.replicas is None else role.replicas


def cohorts_of(dset: DisaggregatedSet, fleet: Fleet) -> list[Cohort]:
    """LWS of removed slices are in no cohort; nor are removed roles when no roles are in lockstep."""
    by_slice: dict[int, dict[str, list[Member]]] = {}
    for member in fleet.members:
        by_slice.setdefault(member.slice, {}).setdefault(member.role, []).append(member)
    known = {role.name for role in dset.roles}
    cohorts = []
    for index in range(dset.slices):
        found = by_slice.get(index, {})
        for roles in dset.cohorts():
            lanes = [_lane(role, dset.lws_name(index, role), found.get(role.name, [])) for role in roles]
            if roles[0].lockstep:
                lanes += [_lane(None, "", members) for name, members in found.items() if name not in known]
            cohorts.append(_cohort(dset, fleet, index, lanes))
    return cohorts


def _lane(role: Role | None, name: str, members: list[Member]) -> Lane:
    current = next((member for member in members if member.name == name), None)
    return Lane(role, name, current, tuple(member for member in members if member is not current))


def _cohort(dset: DisaggregatedSet, fleet: Fleet, index: int, lanes: list[Lane]) -> Cohort:
    first = lanes[0].role
    assert first
    revision = first.revision
    recency = {name: rank for rank, name in enumerate(fleet.sizes)}
    members = [member for lane in lanes for member in (lane.current, *lane.draining) if member]
    serving = {run.revision for member in members for run in member.groups if run.ready}
    created = {member.revision: member.created for member in sorted(members, key=lambda m: m.created)}

    def urgency(name: str) -> tuple[bool, int, str, str]:
        return name not in serving, recency.get(name, -1), created.get(name, ""), name

    lanes = [
        lane._replace(draining=tuple(sorted(lane.draining, key=lambda m: urgency(m.revision), reverse=True)))
        for lane in lanes
    ]
    olds = [_old_runs(lane, revision) for lane in lanes]
    order = tuple(sorted({run.revision for old in olds for run in old}, key=urgency, reverse=True))
    roles = [_role_state(dset, fleet, lane, old, order) for lane, old in zip(lanes, olds, strict=True)]
    if pinned := [role for role in roles if role.keep]:
        # A removed role keeps its share, or the pinned revision could not serve.
        share = pinned[0]
        roles = [
            role
            if lane.role
            else role._replace(keep=min(total(role.old), -(-role.size * share.keep // share.target)))
            for lane, role in zip(lanes, roles, strict=True)
        ]
    rolling = bool(order) or any(lane.current and lane.current.initial is not None for lane in lanes)
    skew = dset.options.max_skew.value if dset.options.max_skew else 0
    return Cohort(index, tuple(lanes), State(tuple(roles), order, rolling, skew, first.lockstep))


def _old_runs(lane: Lane, revision: str) -> Runs:
    """Groups of any other LWS are old, even with the new revision's hash, as after a change of strategy."""
    stale = [run for run in lane.current.groups if run.revision != revision] if lane.current else []
    others = [run._replace(lws=index) for index, member in enumerate(lane.draining) for run in member.groups]
    return merged(stale + others)


def _role_state(
    dset: DisaggregatedSet, fleet: Fleet, lane: Lane, old: Runs, order: tuple[str, ...]
) -> RoleState:
    role = lane.role
    name = role.name if role else lane.draining[0].role
    initial = _initial_sizes(fleet, lane, name, order)
    if role is None:
        return RoleState(name, 0, 0, 1, initial, old, ())
    target = target_of(role, fleet)
    groups = lane.current.groups if lane.current else ()
    new = merged(Run("", run.ready, run.groups) for run in groups if run.revision == role.revision)
    keep = role.pinned(target)
    if dset.strategy == PARTITION:
        # A partition keeps only what is below it, and can add old groups only below every new one.
        below = split(groups, max(0, total(groups) - keep))[1]
        stale = total(run for run in below if run.revision != role.revision)
        keep = keep if stale and not new else stale
    on_top = next((i for i, run in enumerate(groups) if run.revision == role.revision), len(groups))
    droppable = max(0, min(total(groups[:on_top]), total(groups) - target))
    window = dset.options.sliding_window if role.lockstep else None
    most_starting = max(1, window.up(target)) if window else None
    return RoleState(
        name, target, *role.budget(target), initial, old, new, keep * bool(old), droppable, most_starting
    )


def _initial_sizes(fleet: Fleet, lane: Lane, role: str, order: tuple[str, ...]) -> dict[str, int]:
    sizes = {name: fleet.sizes[name][role] for name in order if role in fleet.sizes.get(name, {})}
    for member in filter(None, (lane.current, *lane.draining)):
        revisions = {run.revision for run in member.groups}
        if member is not lane.current:
            revisions.add(member.revision)
        elif lane.role:
            revisions.discard(lane.role.revision)
        for name in revisions.intersection(order):
            if member.initial is None:
                sizes[name] = total(member.groups) or sizes.get(name, 0)
            elif name not in sizes or (member is not lane.current and name == member.revision):
                sizes[name] = member.initial
    return sizes


def settings_for(lane: Lane, role: RoleState, move: Move) -> dict[str, Setting]:
    """What each of the lane's LWS must be set to for `move`, starting from the state `role`."""
    removed = (
        split(role.old, move.remove)[0] if move.remove >= 0 else (role.old[-1]._replace(groups=move.remove),)
    )
    settings = {
        member.name: Setting(total(member.groups) - total(run for run in removed if run.lws == index), None)
        for index, member in enumerate(lane.draining)
    }
    if lane.role:
        groups = lane.current.groups if lane.current else ()
        released = total(run for run in removed if run.lws == IN_PLACE)
        replicas = total(groups) - released + move.new - total(role.new)
        settings[lane.name] = Setting(replicas, _partition(groups, lane.role.revision, released))
    return settings


def _partition(groups: Runs, revision: str, released: int) -> int:
    """Just above the highest stale group that stays."""
    top = total(groups)
    for run in groups:
        if run.revision != revision:
            if released < run.groups:
                return top - released
            released -= run.groups
        top -= run.groups
    return 0
