"""The PodDisruptionBudgets of `disruption-budget`, where no other tool applies the render."""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import BUDGETS
from kubectl_lws.cluster.observe.ownership import is_ours
from kubectl_lws.cluster.write.passthrough import apply_one
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.render.budgets import render_budgets


def obsolete_budgets(api: Api, dset: DisaggregatedSet) -> list[Obj]:
    """A set without the option needs no permission for them."""
    wanted = {name_of(obj) for obj in render_budgets(dset)}
    live = api.items(BUDGETS, dset.namespace, (403, 404), labelSelector=f"{keys.NAME}={dset.name}")
    return [obj for obj in live if is_ours(obj, dset.name) and name_of(obj) not in wanted]


def sync_budgets(api: Api, dset: DisaggregatedSet, warn: Callable[[str], None]) -> None:
    """A refusal only warns, so that it never stops a rollback."""
    try:
        for obj in render_budgets(dset):
            apply_one(api, BUDGETS, obj, dset.namespace)
        for obj in obsolete_budgets(api, dset):
            api.delete(BUDGETS, dset.namespace, name_of(obj), obj["metadata"]["uid"], "Background")
    except ApiError as error:
        warn(f"the disruption budgets are not up to date: {error}")
