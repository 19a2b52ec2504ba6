"""Shows rollouts as they go: redrawn in place on a terminal, and as plain lines in a log."""

import shutil
import sys
import threading
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TextIO

from kubectl_lws.cli.streams import is_terminal, pasteable, say, wants_colour
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.status.causes import (
    POD_FAILING,
    Finding,
    cause_words,
    causes,
    pod_faults,
    starting_pods,
)
from kubectl_lws.cluster.status.explain import counts
from kubectl_lws.cluster.status.lines import Line, Tone
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.pace import Pace, near_deadline, pace_of
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.status.tree import tree
from kubectl_lws.text import Named, joined, paint, printable

# A log gets a line this often even when nothing changes, so that a long start-up does not look like a hang.
# The silence grows with the time that has passed.
_HEARTBEAT_SECONDS, _LONGEST_SILENCE_SECONDS = 60, 600
# What is normally over in a moment gets a line only once it has lasted this long.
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
        lines = [line._replace(text=printable(pasteable(line.text))[: size.columns - 1]) for line in lines]
        if lines != self.shown:
            up = f"\x1b[{len(self.shown)}F\x1b[J" if self.shown else ""
            self.stream.write(up + "".join(f"{painted(line, self.colour)}\n" for line in lines))
            self.stream.flush()
            self.shown = lines


class RetryNotes:
    """Prints notes about waits and retries outside a rollout. No line is printed twice within a minute."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._said = clock, dict[str, float]()

    def say(self, line: str, more: Callable[[], str] = str) -> None:
        """`more` gives words to add, which are no news by themselves."""
        now = self._clock.monotonic()
        self._said = {each: at for each, at in self._said.items() if now - at <= _HEARTBEAT_SECONDS}
        if line not in self._said:
            self._said[line] = now
            say(joined(line, more()))


class _SetProgress:
    """What has been told of one set. Each fact is told once, until the rollout has moved on. So a crash loop,
    which goes through the same states again and again, gets a line only for each failure."""

    def __init__(self, now: float) -> None:
        self.began = self.printed = now
        self._stage: tuple[object, ...] = ()
        self._ready = 0
        self._told: set[str] = set()
        self._since: dict[str, float] = {}
        self.tree: list[Line] = []
        self.pace: Pace | None = None
        self.next_pace = now

    def follow(self, record: Record, outcome: Outcome) -> None:
        stage = (record.generation, record.phase, record.steps_passed)
        ready = outcome.counts.ready_new_groups if outcome.counts else self._ready
        if stage != self._stage or ready > self._ready:
            self._stage, self._ready, self._told = stage, ready, set()

    def has_news(self, facts: Iterable[str], if_lasting: Iterable[str], now: float) -> bool:
        self._since = {fact: self._since.get(fact, now) for fact in if_lasting}
        lasting = (fact for fact, since in self._since.items() if now - since >= _MOMENT_SECONDS)
        return not self._told.issuperset((*facts, *lasting))

    def tell(self, facts: Iterable[str], now: float) -> None:
        self._told.update(facts)
        self.printed = now

    def is_untold(self, fact: str) -> bool:
        return fact not in self._told


class Progress:
    def __init__(self, colour: str, clock: Clock, title: Callable[[Named], str]) -> None:
        self._title = title
        self._screen = Screen(sys.stderr, colour) if is_terminal(sys.stderr) else None
        self._clock, self._lock = clock, threading.RLock()
        self._reports: dict[Key, _SetProgress] = {}

    def say(self, line: str) -> None:
        """In a terminal the line goes above the trees, where the next drawing leaves it."""
        with self._lock:
            if not self._screen:
                return say(line)
            shown = self._screen.shown
            self._screen.draw([])
            say(line)
            return self._screen.draw(shown)

    def update(self, summary: Summary, outcome: Outcome) -> None:
        snapshot, now = summary.snapshot, self._clock.monotonic()
        over = outcome.meaning.fails or outcome.finished
        found = [] if over else causes(snapshot, summary.record, outcome)
        # The cause of a failure is printed as the command's error.
        message = "failed" if outcome.meaning.phase == Phase.FAILED else outcome.message
        with self._lock:
            report = self._reports.setdefault(snapshot.key, _SetProgress(now))
            report.follow(summary.record, outcome)
            if not self._screen:
                return self._log(report, summary, outcome, message, found)
            kept = {each.kind: each.text for each in found}
            kept |= {each.message: each.message for each in outcome.notices if not each.warning}
            for fact in filter(report.is_untold, kept):
                self._print(snapshot, kept[fact])
            report.tell(kept, now)
            report.tree = tree(summary, joined(message, cause_words(found)), self._pace(report, summary))
            return self._screen.draw(
                [line for _, each in sorted(self._reports.items()) for line in each.tree]
            )

    def _log(
        self, report: _SetProgress, summary: Summary, outcome: Outcome, message: str, found: list[Finding]
    ) -> None:
        snapshot, now = summary.snapshot, self._clock.monotonic()
        starting = [] if outcome.meaning.fails else starting_pods(snapshot)[:2]
        facts = [each.kind for each in found if each.reason != POD_FAILING]
        facts += [] if outcome.meaning.momentary else [message]
        facts += ["deadline"] if near_deadline(snapshot) else []
        if_lasting = [message, *(f"{role.name} {role.ready}" for role in summary.roles)]
        if_lasting += [*(e.kind for e in starting), *(e.text for e in found if e.reason == POD_FAILING)]
        silence = min(max(report.printed - report.began, _HEARTBEAT_SECONDS), _LONGEST_SILENCE_SECONDS)
        heartbeat = now - report.printed > silence
        if report.has_news(facts, if_lasting, now) or heartbeat:
            report.tell([*facts, *if_lasting], now)
            failing = any(pod.failing for pod in snapshot.lws_pods)
            pods = pod_faults(snapshot, 2) if heartbeat and not failing else cause_words(starting)
            pace = self._pace(report, summary)
            time = pace.words(snapshot.at) if pace else ""
            self._print(snapshot, joined(counts(summary), message, cause_words(found), pods, time))

    def _pace(self, report: _SetProgress, summary: Summary) -> Pace | None:
        """It simulates the rest of the rollout, which must stay a small part of the drivers' work."""
        start = self._clock.monotonic()
        if start >= report.next_pace or summary.record.finished:
            report.pace = pace_of(summary, driven=True)
            report.next_pace = start + (self._clock.monotonic() - start) * 20 * len(self._reports)
        return report.pace

    def _print(self, snapshot: Snapshot, text: str) -> None:
        self.say(f"{datetime.fromtimestamp(self._clock.local()):%H:%M:%S} {self._title(snapshot)}: {text}")
