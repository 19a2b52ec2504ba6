"""The record: what the driver must remember about a set, and cannot learn from its pods.

It is immutable. `edits` has every change to it, `codec` its stored form, and `store` the I/O.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kubectl_lws.objects import Obj

HISTORY_LENGTH = 10


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    PAUSED = "Paused"
    PINNED = "Pinned"
    COMPLETE = "Complete"
    FAILED = "Failed"
    # Only in the history: another revision was applied before this one had finished.
    SUPERSEDED = "Superseded"


class ConfigRef(NamedTuple):
    """A ConfigMap or Secret."""

    kind: str
    name: str


@dataclass(frozen=True, kw_only=True)
class PodHealth:
    ready: int
    troubled: int


@dataclass(frozen=True, kw_only=True)
class Condition:
    type: str
    status: str
    since: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One revision in the history. Applying it again moves it to the end, under a new number."""

    number: int
    revision: str
    strategy: str = ""
    time: str = ""
    # The `Phase` that it was last seen in.
    outcome: str = ""
    # The set with its options as annotations, and then its autoscalers.
    manifests: list[Obj]
    # Fields that another release wrote, and that we write back as they are.
    unknown: Obj = field(default_factory=dict)

    @property
    def set_manifest(self) -> Obj:
        return self.manifests[0]

    @property
    def autoscalers(self) -> list[Obj]:
        return self.manifests[1:]


@dataclass(frozen=True, kw_only=True)
class Record:
    # Counts changes to the set as applied. 0 means that there is no record.
    generation: int = 0
    # A `Phase`, or a word that only a later release knows.
    phase: str = ""
    message: str = ""
    # The planner has no move, and waiting will not give it one.
    blocked: bool = False
    # By `rollout pause`.
    paused: bool = False
    # How many of the set's steps are over. If the next is a pause, when it began.
    steps_passed: int = 0
    pause_since: float = 0.0
    # By revision, oldest first: each role's intended size.
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    # External roles' sizes from before any surge.
    targets: dict[str, int] = field(default_factory=dict)
    # The pods at the moment when the rollout failed.
    failure: PodHealth | None = None
    conditions: tuple[Condition, ...] = ()
    # What only the old groups under a pin still use, and we therefore keep from being pruned.
    kept: tuple[ConfigRef, ...] = ()
    # Oldest first. The last entry holds the set as last applied.
    history: tuple[Entry, ...] = ()

    @property
    def finished(self) -> bool:
        return self.phase in ("", Phase.PINNED, Phase.COMPLETE)
