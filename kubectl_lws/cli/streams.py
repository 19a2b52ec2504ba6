"""Results go to stdout, whole or not at all. Progress and warnings go to stderr."""

import os
import re
import sys
from collections.abc import Iterable

from kubectl_lws.fast_typing import TextIO
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.text import printable

_BATCH = 64
_SUGGESTED = re.compile(r"`(kubectl [^`]* (?:-n [^`]*|-A|-f -))`")
_cluster_flags: list[str] = []


def note_cluster_flags(words: list[str]) -> None:
    _cluster_flags[:] = words


def pasteable(line: str) -> str:
    """A suggested command must reach the same cluster. The record, which others read too, cannot say how."""
    if not _cluster_flags:
        return line
    return _SUGGESTED.sub(lambda found: f"`{' '.join((found[1], *_cluster_flags))}`", line)


def emit(*texts: str) -> None:
    """Always as UTF-8 with plain newlines, whatever the locale: other programs read this."""
    sys.stdout.flush()
    # In batches, so that a large render is never held a second and a third time.
    for start in range(0, len(texts), _BATCH):
        sys.stdout.buffer.write("".join(texts[start : start + _BATCH]).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def emit_lines(lines: Iterable[str]) -> None:
    emit("".join(f"{printable(pasteable(line))}\n" for line in lines))


def say(*lines: object) -> None:
    sys.stderr.write("".join(f"{printable(pasteable(str(line)))}\n" for line in lines))
    sys.stderr.flush()


def say_advice(advice: Iterable[Advice]) -> None:
    """The lines to add are shown once, however many sets need them."""
    shown = set()
    for each in advice:
        say(*(each._replace(lines=()) if each.lines in shown else each).text())
        shown.add(each.lines)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(choice: str, stream: TextIO) -> bool:
    return choice == "always" or (choice == "auto" and is_terminal(stream) and not os.environ.get("NO_COLOR"))
