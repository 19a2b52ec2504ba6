"""The driver's loop for one set: observe, plan, write, and wait. All that it knows comes from the cluster,
so it can be killed at any point and run again."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster import autoscaling
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.deadline import Deadline, pod_health
from kubectl_lws.cluster.gangs import Gangs
from kubectl_lws.cluster.journal import Journal
from kubectl_lws.cluster.kube.api import Api, Interrupted, Stale, despite_conflicts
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
        if targets:
            autoscaling.suspend(
                self.api, self.dset, {m.name: m.role for m in fleet.members if m.role in targets}
            )

    def _loop(self) -> Outcome:
        deadline = Deadline(
            self.dset.options.progress_deadline, self.journal.record.failure, in_hook=self.in_hook
        )
        announced = False
        while not self.stop.is_set():
            started = time.monotonic()
            self.observer.changed.clear()
            # Asked first: a watch that recovers in between would vouch for a stale snapshot.
            trouble, snapshot = self.observer.trouble, self.observer.snapshot()
            outcome = Outcome(PROGRESSING, trouble) if trouble else self._pass(snapshot)
            if outcome.phase in (COMPLETE, PINNED):
                return outcome
            if outcome.moved and not announced:
                announced = True
                self.journal.event(snapshot, "RolloutStarted", self.writer.moving[keys.MESSAGE])
            if cause := deadline.verdict(snapshot, outcome):
                details = "; ".join(filter(None, (outcome.reason, pod_faults(snapshot))))
                raise ClusterError(
                    f"{cause}: {details}. The rollout is held; apply a fixed manifest or the old one"
                )
            if not outcome.wrote:
                self._publish_wait(snapshot, outcome)
                # Resting as long as a pass took gathers a burst of pod events into one pass.
                self.stop.wait(min(max(time.monotonic() - started, 0.03), 1))
                self.observer.changed.wait(0.5)
        raise Interrupted

    def _pass(self, snapshot: Snapshot) -> Outcome:
        if snapshot.upstream:
            raise ClusterError(f"a DisaggregatedSet {self.dset.name} has appeared in the cluster; delete it")
        try:
            self.lease.keep(snapshot.lease)
            self.journal.follow(snapshot)
            return self.reconciler.run(snapshot)
        except Stale as conflict:
            return Outcome(PROGRESSING, f"retrying after a conflict: {conflict}")

    def _publish_wait(self, snapshot: Snapshot, outcome: Outcome) -> None:
        """Only a lasting reason is written to the cluster, and only from a pass that got through."""
        lasting = outcome.phase == PAUSED or outcome.reason.startswith(BLOCKED)
        if outcome.score:
            with suppress(Stale):
                self.journal.mark(
                    snapshot, outcome.phase, outcome.reason if lasting else self.writer.moving[keys.MESSAGE]
                )
        self.listener(summarise(snapshot, self.journal.record, self.dset), outcome.reason)

    def _mark(self, phase: str, message: str) -> None:
        def attempt() -> None:
            snapshot = self.observer.snapshot()
            self.journal.mark(snapshot, phase, message, pod_health(snapshot) if phase == FAILED else None)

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
