"""Shows rollouts as they go: redrawn in place on a terminal, and as plain lines in a log."""

import shutil
import sys
import threading
import time
from typing import TextIO

from kubectl_lws.cli.streams import is_terminal, say, wants_colour
from kubectl_lws.cluster.status import Summary, pod_faults
from kubectl_lws.cluster.views import counts, tree
from kubectl_lws.text import paint

# A log gets a line this often even when nothing changes, so that a long start-up does not look like a hang.
_HEARTBEAT_SECONDS = 60


def painted(lines: list[str], colour: bool) -> list[str]:
    def style(line: str) -> str:
        if line.endswith((": Ready", ": Available")):
            return "green"
        return "red" if "Failed" in line or "BackOff" in line else "yellow" if ": Progressing" in line else ""

    return [paint(line, style(line), colour) for line in lines]


class Screen:
    """Replaces what it drew last, cut to the terminal's size so that the cursor can get back up."""

    def __init__(self, stream: TextIO, colour: str) -> None:
        self.stream, self.colour = stream, wants_colour(colour, stream)
        self.shown: list[str] = []

    def draw(self, lines: list[str]) -> None:
        width, height = shutil.get_terminal_size()
        if len(lines) >= height:
            lines = [*lines[: max(height - 2, 1)], "..."]
        lines = [line[: width - 1] for line in painted(lines, False)]
        if lines != self.shown:
            up = f"\x1b[{len(self.shown)}F\x1b[J" if self.shown else ""
            self.stream.write(up + "".join(f"{line}\n" for line in painted(lines, self.colour)))
            self.stream.flush()
            self.shown = lines


class Progress:
    def __init__(self, colour: str) -> None:
        self._screen = Screen(sys.stderr, colour) if is_terminal(sys.stderr) else None
        self._lock = threading.Lock()
        self._trees: dict[tuple[str, str], list[str]] = {}
        self._logged: dict[tuple[str, str], tuple[str, float]] = {}

    def update(self, summary: Summary, reason: str) -> None:
        snapshot = summary.snapshot
        key = snapshot.namespace, snapshot.name
        with self._lock:
            if self._screen:
                self._trees[key] = tree(summary, reason)
                self._screen.draw([line for name in sorted(self._trees) for line in self._trees[name]])
                return
            # Waits for controllers pass in a moment, so only one that lasts gets a line of its own.
            passing = reason.startswith(("waiting for the", "retrying"))
            line = f"{snapshot.name}: {counts(summary)}; {reason}"
            last, then = self._logged.setdefault(key, ("", time.monotonic()))
            quiet = time.monotonic() - then
            if quiet > _HEARTBEAT_SECONDS or (line != last and (not passing or quiet > 2)):
                self._logged[key] = line, time.monotonic()
                faults = pod_faults(snapshot, 2) if quiet > _HEARTBEAT_SECONDS else ""
                say(f"{time.strftime('%H:%M:%S')} {line}{f'; {faults}' if faults else ''}")
