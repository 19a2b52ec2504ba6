"""Learns the room from the requests that the cluster refuses."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.rollout.groups.demand import Demand, Usage
from kubectl_lws.rollout.groups.state import CohortState
from kubectl_lws.rollout.rules.room import Shortage, removed_usage, usage_of, weight


class RefusedGroup(NamedTuple):
    """A group that is short of room."""

    demand: Demand
    # Without gang scheduling, some of its pods may have nodes.
    placed_pods: int = 0
    by_quota: bool = False

    @property
    def placed(self) -> Usage:
        demand, pods = self.demand, self.placed_pods
        # Which of its pods they are is not known, so count the least that they can hold.
        gpus = max(0, demand.gpus - (demand.pods - pods) * demand.largest_pod)
        return Usage(demand=demand._replace(gpus=gpus, pods=pods), groups=1)


def learn(
    known: Sequence[Shortage], states: Sequence[CohortState], short: Sequence[RefusedGroup]
) -> tuple[Shortage, ...]:
    """`known`, with what is `short` now, and without what the groups that have nodes disprove."""
    held = [h for state in states for h in usage_of(state) + removed_usage(state) if h.placed]
    shortages = [shortage for shortage in known if not shortage.refuses(held)]
    for shortage in _shortages(held, short):
        if not any(other.implies(shortage) for other in shortages):
            shortages = [*(other for other in shortages if not shortage.implies(other)), shortage]
    return tuple(shortages)


def _shortages(held: list[Usage], short: Sequence[RefusedGroup]) -> list[Shortage]:
    shortages = []
    for index, request in enumerate(short):
        parts = [other.placed for place, other in enumerate(short) if other.placed_pods and place != index]
        asked = [*held, *parts, Usage(demand=request.demand, groups=1)]
        pool = None if request.by_quota else request.demand.pool
        largest_pod = 0 if request.by_quota else request.demand.largest_pod
        shortages.append(
            Shortage(pool=pool, largest_pod=largest_pod, in_pool=weight(asked, pool), in_all=weight(asked))
        )
    return shortages
