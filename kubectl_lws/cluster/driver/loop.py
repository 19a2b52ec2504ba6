"""The driver's loop for one set. All that it knows comes from the cluster, so it can be killed at any point
and run again."""

from collections.abc import Callable
from contextlib import suppress

from kubectl_lws.cluster.driver.decide import decide
from kubectl_lws.cluster.driver.execute import Executor
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener, Publisher
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.gates.gate import Failure
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted, Stale
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.lease import Lease
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.explain import pod_faults
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.write import autoscalers
from kubectl_lws.cluster.write.external_replicas import protect_replicas
from kubectl_lws.cluster.write.lws import LwsWriter
from kubectl_lws.cluster.write.pod_groups import PodGroupWriter
from kubectl_lws.errors import ClusterError


class RolloutFailed(ClusterError):
    """A gate has ended the rollout."""

    def __init__(self, failure: Failure, details: str) -> None:
        advice = "The rollout is held; apply a fixed manifest or the old one"
        super().__init__(f"{failure.message}: {details}. {advice}")
        self.failure = failure


class Driver:
    def __init__(
        self,
        api: Api,
        observer: Observer,
        wanted: RenderedSet,
        *,
        mode: Mode,
        lease: Lease,
        deadline: Deadline,
        listener: Listener,
        warn: Callable[[str], None],
        turns: Turns,
    ) -> None:
        """`lease` is held already, and `api` checks it before every write."""
        dset = self._dset = wanted.dset
        self._api, self._clock, self._observer, self._wanted = api, api.clock, observer, wanted
        self._mode, self._lease, self._deadline, self._turns = mode, lease, deadline, turns
        snapshot = observer.snapshot()
        self._store = RecordStore(api, snapshot.key, wanted.owner, on_write=observer.sources.states.note)
        self._store.follow(snapshot.state)
        lws = LwsWriter(api, dset.namespace, on_write=observer.sources.lws.note, spared=wanted.spared)
        pod_groups = PodGroupWriter(api, dset, wanted.owner, mark=lambda obj: mode.mark(obj, dset))
        self._executor = Executor(api, wanted, self._store, lws, pod_groups, warn)
        self._publisher = Publisher(api, dset, self._store, lws, listener, warn)

    def roll(self, before_end: Callable[[Api], None]) -> Outcome:
        """Returns once the set is complete or pinned. `before_end` runs before that is published."""
        self._begin()
        outcome = self._loop()
        self._restore_autoscalers()
        before_end(self._api)
        self._publisher.ended(self._observer.snapshot, outcome)
        return outcome

    def _begin(self) -> None:
        start = start_of(self._dset, self._observer.snapshot(), self._store.record, self._clock.now())
        self._store.edit(start.edit)
        if start.autoscaled:
            autoscalers.suspend(self._api, self._dset, start.autoscaled)

    def _loop(self) -> Outcome:
        clock, stop, changed = self._clock, self._api.stop, self._observer.changed
        gates = [*self._mode.gates(self._store.record), self._deadline]
        # With many sets in one process, passes that find nothing new would otherwise use a whole core.
        idle = min(max(0.5, len(self._observer.watches.sources) / 50), 4)
        while not stop.is_set():
            started = clock.monotonic()
            changed.clear()
            # In this order: a watch that recovers between the two would make a stale snapshot look sound.
            trouble, snapshot = self._observer.trouble, self._observer.snapshot()
            outcome = (
                Outcome(reason=Reason.WATCH_BROKEN, message=trouble) if trouble else self._pass(snapshot)
            )
            self._turns.report(snapshot.key, outcome, clock.monotonic())
            if outcome.finished:
                return outcome
            if outcome.reason is Reason.MOVED:
                self._publisher.moved(snapshot, outcome)
            for gate in gates:
                if failure := gate.judge(snapshot, outcome, clock.monotonic()):
                    raise RolloutFailed(
                        failure, "; ".join(filter(None, (outcome.message, pod_faults(snapshot))))
                    )
            if not outcome.wrote:
                self._publisher.waiting(snapshot, outcome)
                # Resting as long as a pass took gathers a burst of pod events into one pass.
                clock.wait(min(max(clock.monotonic() - started, 0.03), 1), until=stop)
                clock.wait(idle, until=changed)
        raise Interrupted

    def _pass(self, snapshot: Snapshot) -> Outcome:
        if snapshot.upstream:
            raise ClusterError(f"a DisaggregatedSet {self._dset.name} has appeared in the cluster; delete it")
        try:
            self._lease.keep(snapshot.lease)
            self._store.follow(snapshot.state)
            writable = (live for live in snapshot.lws.values() if live.name not in self._wanted.spared)
            protect_replicas(self._api, self._dset, writable, self._observer.sources.lws.note)
            snapshot = self._executor.complete(snapshot, self._turns.of(snapshot.key))
            decision = decide(self._wanted, snapshot, self._store.record, self._clock.now())
            self._executor.execute(decision.actions, snapshot)
        except Stale as conflict:
            return Outcome(reason=Reason.CONFLICT, message=f"retrying after a conflict: {conflict}")
        return decision.outcome

    def _restore_autoscalers(self) -> None:
        if self._store.record.targets or any(role.replicas is None for role in self._dset.roles):
            autoscalers.restore(self._api, self._dset, self._observer.snapshot().lws)

    def leave_held(self, error: Exception) -> None:
        """Tidies up, as far as the cluster still answers. The next run does whatever this cannot."""
        with suppress(ClusterError):
            self._restore_autoscalers()
        if isinstance(error, ClusterError):
            with suppress(ClusterError):
                self._publisher.ended(
                    self._observer.snapshot, Outcome(reason=Reason.FAILED, message=str(error))
                )
