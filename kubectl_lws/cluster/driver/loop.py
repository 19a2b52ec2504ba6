"""The driver's loop for one set. All that it knows comes from the cluster, so it can be killed at any point
and run again."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace

from kubectl_lws.cluster.driver.actions import Decision, RecordRequest
from kubectl_lws.cluster.driver.crash_logs import CrashLogs
from kubectl_lws.cluster.driver.decide import decide
from kubectl_lws.cluster.driver.execute import Executor
from kubectl_lws.cluster.driver.freshness import Freshness, StaleSnapshot
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener, Publisher
from kubectl_lws.cluster.driver.rendered import RenderedSet, without_spare_limit
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.gates.failures import FailureLimit
from kubectl_lws.cluster.gates.gate import Failure, FailureReason, Gate, RecordedFailures
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted, Stale
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.pulls import Pulls
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.edits import Steering, has_completed, note_sizes, with_budgets
from kubectl_lws.cluster.state.lease import Lease, SetDeleted
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.rejection import Attempt, can_roll_back, is_refused, reject, settle
from kubectl_lws.cluster.status.causes import (
    cause_words,
    failing_pods,
    group_faults,
    pod_faults,
    room_faults,
    stuck_pods,
)
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.cluster.write.budgets import sync_budgets
from kubectl_lws.cluster.write.external_replicas import protect_replicas
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.options import ROLLBACK
from kubectl_lws.text import command, joined

HELD = "The rollout is held; apply a fixed manifest or the old one"
_NOT_REJECTED = (
    "That is no evidence against the release, so the rollout is held and not rolled back; "
    "go on with {retry}, or go back with {abort}"
)
# The set is read directly at least this often, and more often while a group's trouble may have to be counted.
_REFRESH_SECONDS, _TROUBLED_REFRESH_SECONDS = 60, 10
# Beyond so many in a row, the loop rests even after a write, so that it can never flood the API server.
_MOST_WRITING_PASSES = 100


class RolloutFailed(ClusterError):
    """A gate has ended the rollout."""

    def __init__(self, failure: Failure, advice: str = HELD, *, by_cluster: bool = False) -> None:
        """`by_cluster` says that the driver could not read or write, so that the pods are not to blame."""
        super().__init__(f"{failure.message}. {advice}")
        self.failure, self.by_cluster = failure, by_cluster


class DirectionChanged(Exception):
    """The record now asks for the other direction: back from a rejected release, or on to it again."""


class Rescaled(Exception):
    """`kubectl lws scale` has changed the set as last applied."""


class NoRoom(Exception):
    """The way back does not fit at these sizes."""


class Driver:
    def __init__(
        self,
        api: Api,
        observer: Observer,
        wanted: RenderedSet,
        *,
        mode: Mode,
        lease: Lease,
        freshness: Freshness,
        deadline: Deadline,
        listener: Listener,
        say: Callable[[str], None],
        warn: Callable[[str], None],
        turns: Turns,
    ) -> None:
        """`lease` is held already, and `api` checks it and `freshness` before every write."""
        self._dset = wanted.dset
        self._api, self._clock, self._observer, self._wanted = api, api.clock, observer, wanted
        self._mode, self._lease, self._deadline, self._turns = mode, lease, deadline, turns
        self._freshness, self._pulls, self._warn = freshness, Pulls(api, warn), warn
        self._crash_logs = CrashLogs(api, wanted.dset, say, warn)
        freshness.read()
        self._executor = Executor(api, observer, wanted, mode, warn)
        self._store, self._autoscaling = self._executor.store, self._executor.autoscaling
        self._publisher = Publisher(api, wanted, self._store, self._executor.lws, listener, warn)

    def roll(self, attempt: Attempt, before_end: Callable[[Api], None]) -> Outcome:
        """Returns once the set is complete or pinned. `before_end` runs before that is published."""
        self._begin(attempt)
        if self._mode.applies_budgets:
            sync_budgets(self._api, self._dset, self._warn)
        outcome = self._loop()
        self._executor.pull_pods.clear()
        self._autoscaling.release(keep_canary=False)
        before_end(self._api)
        if outcome.reason is Reason.PINNED:
            self._autoscaling.keep_pinned_canary(self._observer.snapshot())
        self._publisher.ended(self._observer.snapshot, outcome)
        return outcome

    def _begin(self, attempt: Attempt) -> None:
        dset, going_back, snapshot = self._dset, self._wanted.rejection, self._observer.snapshot()
        if sizes := self._autoscaling.lost_sizes(snapshot):
            self._store.edit(lambda record: note_sizes(record, sizes))
        start = start_of(dset, snapshot, self._store.record, self._clock.now(), attempt)

        def edit(record: Record) -> Record:
            if going_back:
                # A driver of the first release drops the rejection until it learns that we have taken over.
                lost = can_roll_back(record) and record.history[-1].revision == going_back.revision
                rejection = record.rejection or (going_back if lost else None)
                return start(replace(record, rejection=rejection)) if rejection else record
            if is_refused(record, dset, attempt):
                return record
            return self._mode.note_begun(replace(start(record), rejection=None))

        self._store.edit(edit)
        record = self._store.record
        if (going_back and not record.rejection) or (not going_back and record.rejection and record.stable):
            raise DirectionChanged
        self._executor.pull_pods.clear()
        self._autoscaling.begin(snapshot)

    def _loop(self) -> Outcome:
        clock, stop, changed = self._clock, self._api.stop, self._observer.changed
        limit = FailureLimit(self._dset, self._store, self._pulls)
        gates: list[Gate] = [RecordedFailures(), limit, *self._mode.gates(self._store.record), self._deadline]
        # With many sets in one process, passes that find nothing new would otherwise use a whole core.
        idle = min(max(0.5, len(self._observer.watches.sources) / 50), 4)
        writing_passes = 0
        while not stop.is_set():
            started = clock.monotonic()
            changed.clear()
            # In this order: a watch that recovers between the two would make a stale snapshot look sound.
            trouble, snapshot = self._observer.trouble, self._freshness.cached()
            if trouble:
                outcome = Outcome(reason=Reason.WATCH_BROKEN, message=trouble)
            else:
                snapshot, outcome = self._pass(snapshot)
            snapshot = self._executor.remembering(snapshot)
            self._turns.report(snapshot.key, outcome, clock.monotonic())
            self._publisher.passed(snapshot, outcome)
            self._crash_logs.follow(snapshot)
            if outcome.finished:
                return outcome
            for gate in gates:
                if failure := gate.judge(snapshot, outcome, clock.monotonic()):
                    self._crash_logs.explain(failure.reason, failure.message, snapshot)
                    raise self._failed(failure, snapshot, outcome)
            left, is_near = self._deadline.time_left(started), self._deadline.is_near(started)
            self._lease.deadline = snapshot.at + left if is_near else 0
            writing_passes = writing_passes + 1 if outcome.wrote else 0
            if not outcome.wrote or writing_passes > _MOST_WRITING_PASSES:
                self._publisher.waiting(snapshot, outcome)
                # Resting as long as a pass took gathers a burst of pod events into one pass.
                clock.wait(min(max(clock.monotonic() - started, 0.03), 1), until=stop)
                clock.wait(idle, until=changed)
        raise Interrupted

    def _pass(self, snapshot: Snapshot) -> tuple[Snapshot, Outcome]:
        """Returns the snapshot that it acted on, which may be newer than the one that it was given."""
        try:
            self._lease.keep(snapshot.lease)
            if self._is_refresh_due():
                snapshot = self._freshness.read()
            snapshot, decision = self._decide(snapshot)
            if decision.needs_fresh_snapshot and snapshot.cached:
                snapshot, decision = self._decide(self._freshness.read())
            self._autoscaling.take_turns(snapshot, decision)
            with self._freshness.enforced() if decision.needs_fresh_snapshot else nullcontext():
                notices = self._executor.execute(decision.actions, snapshot)
        except (Stale, StaleSnapshot) as conflict:
            return snapshot, Outcome(reason=Reason.CONFLICT, message=f"retrying after a conflict: {conflict}")
        if RecordRequest(request=Steering.RETRY) in decision.actions:
            raise DirectionChanged
        # After a measurement, the decision's own words are out of date.
        outcome = decision.outcome._replace(reason=Reason.WROTE) if notices else decision.outcome
        outcome = outcome._replace(notices=(*outcome.notices, *notices))
        return snapshot, self._make_room(outcome) if outcome.reason is Reason.SHORT_OF_ROOM else outcome

    def _is_refresh_due(self) -> bool:
        interval = _TROUBLED_REFRESH_SECONDS if self._store.record.failures else _REFRESH_SECONDS
        expired = self._deadline.expired(self._clock.monotonic())
        return self._freshness.age > interval or self._executor.needs_fresh_snapshot or bool(expired)

    def _decide(self, snapshot: Snapshot) -> tuple[Snapshot, Decision]:
        if snapshot.upstream:
            raise ClusterError(f"a DisaggregatedSet {self._dset.name} has appeared in the cluster; delete it")
        self._store.follow(snapshot.state)
        self._store.restore(snapshot.state)
        static = (role for role in self._dset.roles if role.replicas is not None)
        if any(self._store.record.asked.get(role.name, role.replicas) != role.replicas for role in static):
            raise Rescaled
        self._autoscaling.follow(snapshot)
        writable = (live for live in snapshot.lws.values() if live.name not in self._wanted.spared)
        protect_replicas(self._api, self._dset, writable, self._observer.sources.lws.note)
        snapshot = self._executor.complete(snapshot, self._turns.of(snapshot.key))
        wanted = self._wanted._replace(dset=with_budgets(self._wanted.dset, self._store.record.budgets))
        return snapshot, decide(wanted, snapshot, self._store.record, self._clock.now())

    def _make_room(self, outcome: Outcome) -> Outcome:
        """A way back that has no room gives up `spare-gpus` first, and then today's sizes."""
        dset = self._wanted.dset
        if dset.options.spare_gpus is not None and has_completed(self._store.record, dset):
            self._wanted = self._wanted._replace(dset=without_spare_limit(dset))
            message = (
                f"spare-gpus {dset.options.spare_gpus} is not applied, since the way back has no room with it"
            )
            notice = Notice(reason="RuleWaived", message=message)
            return outcome._replace(reason=Reason.WROTE, notices=(*outcome.notices, notice))
        if self._wanted.can_shrink and outcome.blocked:
            raise NoRoom
        return outcome

    def _failed(self, failure: Failure, snapshot: Snapshot, outcome: Outcome) -> RolloutFailed:
        details = []
        if failure.reason is FailureReason.GROUP:
            details = [cause_words(failing_pods(snapshot))]
        elif failure.reason not in (FailureReason.CHECK, FailureReason.ABORT):
            room = [] if outcome.meaning.no_move else room_faults(snapshot)
            details = [
                outcome.message,
                cause_words(stuck_pods(snapshot)),
                pod_faults(snapshot) or cause_words(room),
                cause_words(group_faults(self._store.record, snapshot)),
            ]
        failure = failure.with_details(joined(*details))
        if not outcome.counts and failure.reason is FailureReason.STALLED:
            return RolloutFailed(failure, by_cluster=True)
        if self._wanted.rejection:
            self._store.edit(settle)
            return RolloutFailed(failure._replace(message=f"going back failed too: {failure.message}"))
        if failure.reason is not FailureReason.ABORT and self._dset.options.on_failure != ROLLBACK:
            return RolloutFailed(failure)
        if not self._store.record.stable:
            return RolloutFailed(failure, f"There is no stable revision to go back to. {HELD}")
        if not can_roll_back(self._store.record):
            return RolloutFailed(failure)
        if not failure.reason.blames_release:
            retry, abort = command("rollout retry", snapshot), command("rollout abort", snapshot)
            return RolloutFailed(failure, _NOT_REJECTED.format(retry=retry, abort=abort))
        self._store.edit(lambda record: reject(record, failure.message, snapshot.at))
        return RolloutFailed(failure, "Going back to the stable revision")

    def tidy_up(self, error: Exception) -> None:
        """However the run has ended, the autoscalers must work without it, and no pull pod may stay."""
        record = self._store.record
        failure = error.failure if isinstance(error, RolloutFailed) and not error.by_cluster else None
        known_bad = failure and failure.reason in (FailureReason.CHECK, FailureReason.GROUP)
        # Restored, an autoscaler would remove a paused canary, or grow a release that is known to be bad.
        rests = record.thawed or record.phase == Phase.PAUSED or record.rejection or known_bad
        with suppress(ClusterError):
            self._autoscaling.release(keep_canary=bool(rests) and not isinstance(error, SetDeleted))
        with suppress(ClusterError):
            self._executor.pull_pods.clear()

    def leave_held(self, error: Exception) -> None:
        """Says why the run has ended, as far as the cluster still answers."""
        failure = isinstance(error, RolloutFailed) and not error.by_cluster
        if not isinstance(error, Interrupted):
            message = str(error) if isinstance(error, ClusterError) else unexpected(error)
            with suppress(ClusterError):
                reason = Reason.FAILED if failure else Reason.ERROR
                self._publisher.ended(self._observer.snapshot, Outcome(reason=reason, message=message))


def unexpected(error: BaseException) -> str:
    return f"kubectl-lws has a bug, and stopped with {type(error).__name__}: {error}"
