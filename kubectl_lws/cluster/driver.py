"""The driver's loop for one set: observe, plan, write, and wait. All that it knows comes from the cluster,
so it can be killed at any point and run again."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from kubectl_lws.cluster import autoscaling
from kubectl_lws.cluster.api import Api, Interrupted, Stale, despite_conflicts
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.gangs import Gangs
from kubectl_lws.cluster.journal import Journal
from kubectl_lws.cluster.lease import Lease, Superseded
from kubectl_lws.cluster.mover import Mover
from kubectl_lws.cluster.observer import Observer, Snapshot
from kubectl_lws.cluster.reconcile import Outcome, Reconciler
from kubectl_lws.cluster.record import COMPLETE, FAILED, PAUSED, PINNED, PROGRESSING
from kubectl_lws.cluster.status import BLOCKED, Summary, pod_faults, summarise
from kubectl_lws.cluster.writes import LwsWriter
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.cohorts import cohorts_of
from kubectl_lws.rollout.state import total
from kubectl_lws.text import duration

Listener = Callable[[Summary, str], None]


class Driver:
    # How long a request is retried: during the rollout, and while stopping.
    OUTAGE_SECONDS = 600.0
    FAREWELL_SECONDS = 10.0

    def __init__(
        self, api: Api, dset: DisaggregatedSet, rendered: list[Obj], lease: Lease, listener: Listener
    ) -> None:
        """`lease` is held already. Its owner is set when the driver runs as an Argo CD hook."""
        self.dset, self.lease, self.listener, self.stop = dset, lease, listener, api.stop
        self.in_hook = lease.owner is not None
        self.api = api.variant(before_write=lease.check, patience=self.OUTAGE_SECONDS)
        self.observer = Observer(self.api, dset.namespace, dset.name)
        self.writer = LwsWriter(self.api, dset, lease.owner, self.observer.lws.note)
        self.journal = Journal(self.writer, self.observer)
        mover = Mover(dset, rendered, self.writer, Gangs(self.api, dset, lease.owner))
        self.reconciler = Reconciler(rendered, mover, self.journal)
        self.progressed = time.monotonic()
        self.best: tuple[int, ...] = ()
        self.retrying = False

    def run(self, finally_apply: Callable[[Api], None]) -> str:
        """Returns how the rollout ended, or raises ClusterError with the rollout held."""
        with self.observer:
            try:
                self._begin()
                outcome = self._loop()
                self._restore_autoscalers()
                finally_apply(self.api)
                self._mark(outcome.phase, outcome.reason)
            except Superseded:
                raise
            except (ClusterError, Interrupted) as error:
                self._leave_held(error)
                raise
        return outcome.reason

    def _begin(self) -> None:
        snapshot = self.observer.snapshot()
        fleet = fleet_of(self.dset, snapshot, self.journal.record)
        moving = {
            role.name
            for cohort in cohorts_of(self.dset, fleet)
            if any(total(r.old) > r.keep for r in cohort.state.roles)
            or any(m.initial is not None for m in fleet.members)
            for role in cohort.state.roles
        }
        targets = {name: size for name, size in fleet.targets.items() if name in moving}
        self.journal.begin(fleet, targets)
        # Argo CD retries a failed sync, and a revert waits for every retry.
        self.retrying = self.in_hook and bool(self.journal.record.failure)
        if targets:
            autoscaling.suspend(
                self.api, self.dset, {m.name: m.role for m in fleet.members if m.role in targets}
            )

    def _loop(self) -> Outcome:
        announced = False
        while True:
            if self.stop.is_set():
                raise Interrupted
            started = time.monotonic()
            self.observer.changed.clear()
            snapshot = self.observer.snapshot()
            try:
                outcome = self._pass(snapshot)
            except Stale as conflict:
                outcome = Outcome(PROGRESSING, f"retrying after a conflict: {conflict}")
                self.retrying = False
            if outcome.phase in (COMPLETE, PINNED):
                return outcome
            if outcome.moved and not announced:
                announced = True
                self.journal.event(
                    self.observer.snapshot(), "RolloutStarted", f"rolling out revision {self.dset.revision}"
                )
            self._check_progress(snapshot, outcome)
            if not outcome.wrote:
                self.listener(summarise(snapshot, self.journal.record, self.dset), outcome.reason)
                # Resting as long as a pass took gathers a burst of pod events into one pass.
                self.stop.wait(min(max(time.monotonic() - started, 0.03), 1))
                self.observer.changed.wait(0.5)

    def _pass(self, snapshot: Snapshot) -> Outcome:
        self.lease.keep(snapshot.lease)
        if trouble := self.observer.trouble:
            self.retrying = False
            return Outcome(PROGRESSING, trouble)
        if snapshot.upstream:
            raise ClusterError(f"a DisaggregatedSet {self.dset.name} has appeared in the cluster; delete it")
        self.journal.follow(snapshot)
        outcome = self.reconciler.run(snapshot)
        if (
            outcome.phase in (PROGRESSING, PAUSED)
            and not outcome.wrote
            and not self._hopeless(snapshot, outcome)
        ):
            lasting = outcome.phase == PAUSED or outcome.reason.startswith(BLOCKED)
            self.journal.mark(
                snapshot,
                outcome.phase,
                outcome.reason if lasting else f"rolling out revision {self.dset.revision}",
            )
        return outcome

    def _health(self, snapshot: Snapshot) -> dict[str, int]:
        pods = [pod for live in snapshot.lws.values() for pod in live.pods]
        return {
            "readyPods": sum(pod.ready for pod in pods),
            "troubledPods": sum(bool(pod.trouble) for pod in pods),
        }

    def _hopeless(self, snapshot: Snapshot, outcome: Outcome) -> bool:
        """Whether this is a retry of a recorded failure, from which no pod has recovered."""
        if not self.retrying or outcome.wrote or outcome.planned:
            return False
        then, now = self.journal.record.failure, self._health(snapshot)
        return now["readyPods"] <= then.get("readyPods", 0) and now["troubledPods"] >= then.get(
            "troubledPods", 0
        )

    def _check_progress(self, snapshot: Snapshot, outcome: Outcome) -> None:
        best = (
            tuple(map(max, self.best, outcome.score))
            if self.best and outcome.score
            else self.best or outcome.score
        )
        # Under Argo CD a pause by hand holds up every later commit, so there the clock keeps running.
        resting = outcome.planned or (outcome.phase == PAUSED and not self.in_hook)
        if outcome.moved:
            best, self.retrying = (), False
        if outcome.moved or resting or best != self.best:
            self.progressed = time.monotonic()
        self.best = best
        deadline = self.dset.options.progress_deadline
        if self._hopeless(snapshot, outcome):
            cause = "this rollout failed before, and its pods have not recovered"
        elif time.monotonic() - self.progressed > deadline:
            cause = f"no progress for {duration(deadline)}"
        else:
            self.retrying &= outcome.wrote
            return
        details = "; ".join(filter(None, (outcome.reason, pod_faults(snapshot))))
        raise ClusterError(f"{cause}: {details}. The rollout is held; apply a fixed manifest or the old one")

    def _mark(self, phase: str, message: str) -> None:
        def attempt() -> None:
            snapshot = self.observer.snapshot()
            self.journal.mark(snapshot, phase, message, self._health(snapshot) if phase == FAILED else None)

        despite_conflicts(attempt)
        self.listener(
            summarise(self.observer.snapshot(), self.journal.record, self.dset),
            message if phase != FAILED else "failed",
        )

    def _restore_autoscalers(self) -> None:
        if self.journal.record.targets or any(role.replicas is None for role in self.dset.roles):
            autoscaling.restore(self.api, self.dset, self.observer.snapshot().lws)

    def _leave_held(self, error: Exception) -> None:
        """As far as the cluster still answers. The next run mends whatever this cannot."""
        self.api.stop, self.api.patience = threading.Event(), self.FAREWELL_SECONDS
        self.lease.use(self.api.variant(before_write=lambda: None))
        with suppress(ClusterError):
            self._restore_autoscalers()
        if isinstance(error, ClusterError):
            with suppress(ClusterError):
                self._mark(FAILED, str(error))
