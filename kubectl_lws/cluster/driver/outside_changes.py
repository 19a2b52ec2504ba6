"""What the driver does when somebody else changes an LWS's replicas during a rollout."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import Action, Ask, Decision, RecordTarget, write
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.resize import set_replicas
from kubectl_lws.cluster.observe.lws import LiveLws, NotedSize
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Notice

# The field managers of the HPA controller, as upstream, k3s and GKE run it, and of KEDA.
_AUTOSCALERS = ("kube-controller-manager", "k3s", "vpa-recommender", "keda")


def outside_changes(wanted: RenderedSet, snapshot: Snapshot, record: Record) -> Decision | None:
    external = {role.name for role in wanted.dset.roles if role.replicas is None} & record.asked.keys()
    rolling = any(live.initial is not None for live in snapshot.lws.values())
    static = {role.name for role in wanted.dset.roles if role.replicas is not None and rolling}
    for live in snapshot.lws.values():
        if live.deleted or live.name in wanted.spared:
            continue
        if live.role in external:
            if decision := _of_external_role(wanted, snapshot, record, live):
                return decision
        elif live.noted:
            return write(set_replicas(wanted, live, live.replicas, {keys.REPLICAS: None}))
        elif (
            live.role in static
            and (ours := snapshot.written.replicas.get(live.uid, live.replicas)) != live.replicas
        ):
            return _put_back(wanted, live, ours)
    return None


def _of_external_role(
    wanted: RenderedSet, snapshot: Snapshot, record: Record, live: LiveLws
) -> Decision | None:
    def note(size: NotedSize) -> list[Action]:
        return set_replicas(wanted, live, live.replicas, {keys.REPLICAS: str(size)})

    alone = sum(other.role == live.role for other in snapshot.lws.values()) == 1
    if live.noted and live.noted.replicas == live.replicas:
        return None
    if live.noted is None or live.resized_by_us:
        # Groups that the autoscaler added before the rollout, and that found no room, are only requests.
        requested = _refused_at_top(live, snapshot) if alone and live.initial is None else 0
        size = NotedSize(counted=live.replicas - requested, requested=requested)
        return write([*([RecordTarget(role=live.role, size=size.counted)] if requested else []), *note(size)])
    if (manager := live.scaled_by) is None:
        return _put_back(wanted, live, live.noted.replicas)
    asked = max(0, record.asked[live.role] + live.replicas - live.noted.replicas)
    # An autoscaler that sees the whole role's load asks one LWS for all the groups that the role needs.
    if manager.startswith(_AUTOSCALERS) and (alone or live.role in snapshot.whole_load):
        asked = live.replicas
    counted = min(live.noted.counted, live.replicas)
    target = max(
        min(asked, record.targets[live.role]), record.targets[live.role] - live.noted.counted + counted
    )
    return write(
        [
            *note(NotedSize(counted=counted, requested=live.replicas - counted)),
            RecordTarget(role=live.role, size=max(target, 1)),
            Ask(role=live.role, size=asked),
        ]
    )


def _refused_at_top(live: LiveLws, snapshot: Snapshot) -> int:
    unplaced = snapshot.memory.unplaced
    refused = {g.group for g in unplaced if g.lws == live.name and g.state is PlacementState.REFUSED}
    last = max((index for index, slot in enumerate(live.slots) if slot.group not in refused), default=0)
    return max(0, live.replicas - 1 - last)


def _put_back(wanted: RenderedSet, live: LiveLws, replicas: int) -> Decision:
    dset = wanted.dset
    command = f"kubectl lws scale {dset.name} --role {live.role} --replicas N -n {dset.namespace}"
    message = (
        f"somebody set the replicas of {live.name} to {live.replicas} during the rollout, "
        f"and they were put back to {replicas}; to resize the role, use `{command}`"
    )
    return write(set_replicas(wanted, live, replicas, {})).noting(
        [Notice(reason="ResizeUndone", message=message)]
    )
