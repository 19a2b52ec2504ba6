"""Simulated time, and the commands that run in it. Each thread of a command is a greenlet, so only one runs
at a time, and a seed always gives the same run."""

import heapq
import io
import itertools
import signal
import sys
from types import SimpleNamespace
from unittest.mock import patch

from greenlet import GreenletExit, getcurrent, greenlet

from kubectl_lws.cli import session
from kubectl_lws.cli.main import run
from kubectl_lws.cluster.clock import Clock
from tests.support import Result

# 2026-01-02T03:04:05Z
EPOCH = 1767323045.0
# A driver looks twice a second. While nothing happens it oversleeps here, by up to this much.
_LONGEST_NAP, _SHORT_NAP = 115, 8


class Timeline:
    def __init__(self):
        self.now, self.last_news = EPOCH, EPOCH
        self.processes = []
        # While this is above 0, drivers oversleep by so little that they keep their Lease.
        self.punctual = 0
        # The least that a wait takes. A slow machine gathers more changes into one pass.
        self.shortest_nap = 0
        self._timers, self._order = [], itertools.count()

    def after(self, seconds, function):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), function))

    def news(self):
        self.last_news = self.now

    @property
    def running(self):
        return [process for process in self.processes if process.alive]

    def nap(self, seconds):
        if seconds < 0.5:
            return max(seconds, self.shortest_nap)
        several = sum(not process.suspended for process in self.running) > 1
        longest = _SHORT_NAP if self.punctual or several else _LONGEST_NAP
        return max(seconds, min(longest, 5 * (self.shortest_nap + self.now - self.last_news)))

    def run(self, seconds, until=lambda: False):
        """Returns whether `until` came true in that time."""
        end = self.now + seconds
        while not until():
            threads = [t for p in self.processes if p.alive and not p.suspended for t in p.threads]
            if (due := next((t for t in threads if t.wake_at <= self.now or t.woken()), None)) is not None:
                due.resume()
                continue
            next_timer = self._timers[0][0] if self._timers else end
            self.now = max(self.now, min(end, next_timer, *(thread.wake_at for thread in threads)))
            if self._timers and next_timer <= self.now:
                heapq.heappop(self._timers)[2]()
            elif self.now >= end:
                return False
        return True


class _Thread(greenlet):
    def __init__(self, process, target):
        super().__init__(target, process.scheduler)
        self.process, self.wake_at, self.woken = process, 0, lambda: False
        process.threads.append(self)

    def resume(self):
        process, streams = self.process, (sys.stdin, sys.stdout, sys.stderr)
        sys.stdin, sys.stdout, sys.stderr = process.streams
        try:
            self.switch() if process.alive else self.throw()
        finally:
            sys.stdin, sys.stdout, sys.stderr = streams
        if self.dead:
            process.threads.remove(self)
        if process.alive and process.code is not None:
            process.kill(process.code)


class Process(Clock):
    """One run of kubectl-lws, and its machine's clock, which is `skew` seconds ahead."""

    def __init__(self, timeline, connect, arguments, stdin="", skew=0):
        self.timeline, self.arguments, self.skew = timeline, arguments, skew
        self.scheduler, self.threads, self.handlers = getcurrent(), [], {}
        self.alive, self.suspended, self.code, self.asleep = True, False, None, 0
        self.streams = [io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8") for text in (stdin, "", "")]
        self.began, self.ended, self.connection = timeline.now, None, connect(self)
        timeline.processes.append(self)
        timeline.news()
        self.start_thread(self._main)

    def _main(self):
        self.code = run(self.arguments)

    def local(self):
        return self.timeline.now + self.skew

    def monotonic(self):
        return self.timeline.now - EPOCH - self.asleep

    def wait(self, seconds, until=None):
        nap = self.timeline.nap(seconds) if until else seconds
        self.block(nap, until.is_set if until else lambda: False)
        return bool(until and until.is_set())

    def start_thread(self, target):
        _Thread(self, target)

    def block(self, seconds, woken=lambda: False):
        if not self.alive:
            raise GreenletExit
        thread = getcurrent()
        thread.wake_at, thread.woken = self.timeline.now + seconds, woken
        self.scheduler.switch()

    def kill(self, code=-signal.SIGKILL):
        if self.alive:
            self.alive, self.code, self.ended = False, code, self.timeline.now
            self._result = Result(code, *self.output())
            for thread in list(self.threads):
                thread.resume()
            self.connection.close()

    def signal(self, number):
        handler = self.handlers.get(number)
        if callable(handler):
            self.start_thread(lambda: handler(number, None))
        else:
            self.kill(-number)

    def suspend(self, seconds, *, lid=False):
        """As SIGSTOP does. Behind a closed `lid` the monotonic clock stands still, and connections die."""
        if self.suspended:
            return
        self.suspended = True
        if lid:
            self.connection.silence_watches()

        def wake():
            self.suspended, self.asleep = False, self.asleep + (seconds if lid else 0)
            self.timeline.news()

        self.timeline.after(seconds, wake)

    def output(self):
        return [stream.buffer.getvalue().decode() for stream in self.streams[1:]]

    def has_said(self, words):
        return words.encode() in self.streams[2].buffer.getvalue()

    def says(self, words, seconds=6 * 3600):
        self.timeline.run(seconds, lambda: self.has_said(words) or not self.alive)
        assert words in "".join(self.output()), self.output()

    def result(self, seconds=24 * 3600):
        assert self.timeline.run(seconds, lambda: not self.alive), self.output()
        return self._result

    def succeeds(self):
        result = self.result()
        assert result.code == 0, result.err
        return result


def _set_handler(number, handler):
    handlers = getcurrent().process.handlers
    before, handlers[number] = handlers.get(number), handler
    return before


def _alarm(seconds):
    """The command sets one only to end itself."""
    process = getcurrent().process
    if seconds:
        process.timeline.after(seconds, process.kill)


def simulated_machine():
    """While it lasts, a command gets the clock, the connection and the signals of its `Process`."""
    signals = SimpleNamespace(**{**vars(signal), "signal": _set_handler, "alarm": _alarm})
    return patch.multiple(
        session,
        Clock=lambda: getcurrent().process,
        Connection=lambda config, say: getcurrent().process.connection,
        signal=signals,
    )
