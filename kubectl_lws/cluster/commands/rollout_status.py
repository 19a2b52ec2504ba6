"""`rollout status`: follows a rollout without driving it, for a pipeline that waits for the result."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.commands.status import live_pace, no_such_set
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.appliers import in_cluster_driver
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.explain import counts, explanation, rejection_words
from kubectl_lws.cluster.status.summary import StatusReason, Summary, summarise
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import duration


class RolloutState(NamedTuple):
    text: str
    done: bool = False


def awaited_input(api: Api, snapshot: Snapshot) -> RolloutState | None:
    """While a driver in the cluster has yet to begin its newest input, the record is about an earlier one."""
    driver, known = in_cluster_driver(api, snapshot.key), snapshot.record().input
    if driver is None or driver.input_hash == known.begun:
        return None
    if driver.input_hash == known.refused:
        raise ClusterError(f"{snapshot.name}: its driver cannot begin: {known.cause}")
    look = f"kubectl describe pod -n {snapshot.namespace} -l {keys.DRIVER_OF}={snapshot.name}"
    return RolloutState(text=f"waiting for the driver's pod to begin; see `{look}`")


def rollout_state(snapshot: Snapshot, revision: str | None) -> RolloutState:
    """Raises if the rollout has failed. With `revision`, a set on any other revision counts as waiting."""
    if not snapshot.exists:
        if revision:
            return RolloutState(text=f"waiting for revision {revision} to be applied")
        raise no_such_set(snapshot.name, f"the namespace {snapshot.namespace}")
    summary = summarise(snapshot, snapshot.record())
    record = summary.record
    if record.rejection and revision in (None, record.rejection.revision):
        raise ClusterError(f"{snapshot.name}: {rejection_words(record.rejection)}")
    if revision and revision != (current := revision_of(summary)):
        return RolloutState(text=f"waiting for revision {revision} to be applied; the set is on {current}")
    if summary.verdict.reason is StatusReason.FAILED:
        raise ClusterError(f"{snapshot.name}: {record.message}")
    # The pods can be in place while a driver still has gates to pass or things to remove.
    if record.phase not in (Phase.PROGRESSING, Phase.PAUSED):
        if summary.available:
            return RolloutState(text=f"revision {revision_of(summary)} is rolled out", done=True)
        if summary.verdict.reason is StatusReason.PINNED:
            return RolloutState(text=summary.verdict.message, done=True)
    words = record.message if summary.available else explanation(summary, snapshot.at)
    return RolloutState(text=f"{counts(summary)}; {words}")


def revision_of(summary: Summary) -> str:
    last = summary.record.history[-1].revision if summary.record.history else ""
    own = list(dict.fromkeys(role.revision for role in summary.desired.roles.values()))
    return last if set(last.split(",")) == set(own) else ",".join(own)


def _pace_words(snapshot: Snapshot) -> str:
    pace = live_pace(summarise(snapshot, snapshot.record()))
    return pace.words(snapshot.at) if pace else ""


def wait_for_rollout(
    api: Api,
    observer: Observer,
    title: str,
    revision: str | None,
    timeout: float,
    show: Callable[[str, Callable[[], str]], None],
) -> str:
    """Returns the last line to print. A `timeout` of 0 waits for ever."""
    clock, seen, begun = api.clock, False, False
    end = clock.monotonic() + (timeout or math.inf)
    with observer.watches:
        while True:
            observer.changed.clear()
            trouble, snapshot = observer.trouble, observer.snapshot()
            awaited = (
                RolloutState(text=trouble) if trouble else None if begun else awaited_input(api, snapshot)
            )
            state, begun = awaited or rollout_state(snapshot, revision), begun or not awaited
            if state.done:
                return state.text
            if revision and not awaited:
                current = revision_of(summarise(snapshot, snapshot.record())) if snapshot.exists else "none"
                if seen and current != revision:
                    raise ClusterError(f"{snapshot.name}: revision {revision} was superseded by {current}")
                seen = current == revision
            if clock.monotonic() >= end:
                raise ClusterError(f"{snapshot.name}: timed out after {duration(timeout)}: {state.text}")
            show(f"{title}: {state.text}", partial(_pace_words, snapshot))
            clock.wait(0.2)
            clock.wait(min(2, end - clock.monotonic()), until=observer.changed)
