"""Runs `apply` as an Argo CD Job: the hook, the background Job, or its watcher."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.argocd.background import Background
from kubectl_lws.cluster.argocd.hook import Hook
from kubectl_lws.cluster.argocd.job import OwnJob, find_job
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.pod import owners
from kubectl_lws.cluster.pod.health import Health, Status, while_driven
from kubectl_lws.cluster.pod.watcher import Watcher, has_request
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import Attempt, is_rejected
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj


class JobRun(NamedTuple):
    api: Api
    dset: DisaggregatedSet
    # Applies the set in the given mode, and returns the exit code, which is 0 unless a signal stopped it.
    drive: Callable[[Mode], int]
    say: Callable[[str], None]
    # The hash of the input that a background Job was made for.
    input_hash: str | None = None

    def find_job(self) -> OwnJob:
        name = (keys.background_job_name if self.input_hash else keys.job_name)(self.dset.name)
        # A report is never worth holding up the rollout.
        impatient = self.api.variant(patience=2, timeout=10)
        return find_job(impatient, self.dset.namespace, name, self.input_hash)

    def background(self) -> Background:
        mode = Background(self.api, Key(namespace=self.dset.namespace, name=self.dset.name))
        if mode.input_hash != self.input_hash:
            raise ClusterError("a newer sync has replaced this Job's input")
        return mode

    def claim(self) -> None:
        def attempt() -> None:
            snapshot = Observer(self.api, self.dset.namespace, self.dset.name).snapshot()
            mode = self.background()
            owners.claim(self.api, self.dset, snapshot, mode.rbac_owners, mode.tracked)

        self.api.despite_conflicts(attempt)

    def warn_on_error(self, step: Callable[[], object]) -> None:
        try:
            step()
        except ClusterError as error:
            self.say(f"warning: {self.dset.name}: {error}")


class Reporting:
    """Copies a running driver's progress to its Job, where Argo CD shows it."""

    def __init__(self, run: JobRun, job: OwnJob, *, watched: bool = False) -> None:
        self._run, self._job, self._watched, self._warned = run, job, watched, ""
        # Whether the driver has passed the preflight checks.
        self.begun = False

    def start(self) -> None:
        starting = Health(status=Status.PROGRESSING, message=f"checking revision {self._run.dset.revision}")
        self._report(starting)

    def update(self, summary: Summary, outcome: Outcome) -> None:
        self.begun = True
        if outcome.reason is not Reason.RETRYING:
            self._report(while_driven(summary))

    def _report(self, health: Health) -> None:
        try:
            if not self._run.input_hash:
                self._job.extend_deadline()
                # Any other health could end the sync while the hook is still rolling back.
                health = health._replace(status=Status.PROGRESSING)
            self._job.report(health, watched=self._watched)
        except ClusterError as error:
            if self._warned != (warning := f"warning: cannot update the Job that Argo CD shows: {error}"):
                self._warned = warning
                self._run.say(warning)


class _ReportingHook(Hook):
    def __init__(self, reporting: Reporting) -> None:
        self._reporting = reporting

    def report_progress(self, summary: Summary, outcome: Outcome) -> None:
        self._reporting.update(summary, outcome)


class _ReportingBackground(Background):
    def __init__(self, run: JobRun, reporting: Reporting) -> None:
        super().__init__(run.api, Key(namespace=run.dset.namespace, name=run.dset.name))
        self._run, self._reporting, self._claimed = run, reporting, False

    def report_progress(self, summary: Summary, outcome: Outcome) -> None:
        self._reporting.update(summary, outcome)
        # On a first rollout, the record and the Lease exist only now, and need their owners.
        if not self._claimed and outcome.counts:
            self._claimed = True
            self._run.warn_on_error(self._run.claim)


def run_hook(run: JobRun) -> int:
    api, dset, reporting = run.api, run.dset, None
    # `apply --hook` also runs where there is no Job.
    with suppress(ClusterError):
        reporting = Reporting(run, run.find_job())
        reporting.start()

    def release() -> None:
        owners.release(api, dset, Observer(api, dset.namespace, dset.name).snapshot())

    if (code := run.drive(_ReportingHook(reporting) if reporting else Hook())) == 0:
        run.warn_on_error(lambda: api.despite_conflicts(release))
    return code


def drive_in_background(run: JobRun, reporting: Reporting, attempt: Attempt = Attempt.AUTOMATIC) -> int:
    # This comes first, since a sync may be about to prune objects that have no owner yet.
    run.claim()
    mode = _ReportingBackground(run, reporting)
    mode.attempt = attempt
    if (code := run.drive(mode)) == 0:
        run.warn_on_error(run.claim)
    return code


def run_background(run: JobRun, watcher: Obj | None) -> int:
    job = run.find_job()
    reporting = Reporting(run, job)
    reporting.start()

    def start_watcher() -> None:
        if watcher and job.refresh():
            job.start_watcher(watcher)

    try:
        code = drive_in_background(run, reporting)
    except (ClusterError, InputError) as error:
        # In this order, since failing the Job stops this pod.
        run.warn_on_error(start_watcher)
        with suppress(ClusterError):
            job.fail(str(error), begun=reporting.begun)
        raise
    if code == 0:
        run.warn_on_error(start_watcher)
    return code


class _WatchedJob:
    """The finished Job, on which the watcher reports health and looks for the action `retry`. The LWS cannot
    carry the health: Argo CD does not apply them, and so leaves them out of the app's."""

    bring_back = "sync to bring it back"
    # In case someone has deleted an owner.
    owners_seconds: float = 300

    def __init__(self, run: JobRun) -> None:
        self._run, self._job, self._begun = run, run.find_job(), False

    @property
    def failure(self) -> str:
        return self._job.failure

    def needs_driver(self, snapshot: Snapshot) -> bool:
        record, dset = snapshot.record(), self._run.dset
        # A rollout that a person started with another input is not ours to finish or to undo.
        ours = bool(record.history) and record.history[-1].manifests == dset.resolved()
        under_way = ours and not record.finished and record.phase != Phase.FAILED
        going_back = record.rejection and not record.rejection.settled and is_rejected(record, dset)
        never_began = self._job.failed_to_begin and not self._begun
        due = has_request(snapshot) or under_way or going_back or never_began
        return bool(due) and not holder(snapshot.lease, snapshot.at)

    def exists(self) -> bool:
        return self._job.refresh()

    def take_retry(self) -> bool:
        return self._job.take_retry()

    def drive(self, attempt: Attempt) -> None:
        reporting = Reporting(self._run, self._job, watched=True)
        try:
            drive_in_background(self._run, reporting, attempt)
        finally:
            self._begun |= reporting.begun

    def keep_owners(self) -> None:
        self._run.warn_on_error(self._run.claim)

    def report(self, health: Health, snapshot: Snapshot) -> None:
        self._job.report(health, watched=True)


def run_watcher(run: JobRun) -> None:
    Watcher(run.api, run.dset, _WatchedJob(run), run.say).watch()
