"""One run of a driver, forward or back: it holds the set's Lease, rolls, and tidies up however that ends."""

import threading
from collections.abc import Callable
from contextlib import suppress

from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.driver.freshness import Freshness
from kubectl_lws.cluster.driver.loop import DirectionChanged, Driver, NoRoom, Rescaled, RolloutFailed
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state.lease import Lease, SetDeleted, Superseded
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.status.summary import summarise

# A request is retried until the progress deadline, but within these bounds.
_LEAST_RETRY_SECONDS = 2.0
_MOST_RETRY_SECONDS = 600.0
# For all the requests of tidying up together.
_CLEANUP_SECONDS = 10.0


def for_cleanup(api: Api) -> Api:
    """A client whose requests Ctrl-C no longer stops, but a short countdown does."""
    return api.variant(stop=threading.Event(), time_left=countdown(api.clock, _CLEANUP_SECONDS))


def run_driver(
    api: Api,
    watches: Watches,
    wanted: RenderedSet,
    *,
    mode: Mode,
    attempt: Attempt,
    lease: Lease,
    listener: Listener,
    say: Callable[[str], None],
    warn: Callable[[str], None],
    turns: Turns,
    before_end: Callable[[Api], None],
) -> Outcome:
    """Returns once the set is complete or pinned, or raises with the rollout held where it is."""
    dset, clock = wanted.dset, api.clock
    seconds, exempt = dset.options.progress_deadline, mode.exempt_from_deadline
    deadline = Deadline(seconds, clock.monotonic(), exempt=exempt, min_ready=dset.options.min_ready)

    def time_left() -> float:
        return max(deadline.time_left(clock.monotonic()), _LEAST_RETRY_SECONDS)

    def on_retry(line: str) -> None:
        snapshot = observer.snapshot()
        listener(summarise(snapshot, snapshot.record(), dset), Outcome(reason=Reason.RETRYING, message=line))

    def may_write() -> None:
        lease.check()
        freshness.check()

    def is_still_deleted() -> None:
        with suppress(SetDeleted):
            lease.check()

    plain = lease.api = api.variant(patience=_MOST_RETRY_SECONDS, time_left=time_left, on_retry=on_retry)
    observer = Observer(plain, dset.namespace, dset.name, watches)
    freshness, guarded, driver = Freshness(observer, clock), plain.variant(before_write=may_write), None
    try:
        if lease.held:
            lease.check()
        else:
            lease.acquire(wanted.owner)
        driver = Driver(
            guarded,
            observer,
            wanted,
            mode=mode,
            lease=lease,
            freshness=freshness,
            deadline=deadline,
            listener=listener,
            say=say,
            warn=warn,
            turns=turns,
        )
        return driver.roll(attempt, before_end)
    except Exception as error:
        expired = deadline.expired(clock.monotonic()) if isinstance(error, ApiError | NoAnswer) else None
        failure = RolloutFailed(expired.with_details(str(error)), by_cluster=True) if expired else error
        cleanup = for_cleanup(api)
        plain.stop, plain.time_left = guarded.stop, guarded.time_left = cleanup.stop, cleanup.time_left
        if isinstance(error, SetDeleted):
            # No other driver is there to release the autoscalers.
            guarded.before_write = is_still_deleted
        if driver and (isinstance(error, SetDeleted) or not isinstance(error, Superseded)):
            driver.tidy_up(failure)
        if driver and not isinstance(error, Superseded | DirectionChanged | Rescaled | NoRoom):
            driver.leave_held(failure)
        raise failure from None
