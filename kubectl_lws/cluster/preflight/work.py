"""Sorts an input into the work for each set's driver, and the objects that belong to no set."""

from typing import NamedTuple

from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.rendered import RenderedSet, rendered_set
from kubectl_lws.cluster.observe.takeover import Takeover
from kubectl_lws.cluster.preflight.budgets import given_budgets
from kubectl_lws.cluster.preflight.dry_runs import Review
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering, render_set


class Work(NamedTuple):
    dset: DisaggregatedSet
    objects: list[Obj]
    autoscalers: list[Obj]
    # The checks fill in this, and all after `given_budgets`.
    review: Review
    given_budgets: frozenset[str] = frozenset()
    takeover: Takeover | None = None
    # How much of its `spare-gpus` the rollout will use.
    spare_gpus: int = 0
    # Whether the set had a record when it was checked.
    had_record: bool = False

    def rendered(self, owner: Obj | None) -> RenderedSet:
        return rendered_set(self.dset, self.objects, owner)._replace(
            answers=self.review.answers,
            spared=frozenset(self.review.spared),
            rewritten=frozenset(self.review.rewritten),
        )


def work_of(rendering: Rendering, mode: Mode) -> list[Work]:
    return [
        Work(
            dset=dset,
            objects=[mode.mark(obj, dset) for obj in render_set(dset)],
            autoscalers=[
                mode.mark(obj, dset) for obj in autoscalers_of(rendering, dset) if mode.applies_other_objects
            ],
            review=Review(),
            given_budgets=given_budgets(rendering, dset),
        )
        for dset in rendering.sets
    ]


def autoscalers_of(rendering: Rendering, dset: DisaggregatedSet) -> list[Obj]:
    """The set's autoscalers, already pointed at its LWS."""
    return [item.obj for item in rendering.items if item.dset is dset and item.document is not dset.document]


def other_objects(rendering: Rendering) -> list[Obj]:
    """The objects that belong to no set."""
    return [item.obj for item in rendering.items if item.dset is None]
