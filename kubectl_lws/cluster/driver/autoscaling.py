"""Lets an External role's autoscaler add groups while the rollout rests, and takes them into the plan."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    FreezeAutoscalers,
    PatchLws,
    RecordGrowth,
    ThawAutoscalers,
    write,
    writes_lws,
)
from kubectl_lws.cluster.driver.scaling import sizes_now
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.write.lws import change_of


def take_growth(snapshot: Snapshot, record: Record) -> list[Action]:
    """The load needs the added groups, so they raise the role's target, and with it its floor."""
    actions: list[Action] = []
    for role, size in sizes_now(snapshot, record).items():
        if size > record.thawed.get(role, size):
            target = max(size, record.targets[role])
            for live in snapshot.lws.values():
                if live.role == role and live.initial is not None:
                    change = change_of(live, annotations={keys.INITIAL_REPLICAS: str(target)})
                    actions.append(PatchLws(live=live, change=change))
            actions.append(RecordGrowth(role=role, size=size))
    return actions


def with_autoscalers(decision: Decision, record: Record) -> Decision:
    """An autoscaler and the driver write the same `replicas`, so they take turns."""
    if not record.targets:
        return decision
    if decision.outcome.phase == Phase.PAUSED and not writes_lws(decision.actions):
        return decision.after([ThawAutoscalers()])
    stays = decision.outcome.failed or not record.thawed
    return decision if stays else write([FreezeAutoscalers()])
