"""The DisaggregatedSetRoleScalers, which stand between autoscalers and LWS while a driver runs."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import SCALERS, Key
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, dig, manifest, name_of
from kubectl_lws.render.permissions import scaler_permissions
from kubectl_lws.text import series


def why_unusable(api: Api, dset: DisaggregatedSet) -> str | None:
    if api.resource(keys.SET_API, keys.SCALER_KIND) is None:
        return f"the cluster has no {keys.SCALER_KIND} CRD; apply the CRDs of LWS v0.10.0 or later"
    if lacking := Access(api).lacking(scaler_permissions(dset), dset.namespace):
        return f"there is no permission to {series(dict.fromkeys(lacking))}; ask for it"
    names = {keys.scaler_name(dset.name, role.name) for role in dset.roles}
    for obj in api.items(SCALERS, dset.namespace):
        if name_of(obj) in names and (owner := controller_of(obj)):
            return f"{owner['kind']} {owner['name']} controls the {keys.SCALER_KIND} {name_of(obj)}"
    return None


def write_scaler(api: Api, dset: DisaggregatedSet, role: Role, size: int) -> Obj:
    name = keys.scaler_name(dset.name, role.name)
    obj = manifest(keys.SET_API, keys.SCALER_KIND, name, dset.namespace, keys.owned_labels(dset.name))
    obj = api.patch(SCALERS, dset.namespace, name, "apply", {**obj, "spec": {"replicas": size}})
    return write_status(api, dset, role, obj)


def write_status(api: Api, dset: DisaggregatedSet, role: Role, obj: Obj) -> Obj:
    """Within its tolerance an HPA asks for `status.replicas`, so that must not count surge groups."""
    labels = {
        keys.NAME: dset.name,
        keys.ROLE: role.parent,
        **({keys.SUBROLE: role.pool} if role.pool else {}),
    }
    # The pods of an LWS that was imported may lack the set's labels.
    labels = {keys.LWS_NAME: dset.lws_name(0, role)} if dset.was_plain else labels
    selector = ",".join(f"{key}={value}" for key, value in {**labels, keys.WORKER_INDEX: "0"}.items())
    status = {"replicas": obj["spec"]["replicas"], "selector": selector}
    if all(dig(obj, "status", key) == value for key, value in status.items()):
        return obj
    return api.patch(SCALERS, dset.namespace, name_of(obj), "merge", {"status": status}, subresource="status")


def delete_scalers(api: Api, key: Key) -> None:
    for obj in api.items(SCALERS, key.namespace, (403, 404), labelSelector=f"{keys.NAME}={key.name}"):
        if is_ours(obj, key.name):
            api.delete(SCALERS, key.namespace, name_of(obj), obj["metadata"]["uid"], "Background")
