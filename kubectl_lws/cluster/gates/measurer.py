"""Runs each check on a thread of its own, so that a slow one keeps the driver from nothing."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_lws.cluster.clock import in_background
from kubectl_lws.cluster.gates.measure import measure
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.pods import Readiness
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.model.checks.check import Check, Grade, Measurement, Subject

# Beyond a check's timeout: for reading its Secret, looking up a name and connecting.
_GRACE_SECONDS = 30
_RETRY_SECONDS = 10
# A longer time between two passes means that the driver was suspended or cut off, and its request with it.
_LONGEST_PASS_SECONDS = 15


class TimedMeasurement(NamedTuple):
    measurement: Measurement
    # When it began, in Unix seconds.
    at: float


@dataclass(kw_only=True)
class _Pending:
    subject: Subject
    at: float
    give_up: float
    future: Future[Measurement]
    # The new groups that were Ready when it began.
    canaries: set[Readiness]
    polled: float
    interrupted: bool = False

    @property
    def failed(self) -> bool:
        return self.future.done() and self.future.result().grade is Grade.FAILED


class Measurer:
    def __init__(self, api: Api) -> None:
        self._api = api.variant(patience=_RETRY_SECONDS, on_retry=lambda line: None)
        self._pending: dict[str, _Pending] = {}
        # Whether a measurement has failed, and only a fresh snapshot can tell whether that counts.
        self.needs_fresh_snapshot = False

    def poll(self, check: Check, subject: Subject, snapshot: Snapshot) -> TimedMeasurement | None:
        """Starts a measurement unless one is under way. Each result is returned once, except a failure that
        may be no fault of the release: that one is measured again."""
        pending, clock = self._pending.get(check.name), self._api.clock
        if pending is None or pending.subject != subject:
            self._pending[check.name] = _Pending(
                subject=subject,
                at=clock.now(),
                give_up=clock.monotonic() + check.endpoint.timeout + _GRACE_SECONDS,
                future=in_background(clock, lambda: measure(self._api, check, subject)),
                canaries=_canaries(subject, snapshot),
                polled=clock.local(),
            )
            return None
        pending.interrupted |= clock.local() - pending.polled > _LONGEST_PASS_SECONDS
        pending.polled = clock.local()
        if not pending.future.done():
            if clock.monotonic() <= pending.give_up:
                return None
            measurement = Measurement(grade=Grade.UNKNOWN, detail="its request does not end")
        elif pending.failed and snapshot.cached:
            self.needs_fresh_snapshot = True
            return None
        else:
            measurement = pending.future.result()
        del self._pending[check.name]
        disturbed = pending.interrupted or not pending.canaries <= _canaries(subject, snapshot)
        if measurement.grade is Grade.FAILED and disturbed:
            detail = "a new group or the driver was interrupted while it was measured"
            measurement = Measurement(grade=Grade.UNKNOWN, detail=detail)
        return TimedMeasurement(measurement=measurement, at=pending.at)


def _canaries(subject: Subject, snapshot: Snapshot) -> set[Readiness]:
    groups = (group for live in snapshot.lws.values() for group in live.groups.values())
    return {g.readiness for g in groups if g.ready and g.leader and g.leader.revision == subject.revision}
