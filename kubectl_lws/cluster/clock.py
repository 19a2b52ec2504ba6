"""The one place that reads the time, so that a test can pass in its own."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime


class Clock:
    def now(self) -> float:
        """Unix seconds, for times that are stored or shown."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds that never jump, for measuring how long something took."""
        return time.monotonic()

    def wait(self, seconds: float, until: threading.Event | None = None) -> bool:
        """Returns whether `until` ended the wait early."""
        return (until or threading.Event()).wait(seconds)


def countdown(clock: Clock, seconds: float) -> Callable[[], float]:
    """A function that tells how many of `seconds` are left."""
    end = clock.monotonic() + seconds
    return lambda: end - clock.monotonic()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
