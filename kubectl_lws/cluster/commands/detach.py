"""Hands sets to drivers that run in the cluster: `apply --detach`, and `apply` of a set that has one."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.commands.apply import prepare
from kubectl_lws.cluster.commands.release import Invocation
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import DEPLOYMENTS
from kubectl_lws.cluster.observe.appliers import in_cluster_driver
from kubectl_lws.cluster.preflight.live_sets import key_of_set
from kubectl_lws.cluster.preflight.work import work_of
from kubectl_lws.cluster.state.edits import begin_again
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.deployment import for_deployment, input_hash
from kubectl_lws.render.job import JobSettings


def sets_with_drivers(api: Api, rendering: Rendering) -> list[DisaggregatedSet]:
    """Raises if a tool applies the input of any, since it would put its own back."""
    found = []
    for dset in rendering.sets:
        if driver := in_cluster_driver(api, key_of_set(dset)):
            if driver.applier:
                cause = f"{driver.applier} applies the input of {dset.name}, and would undo this"
                raise ClusterError(f"{cause}; make the change there")
            found.append(dset)
    return found


def hand_over(api: Api, rendering: Rendering, settings: JobSettings | None, run: Invocation) -> None:
    """Without `settings`, each set has its Deployment already, which keeps its image and its patches."""
    generated = for_deployment(rendering, settings or JobSettings(image="", deployment=True), run.namespace)
    objects = [obj for obj in generated.objects if settings or not _is_driver(obj)]
    prepare(api, work_of(rendering, run.mode), objects, run)
    for dset in rendering.sets:
        wanted = input_hash(dset)
        if not settings:
            patch = {"spec": {"template": {"metadata": {"annotations": {keys.INPUT_HASH: wanted}}}}}
            api.patch(DEPLOYMENTS, dset.namespace, keys.base_name(dset.name), "merge", patch)
        # A person's `apply` starts even an unchanged input again, as after an `undo` or a rejection.
        edit_record(api, key_of_set(dset), partial(begin_again, input_hash=wanted))


def _is_driver(obj: Obj) -> bool:
    return obj["kind"] == "Deployment" and keys.DRIVER in annotations_of(obj)
