"""Results go to stdout, whole or not at all. Progress and warnings go to stderr."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from kubectl_lws.text import printable


def emit(text: str) -> None:
    """Always as UTF-8 with plain newlines, whatever the locale: other programs read this."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def emit_lines(lines: Iterable[str]) -> None:
    emit("".join(f"{printable(line)}\n" for line in lines))


def say(*lines: object) -> None:
    sys.stderr.write("".join(f"{printable(str(line))}\n" for line in lines))
    sys.stderr.flush()


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(choice: str, stream: TextIO) -> bool:
    return choice == "always" or (choice == "auto" and is_terminal(stream) and not os.environ.get("NO_COLOR"))
