"""The one place that reads the time and starts threads, so that a test can pass in its own."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import TypeVar

T = TypeVar("T")


class Clock:
    # How far the API server's clock is ahead of this machine's.
    offset = 0.0

    def local(self) -> float:
        """This machine's Unix seconds. Unlike `monotonic`, they go on while a laptop sleeps."""
        return time.time()

    def now(self) -> float:
        """The API server's Unix seconds, for every time that is stored or compared with the cluster's."""
        return self.local() + self.offset

    def synchronise(self, date: float, sent: float) -> None:
        """Takes in the Date of a reply to a request that left at the local time `sent`. A Date has whole
        seconds, so the offset moves only as far as the reply proves it wrong."""
        self.offset = min(max(self.offset, date - self.local()), date + 1 - sent)

    def monotonic(self) -> float:
        """Seconds that never jump, for measuring how long something took."""
        return time.monotonic()

    def wait(self, seconds: float, until: threading.Event | None = None) -> bool:
        """Returns whether `until` ended the wait early."""
        return (until or threading.Event()).wait(seconds)

    def start_thread(self, target: Callable[[], None]) -> None:
        # A daemon, unlike a pool's thread, does not hold up the program's exit.
        threading.Thread(target=target, daemon=True).start()


def in_background(clock: Clock, work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    clock.start_thread(run)
    return future


def countdown(clock: Clock, seconds: float) -> Callable[[], float]:
    """A function that tells how many of `seconds` are left."""
    end = clock.monotonic() + seconds
    return lambda: end - clock.monotonic()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
