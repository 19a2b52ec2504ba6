"""Tells how a rollout stands: in the record, on each LWS, in Events, and to whoever ran the command."""

from collections.abc import Callable
from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Stale
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.rejection import settle
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.causes import UNPLACED, Finding, causes
from kubectl_lws.cluster.status.conditions import conditions_of
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.cluster.status.summary import Summary, summarise
from kubectl_lws.cluster.write.events import record_event
from kubectl_lws.cluster.write.lws import LwsWriter, change_of

Listener = Callable[[Summary, Outcome], None]


class Publisher:
    def __init__(
        self,
        api: Api,
        wanted: RenderedSet,
        store: RecordStore,
        lws: LwsWriter,
        listener: Listener,
        warn: Callable[[str], None],
    ) -> None:
        self._api, self._dset, self._going_back = api, wanted.dset, wanted.rejection
        self._store, self._lws, self._listener = store, lws, listener
        self._warn, self._started = warn, False
        self._noticed: set[Notice] = set()
        # By kind, as first seen. A pod's name or a count that changes is not worth a write to every LWS.
        self._causes: dict[str, Finding] = {}
        self._reported: set[str] = set()

    def passed(self, snapshot: Snapshot, outcome: Outcome) -> None:
        if outcome.reason is Reason.MOVED and not self._started:
            self._started = True
            self._event(snapshot, "RollbackStarted" if self._going_back else "RolloutStarted", self._headline)
        for notice in outcome.notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                if notice.warning:
                    self._warn(notice.message)
                else:
                    self.show(snapshot, Outcome(Reason.CHECKING, notice.message, notices=(notice,)))
                self._event(snapshot, notice.reason, notice.message, warning=notice.warning)

    def waiting(self, snapshot: Snapshot, outcome: Outcome) -> None:
        # A pass that did not get through knows nothing new about the rollout.
        if outcome.counts:
            self._note_causes(snapshot, outcome)
            with suppress(Stale):
                self._store_outcome(snapshot, outcome)
        self.show(snapshot, outcome)

    def ended(self, observe: Callable[[], Snapshot], outcome: Outcome) -> None:
        self._causes = {}
        self._api.despite_conflicts(lambda: self._store_outcome(observe(), outcome))
        self.show(observe(), outcome)

    def show(self, snapshot: Snapshot, outcome: Outcome) -> None:
        self._listener(summarise(snapshot, self._store.record, self._dset), outcome)

    @property
    def _headline(self) -> str:
        if back := self._going_back:
            return f"rolling back to revision {self._dset.revision}: {rejection_words(back)}"
        return edits.rolling_out(self._dset)

    def _note_causes(self, snapshot: Snapshot, outcome: Outcome) -> None:
        found = causes(snapshot, self._store.record, outcome)
        self._causes = {each.kind: self._causes.get(each.kind, each) for each in found}
        for each in found:
            if each.kind not in self._reported:
                self._reported.add(each.kind)
                self._event(snapshot, each.reason, each.text, warning=True)

    def _store_outcome(self, snapshot: Snapshot, outcome: Outcome) -> None:
        """Writes only what differs."""
        before, phase, back = self._store.record, outcome.meaning.phase, self._going_back
        message = outcome.message if outcome.meaning.stored else self._headline
        rolled_back = back is not None and phase == Phase.COMPLETE
        if back and outcome.meaning.stored:
            ending = f"rolled back to revision {self._dset.revision}" if rolled_back else message
            message = f"{ending}; {rejection_words(back)}"
        # After an error of the cluster the pods are not to blame, so Argo CD's retry must get its full try.
        failure = snapshot.pod_health() if outcome.reason is Reason.FAILED else None
        # `status` sees the other causes for itself.
        unplaced = [each.text for each in self._causes.values() if each.reason == UNPLACED]

        def edit(record: Record) -> Record:
            stored = "; ".join([message, *unplaced])
            record = edits.set_phase(
                record, phase, stored, now=snapshot.at, blocked=outcome.blocked, failure=failure
            )
            record = settle(record) if rolled_back else record
            conditions = conditions_of(
                summarise(snapshot, record, self._dset), timestamp(self._api.clock.now())
            )
            return edits.set_conditions(record, conditions, seen=record.conditions)

        if failure or edit(before) != before:
            self._store.edit(edit)
        if before.phase != phase:
            reason = "RollbackComplete" if rolled_back else f"Rollout{phase}"
            self._event(snapshot, reason, message, warning=phase == Phase.FAILED)
        if outcome.meaning.no_move and before.message != self._store.record.message:
            short = outcome.reason is Reason.SHORT_OF_ROOM
            self._event(snapshot, "RolloutShortOfRoom" if short else "RolloutBlocked", message, warning=True)
        # To Argo CD a rollback is a failure, since the fleet is not what git asks for.
        health = {
            keys.PHASE: Phase.FAILED if rolled_back else phase,
            keys.MESSAGE: "; ".join([message, *(each.text for each in self._causes.values())]),
        }
        for live in snapshot.lws.values():
            if not live.deleted:
                self._lws.patch(live, change_of(live, annotations=health))

    def _event(self, snapshot: Snapshot, reason: str, message: str, *, warning: bool = False) -> None:
        """On the first role's LWS, or before there is one, on the record."""
        live = snapshot.lws.get(self._dset.lws_name(0, self._dset.roles[0]))
        subject = (
            live.obj if live else {**(self._store.config_map or {}), "apiVersion": "v1", "kind": "ConfigMap"}
        )
        record_event(self._api, snapshot.key, subject, reason, message, warning=warning)
