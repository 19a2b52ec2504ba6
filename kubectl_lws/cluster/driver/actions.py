"""What `decide` can ask for. `execute` carries the actions out in order, and stops at a conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import PrePull
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.state.edits import Steering
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.cluster.write.lws import LwsChange
from kubectl_lws.model.checks.check import Check, Subject
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.types import Role
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.rules.room import Shortage


@dataclass(frozen=True, kw_only=True)
class CreateLws:
    obj: Obj


@dataclass(frozen=True, kw_only=True)
class PatchLws:
    live: LiveLws
    change: LwsChange


class Hold(PatchLws):
    """Gives an LWS the new template behind a partition, so that nothing restarts yet."""


class Resize(PatchLws):
    """Sets the replicas and the partition that the planner chose."""


class Restore(PatchLws):
    """Gives an LWS its rendered values, in place of those that the rollout needed."""


@dataclass(frozen=True, kw_only=True)
class DeleteLws:
    live: LiveLws


@dataclass(frozen=True, kw_only=True)
class DeleteLeader:
    pod: Pod


class RecreateOnBaseline(DeleteLeader):
    """Restarts a group below the partition, which brings it back on the baseline revision."""


@dataclass(frozen=True, kw_only=True)
class MarkForScaleDown:
    """The groups that an LWS with Hash identity is to lose in its next scale-down."""

    live: LiveLws
    groups: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class StartPull:
    obj: Obj
    pull: PrePull


@dataclass(frozen=True, kw_only=True)
class RememberShortages:
    shortages: tuple[Shortage, ...]


@dataclass(frozen=True, kw_only=True)
class ProvidePodGroups:
    """Makes sure of a role's rendered PodGroups, and of at least `ordinals` of them."""

    slice: int
    role: Role
    ordinals: int = 0


@dataclass(frozen=True, kw_only=True)
class ExtendOldPodGroups:
    live: LiveLws
    ordinals: int


@dataclass(frozen=True, kw_only=True)
class PrunePodGroups:
    pinned: bool


@dataclass(frozen=True, kw_only=True)
class SetConfigOwner:
    configs: tuple[Config, ...]
    owner: Obj | None


@dataclass(frozen=True, kw_only=True)
class Measure:
    """Starts a measurement, or records the one that has ended."""

    check: Check
    subject: Subject


@dataclass(frozen=True, kw_only=True)
class RememberRefusal:
    """The role was asked to have `size` groups, and the requests for them were withdrawn."""

    role: str
    size: int


@dataclass(frozen=True, kw_only=True)
class RememberUnfit:
    """With a target of `size` groups for the role, the rollout had no room."""

    role: str
    size: int


# The rest edit the record.


@dataclass(frozen=True, kw_only=True)
class Ask:
    role: str
    size: int


@dataclass(frozen=True, kw_only=True)
class RecordTarget:
    role: str
    size: int
    # The revision that got the added groups.
    revision: str = ""


@dataclass(frozen=True, kw_only=True)
class RecordRequest:
    request: Steering


@dataclass(frozen=True, kw_only=True)
class RecordServed:
    revisions: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class PassSteps:
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class StartPause:
    step: int
    at: float


@dataclass(frozen=True, kw_only=True)
class RecordKeptConfigs:
    configs: tuple[Config, ...]


Action = (
    CreateLws
    | PatchLws
    | DeleteLws
    | DeleteLeader
    | MarkForScaleDown
    | StartPull
    | RememberShortages
    | ProvidePodGroups
    | ExtendOldPodGroups
    | PrunePodGroups
    | SetConfigOwner
    | Measure
    | RememberRefusal
    | RememberUnfit
    | Ask
    | RecordTarget
    | RecordRequest
    | RecordServed
    | PassSteps
    | StartPause
    | RecordKeptConfigs
)


class Decision(NamedTuple):
    actions: Sequence[Action]
    # How things stand once the actions are done.
    outcome: Outcome

    @property
    def needs_fresh_snapshot(self) -> bool:
        """Whether it would do harm if the pods were no longer as the snapshot has them."""
        return self.outcome.finished or any(
            isinstance(action, DeleteLws | DeleteLeader | PassSteps)
            or (isinstance(action, PatchLws) and action.change.spec is not None)
            for action in self.actions
        )

    @property
    def needs_room(self) -> bool:
        """Whether it moves the rollout's groups, which frees room or takes it."""
        return any(isinstance(action, Resize | Hold | DeleteLeader) for action in self.actions)

    def noting(self, notices: Sequence[Notice]) -> "Decision":
        return self._replace(outcome=self.outcome._replace(notices=(*notices, *self.outcome.notices)))

    def after(self, earlier: Sequence[Action]) -> "Decision":
        return self._replace(actions=[*earlier, *self.actions])

    def following(self, earlier: "Decision") -> "Decision":
        """With the actions and the notices of `earlier`."""
        return self.noting(earlier.outcome.notices).after(earlier.actions)


def write(actions: Sequence[Action]) -> Decision:
    """The driver must see the result of `actions` before it can decide anything more."""
    return Decision(actions=actions, outcome=Outcome(reason=Reason.WROTE))


def move(actions: Sequence[Action]) -> Decision:
    """Like `write`, for actions that count as progress."""
    return Decision(actions=actions, outcome=Outcome(reason=Reason.MOVED))


def report(reason: Reason, message: str = "") -> Decision:
    return Decision(actions=[], outcome=Outcome(reason=reason, message=message))


def writes_lws(actions: Sequence[Action]) -> bool:
    return any(isinstance(action, CreateLws | PatchLws) for action in actions)
