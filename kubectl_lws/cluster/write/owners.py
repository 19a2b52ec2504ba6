"""The owner reference to the ConfigMap `<set>-lws`, which Kubernetes uses to delete an object with its set.

An LWS that has reached its rendered state never has one: deleting the ConfigMap would delete the fleet.
"""

from collections.abc import Iterable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import known_resource
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, name_of


def owner_reference(obj: Obj) -> Obj:
    uid = obj["metadata"]["uid"]
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name_of(obj), "uid": uid}


def owners_with(obj: Obj, set_name: str, owner: Obj | None) -> list[Obj] | None:
    """The owner references with `owner` in place of our earlier one. None if that changes nothing."""
    present, ours = obj["metadata"].get("ownerReferences", []), keys.base_name(set_name)
    others = [ref for ref in present if ref["kind"] != "ConfigMap" or ref["name"] != ours]
    wanted = [*others, owner] if owner else others
    return None if wanted == present else wanted


def set_owner(api: Api, obj: Obj, set_name: str, owner: Obj | None) -> None:
    if (owners := owners_with(obj, set_name, owner)) is not None:
        api.patch_if_unchanged(obj, {"metadata": {"ownerReferences": owners or None}})


def read_config(api: Api, dset: DisaggregatedSet, config: Config) -> Obj | None:
    return api.get(known_resource("v1", config.kind), dset.namespace, config.name, absent=(403, 404))


def set_config_owner(api: Api, dset: DisaggregatedSet, configs: Iterable[Config], owner: Obj | None) -> None:
    """Only a ConfigMap or Secret that was rendered with this set gets an owner. Others must outlive it."""
    for config in configs:
        obj = read_config(api, dset, config)
        if obj and (owner is None or dset.name in annotations_of(obj).get(keys.USED_BY, "").split(",")):
            set_owner(api, obj, dset.name, owner)
