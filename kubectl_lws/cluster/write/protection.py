"""Keeps Flux and Helm from pruning a fleet that they no longer list, or from taking it for their own."""

from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LWS, known_resource, resource_of
from kubectl_lws.cluster.observe import drift
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of, namespace_of
from kubectl_lws.render.core import render_set

# Flux removes what any manager whose name starts with `kubectl` has written.
_MANAGER = "lws-protect"


def fleet_objects(api: Api, dset: DisaggregatedSet) -> list[Obj]:
    """The live objects of the kinds that the set renders: with its label, or with a name that it renders."""
    rendered = render_set(dset)
    kinds = {LWS, *(known_resource(obj["apiVersion"], obj["kind"]) for obj in rendered)}
    names = {(obj["kind"], name_of(obj)) for obj in rendered}
    return [
        obj
        for kind in sorted(kinds)
        for obj in api.items(kind, dset.namespace, (404,))
        if labels_of(obj).get(keys.NAME) == dset.name or (obj["kind"], name_of(obj)) in names
    ]


def write_metadata(api: Api, obj: Obj, metadata: Mapping[str, Mapping[str, str | None]]) -> None:
    def patch(**query: str) -> Obj:
        path = resource_of(obj).path(namespace_of(obj), name_of(obj))
        style = "application/merge-patch+json"
        return api.request("PATCH", path, {"metadata": metadata}, style, fieldManager=_MANAGER, **query)

    if obj["kind"] == keys.LWS_KIND and drift.template_differs(patch(dryRun="All"), obj):
        cause = f"a webhook or policy would restart the pods of {name_of(obj)} at any write"
        raise ClusterError(f"{cause}; let it change them first")
    patch()
