"""One set's release from end to end: forward, and if it is rejected, back to the stable revision."""

from kubectl_lws.cluster.commands.changed_configs import changed_configs
from kubectl_lws.cluster.commands.preparation import Invocation, Work, prepare, work_of
from kubectl_lws.cluster.commands.way_back import way_back
from kubectl_lws.cluster.driver.loop import HELD, RolloutFailed, TurnAround
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.driver.run import run_driver
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import Superseded
from kubectl_lws.cluster.state.record import Phase, Record, Rejection
from kubectl_lws.cluster.state.rejection import Attempt, has_way_back, is_rejected, settle, stands
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.write.passthrough import apply_objects
from kubectl_lws.errors import ClusterError, InputError


class Release:
    def __init__(self, api: Api, watches: Watches, key: Key, run: Invocation, turns: Turns) -> None:
        self._api, self._watches, self._key, self._run, self._turns = api, watches, key, run, turns
        self.observer = Observer(api, key.namespace, key.name, watches)

    def deliver(self, work: Work) -> Outcome:
        """Raises unless the set ends complete or pinned, and so after a rollback too."""
        attempt = self._run.mode.attempt
        while True:
            record = self._record()
            try:
                if record.stable and stands(record, work.dset, attempt):
                    retry = f"`kubectl lws rollout retry {self._key.name}`"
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
                self.observer.catch_up()
                if (record := self._record()).rejection and is_rejected(record, work.dset):
                    raise Superseded(f"{rejection_words(record.rejection)}; {error}") from None
                raise
            # However it began, this run has had its one try.
            attempt = Attempt.AUTOMATIC

    def go_back(self) -> Outcome:
        snapshot = self.observer.snapshot()
        record = snapshot.record()
        if not (record.stable and record.rejection):
            raise TurnAround
        words, stable = rejection_words(record.rejection), record.stable
        if not record.rejection.settled:
            self._run.say(f"{self._key.name}: {words}; going back to revision {stable.revision}")
        try:
            work = work_of(way_back(snapshot, stable, todays_budgets=True), self._run.mode)
            [ready] = prepare(self._api, work, [], self._run)
        except (ClusterError, InputError) as error:
            if isinstance(error, NoAnswer) or (isinstance(error, ApiError) and error.status >= 429):
                raise
            raise self._stranded(f"{words}, and going back is refused: {error}. {HELD}") from None
        for warning in changed_configs(self._api, ready.dset, stable) if has_way_back(record) else ():
            self._warn(warning)
        try:
            outcome = self._drive(ready, Attempt.AUTOMATIC, record.rejection)
        except RolloutFailed as error:
            raise ClusterError(f"{words}; {error}") from None
        return outcome._replace(message=f"{words}; rolled back to revision {stable.revision}")

    def _stranded(self, message: str) -> ClusterError:
        def edit(record: Record) -> Record:
            return edits.set_phase(settle(record), Phase.FAILED, message) if has_way_back(record) else record

        edit_record(self._api, self._key, edit)
        return ClusterError(message)

    def _drive(self, work: Work, attempt: Attempt, going_back_from: Rejection | None = None) -> Outcome:
        api, run, review = self._api, self._run, work.review
        wanted = rendered_set(work.dset, work.objects, run.mode.owner(api, work.dset))._replace(
            answers=review.answers,
            spared=frozenset(review.spared),
            rewritten=frozenset(review.rewritten),
            rejection=going_back_from,
        )
        return run_driver(
            api,
            self._watches,
            wanted,
            mode=run.mode,
            attempt=attempt,
            started=run.started,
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
