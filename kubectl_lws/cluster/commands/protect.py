"""`protect`: makes it safe to change which tool applies a set's fleet."""

from collections.abc import Iterator

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.pod import owners
from kubectl_lws.cluster.preflight.live_sets import key_of_set
from kubectl_lws.cluster.state.edits import note_input
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.write.autoscalers import live_autoscalers
from kubectl_lws.cluster.write.owners import read_config
from kubectl_lws.cluster.write.protection import fleet_objects, write_metadata
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.mounts import named_configs
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.render.protection import KEEP


def needed_objects(api: Api, dset: DisaggregatedSet) -> list[Obj]:
    """The live fleet, its autoscalers and what its pods mount. Raises if there is no fleet to protect."""
    fleet = fleet_objects(api, dset)
    lws = {name_of(obj): obj for obj in fleet if obj["kind"] == keys.LWS_KIND}
    if not lws:
        raise ClusterError(
            f"{dset.name} has no LWS in the namespace {dset.namespace}; check -n and --context"
        )
    snapshot = Observer(api, *key_of_set(dset)).snapshot()
    if holder(snapshot.lease, snapshot.at):
        raise ClusterError(f"a rollout of {dset.name} is under way; let it end, and run this again")
    mounted = named_configs([obj["spec"] for obj in lws.values()]).union(
        *(pod.configs for pod in snapshot.pods)
    )
    autoscalers = [
        obj for obj in live_autoscalers(api, dset.namespace) if scale_target(obj, keys.LWS_KIND) in lws
    ]
    return [
        *fleet,
        *autoscalers,
        *filter(None, (read_config(api, dset, config) for config in sorted(mounted))),
    ]


def protect(api: Api, dset: DisaggregatedSet, objects: list[Obj], *, remove: bool) -> Iterator[Obj]:
    """Yields each object once it is done."""
    key = key_of_set(dset)
    if not remove:
        # So that a driver in the cluster does not bring the owners back.
        edit_record(api, key, lambda record: note_input(record, protected=record.input.begun))
    for obj in objects:
        metadata: Obj = {"annotations": dict.fromkeys(KEEP) if remove else KEEP}
        if not remove and (ours := owners.rbac_owners_of(obj, dset.name)):
            metadata["ownerReferences"] = [
                o for o in obj["metadata"]["ownerReferences"] if o not in ours
            ] or None
        write_metadata(api, obj, metadata)
        yield obj
