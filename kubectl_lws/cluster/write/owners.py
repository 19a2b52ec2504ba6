"""The owner reference to the ConfigMap `<set>-lws`, which Kubernetes uses to delete an object with its set.

An LWS that has reached its rendered state never has one: deleting the ConfigMap would delete the fleet.
"""

from collections.abc import Iterable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import known_resource, resource_of
from kubectl_lws.cluster.state.record import ConfigRef
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, name_of, namespace_of, put


def owned_by(obj: Obj, owner: Obj | None) -> Obj:
    """For an object that is about to be created."""
    return put(obj, ("metadata", "ownerReferences"), [owner]) if owner else obj


def owners_with(obj: Obj, set_name: str, owner: Obj | None) -> list[Obj] | None:
    """The owner references with `owner` in place of any earlier one of ours, or None if they stay."""
    present, ours = obj["metadata"].get("ownerReferences", []), keys.base_name(set_name)
    others = [ref for ref in present if ref["kind"] != "ConfigMap" or ref["name"] != ours]
    wanted = [*others, owner] if owner else others
    return None if wanted == present else wanted


def set_owner(api: Api, obj: Obj, set_name: str, owner: Obj | None) -> None:
    if (owners := owners_with(obj, set_name, owner)) is not None:
        metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "ownerReferences": owners or None}
        api.patch(resource_of(obj), namespace_of(obj), name_of(obj), "merge", {"metadata": metadata})


def set_config_owner(
    api: Api, dset: DisaggregatedSet, configs: Iterable[ConfigRef], owner: Obj | None
) -> None:
    """Only a ConfigMap or Secret that was rendered with this set gets an owner. Any other is not ours to
    have deleted."""
    for config in configs:
        obj = api.get(known_resource("v1", config.kind), dset.namespace, config.name, absent=(403, 404))
        if obj and (owner is None or dset.name in annotations_of(obj).get(keys.USED_BY, "").split(",")):
            set_owner(api, obj, dset.name, owner)
