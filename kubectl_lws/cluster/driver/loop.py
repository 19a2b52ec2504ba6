"""The driver's loop for one set. All that it knows comes from the cluster, so it can be killed at any point
and run again."""

import threading
from collections.abc import Callable
from contextlib import suppress

from kubectl_lws.cluster.driver.decide import decide
from kubectl_lws.cluster.driver.execute import Executor
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener, Publisher
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.gates.gate import Failure
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted, Stale
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.lease import Lease, Superseded
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.explain import pod_faults
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.write import autoscalers
from kubectl_lws.cluster.write.external_replicas import protect_replicas
from kubectl_lws.cluster.write.lws import LwsWriter
from kubectl_lws.cluster.write.pod_groups import PodGroupWriter
from kubectl_lws.errors import ClusterError

# How long a request is retried: during the rollout, and while stopping.
OUTAGE_SECONDS = 600.0
FAREWELL_SECONDS = 10.0


class RolloutFailed(ClusterError):
    """A gate has ended the rollout."""

    def __init__(self, failure: Failure, details: str) -> None:
        advice = "The rollout is held; apply a fixed manifest or the old one"
        super().__init__(f"{failure.message}: {details}. {advice}")
        self.failure = failure


class Driver:
    def __init__(self, api: Api, wanted: RenderedSet, mode: Mode, lease: Lease, listener: Listener) -> None:
        """`lease` is held already."""
        dset = self._dset = wanted.dset
        self._wanted, self._mode, self._lease, self._clock = wanted, mode, lease, api.clock
        api = self._api = api.variant(before_write=lease.check, patience=OUTAGE_SECONDS)
        self._observer = Observer(api, dset.namespace, dset.name)
        key = Key(namespace=dset.namespace, name=dset.name)
        self._store = RecordStore(api, key, wanted.owner, on_write=self._observer.states.note)
        self._store.follow(self._observer.snapshot().state)
        lws = LwsWriter(api, dset.namespace, on_write=self._observer.lws.note)
        pod_groups = PodGroupWriter(api, dset, wanted.owner, mark=lambda obj: mode.mark(obj, dset))
        self._executor = Executor(api, wanted, self._store, lws, pod_groups)
        self._publisher = Publisher(api, dset, self._store, lws, listener)

    def run(self, before_end: Callable[[Api], None]) -> Outcome:
        """Returns once the set is complete or pinned, or raises with the rollout held where it is.

        `before_end` runs when the groups have all moved, and before that is published.
        """
        with self._observer:
            try:
                self._begin()
                outcome = self._loop()
                self._restore_autoscalers()
                before_end(self._api)
                self._publisher.ended(self._observer.snapshot, outcome)
            except Superseded:
                raise
            except (ClusterError, Interrupted) as error:
                self._leave_held(error)
                raise
        return outcome

    def _begin(self) -> None:
        start = start_of(self._dset, self._observer.snapshot(), self._store.record, self._clock.now())
        self._store.edit(start.edit)
        if start.autoscaled:
            autoscalers.suspend(self._api, self._dset, start.autoscaled)

    def _loop(self) -> Outcome:
        clock, stop, changed = self._clock, self._api.stop, self._observer.changed
        seconds, exempt = self._dset.options.progress_deadline, self._mode.exempt_from_deadline
        gates = [*self._mode.gates(self._store.record), Deadline(seconds, clock.monotonic(), exempt=exempt)]
        while not stop.is_set():
            started = clock.monotonic()
            changed.clear()
            # In this order: a watch that recovers between the two would make a stale snapshot look sound.
            trouble, snapshot = self._observer.trouble, self._observer.snapshot()
            outcome = (
                Outcome(reason=Reason.WATCH_BROKEN, message=trouble) if trouble else self._pass(snapshot)
            )
            if outcome.finished:
                return outcome
            if outcome.reason is Reason.MOVED:
                self._publisher.moved(snapshot)
            for gate in gates:
                if failure := gate.judge(snapshot, outcome, clock.monotonic()):
                    raise RolloutFailed(
                        failure, "; ".join(filter(None, (outcome.message, pod_faults(snapshot))))
                    )
            if not outcome.wrote:
                self._publisher.waiting(snapshot, outcome)
                # Resting as long as a pass took gathers a burst of pod events into one pass.
                clock.wait(min(max(clock.monotonic() - started, 0.03), 1), until=stop)
                clock.wait(0.5, until=changed)
        raise Interrupted

    def _pass(self, snapshot: Snapshot) -> Outcome:
        if snapshot.upstream:
            raise ClusterError(f"a DisaggregatedSet {self._dset.name} has appeared in the cluster; delete it")
        try:
            self._lease.keep(snapshot.lease)
            self._store.follow(snapshot.state)
            protect_replicas(self._api, self._dset, snapshot.lws.values(), self._observer.lws.note)
            snapshot = self._executor.complete(snapshot)
            decision = decide(self._wanted, snapshot, self._store.record, self._clock.now())
            self._executor.execute(decision.actions, snapshot)
        except Stale as conflict:
            return Outcome(reason=Reason.CONFLICT, message=f"retrying after a conflict: {conflict}")
        return decision.outcome

    def _restore_autoscalers(self) -> None:
        if self._store.record.targets or any(role.replicas is None for role in self._dset.roles):
            autoscalers.restore(self._api, self._dset, self._observer.snapshot().lws)

    def _leave_held(self, error: Exception) -> None:
        """Tidies up, as far as the cluster still answers. The next run does whatever this cannot."""
        self._api.stop, self._api.patience = threading.Event(), FAREWELL_SECONDS
        self._lease.use(self._api.variant(before_write=lambda: None))
        with suppress(ClusterError):
            self._restore_autoscalers()
        if isinstance(error, ClusterError):
            with suppress(ClusterError):
                self._publisher.ended(
                    self._observer.snapshot, Outcome(reason=Reason.FAILED, message=str(error))
                )
