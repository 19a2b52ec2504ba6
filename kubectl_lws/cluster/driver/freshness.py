"""Keeps the driver from acting on a stale view.

A watch can fall silent, and a process can be suspended. So the driver reads the set directly before it
removes a group or passes a gate, and gives the decision up if its writes do not follow within seconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.lease import PROMPT_SECONDS


class StaleSnapshot(Exception):
    """Unlike a conflict, it ends the whole pass: trying the one write again would not make it right."""


class Freshness:
    def __init__(self, observer: Observer, clock: Clock) -> None:
        self._observer, self._clock = observer, clock
        self._read_at, self._limit, self._enforced = clock.local(), PROMPT_SECONDS, False

    @property
    def age(self) -> float:
        """The seconds since the last direct read began."""
        return abs(self._clock.local() - self._read_at)

    def read(self) -> Snapshot:
        self._read_at = self._clock.local()
        self._observer.refresh()
        return self._observer.snapshot()

    def cached(self) -> Snapshot:
        return replace(self._observer.snapshot(), cached=True)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within this, `check` refuses once the last read is too old."""
        self._enforced = True
        try:
            yield
        finally:
            self._enforced = False
        self._limit = max(PROMPT_SECONDS, min(self._limit, 2 * self.age))

    def check(self) -> None:
        if self._enforced and self.age > self._limit:
            # On a slow connection every pass could take this long, and the rollout must still move.
            self._limit *= 2
            raise StaleSnapshot(f"the pods were read {self.age:.0f}s ago, and may have changed")
