"""The watcher, which takes over when a background Job has ended.

Argo CD leaves the LWS out of the app's health, since it does not apply them, and an action can only annotate
its object. So the watcher keeps the health on the ended Job true, and runs the driver again for an action.
"""

from kubectl_lws import keys
from kubectl_lws.cluster.commands.argocd_job import Reporting, Run, drive_in_background
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import Attempt, is_rejected
from kubectl_lws.cluster.status.app_health import Health, Status, app_health
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.objects import annotations_of

# Between two looks at the set, however many pods change, and however few.
_LEAST_SECONDS, _MOST_SECONDS = 1, 5
# Between two checks of the owner references, one of which someone may have deleted.
_CLAIM_SECONDS = 300
# Before a driver that could not even begin is tried again.
_RETRY_SECONDS = 60


class Watcher:
    def __init__(self, run: Run) -> None:
        self._run, self._job = run, run.find_job()
        self._observer = Observer(run.api, run.dset.namespace, run.dset.name)
        # Why the last attempt at the set failed. None for as long as that attempt is the Job's.
        self._failure: str | None = None
        self._shown: Health | None = None
        self._next_drive = self._next_claim = 0.0
        self._claimed_phase, self._begun = "", False

    def watch(self) -> None:
        """Returns when it is told to stop, or its Job has gone."""
        api, changed = self._run.api, self._observer.changed
        with self._observer.watches:
            while not api.stop.is_set() and self._job.refresh():
                changed.clear()
                if not self._observer.trouble:
                    self._look()
                api.clock.wait(_LEAST_SECONDS, until=api.stop)
                for _ in range(_MOST_SECONDS):
                    if api.stop.is_set() or api.clock.wait(1, until=changed):
                        break

    def _look(self) -> None:
        run, now = self._run, self._run.api.clock.monotonic()
        if self._job.take_retry():
            self._drive(Attempt.RETRY)
            return
        if self._needs_driver() and now >= self._next_drive:
            self._observer.refresh()
            if self._needs_driver():
                self._drive(Attempt.AUTOMATIC)
                return
        snapshot = self._observer.snapshot()
        record = snapshot.record()
        if now >= self._next_claim or record.phase != self._claimed_phase:
            self._next_claim, self._claimed_phase = now + _CLAIM_SECONDS, record.phase
            run.warn_on_error(run.claim)
        failure = self._job.failure if self._failure is None else self._failure
        health = app_health(summarise(snapshot, record), run.dset, failure)
        if health.status is Status.HEALTHY:
            self._failure = ""
        self._job.report(health, watched=True)
        if health != self._shown:
            self._shown = health
            run.say(f"{run.dset.name}: {health.status}: {health.message}")

    def _needs_driver(self) -> bool:
        """For an action, a driver that was killed half way, or a Job that the cluster turned away."""
        snapshot = self._observer.snapshot()
        record = snapshot.record()
        requested = any(keys.REQUEST in annotations_of(live.obj) for live in snapshot.lws.values())
        under_way = not record.finished and record.phase != Phase.FAILED
        # Another input has replaced ours, so its rollout is not ours to finish or to undo.
        ours = not record.history or record.history[-1].manifests == self._run.dset.resolved()
        going_back = record.rejection and not record.rejection.settled and is_rejected(record, self._run.dset)
        abandoned = (under_way and ours) or bool(going_back)
        refused = self._job.failed_to_begin and not self._begun
        return (requested or abandoned or refused) and not holder(snapshot.lease, snapshot.at)

    def _drive(self, attempt: Attempt) -> None:
        run, self._failure = self._run, ""
        reporting = Reporting(run, self._job, watched=True)
        try:
            drive_in_background(run, reporting, attempt)
        except (ClusterError, InputError) as error:
            self._failure = str(error)
            run.say(f"error: {error}")
        self._begun |= reporting.begun
        if not run.api.stop.is_set():
            self._observer.refresh()
            self._observer.changed.set()
            if self._needs_driver():
                self._next_drive = run.api.clock.monotonic() + _RETRY_SECONDS
