"""Groups, counted in runs of neighbours that are alike, so that a step costs the same at any size."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

# The `lws` of groups in the LWS that the role ends in. Removing an old group there starts a new one.
IN_PLACE = -1
# The planner's name for the revision that is being rolled out.
NEW = ""


class Treatment(StrEnum):
    """What the rollout does with an old group."""

    REMOVE = "remove"
    KEEP = "keep"
    # Restart it where it is, below the partition, so that it comes back on the oldest revision.
    RECREATE = "recreate"


class Scheduling(StrEnum):
    PLACED = "placed"
    # Issued, and no scheduler has answered yet.
    PLACING = "placing"
    SHORT = "short of room"


class Run(NamedTuple):
    revision: str
    ready: bool
    groups: int
    # IN_PLACE, or an index into the role's other LWS.
    lws: int = IN_PLACE
    # Of an unready old group: its trouble may pass, so the budget treats it as if it were Ready.
    protected: bool = False
    scheduling: Scheduling = Scheduling.PLACED
    treatment: Treatment = Treatment.REMOVE


# In the order in which an LWS loses groups: the highest ordinal first.
Runs = tuple[Run, ...]


class Split(NamedTuple):
    first: Runs
    rest: Runs


def merged(runs: Iterable[Run]) -> Runs:
    result: list[Run] = []
    for run in runs:
        if not run.groups:
            continue
        if result and _alike(result[-1], run):
            result[-1] = run._replace(groups=result[-1].groups + run.groups)
        else:
            result.append(run)
    return tuple(result)


def _alike(one: Run, other: Run) -> bool:
    return (
        one.revision == other.revision
        and one.ready == other.ready
        and one.lws == other.lws
        and one.protected == other.protected
        and one.scheduling is other.scheduling
        and one.treatment is other.treatment
    )


def split(runs: Runs, groups: int) -> Split:
    """The first so many groups, and the rest."""
    for index, run in enumerate(runs):
        if not groups:
            return Split(first=runs[:index], rest=runs[index:])
        if groups < run.groups:
            return Split(
                first=(*runs[:index], run._replace(groups=groups)),
                rest=(run._replace(groups=run.groups - groups), *runs[index + 1 :]),
            )
        groups -= run.groups
    return Split(first=runs, rest=())


def total(runs: Iterable[Run]) -> int:
    groups = 0
    for run in runs:
        groups += run.groups
    return groups


def ready(runs: Iterable[Run]) -> int:
    return total(run for run in runs if run.ready)
