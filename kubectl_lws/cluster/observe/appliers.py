"""Which tool applies an object, and whether a set has a driver that stays in the cluster."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, DEPLOYMENTS, Key
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of
from kubectl_lws.render.deployment import INPUT_FILE


class InClusterDriver(NamedTuple):
    input_hash: str
    # None if a person applies its input.
    applier: str | None


def applier_of(obj: Obj) -> str | None:
    if keys.FLUX_LABELS[0] in labels_of(obj):
        return "Flux"
    if labels_of(obj).get(keys.MANAGED_BY) == "Helm":
        return "Helm"
    return "Argo CD" if keys.TRACKING_ID in annotations_of(obj) else None


def is_listed(obj: Obj) -> bool:
    """Whether Flux or Helm has applied it since a driver last took their labels off."""
    return applier_of(obj) in ("Flux", "Helm")


def in_cluster_driver(api: Api, key: Key) -> InClusterDriver | None:
    """The Deployment of `--driver deployment`, if the set has one."""
    name = keys.base_name(key.name)
    source = api.get(CONFIG_MAPS, key.namespace, name, absent=(403, 404))
    if not (source and (input_hash := dig(source, "data", INPUT_FILE))):
        return None
    applier = applier_of(source)
    # A tool brings a deleted Deployment back. A person may have meant to do without it.
    if applier or api.get(DEPLOYMENTS, key.namespace, name, absent=(403, 404)):
        return InClusterDriver(input_hash=input_hash, applier=applier)
    return None
