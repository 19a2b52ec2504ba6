"""Wording helpers, and the escaping that keeps users' text as text."""

import re
from collections.abc import Callable, Iterable

from kubectl_lws.fast_typing import Protocol


class Named(Protocol):
    @property
    def namespace(self) -> str: ...

    @property
    def name(self) -> str: ...


def titles(sets: Iterable[Named]) -> Callable[[Named], str]:
    """How to name each of `sets`: with its namespace, if they are in several."""
    several = len({each.namespace for each in sets}) > 1
    return lambda each: f"{each.namespace}/{each.name}" if several and each.namespace else each.name


def command(words: str, subject: Named, *flags: str) -> str:
    """A command to suggest. `streams.pasteable` adds the flags that chose the cluster."""
    where = ("-n", subject.namespace) if subject.namespace else ()
    return f"`{' '.join(('kubectl lws', words, subject.name, *flags, *where))}`"


def printable(text: str) -> str:
    """Spell out control characters, so that no input can steer a terminal or start a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~#!$]", r"\\\g<0>", printable(text).replace("&", "&amp;"))
    # The joiner keeps a forge from notifying whoever an @name happens to match.
    return escaped.replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&zwj;")


def chat(text: str) -> str:
    """For Slack and the like, which would turn an @name, a URL or a bare domain into a mention or a link."""
    escaped = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[@#]|:(?=//)|\](?=\()|\.(?=[^\W\d_]{2})", "\\g<0>\u200b", escaped)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def series(words: Iterable[str], conjunction: str = "and", most: int = 12) -> str:
    items = list(words)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def joined(*parts: str) -> str:
    """The parts of a message that are not empty, with semicolons between them."""
    return "; ".join(filter(None, parts))


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def one_line(text: str, width: int) -> str:
    return shorten(" ".join(text.split()), width)


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0.7)
    return f"did you mean {by_lower[close[0]]}?" if close else otherwise


def duration(seconds: float) -> str:
    hours, rest = divmod(round(seconds), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0s"


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def paint(text: str, style: str, colour: bool) -> str:
    """One line of `text`, made printable, in `style` if colour is on."""
    code = {"bold": 1, "red": 31, "green": 32, "yellow": 33}.get(style)
    return f"\x1b[{code}m{printable(text)}\x1b[0m" if colour and code else printable(text)
