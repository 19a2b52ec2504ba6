"""Tells how a rollout stands: in the record, on each LWS, in Events, and to whoever ran the command."""

from collections.abc import Callable
from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Stale
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.conditions import conditions_of
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.cluster.status.summary import Summary, summarise
from kubectl_lws.cluster.write.events import record_event
from kubectl_lws.cluster.write.lws import LwsWriter, change_of
from kubectl_lws.model.types import DisaggregatedSet

Listener = Callable[[Summary, Outcome], None]


class Publisher:
    def __init__(
        self,
        api: Api,
        dset: DisaggregatedSet,
        store: RecordStore,
        lws: LwsWriter,
        listener: Listener,
        warn: Callable[[str], None],
    ) -> None:
        self._api, self._dset, self._store, self._lws, self._listener = api, dset, store, lws, listener
        self._warn, self._started = warn, False
        self._noticed: set[Notice] = set()

    def moved(self, snapshot: Snapshot, outcome: Outcome) -> None:
        if not self._started:
            self._started = True
            self._event(snapshot, "RolloutStarted", edits.rolling_out(self._dset))
        for notice in outcome.notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                self._warn(notice.message)
                self._event(snapshot, notice.reason, notice.message, warning=True)

    def waiting(self, snapshot: Snapshot, outcome: Outcome) -> None:
        # A pass that did not get through knows nothing new about the rollout.
        if outcome.headway:
            with suppress(Stale):
                self._store_outcome(snapshot, outcome)
        self.show(snapshot, outcome)

    def ended(self, observe: Callable[[], Snapshot], outcome: Outcome) -> None:
        self._api.despite_conflicts(lambda: self._store_outcome(observe(), outcome))
        self.show(observe(), outcome)

    def show(self, snapshot: Snapshot, outcome: Outcome) -> None:
        self._listener(summarise(snapshot, self._store.record, self._dset), outcome)

    def _store_outcome(self, snapshot: Snapshot, outcome: Outcome) -> None:
        """Writes only what differs."""
        before, phase = self._store.record, outcome.phase
        message = outcome.message if outcome.lasting else edits.rolling_out(self._dset)
        failure = snapshot.pod_health() if phase == Phase.FAILED else None

        def edit(record: Record) -> Record:
            record = edits.set_phase(record, phase, message, blocked=outcome.blocked, failure=failure)
            conditions = conditions_of(
                summarise(snapshot, record, self._dset), timestamp(self._api.clock.now())
            )
            return edits.set_conditions(record, conditions, seen=record.conditions)

        if failure or edit(before) != before:
            self._store.edit(edit)
        if before.phase != phase:
            self._event(snapshot, f"Rollout{phase}", message, warning=phase == Phase.FAILED)
        if outcome.blocked and before.message != message:
            short = outcome.reason is Reason.SHORT_OF_ROOM
            self._event(snapshot, "RolloutShortOfRoom" if short else "RolloutBlocked", message, warning=True)
        for live in snapshot.lws.values():
            if not live.deleted:
                self._lws.patch(live, change_of(live, annotations={keys.PHASE: phase, keys.MESSAGE: message}))

    def _event(self, snapshot: Snapshot, reason: str, message: str, *, warning: bool = False) -> None:
        """On the first role's LWS, or before there is one, on the record."""
        live = snapshot.lws.get(self._dset.lws_name(0, self._dset.roles[0]))
        subject = (
            live.obj if live else {**(self._store.config_map or {}), "apiVersion": "v1", "kind": "ConfigMap"}
        )
        record_event(self._api, snapshot.key, subject, reason, message, warning=warning)
