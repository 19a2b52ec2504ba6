"""What the planner sees of one role, or one pool, in one slice."""

from itertools import takewhile
from typing import NamedTuple, Self

from kubectl_lws.rollout.groups.demand import Demand
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Run, Runs, Treatment, total


class Revision(NamedTuple):
    """One role's part of an old revision."""

    name: str
    # The groups that it was meant to have.
    size: int
    demand: Demand


class OldGroupSource(NamedTuple):
    """The revision that added old groups would have, and the LWS that they would be in."""

    revision: str
    lws: int


class RoleState(NamedTuple):
    name: str
    # The role that routers see, which its pools share.
    parent: str
    target: int
    surge: int
    unavailable: int
    demand: Demand
    prefill: bool = False
    revisions: tuple[Revision, ...] = ()
    sliding_window: int | None = None
    # Whether the set's `scalingPolicy` is Immediate for it, in each direction.
    grows_at_once: bool = False
    shrinks_at_once: bool = False
    # Whether its load has grown during the rollout, so that its floor follows the target.
    grown: bool = False
    # Of a removed role or pool: the new pools, or the role without pools, that take over its requests.
    successors: tuple[str, ...] = ()
    # The old groups that the pin asks for, and how many of those can be kept or added.
    pin: int = 0
    keep: int = 0
    old_source: OldGroupSource | None = None
    # Whether a waiver has given it one group beyond its surge, which it may then keep.
    extra: bool = False
    # The groups of the LWS that the role ends in, and those of its other LWS.
    current: Runs = ()
    draining: Runs = ()

    # `with_groups` works out the fields from here on.
    old: int = 0
    new: int = 0
    new_ready: int = 0
    # The old groups that have to go, in the order in which they can.
    leaving: Runs = ()
    # The larger and the smaller of the old and the new size.
    size: int = 0
    baseline: int = 0

    def with_groups(self, current: Runs, draining: Runs) -> Self:
        old = new = new_ready = 0
        leaving: list[Run] = []
        for run in current + draining:
            if run.revision == NEW:
                new += run.groups
                new_ready += run.groups if run.ready else 0
                continue
            old += run.groups
            if run.treatment is not Treatment.KEEP:
                leaving.insert(0 if run.treatment is Treatment.RECREATE else len(leaving), run)
        initial = max([revision.size for revision in self.revisions], default=0)
        return self._replace(
            current=current,
            draining=draining,
            old=old,
            new=new,
            new_ready=new_ready,
            leaving=tuple(leaving),
            size=max(self.target, initial),
            baseline=min(self.target, initial),
        )

    @property
    def ceiling(self) -> int:
        """The surge rule: the most groups of all revisions together."""
        return self.size + self.surge

    @property
    def growth(self) -> int:
        """The groups that an Immediate scale-up adds. They replace none, so they need not keep pace."""
        return self.target - self.baseline if self.grows_at_once else 0

    @property
    def excess(self) -> int:
        """The groups that an Immediate scale-down has yet to remove."""
        return max(0, self.old + self.new - self.ceiling - self.extra) if self.shrinks_at_once else 0

    @property
    def runs(self) -> Runs:
        return self.current + self.draining

    @property
    def old_runs(self) -> Runs:
        return tuple(run for run in self.runs if run.revision != NEW)

    @property
    def missing(self) -> int:
        """Old groups to add, because the pin keeps more than there are."""
        if not self.keep:
            return 0
        return self.keep - total(run for run in self.old_runs if run.treatment is not Treatment.REMOVE)

    @property
    def top_new(self) -> Runs:
        """The new groups with no old one above them. Only these can be withdrawn."""
        return tuple(takewhile(lambda run: run.revision == NEW, self.current))

    @property
    def top_starting(self) -> int:
        """How many of those can be withdrawn before the first that is Ready."""
        return total(takewhile(lambda run: not run.ready, self.top_new))

    @property
    def top_old(self) -> int:
        """The leaving groups with no other above them. Only these can go without being replaced."""
        return total(
            takewhile(lambda run: run.revision != NEW and run.treatment is Treatment.REMOVE, self.current)
        )

    def initial(self, revision: str) -> int:
        for entry in self.revisions:
            if entry.name == revision:
                return entry.size
        return 0

    def demand_of(self, revision: str) -> Demand:
        for entry in self.revisions:
            if entry.name == revision:
                return entry.demand
        return self.demand

    def recreated(self, remove: int) -> int:
        """How many of the next so many leaving groups come back on the baseline revision."""
        return (
            min(remove, total(run for run in self.leaving if run.treatment is Treatment.RECREATE))
            if self.keep
            else 0
        )

    def released(self, remove: int) -> int:
        """How many of the next so many leaving groups give their ordinal to a new group."""
        return min(remove, total([run for run in self.leaving if run.lws == IN_PLACE])) - self.recreated(
            remove
        )
