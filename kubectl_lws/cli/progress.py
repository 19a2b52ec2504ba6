"""Shows rollouts as they go: redrawn in place on a terminal, and as plain lines in a log."""

import shutil
import sys
import threading
from datetime import datetime
from typing import NamedTuple, TextIO

from kubectl_lws.cli.streams import is_terminal, say, wants_colour
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.causes import cause_words, causes, pod_faults
from kubectl_lws.cluster.status.explain import counts
from kubectl_lws.cluster.status.lines import Line, Tone
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.status.tree import tree
from kubectl_lws.text import paint, printable

# A log gets a line this often even when nothing changes, so that a long start-up does not look like a hang.
_HEARTBEAT_SECONDS = 60
# A wait that is normally over in a moment gets a line only after this much silence.
_MOMENT_SECONDS = 2
_COLOURS = {Tone.PLAIN: "", Tone.GOOD: "green", Tone.WAITING: "yellow", Tone.BAD: "red"}


def painted(line: Line, colour: bool) -> str:
    return paint(line.text, _COLOURS[line.tone], colour)


class Screen:
    """Redraws in place. Output is cut to the terminal's size, since the cursor cannot move above the top."""

    def __init__(self, stream: TextIO, colour: str) -> None:
        self.stream, self.colour = stream, wants_colour(colour, stream)
        self.shown: list[Line] = []

    def draw(self, lines: list[Line]) -> None:
        size = shutil.get_terminal_size()
        if len(lines) >= size.lines:
            lines = [*lines[: max(size.lines - 2, 1)], Line(text="...")]
        lines = [line._replace(text=printable(line.text)[: size.columns - 1]) for line in lines]
        if lines != self.shown:
            up = f"\x1b[{len(self.shown)}F\x1b[J" if self.shown else ""
            self.stream.write(up + "".join(f"{painted(line, self.colour)}\n" for line in lines))
            self.stream.flush()
            self.shown = lines


class _Logged(NamedTuple):
    line: str
    at: float


class RetryNotes:
    """Prints notes about waits and retries outside a rollout. An unchanged line is repeated once a minute."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._last = clock, _Logged(line="", at=0)

    def say(self, line: str) -> None:
        now = self._clock.monotonic()
        if line != self._last.line or now - self._last.at > _HEARTBEAT_SECONDS:
            self._last = _Logged(line=line, at=now)
            say(line)


class Progress:
    def __init__(self, colour: str, clock: Clock) -> None:
        self._screen = Screen(sys.stderr, colour) if is_terminal(sys.stderr) else None
        self._clock, self._lock = clock, threading.Lock()
        self._trees: dict[Key, list[Line]] = {}
        self._logged: dict[Key, _Logged] = {}

    def update(self, summary: Summary, outcome: Outcome) -> None:
        # The cause of a failure is printed as the command's error.
        message = "failed" if outcome.meaning.phase == Phase.FAILED else outcome.message
        found = (
            []
            if outcome.meaning.fails or outcome.finished
            else causes(summary.snapshot, summary.record, outcome)
        )
        message = "; ".join(filter(None, (message, cause_words(found))))
        with self._lock:
            if self._screen:
                self._trees[summary.snapshot.key] = tree(summary, message)
                self._screen.draw([line for key in sorted(self._trees) for line in self._trees[key]])
            else:
                self._log(summary, message, momentary=outcome.meaning.momentary and not found)

    def _log(self, summary: Summary, message: str, *, momentary: bool) -> None:
        snapshot, now = summary.snapshot, self._clock.monotonic()
        line = f"{snapshot.name}: {counts(summary)}; {message}"
        last = self._logged.setdefault(snapshot.key, _Logged(line="", at=now))
        heartbeat = now - last.at > _HEARTBEAT_SECONDS
        if heartbeat or (line != last.line and (not momentary or now - last.at > _MOMENT_SECONDS)):
            self._logged[snapshot.key] = _Logged(line=line, at=now)
            failing = any(pod.failing for pod in snapshot.lws_pods)
            faults = pod_faults(snapshot, 2) if heartbeat and not failing else ""
            time = datetime.fromtimestamp(self._clock.local()).strftime("%H:%M:%S")
            say(f"{time} {line}{f'; {faults}' if faults else ''}")
