"""How the driver, and not LWS, decides which groups of one LWS are replaced.

LWS keeps the groups below its `partition` on their old template. With 4 replicas and partition 3, group 3 is
released: it is due to restart on the new template, and groups 0 to 2 are held.
"""

from dataclasses import replace

from kubectl_lws.cluster.driver.actions import Action, DeleteLeader, PatchLws
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.write.lws import LwsChange, held
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.cohorts import Cohort, cohorts_of
from kubectl_lws.rollout.rules.availability import removal_limits


def unavailable_for(live: LiveLws, *, replicas: int, partition: int) -> int:
    """The least maxUnavailable with which LWS lowers its StatefulSet's partition to `partition`."""
    done = 0
    for slot in reversed(live.slots[:replicas]) if replicas <= live.replicas else ():
        if not (slot.ready and slot.revision == live.revision):
            break
        done += 1
    broken_below = sum(not slot.ready for slot in live.slots[:partition])
    return max(1, replicas - done - max(0, partition - broken_below))


def replace_released(
    dset: DisaggregatedSet, cohort: Cohort, snapshot: Snapshot, record: Record
) -> list[Action]:
    """Deletes the released leaders. Their StatefulSet would replace them one at a time, and would stop at
    a broken group. An LWS that has another revision than `dset` is left to `hold`."""
    lives = [
        live
        for slice_role in cohort.slice_roles
        if (live := snapshot.lws.get(slice_role.name))
        and slice_role.role
        and live.revision == slice_role.role.revision
        if live.initial is not None and not live.deleted
    ]
    if held_again := _hold_again(dset, lives, snapshot, record):
        return held_again
    actions: list[Action] = []
    for live in lives:
        if (leaders := live.leaders) is None or leaders.revision != live.revision:
            continue
        # If someone has scaled the LWS to below its partition, new groups would start on the old template.
        partition = min(live.partition, live.replicas)
        lagging = leaders.partition > partition
        needed = unavailable_for(live, replicas=live.replicas, partition=partition) if lagging else 0
        allowed = live.rolling.get("maxUnavailable")
        if partition < live.partition or needed > (allowed if isinstance(allowed, int) else 0):
            spec = held(live.spec, replicas=live.replicas, partition=partition, unavailable=max(needed, 1))
            actions.append(PatchLws(live=live, change=LwsChange(spec=spec)))
        elif leaders.observed:
            # A leader that is deleted before its StatefulSet has the partition comes back as it was.
            due = [pod for pod in live.released if int(pod.group) >= leaders.partition]
            # From the top, so that those which are left can be held again.
            actions += [DeleteLeader(pod=pod) for pod in reversed(due)]
    return actions


def _hold_again(
    dset: DisaggregatedSet, lives: list[LiveLws], snapshot: Snapshot, record: Record
) -> list[Action]:
    """Releasing a group is only an intention. If the fleet can no longer spare it, as when the new groups
    have died since, the partition goes back above it."""
    specs = {
        live: held(live.spec, replicas=live.replicas, partition=int(live.released[-1].group) + 1)
        for live in lives
        if live.released
    }
    if not specs:
        return []
    as_held = {live.name: live.with_spec(spec) for live, spec in specs.items()}
    going = {
        live.name: sum(slot.revision != live.revision for slot in as_held[live.name].slots[live.partition :])
        for live in specs
    }
    fleet = fleet_of(dset, replace(snapshot, lws={**snapshot.lws, **as_held}), record)
    [cohort] = (
        each
        for each in cohorts_of(dset, fleet)
        if any(slice_role.name in going for slice_role in each.slice_roles)
    )
    for limits in removal_limits(cohort.state):
        if all(
            going.get(slice_role.name, 0) <= most
            for slice_role, most in zip(cohort.slice_roles, limits, strict=True)
        ):
            return []
    return [PatchLws(live=live, change=LwsChange(spec=spec)) for live, spec in specs.items()]


def remove_surplus(snapshot: Snapshot) -> list[Action]:
    """Deletes the leaders past the replicas while a lower ordinal has none. A StatefulSet creates before it
    deletes and stops at a failure, so under a full quota it would never free the room that it waits for."""
    actions: list[Action] = []
    for live in snapshot.lws.values():
        leaders = live.leaders
        if (
            live.hashed
            or live.deleted
            or not (leaders and leaders.observed and leaders.replicas == live.replicas)
        ):
            continue
        present = {pod.group for pod in live.pods if pod.is_leader}
        if any(str(ordinal) not in present for ordinal in range(live.replicas)):
            actions += [DeleteLeader(pod=group.leader) for group in live.surplus if group.leader]
    return actions
