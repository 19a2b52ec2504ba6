"""Applies the input's other objects, those that are not DisaggregatedSets, by server-side apply."""

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import NAMESPACES, Resource
from kubectl_lws.errors import ClusterError, bad_input
from kubectl_lws.objects import Obj, api_group, dig, name_of, namespace_of, put, without

_CRD = "CustomResourceDefinition"
_FIRST = ("Namespace", _CRD)
_CRD_SECONDS = 30


def new_namespaces(api: Api, objects: list[Obj]) -> set[str]:
    names = (name_of(obj) for obj in objects if obj["apiVersion"] == "v1" and obj["kind"] == "Namespace")
    return {name for name in names if api.get(NAMESPACES, "", name) is None}


def apply_one(api: Api, resource: Resource, obj: Obj, namespace: str, *, dry_run: bool = False) -> Obj:
    body = put(obj, ("metadata",), without(obj["metadata"], "managedFields", "resourceVersion", "uid"))
    space = namespace_of(obj) or namespace
    try:
        return api.despite_conflicts(
            lambda: api.patch(resource, space, name_of(obj), "apply", body, dry_run=dry_run)
        )
    except ApiError as error:
        raise ApiError(
            error.status if error.status not in (401, 403) else 400, f"{obj['kind']} {name_of(obj)}: {error}"
        ) from None


def check_objects(api: Api, objects: list[Obj], namespace: str, coming: set[str]) -> None:
    """Dry-runs each object, unless it needs a CRD or a namespace (`coming`) that the input itself creates."""
    defined = {
        f"{dig(o, 'spec', 'names', 'kind')}.{dig(o, 'spec', 'group')}" for o in objects if o["kind"] == _CRD
    }
    for obj in objects:
        if not name_of(obj):
            raise bad_input(obj["kind"], "apply needs every object to have a name", "give it metadata.name")
        resource = api.resource(obj["apiVersion"], obj["kind"])
        if resource is None and f"{obj['kind']}.{api_group(obj)}" not in defined:
            raise _not_served(obj)
        if resource and not (resource.namespaced and (namespace_of(obj) or namespace) in coming):
            apply_one(api, resource, obj, namespace, dry_run=True)


def apply_objects(api: Api, objects: list[Obj], namespace: str) -> None:
    for obj in sorted(objects, key=lambda obj: obj["kind"] not in _FIRST):
        give_up = api.clock.monotonic() + _CRD_SECONDS
        while (resource := api.resource(obj["apiVersion"], obj["kind"])) is None:
            if api.clock.monotonic() > give_up:
                raise _not_served(obj)
            api.on_retry(f"waiting for the cluster to serve {obj['kind']}, whose CRD is new")
            api.sleep(0.3)
        apply_one(api, resource, obj, namespace)


def _not_served(obj: Obj) -> ClusterError:
    return ClusterError(f"the cluster does not serve {obj['kind']} in {obj['apiVersion']}; install its CRD")
