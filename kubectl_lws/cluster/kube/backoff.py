"""The timing of one request's attempts."""

from kubectl_lws.cluster.clock import Clock

_LONGEST_DELAY = 5
_LONGEST_RETRY_AFTER = 30
# However little time is left, an attempt gets this long to be answered.
_SHORTEST_TIMEOUT = 5
_FIRST_READ_TIMEOUT = 10


class Backoff:
    def __init__(self, clock: Clock, patience: float, time_left: float) -> None:
        """New attempts start for `patience` seconds. `time_left` also cuts short one that is under way."""
        self._clock, self._started, self._failures = clock, clock.monotonic(), 0
        self._deadline = self._started + time_left
        self._give_up = min(self._started + patience, self._deadline)
        self._next_attempt = self._started

    def timeout(self, longest: float, *, repeatable: bool) -> float:
        """The timeout of the next attempt. A request that is safe to repeat starts with a short one, so that
        a hung server is reported soon. It grows with each failure, in case the server is only slow."""
        if repeatable:
            longest = min(longest, _FIRST_READ_TIMEOUT * (self._failures + 1))
        return min(longest, max(self._deadline - self._clock.monotonic(), _SHORTEST_TIMEOUT))

    def next_delay(self, retry_after: str) -> float | None:
        """After a failure: the seconds until the next attempt, or None if there is to be none."""
        now = self._clock.monotonic()
        if now >= self._give_up:
            return None
        delay: float = min(0.1 * 2 ** min(self._failures, 10), _LONGEST_DELAY)
        if retry_after.isdecimal():
            delay = max(delay, min(int(retry_after), _LONGEST_RETRY_AFTER))
        self._failures += 1
        self._next_attempt = min(now + delay, self._give_up)
        return self._next_attempt - now

    @property
    def noticeable(self) -> bool:
        """Whether the request will have taken over a second by its next attempt."""
        return self._next_attempt - self._started > 1
