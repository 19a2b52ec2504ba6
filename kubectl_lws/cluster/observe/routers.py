"""Reads what tells whether the cluster's router keeps a request within one revision."""

from collections.abc import Callable

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, LWS, known_resource
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Advice, Findings
from kubectl_lws.model.advice.pairing import advise_on_pairing
from kubectl_lws.model.advice.routers import routers_in
from kubectl_lws.objects import identity, name_of
from kubectl_lws.render.core import Rendering

_RESOURCES = (
    CONFIG_MAPS,
    known_resource("apps/v1", "Deployment"),
    known_resource("inference.networking.k8s.io/v1", "InferencePool"),
    known_resource("inference.networking.x-k8s.io/v1alpha2", "InferencePool"),
    LWS,
)


def live_router_advice(api: Api, rendering: Rendering, warn: Callable[[str], None]) -> list[Advice]:
    """On the routers beside the sets. One that the input has is left to `Rendering.advice`."""
    advice = []
    given = [item.document for item in rendering.items if not item.dset]
    for namespace in dict.fromkeys(dset.namespace for dset in rendering.sets if len(dset.parents) > 1):
        sets = [dset for dset in rendering.sets if dset.namespace == namespace]
        replaced = {identity(obj, namespace) for obj in rendering.objects}
        try:
            live = [each for each in _live(api, namespace) if identity(each.data) not in replaced]
        except ApiError as error:
            if error.status != 403:
                raise
            warn(f"warning: the router in {namespace} is not checked: {error}")
            continue
        advise_on_pairing(sets, live + given, findings := Findings())
        advice += [each for each in findings.advice() if any(each.place == one.source for one in live)]
    return advice


def _live(api: Api, namespace: str) -> list[Document]:
    documents: list[Document] = []
    for resource in _RESOURCES:
        objects = api.items(resource, namespace, absent=(404,))
        documents += [Document(obj, f"<{obj['kind']} {name_of(obj)}>") for obj in objects]
        # Most namespaces have no router, and then need no further permission.
        if resource is CONFIG_MAPS and not any(routers_in(documents, Findings())):
            return []
    return documents
