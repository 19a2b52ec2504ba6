"""Keeps the autoscalers from writing the same `replicas` as the driver.

While a driver runs, each points at a role scaler, from which the driver reads what it asks for. On a cluster
where that cannot be, they are frozen while groups move, and may add groups in a pause.
"""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import Decision
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.write import role_scalers
from kubectl_lws.cluster.write.autoscalers import Autoscalers, last_sizes
from kubectl_lws.model.autoscalers import paused_replicas, scale_target, sees_whole_load
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj


class Autoscaling:
    def __init__(
        self,
        api: Api,
        dset: DisaggregatedSet,
        observer: Observer,
        store: RecordStore,
        warn: Callable[[str], None],
    ) -> None:
        self._api, self._dset, self._observer, self._store, self._warn = api, dset, observer, store, warn
        self._key = observer.snapshot().key
        self._autoscalers = Autoscalers(api, self._key, [document.data for _, document in dset.autoscalers])
        self._external = {role.name: role for role in dset.roles if role.replicas is None}
        self._has_any = bool(self._external or store.record.targets)
        # The roles whose autoscalers point at a role scaler. Without those, whether they are frozen.
        self._redirected: dict[str, Role] = {}
        self._frozen: bool | None = None
        self._note: Callable[[Obj], None] = lambda obj: None
        self.whole_load = frozenset[str]()

    def lost_sizes(self, snapshot: Snapshot) -> dict[str, int]:
        """For each External role whose LWS was deleted, the size that its autoscaler last saw."""
        lost = self._external.keys() - {live.role for live in snapshot.lws.values()}
        record = self._store.record
        names = {
            self._dset.lws_name(0, self._external[name]._replace(revision=revision)): name
            for name in lost - record.targets.keys()
            for entry in record.history[-1:]
            for revision in entry.revision.split(",")
        }
        return last_sizes(self._api, self._key.namespace, names) if names else {}

    def begin(self, snapshot: Snapshot) -> None:
        """Once the record has the rollout's targets."""
        if not (self._store.record.targets or self._dset.has_pin):
            # No group moves. A driver that was cut short may have left them unable to follow a fall.
            self.release(keep_canary=False)
        found = self._autoscalers.by_role(self._rolling(snapshot)) if self._store.record.targets else {}
        if not (found := {name: objects for name, objects in found.items() if name in self._external}):
            return
        self.whole_load = frozenset(name for name, each in found.items() if any(map(sees_whole_load, each)))
        if cause := role_scalers.why_unusable(self._api, self._dset):
            self._warn(f"autoscaling is off while groups move, since {cause}")
            (self._thaw if self._store.record.thawed else self._freeze)(snapshot)
        else:
            self._redirected = {name: self._external[name] for name in found}
            self._note = self._observer.watch_scalers().note
        snapshot, record = self._observer.snapshot(), self._store.record
        for name, objects in found.items():
            # An autoscaler that has been scaling an LWS will ask again for what did not fit.
            size = record.targets[name] + sum(
                live.requested for live in self._rolling(snapshot) if live.role == name
            )
            scaler = snapshot.scalers.get(keys.scaler_name(self._key.name, name))
            if scaler and any(scale_target(obj, keys.SCALER_KIND) for obj in objects):
                size = scaler["spec"]["replicas"]
            wanted = (document.data for role, document in self._dset.autoscalers if role == name)
            paused = next((n for obj in (*wanted, *objects) if (n := paused_replicas(obj)) is not None), None)
            self.ask(name, max(size, self._external[name].fewest) if paused is None else paused)
        if self._redirected and record.thawed:
            self._store.edit(lambda now: edits.set_thawed(now, {}))

    def ask(self, name: str, size: int) -> None:
        if role := self._redirected.get(name):
            self._note(role_scalers.write_scaler(self._api, self._dset, role, size))
            # Whoever has scaled the LWS may be the autoscaler, if something has pointed it back there.
            self._autoscalers.redirect(self._rolling(self._observer.snapshot()))
        self._record(name, size)

    def _record(self, name: str, size: int) -> None:
        if self._store.record.asked.get(name) != size:
            self._store.edit(lambda record: edits.ask(record, name, size))

    def follow(self, snapshot: Snapshot) -> None:
        """Takes what the autoscalers ask for into the record."""
        for name, role in self._redirected.items():
            scaler = snapshot.scalers.get(keys.scaler_name(self._key.name, name))
            if scaler is None:
                self.ask(name, self._store.record.asked[name])
                continue
            self._note(role_scalers.write_status(self._api, self._dset, role, scaler))
            self._record(name, scaler["spec"]["replicas"])

    def take_turns(self, snapshot: Snapshot, decision: Decision) -> None:
        """Without role scalers: freezes the autoscalers before groups move, and thaws them in a pause."""
        if self._frozen is False and decision.needs_room:
            self._freeze(snapshot)
        elif self._frozen and decision.outcome.meaning.phase == Phase.PAUSED:
            self._thaw(snapshot)

    def _freeze(self, snapshot: Snapshot) -> None:
        self._autoscalers.freeze(self._rolling(snapshot))
        self._store.edit(lambda record: edits.set_thawed(record, {}))
        self._frozen = True

    def _thaw(self, snapshot: Snapshot) -> None:
        lives = self._rolling(snapshot)
        sizes = {live.role: sum(each.replicas for each in lives if each.role == live.role) for live in lives}
        self._store.edit(lambda record: edits.set_thawed(record, sizes))
        self._autoscalers.thaw(lives)
        self._frozen = False

    def release(self, *, keep_canary: bool) -> None:
        """Points the autoscalers at an LWS again. With `keep_canary` they may add groups, and remove none."""
        if not self._has_any:
            return
        snapshot = self._observer.snapshot()
        if keep_canary and self._store.record.targets:
            self._thaw(snapshot)
        else:
            self._autoscalers.restore([live for live in snapshot.lws.values() if not live.deleted])
        role_scalers.delete_scalers(self._api, self._key)

    def keep_pinned_canary(self, snapshot: Snapshot) -> None:
        lives = [live for live in snapshot.lws.values() if live.role in self._external]
        if split := {live.role for live in lives if len({slot.revision for slot in live.slots}) > 1}:
            self._autoscalers.thaw([live for live in lives if live.role in split])

    def _rolling(self, snapshot: Snapshot) -> list[LiveLws]:
        targets = self._store.record.targets.keys() & self._external.keys()
        return [live for live in snapshot.lws.values() if live.role in targets and not live.deleted]
