"""The room rule: groups are issued only where they fit. It is never waived.

The planner has no model of the scheduler. It knows what `spare-gpus` allows, and which requests were refused.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.demand import GPU, Demand, Usage
from kubectl_lws.rollout.groups.runs import NEW, Scheduling
from kubectl_lws.rollout.groups.state import CohortState


class Shortage(NamedTuple):
    """A request that found no room. It says nothing of smaller pods, which may fit the gaps on the nodes, of
    other pools, or of a request that would leave the set holding less."""

    # None for a quota, which all of the set's groups share.
    pool: str | None
    largest_pod: int
    # The weight that the set would have held with it, in that pool and in all.
    in_pool: int
    in_all: int

    def covers(self, demand: Demand) -> bool:
        return self.pool in (None, demand.pool) and demand.largest_pod >= self.largest_pod

    def implies(self, other: "Shortage") -> bool:
        return (
            self.pool == other.pool
            and self.largest_pod <= other.largest_pod
            and self.in_pool <= other.in_pool
            and self.in_all <= other.in_all
        )

    def refuses(self, held: list[Usage]) -> bool:
        """Whether `held` is as much as was refused, or more."""
        return weight(held, self.pool) >= self.in_pool and weight(held) >= self.in_all

    def beside(self, others: list[Usage]) -> "Shortage":
        """As it applies to one cohort, when the rest of the set holds `others`."""
        return self._replace(
            in_pool=self.in_pool - weight(others, self.pool), in_all=self.in_all - weight(others)
        )


class Room(NamedTuple):
    # The most weight that may be held.
    limit: int | None = None
    shortages: tuple[Shortage, ...] = ()
    # Whether a shortage is new. Groups that were issued without knowing of it may then be withdrawn.
    just_learned: bool = False

    def beside(self, others: list[Usage]) -> "Room":
        """What is left when the rest of the set holds `others`."""
        return self._replace(
            limit=None if self.limit is None else self.limit - weight(others),
            shortages=tuple(shortage.beside(others) for shortage in self.shortages),
        )

    def exceeded(self, state: CohortState) -> bool:
        return self.limit is not None and weight(usage_of(state)) > self.limit

    def fits(self, state: CohortState) -> bool:
        """Whether the groups that have no nodes yet would get them. Larger pods are placed first."""
        if self == UNLIMITED:
            return True
        held = usage_of(state)
        waiting = {usage.demand for usage in held if not usage.placed}
        if waiting and self.limit is not None and weight(held) > self.limit:
            return False
        return not any(
            shortage.refuses(
                [h for h in held if not h.can_wait or h.demand.largest_pod >= demand.largest_pod]
            )
            for demand in waiting
            for shortage in self.shortages
            if shortage.covers(demand)
        )


UNLIMITED = Room()


def usage_of(state: CohortState) -> list[Usage]:
    return list(_usage(state))


def _usage(state: CohortState) -> Iterator[Usage]:
    for role in state.roles:
        on_top = True
        for run in role.runs:
            placed = run.scheduling is Scheduling.PLACED
            on_top &= run.revision == NEW and not placed
            # An old group that has been without nodes for long may never want them.
            if placed or run.protected or run.revision == NEW:
                demand = role.demand_of(run.revision)
                yield Usage(demand=demand, groups=run.groups, placed=placed, can_wait=on_top)


def removed_usage(state: CohortState) -> list[Usage]:
    return [group for lws in state.removed for group in lws.groups]


def weight(held: list[Usage], pool: str | None = None) -> int:
    return sum([h.demand.weight * h.groups for h in held if pool is None or pool == h.demand.pool])


def gpus(held: list[Usage]) -> int:
    return sum([usage.demand.gpus * usage.groups for usage in held])


def limit_of(gpus: int) -> int:
    """The limit that allows so many accelerators, in any number of pods."""
    return (gpus + 1) * GPU - 1


def new_fleet(state: CohortState) -> list[Usage]:
    """What the new revision holds at its full size."""
    return [Usage(demand=role.demand, groups=role.target) for role in state.roles]


def old_fleets(state: CohortState) -> list[list[Usage]]:
    return [
        [Usage(demand=role.demand_of(name), groups=role.initial(name)) for role in state.roles]
        for name in state.order
    ]


def fleets(state: CohortState) -> list[list[Usage]]:
    return [new_fleet(state), *old_fleets(state)]


def larger_fleet(cohorts: Sequence[Cohort]) -> int:
    """The accelerators of the whole set before or after the rollout, whichever are more.

    A slice that has finished no longer tells its old size. Slices are alike, so any other one does.
    """
    removed = cohorts[0].state.removed
    slices = len({cohort.slice for cohort in cohorts if not cohort.state.added})
    old = {role.name: role.target * role.demand.gpus for cohort in cohorts for role in cohort.state.roles}
    new = sum(gpus(new_fleet(cohort.state)) for cohort in cohorts)
    old.update({lws.role: lws.initial_gpus for lws in removed if lws.initial_gpus})
    for state in (cohort.state for cohort in reversed(cohorts) if cohort.state.order):
        for role, held in zip(state.roles, max(old_fleets(state), key=gpus), strict=True):
            # Only its pods tell what an old group takes.
            if role.old or not held.groups:
                old[role.name] = gpus([held])
    slices += len({lws.slice for lws in removed if lws.slice > cohorts[-1].slice and lws.initial_gpus})
    return max(new, slices * sum(old.values()))
