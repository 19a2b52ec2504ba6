"""Runs each check on a thread of its own, so that a slow one keeps the driver from nothing."""

import threading
from concurrent.futures import Future
from typing import NamedTuple

from kubectl_lws.cluster.gates.measure import measure
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.model.checks.check import Check, Grade, Measurement, Subject

# Beyond a check's timeout: for reading its Secret, looking up a name and connecting.
_GRACE_SECONDS = 30
_RETRY_SECONDS = 10


class Result(NamedTuple):
    measurement: Measurement
    # When it began, in Unix seconds.
    at: float


class _Run(NamedTuple):
    subject: Subject
    at: float
    give_up: float
    future: Future[Measurement]


class Measurer:
    def __init__(self, api: Api) -> None:
        self._api = api.variant(patience=_RETRY_SECONDS, on_retry=lambda line: None)
        self._runs: dict[str, _Run] = {}

    def poll(self, check: Check, subject: Subject) -> Result | None:
        """Starts a measurement unless one is under way. Each result is returned once."""
        run, clock = self._runs.get(check.name), self._api.clock
        if run is None or run.subject != subject:
            give_up = clock.monotonic() + check.endpoint.timeout + _GRACE_SECONDS
            run = _Run(subject=subject, at=clock.now(), give_up=give_up, future=Future())
            self._runs[check.name] = run
            # A daemon, unlike a pool's thread, does not hold up the program's exit.
            threading.Thread(target=self._measure, args=(check, run), daemon=True).start()
        elif run.future.done() or clock.monotonic() > run.give_up:
            del self._runs[check.name]
            stuck = Measurement(grade=Grade.UNKNOWN, detail="its request does not end")
            return Result(measurement=run.future.result() if run.future.done() else stuck, at=run.at)
        return None

    def _measure(self, check: Check, run: _Run) -> None:
        try:
            run.future.set_result(measure(self._api, check, run.subject))
        except Exception as error:
            # The driver's own thread raises it.
            run.future.set_exception(error)
