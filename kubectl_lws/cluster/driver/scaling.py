"""Keeps the set's autoscalers, and what the record says of them, in step with the rollout.

They are frozen while groups move. While the rollout rests they may add groups, which then raise the target.
"""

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
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.write.autoscalers import Autoscalers
from kubectl_lws.cluster.write.lws import change_of
from kubectl_lws.model.types import DisaggregatedSet


def _rolling(snapshot: Snapshot, record: Record) -> list[LiveLws]:
    return [live for live in snapshot.lws.values() if live.role in record.targets and not live.deleted]


def sizes_now(snapshot: Snapshot, record: Record) -> dict[str, int]:
    """By External role that is rolling: its groups of all revisions."""
    lives = _rolling(snapshot, record)
    return {role: sum(live.replicas for live in lives if live.role == role) for role in record.targets}


class Scaling:
    def __init__(self, api: Api, dset: DisaggregatedSet, store: RecordStore) -> None:
        self._autoscalers, self._store = (
            Autoscalers(api, Key(namespace=dset.namespace, name=dset.name)),
            store,
        )
        self._names = {role.name: dset.lws_name(0, role) for role in dset.roles}
        self._external = {role.name for role in dset.roles if role.replicas is None}
        self._has_any = bool(self._external or store.record.targets)
        # What this run has made of them, if anything.
        self._thawed: bool | None = None

    def begin(self, snapshot: Snapshot) -> None:
        if self._store.record.targets and not self._store.record.thawed:
            self.freeze(snapshot)

    def freeze(self, snapshot: Snapshot) -> None:
        """After a thaw it takes two passes, so that the one between sees the last growth."""
        if self._thawed is False:
            self._store.edit(lambda record: edits.set_thawed(record, {}))
            return
        self._autoscalers.freeze({live.name: live.role for live in _rolling(snapshot, self._store.record)})
        self._thawed = False

    def thaw(self, snapshot: Snapshot) -> None:
        record = self._store.record
        if record.targets and not record.thawed:
            self._store.edit(lambda now: edits.set_thawed(now, sizes_now(snapshot, record)))
        if record.targets and not self._thawed:
            self._autoscalers.thaw(_rolling(snapshot, record))
            self._thawed = True

    def restore(self, snapshot: Snapshot) -> None:
        if self._has_any:
            self._autoscalers.restore(
                {role: name for role, name in self._names.items() if name in snapshot.lws}
            )

    def keep_canary(self, snapshot: Snapshot) -> None:
        """At a pin, until the next run."""
        lives = [live for live in snapshot.lws.values() if live.role in self._external]
        split = {live.role for live in lives if len({slot.revision for slot in live.slots}) > 1}
        if split:
            self._autoscalers.thaw([live for live in lives if live.role in split])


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
    if decision.outcome.meaning.phase == Phase.PAUSED and not writes_lws(decision.actions):
        return decision.after([ThawAutoscalers()])
    stays = decision.outcome.meaning.fails or not record.thawed
    return decision if stays else write([FreezeAutoscalers()])
