"""Under Argo CD, an owner reference to the hook's ConfigMap keeps an object from being pruned, and still
lets it go with its set. An LWS in its rendered state never has one: a ConfigMap must not take a fleet
along."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import CONFIG_MAPS, Api, Resource
from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.mounts import named_configs
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, name_of, namespace_of


def hook_owner(api: Api, dset: DisaggregatedSet) -> Obj:
    name = keys.base_name(dset.name)
    if (found := api.get(CONFIG_MAPS, dset.namespace, name)) is None:
        raise ClusterError(f"the hook's ConfigMap {name} is missing; sync the whole Application")
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": found["metadata"]["uid"]}


def owners_with(obj: Obj, set_name: str, owner: Obj | None) -> list[Obj] | None:
    """The owner references with `owner` in place of any earlier one of ours, or None if they stay."""
    present = obj["metadata"].get("ownerReferences", [])
    others = [ref for ref in present if (ref["kind"], ref["name"]) != ("ConfigMap", keys.base_name(set_name))]
    wanted = [*others, owner] if owner else others
    return None if wanted == present else wanted


def set_owner(api: Api, resource: Resource, obj: Obj, set_name: str, owner: Obj | None) -> None:
    if (owners := owners_with(obj, set_name, owner)) is not None:
        metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "ownerReferences": owners or None}
        api.patch(resource, namespace_of(obj), name_of(obj), "merge", {"metadata": metadata})


def configs_of_old_groups(dset: DisaggregatedSet, snapshot: Snapshot) -> list[list[str]]:
    """The ConfigMaps and Secrets that running pods name, and the set's templates no longer do."""
    used = {config for live in snapshot.lws.values() for pod in live.pods for config in pod.configs}
    return sorted(map(list, used - named_configs([role.template for role in dset.roles])))


def own_configs(api: Api, dset: DisaggregatedSet, configs: list[list[str]], owner: Obj | None) -> None:
    """Only those that a render of this set marked: no other is Argo CD's to prune, or ours to delete."""
    for kind, name in configs:
        resource = Resource("v1", keys.plural(kind))
        obj = api.get(resource, dset.namespace, name, absent=(403, 404))
        if obj and (owner is None or dset.name in annotations_of(obj).get(keys.USED_BY, "").split(",")):
            set_owner(api, resource, obj, dset.name, owner)
