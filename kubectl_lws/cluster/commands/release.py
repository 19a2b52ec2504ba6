"""One set's release from end to end: forward, and if it is rejected, back to the stable revision."""

from contextlib import suppress
from typing import Self

from kubectl_lws import keys
from kubectl_lws.cluster.commands.changed_configs import changed_configs
from kubectl_lws.cluster.commands.preparation import Invocation, Work, prepare, work_of
from kubectl_lws.cluster.commands.way_back import at_stable_sizes, way_back
from kubectl_lws.cluster.driver.loop import HELD, NoRoom, RolloutFailed, TurnAround
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.driver.run import for_cleanup, run_driver
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import Lease, SetDeleted, Superseded
from kubectl_lws.cluster.state.record import Phase, Record, Rejection
from kubectl_lws.cluster.state.rejection import Attempt, has_way_back, is_rejected, settle, stands
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.write.passthrough import apply_objects
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.render.core import Rendering


class Release:
    """Used in a `with` block. It takes the set's Lease once, and never drives again after losing it."""

    def __init__(self, api: Api, watches: Watches, key: Key, run: Invocation, turns: Turns) -> None:
        self._api, self._watches, self._key, self._run, self._turns = api, watches, key, run, turns
        self._lease = Lease(api, key, run.started)
        self.observer = Observer(api, key.namespace, key.name, watches)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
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
                if record.stable and stands(record, work.dset, attempt):
                    retry = f"`kubectl lws rollout retry {key.name}`"
                    raise ClusterError(
                        f"{self.go_back().message}. Fix or revert the set, or try it again with {retry}"
                    )
                return self._drive(work, attempt)
            except TurnAround:
                pass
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
            raise TurnAround
        words = rejection_words(rejection)
        if not rejection.settled:
            self._run.say(f"{self._key.name}: {words}; going back to revision {stable.revision}")
        rendering = way_back(snapshot, stable, todays_budgets=True)
        work = self._prepared(rendering, rejection)
        for warning in changed_configs(self._api, work.dset, stable) if has_way_back(record) else ():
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
        return outcome._replace(message=f"{words}; rolled back to revision {stable.revision}")

    def _prepared(self, rendering: Rendering, rejection: Rejection) -> Work:
        try:
            [work] = prepare(self._api, work_of(rendering, self._run.mode), [], self._run)
        except (ClusterError, InputError) as error:
            if isinstance(error, NoAnswer) or (isinstance(error, ApiError) and error.status >= 429):
                raise
            message = f"{rejection_words(rejection)}, and going back is refused: {error}. {HELD}"

            def edit(record: Record) -> Record:
                due = record.rejection == rejection and has_way_back(record)
                return edits.set_phase(settle(record), Phase.FAILED, message) if due else record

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
        api, run, review = self._api, self._run, work.review
        wanted = rendered_set(work.dset, work.objects, run.mode.owner(api, work.dset))._replace(
            answers=review.answers,
            spared=frozenset(review.spared),
            rewritten=frozenset(review.rewritten),
            rejection=rejection,
            can_shrink=can_shrink,
        )
        return run_driver(
            api,
            self._watches,
            wanted,
            mode=run.mode,
            attempt=attempt,
            lease=self._lease,
            listener=self._listen,
            warn=self._warn,
            turns=self._turns,
            # Autoscalers go in last, since they point at LWS that the rollout has yet to make.
            before_end=lambda api: apply_objects(api, work.autoscalers, run.namespace),
        )

    def _record(self) -> Record:
        return self.observer.snapshot().record()

    def _listen(self, summary: Summary, outcome: Outcome) -> None:
        self._run.listener(summary, outcome)
        self._run.mode.report_progress(self._api, summary, outcome)

    def _warn(self, text: str) -> None:
        self._run.say(f"warning: {self._key.name}: {text}")
