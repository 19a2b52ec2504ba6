"""`rollout abort`: rejects the release that is under way, and returns to the stable revision."""

from functools import partial

from kubectl_lws.cluster.argocd.background import mode_by_hand
from kubectl_lws.cluster.commands.release import Invocation, ReleaseRun
from kubectl_lws.cluster.commands.rollback import budgets_for, rollback_set
from kubectl_lws.cluster.commands.together import run_together
from kubectl_lws.cluster.driver.loop import HELD, DirectionChanged
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import SetDeleted, Superseded, holder
from kubectl_lws.cluster.state.record import Budgets, Phase, Record
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import command

_NO_WAY_BACK = f"There is no stable revision to go back to. {HELD}"


def can_abort(record: Record) -> bool:
    """For `--all`."""
    is_release = bool(record.history) and record.stable is not record.history[-1]
    return record.phase != Phase.COMPLETE and (is_release or bool(record.rejection))


def abort(api: Api, snapshots: list[Snapshot], flags: dict[str, str], run: Invocation) -> list[str]:
    """The rejections are written first, so that running drivers go back even if this command is killed.

    `flags` are the budgets, by the names of their options.
    """
    budgets = {each.key: _budgets(each, flags) for each in snapshots}
    runs, refusals = dict[Key, Invocation](), list[str]()
    for snapshot in snapshots:
        try:
            own = run._replace(mode=mode_by_hand(api, snapshot))
            edit_record(api, snapshot.key, partial(_reject, api, snapshot.key, budgets[snapshot.key], own))
            runs[snapshot.key] = own
        except ClusterError as error:
            refusals += error.args
    for refusal in refusals if runs else ():
        run.say(f"error: {refusal}. The other sets go on")
    with Watches(api, list(runs)) as watches:
        turns = Turns(dict.fromkeys(runs, 0))
        jobs = {key: partial(_go_back, api, watches, key, own, turns) for key, own in runs.items()}
        lines = run_together(api, jobs, run)
    if refusals:
        raise ClusterError(*refusals)
    return lines


def _budgets(snapshot: Snapshot, flags: dict[str, str]) -> Budgets | None:
    if not (flags and (stable := snapshot.record().stable)):
        return None
    return budgets_for(rollback_set(snapshot, stable, todays_budgets=True), stable, flags)


def _reject(api: Api, key: Key, budgets: Budgets | None, run: Invocation, record: Record) -> Record:
    _check(record, key, run)
    record = edits.set_budgets(edits.steer(record, edits.Steering.ABORT, api.clock.now()), budgets)
    if record.stable:
        return record
    return edits.set_phase(record, Phase.FAILED, f"{edits.ABORTED}. {_NO_WAY_BACK}", now=api.clock.now())


def _go_back(api: Api, watches: Watches, key: Key, run: Invocation, turns: Turns) -> str:
    with ReleaseRun(api, watches, key, run, turns) as release:
        try:
            if not release.observer.snapshot().record().stable:
                raise ClusterError(f"{edits.ABORTED}. {_NO_WAY_BACK}")
            try:
                return release.go_back().message
            except SetDeleted:
                raise
            except Superseded:
                # Argo CD's retry of the aborted Job goes back too.
                return _follow(api, release.observer, run)
        except DirectionChanged:
            raise Superseded("a retry or a newer apply has ended the abort") from None


def _check(record: Record, key: Key, run: Invocation) -> None:
    name = run.title(key)
    if record.rejection:
        return
    if record.phase == Phase.COMPLETE:
        raise ClusterError(f"{name} has no rollout to abort; go back with {command('rollout undo', key)}")
    if record.stable is record.history[-1]:
        cause = f"{name} is already on its way to the stable revision"
        raise ClusterError(f"{cause}; to stop it, use {command('rollout pause', key)}")
    if record.phase == Phase.PINNED and not run.mode.aborts_at_pin:
        cause = f"Argo CD has synced the pin of {name}, and would bring the canary back"
        stable = f" to revision {record.stable.revision}" if record.stable else ""
        raise ClusterError(f"{cause}; revert the commit in git{stable}, and remove the pin with it")


def _follow(api: Api, observer: Observer, run: Invocation) -> str:
    """Waits for the driver that took over, and returns the closing line once the fleet is back."""
    observer.refresh()
    while True:
        snapshot = observer.snapshot()
        if not (other := holder(snapshot.lease, snapshot.at)):
            # The Lease's watch may have fallen silent.
            snapshot = Observer(api, snapshot.namespace, snapshot.name).snapshot()
            other = holder(snapshot.lease, snapshot.at)
        record = snapshot.record()
        if not (record.rejection and record.stable):
            raise DirectionChanged
        if record.rejection.settled and record.phase == Phase.COMPLETE:
            return f"{rejection_words(record.rejection)}; rolled back to revision {record.stable.revision}"
        if not other:
            cause = (
                record.message if record.phase == Phase.FAILED else "the driver that took over has stopped"
            )
            raise ClusterError(f"{cause}; to go on, run the same command again")
        run.listener(
            summarise(snapshot, record), Outcome(reason=Reason.STARTING, message=f"{other} is rolling back")
        )
        if api.clock.wait(1, until=api.stop):
            raise Interrupted
