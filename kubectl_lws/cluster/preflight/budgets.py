"""Whether `disruption-budget` would clash with a PodDisruptionBudget that the cluster has."""

from collections.abc import Collection

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ignoring
from kubectl_lws.cluster.kube.resources import BUDGETS
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.desired import last_applied
from kubectl_lws.errors import Fault
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import labels_of, name_of, namespace_of
from kubectl_lws.render.budgets import overlap, render_budgets
from kubectl_lws.render.core import Rendering


def given_budgets(rendering: Rendering, dset: DisaggregatedSet) -> frozenset[str]:
    """The user's own in the input. They have been checked, and will replace those in the cluster."""
    objects = (item.obj for item in rendering.items if not item.dset and item.obj["kind"] == keys.BUDGET_KIND)
    return frozenset(
        name_of(o) for o in objects if (namespace_of(o) or rendering.namespace) == dset.namespace
    )


def check_budgets(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, given: Collection[str]
) -> tuple[list[Fault], list[str]]:
    """Refusals and warnings. Once a set has the option, an overlap only warns and so stops no revert."""
    if not (ours := {name_of(obj) for obj in render_budgets(dset)}):
        return [], []
    live = None
    with ignoring(403):
        live = api.items(BUDGETS, dset.namespace)
    if live is None:
        return [], [f"no permission to list {BUDGETS.plural}, so another budget of its pods goes unnoticed"]
    # Not by `is_ours`, since Helm replaces the label that says who manages it.
    own = {name_of(obj) for obj in live if labels_of(obj).get(keys.NAME) == dset.name} & ours
    others = [obj for obj in live if name_of(obj) not in {*own, *given}]
    taken = [
        Fault(
            cause=f"{keys.BUDGET_KIND} {name} exists and is not managed by {keys.TOOL} for this set",
            fix=f"delete it, or remove {keys.PREFIX}disruption-budget",
        )
        for name in sorted(ours.intersection(map(name_of, others)))
    ]
    overlaps = [fault for obj in others if name_of(obj) not in ours and (fault := overlap(dset, obj))]
    if overlaps and (old := last_applied(snapshot, snapshot.record())) and old.options.disruption_budget:
        return taken, [f"{fault.cause}; {fault.fix}" for fault in overlaps]
    return [*taken, *overlaps], []
