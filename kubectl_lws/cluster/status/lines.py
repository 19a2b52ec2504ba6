"""A line of output and its tone, from which the terminal chooses a colour."""

from enum import Enum, auto
from typing import NamedTuple


class Tone(Enum):
    PLAIN = auto()
    GOOD = auto()
    WAITING = auto()
    BAD = auto()


class Line(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN
