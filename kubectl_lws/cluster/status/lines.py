"""A line of a view, with what it means. The terminal chooses the colour from that."""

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
