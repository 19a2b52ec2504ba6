"""The kinds of value that options take. A parser's ValueError says what to write instead."""

import re
from collections.abc import Callable

from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Position
from kubectl_lws.text import series, suggest

BOOLEANS = ("true", "false")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Amount(NamedTuple):
    """A count, or a percent of some total."""

    value: int
    percent: bool = False

    def up(self, total: int) -> int:
        return -(-total * self.value // 100) if self.percent else self.value

    def down(self, total: int) -> int:
        return total * self.value // 100 if self.percent else self.value

    def __str__(self) -> str:
        return f"{self.value}%" if self.percent else str(self.value)


class Pause(NamedTuple):
    # None waits for `rollout promote`.
    seconds: float | None


Step = Amount | Pause


class TextFault(NamedTuple):
    # Within the value.
    position: Position
    cause: str
    fix: str


class BadText(ValueError):
    """The faults of a value that has lines of its own."""

    def __init__(self, faults: list[TextFault]) -> None:
        super().__init__(faults)
        self.faults = faults


def amount(text: str) -> Amount:
    digits = text.removesuffix("%")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        raise ValueError("write a count such as 2, or a percent such as 25%")
    if digits != text and int(digits) > 100:
        raise ValueError("a percent is at most 100%")
    return Amount(int(digits), digits != text)


def positive_amount(text: str) -> Amount:
    if not (parsed := amount(text)).value:
        raise ValueError("write at least 1, or leave it out")
    return parsed


def whole_number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise ValueError("write a count such as 8, or 0")
    return int(text)


def positive_number(text: str) -> int:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", text):
        raise ValueError("write a count of 1 or more")
    return int(text)


def limit(text: str) -> int | None:
    try:
        return None if text == "none" else positive_number(text)
    except ValueError as error:
        raise ValueError(f"{error}, or none") from None


def percent(text: str) -> Amount:
    if not re.fullmatch("[0-9]+%", text):
        raise ValueError("write a percent such as 25%")
    return amount(text)


def seconds(text: str) -> float:
    part = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)"
    total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not total:
        raise ValueError("write a duration above zero, such as 90s, 15m or 1h30m")
    return total


def seconds_or_zero(text: str) -> float:
    return 0 if re.fullmatch("0(ms|s|m|h)?", text) else seconds(text)


def steps(text: str) -> tuple[Step, ...]:
    parsed: list[Step] = []
    reached = 0
    for word in (word.strip() for word in text.split(",") if text):
        if word.partition("=")[0] == "pause":
            parsed.append(Pause(None if word == "pause" else seconds(word.partition("=")[2])))
            continue
        if not word.endswith("%"):
            raise ValueError("write percents and pauses, as in 10%,pause=15m,50%,pause")
        share = percent(word)
        if share.value <= reached:
            raise ValueError("each percent must be above zero and above the one before it")
        reached = share.value
        parsed.append(share)
    return tuple(parsed)


def role_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names):
        raise ValueError("write role names with commas between them, or none")
    return () if text == "none" else names


def secret_name(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", text):
        raise ValueError("write the name of a Secret in the set's namespace")
    return text


def one_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(suggest(text, choices, f"use {series(choices, 'or')}"))
        return text

    return parse


def boolean(text: str) -> bool:
    return one_of(BOOLEANS)(text) == "true"
