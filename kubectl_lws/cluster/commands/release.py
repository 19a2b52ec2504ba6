"""One set's release from end to end: forward, and if it is rejected, back to the stable revision."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from kubectl_lws import keys
from kubectl_lws.cluster.commands.changed_configs import changed_configs
from kubectl_lws.cluster.commands.notify import Notifier
from kubectl_lws.cluster.commands.rollback import at_stable_sizes, rollback_set
from kubectl_lws.cluster.driver.loop import HELD, DirectionChanged, NoRoom, Rescaled, RolloutFailed
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener
from kubectl_lws.cluster.driver.run import for_cleanup, run_driver
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.preflight.checks import check_sets
from kubectl_lws.cluster.preflight.work import Work, work_of
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.state.lease import Lease, SetDeleted, Superseded
from kubectl_lws.cluster.state.record import Phase, Record, Rejection
from kubectl_lws.cluster.state.rejection import Attempt, can_roll_back, is_refused, is_rejected, settle
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.write.passthrough import apply_objects
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.render.core import Rendering
from kubectl_lws.text import Named, command


class Invocation(NamedTuple):
    # For the objects that name none.
    namespace: str
    # When the command started, by the local clock. Of two drivers for one set, the later one wins.
    started: float
    listener: Listener
    # Gets warnings and notes.
    say: Callable[[str], None]
    mode: Mode
    # Names a set in what is printed.
    title: Callable[[Named], str]
    # Has an entry for each notification, which is set once that is sent or given up.
    sending: list[threading.Event]


class ReleaseRun:
    """Used in a `with` block. It takes the set's Lease once, and never drives again after losing it."""

    def __init__(self, api: Api, watches: Watches, key: Key, run: Invocation, turns: Turns) -> None:
        self._api, self._watches, self._key, self._run, self._turns = api, watches, key, run, turns
        self._lease = Lease(api, key, run.started)
        self.observer = Observer(api, key.namespace, key.name, watches)
        self._notifier = Notifier(api, self._record(), run.sending, self._warn)
        # The set that is being driven.
        self._dset: DisaggregatedSet | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._dset and isinstance(error, ClusterError) and not isinstance(error, Superseded):
            self._notifier.failed(self._dset, str(error))
        self._turns.leave(self._key)
        self._lease.api = for_cleanup(self._api)
        with suppress(ClusterError):
            self._lease.release()

    def deliver(self, work: Work) -> Outcome:
        """Raises unless the set ends complete or pinned, and so after a rollback too."""
        attempt, key = self._run.mode.attempt, self._key
        if work.had_record and not self._api.get(CONFIG_MAPS, key.namespace, keys.state_name(key.name)):
            raise SetDeleted(key.name)
        while True:
            record = self._record()
            try:
                if record.stable and is_refused(record, work.dset, attempt):
                    retry = command("rollout retry", key)
                    raise ClusterError(
                        f"{self.go_back().message}. Fix or revert the set, or try it again with {retry}"
                    )
                return self._drive(work, attempt)
            except DirectionChanged:
                pass
            except Rescaled:
                snapshot = self.observer.snapshot()
                entry = snapshot.record().history[-1]
                scaled = work_of(rendering_of(snapshot.namespace, entry, entry.manifests), self._run.mode)[0]
                work = work._replace(dset=scaled.dset, objects=scaled.objects)
                self._say("going on at the size that `kubectl lws scale` has set")
            except RolloutFailed:
                if (rejection := self._record().rejection) is None or rejection.settled:
                    raise
            except Superseded as error:
                self.observer.refresh()
                if (record := self._record()).rejection and is_rejected(record, work.dset):
                    raise Superseded(f"{rejection_words(record.rejection)}; {error}") from None
                raise
            # However it began, this run has had its one try.
            attempt = Attempt.AUTOMATIC

    def go_back(self) -> Outcome:
        snapshot = self.observer.snapshot()
        record = snapshot.record()
        if not ((stable := record.stable) and (rejection := record.rejection)):
            raise DirectionChanged
        words = rejection_words(rejection)
        if not rejection.settled:
            self._say(f"{words}; going back to revision {stable.revision}")
        rendering = rollback_set(snapshot, stable, todays_budgets=True)
        work = self._prepared(rendering, rejection)
        for warning in changed_configs(self._api, work.dset, stable) if can_roll_back(record) else ():
            self._warn(warning)
        smaller = at_stable_sizes(snapshot, rendering, rejection)
        try:
            try:
                outcome = self._drive(work, Attempt.AUTOMATIC, rejection, can_shrink=smaller is not None)
            except NoRoom:
                self._warn(f"today's sizes do not fit, so revision {stable.revision} gets those that it had")
                self._edit(edits.limit_targets)
                outcome = self._drive(
                    self._prepared(smaller or rendering, rejection), Attempt.AUTOMATIC, rejection
                )
        except RolloutFailed as error:
            raise ClusterError(f"{words}; {error}") from None
        except Rescaled:
            return self.go_back()
        return outcome._replace(message=f"{words}; rolled back to revision {stable.revision}")

    def _prepared(self, rendering: Rendering, rejection: Rejection) -> Work:
        try:
            [work] = check_sets(self._api, work_of(rendering, self._run.mode), self._run.say, self._run.title)
        except (ClusterError, InputError) as error:
            if isinstance(error, NoAnswer) or (isinstance(error, ApiError) and error.status >= 429):
                raise
            message = f"{rejection_words(rejection)}, and going back is refused: {error}. {HELD}"

            def edit(record: Record) -> Record:
                due = record.rejection == rejection and can_roll_back(record)
                now = self._api.clock.now()
                return edits.set_phase(settle(record), Phase.FAILED, message, now=now) if due else record

            self._edit(edit)
            raise ClusterError(message) from None
        return work

    def _edit(self, edit: edits.Edit) -> None:
        self._lease.api = self._api
        guarded = self._api.variant(before_write=self._lease.check) if self._lease.held else self._api
        edit_record(guarded, self._key, edit)

    def _drive(
        self, work: Work, attempt: Attempt, rejection: Rejection | None = None, *, can_shrink: bool = False
    ) -> Outcome:
        api, run, self._dset = self._api, self._run, work.dset
        wanted = work.rendered(run.mode.owner(api, work.dset))._replace(
            rejection=rejection, can_shrink=can_shrink
        )
        return run_driver(
            api,
            self._watches,
            wanted,
            mode=run.mode,
            attempt=attempt,
            lease=self._lease,
            listener=self._listen,
            say=self._say,
            warn=self._warn,
            turns=self._turns,
            # Autoscalers go in last, since they point at LWS that the rollout has yet to make.
            before_end=lambda api: apply_objects(api, work.autoscalers, run.namespace),
        )

    def _record(self) -> Record:
        return self.observer.snapshot().record()

    def _listen(self, summary: Summary, outcome: Outcome) -> None:
        self._run.listener(summary, outcome)
        if self._dset:
            self._notifier.follow(self._dset, summary.record, outcome)
        self._run.mode.report_progress(summary, outcome)

    def _say(self, text: str) -> None:
        self._run.say(f"{self._run.title(self._key)}: {text}")

    def _warn(self, text: str) -> None:
        self._run.say(f"warning: {self._run.title(self._key)}: {text}")
