"""One run of a driver: takes the set's Lease, rolls, and leaves things tidy however that ends."""

import threading
from collections.abc import Callable
from contextlib import suppress

from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.driver.loop import Driver, RolloutFailed
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, Interrupted, NoAnswer
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state.lease import Lease, Superseded
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.errors import ClusterError

# A request is retried until the progress deadline, but within these bounds.
_LEAST_RETRY_SECONDS = 2.0
_MOST_RETRY_SECONDS = 600.0
# For all the requests of tidying up together.
FAREWELL_SECONDS = 10.0


def run_driver(
    api: Api,
    watches: Watches,
    wanted: RenderedSet,
    *,
    mode: Mode,
    attempt: Attempt,
    started: float,
    listener: Listener,
    warn: Callable[[str], None],
    turns: Turns,
    before_end: Callable[[Api], None],
) -> Outcome:
    """Returns once the set is complete or pinned, or raises with the rollout held where it is."""
    dset, clock = wanted.dset, api.clock
    # A check that gets answers ends by itself.
    seconds, exempt = dset.options.progress_deadline, mode.exempt_from_deadline | {Reason.CHECKING}
    deadline = Deadline(seconds, clock.monotonic(), exempt=exempt, probation=dset.options.min_ready)

    def time_left() -> float:
        return max(deadline.time_left(clock.monotonic()), _LEAST_RETRY_SECONDS)

    def on_retry(line: str) -> None:
        snapshot = observer.snapshot()
        listener(summarise(snapshot, snapshot.record(), dset), Outcome(reason=Reason.RETRYING, message=line))

    plain = api.variant(patience=_MOST_RETRY_SECONDS, time_left=time_left, on_retry=on_retry)
    observer = Observer(plain, dset.namespace, dset.name, watches)
    lease = Lease(plain, dset.namespace, dset.name, started, wanted.owner)
    fenced = plain.variant(before_write=lease.check)
    driver, failure = None, None
    try:
        if lease.acquire():
            observer.catch_up()
        driver = Driver(
            fenced,
            observer,
            wanted,
            mode=mode,
            lease=lease,
            deadline=deadline,
            listener=listener,
            warn=warn,
            turns=turns,
        )
        return driver.roll(attempt, before_end)
    except (ClusterError, Interrupted) as error:
        expired = deadline.expired(clock.monotonic()) if isinstance(error, ApiError | NoAnswer) else None
        failure = RolloutFailed(expired.with_details(str(error))) if expired else error
        raise failure from None
    finally:
        # From here on Ctrl-C no longer stops a request, but a short countdown does.
        plain.stop = fenced.stop = threading.Event()
        plain.time_left = fenced.time_left = countdown(clock, FAREWELL_SECONDS)
        if driver and failure and not isinstance(failure, Superseded):
            driver.leave_held(failure)
        with suppress(ClusterError):
            lease.release()
