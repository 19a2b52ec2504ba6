"""The record: what the driver must remember about a set, and cannot learn from its pods.

It is immutable. `edits` has every change to it, `codec` its stored form, and `store` the I/O. Each part
carries the fields that another release wrote as `unknown`, and they are written back as they came.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from kubectl_lws.model.mounts import Config
from kubectl_lws.objects import Obj

HISTORY_LENGTH = 10
# With the name of a node, it stands for a group in the failures of `pre-pull`.
PULL_ON = "pre-pull on "


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    PAUSED = "Paused"
    PINNED = "Pinned"
    COMPLETE = "Complete"
    FAILED = "Failed"
    # Only in the history: another revision was applied before this one had finished.
    SUPERSEDED = "Superseded"


@dataclass(frozen=True, kw_only=True)
class PodHealth:
    ready: int
    troubled: int
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Condition:
    type: str
    status: str
    since: str
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """One revision in the history. Applying it again moves it to the end, under a new number."""

    number: int
    revision: str
    strategy: str = ""
    time: str = ""
    # The `Phase` that it was last seen in.
    outcome: str = ""
    # The number that it had when it last completed, or 0 if it never has.
    completed_as: int = 0
    # Why it failed or was aborted, if that is how its last attempt ended.
    cause: str = ""
    # When its last attempt ended, and when it first completed.
    ended: str = ""
    first_live: str = ""
    # The last measurement of each of its checks.
    checks: tuple["CheckResults", ...] = ()
    # The set with its options as annotations, and then its autoscalers.
    manifests: list[Obj]
    unknown: Obj = field(default_factory=dict)

    @property
    def live_since(self) -> str:
        """Earlier releases stored only when the rollout began."""
        return self.first_live or (self.time if self.completed_as else "")

    @property
    def set_manifest(self) -> Obj:
        return self.manifests[0]

    @property
    def roles(self) -> dict[str, Obj]:
        return {role["name"]: role for role in self.set_manifest["spec"]["roles"]}

    @property
    def autoscalers(self) -> list[Obj]:
        return self.manifests[1:]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A release that replaces groups, and so must pass its checks."""

    revision: str = ""
    # What it is compared with: the stable revision, or without one the oldest that has groups.
    baseline: str = ""
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CheckResults:
    """The measurements of one check at one share, at the pin or at the end."""

    stop: str = ""
    check: str = ""
    digest: str = ""
    passes: int = 0
    failures: int = 0
    # It has failed more often than its failureLimit allows.
    exhausted: bool = False
    # Of the last measurement.
    grade: str = ""
    detail: str = ""
    at: float = 0.0
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class GroupFailures:
    """Of one new group and the groups that replace it, since the rollout last made progress."""

    group: str = ""
    count: int = 0
    # Of the last failure.
    cause: str = ""
    # The pod, its node and its termination message.
    detail: str = ""
    at: float = 0.0
    # The most new groups that had been available by then. One more is progress.
    available: int = 0
    unknown: Obj = field(default_factory=dict)

    @property
    def last(self) -> str:
        return f"{self.cause} ({self.detail})" if self.detail else self.cause

    @property
    def subject(self) -> str:
        return self.group if self.group.startswith(PULL_ON) else f"group {self.group}"


@dataclass(frozen=True, kw_only=True)
class Rejection:
    revision: str = ""
    # Of the manifests of its history entry.
    digest: str = ""
    cause: str = ""
    time: str = ""
    # The way back has ended, or there is none.
    settled: bool = False
    # The stable revision's own groups of each role, and its slices, for when today's sizes do not fit.
    sizes: dict[str, int] = field(default_factory=dict)
    slices: int = 0
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Budgets:
    """From the flags of `abort` or `undo`, for one rollout to `revision`. They never enter the history, since
    a later restart must not run at the pace of an emergency."""

    revision: str = ""
    # Empty where the set's own applies.
    surge: str = ""
    unavailable: str = ""
    unknown: Obj = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class DriverInput:
    """For a driver in a Deployment. It knows each input by its hash."""

    # The last input that it began, and whether that has reached its end or its pin.
    begun: str = ""
    done: bool = False
    # The UID of the ConfigMap that held it.
    source: str = ""
    # The fleet gets no owner until another input than this has completed.
    protected: str = ""
    # An input that it could not begin, and why.
    refused: str = ""
    cause: str = ""
    unknown: Obj = field(default_factory=dict)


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
    # By `rollout promote --full`: the set as last applied skips its remaining steps and checks.
    promoted: bool = False
    budgets: Budgets | None = None
    # How many of the set's steps are over. If the next is a pause, when it began.
    steps_passed: int = 0
    pause_since: float = 0.0
    # By revision, oldest first: each role's intended size.
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    # By revision: whether it has had a Ready group of every role. Not known of one that is missing here.
    served: dict[str, bool] = field(default_factory=dict)
    # Of the roles that follow their load in this rollout: the size without any surge, the size that their
    # autoscaler or a person wants, and how much of the first was added since the rollout began.
    targets: dict[str, int] = field(default_factory=dict)
    asked: dict[str, int] = field(default_factory=dict)
    grown: dict[str, int] = field(default_factory=dict)
    # While their autoscalers may add groups to an LWS: each role's groups of all revisions before that.
    thawed: dict[str, int] = field(default_factory=dict)
    analysis: Analysis | None = None
    check_results: tuple[CheckResults, ...] = ()
    # The worst first.
    failures: tuple[GroupFailures, ...] = ()
    # The release that was last aborted or rolled back, until another set is applied.
    rejection: Rejection | None = None
    # The pods at the moment when the rollout failed.
    failure: PodHealth | None = None
    conditions: tuple[Condition, ...] = ()
    # What only the old groups under a pin still use, and we therefore keep from being pruned.
    kept: tuple[Config, ...] = ()
    input: DriverInput = DriverInput()
    # Oldest first. The last entry holds the set as last applied.
    history: tuple[HistoryEntry, ...] = ()
    unknown: Obj = field(default_factory=dict)

    @property
    def completed(self) -> list[HistoryEntry]:
        """The revisions that have ever completed, in the order in which they last did."""
        return sorted((e for e in self.history if e.completed_as), key=lambda entry: entry.completed_as)

    @property
    def stable(self) -> HistoryEntry | None:
        """The revision that completed last."""
        return next(reversed(self.completed), None)

    @property
    def finished(self) -> bool:
        return self.phase in ("", Phase.PINNED, Phase.COMPLETE)
