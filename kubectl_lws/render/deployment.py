"""The render for `--driver deployment`: each set's input, and a Deployment that rolls it out and then stays.

It is a Deployment because every tool can update one and wait for it. A Job's template cannot change, and
going from a to b and back to a must run again.
"""

from functools import reduce

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.writer import to_yaml
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, put
from kubectl_lws.render.argocd import Generated, driver_objects
from kubectl_lws.render.background import with_users
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.job import SET_FILE, JobSettings, driver_template, input_config_map, own_object
from kubectl_lws.render.job_patch import patched
from kubectl_lws.render.protection import KEEP
from kubectl_lws.render.waves import config_users, users_of

INPUT_FILE = "input"
READY_PORT = 8080
# Kubernetes takes the largest value for no deadline. The driver has its own.
_NO_DEADLINE = 2**31 - 1
_ENVIRONMENT = {
    "POD_NAME": "metadata.name",
    "POD_UID": "metadata.uid",
    "POD_IP": "status.podIP",
    "INPUT_HASH": f"metadata.annotations['{keys.INPUT_HASH}']",
}
_NEEDS_HASH = "internal.config.kubernetes.io/needsHashSuffix"


def input_hash(dset: DisaggregatedSet) -> str:
    return digest(dset.resolved(), 16)


def for_deployment(rendering: Rendering, settings: JobSettings, namespace: str) -> Generated:
    findings, users, objects = Findings(), config_users(rendering), []
    for item in (item for item in rendering.items if not item.dset or item.obj["kind"] == keys.BUDGET_KIND):
        if not (sets := users_of(item.obj, users, namespace)):
            objects.append(item.obj)
            continue
        if annotations_of(item.obj).get(_NEEDS_HASH) == "enabled":
            findings.at(item.document).at("metadata", "name").error(
                "kustomize gives this its final name after its functions, so the pods would not find it",
                "build first, with `kubectl lws render -k DIR --driver deployment`",
            )
        # Old groups need it after it has left the input. The driver deletes it once they have gone.
        objects.append(annotate(with_users(item, sets, rendering), KEEP))
    objects += driver_objects(rendering, namespace, findings, settings, lambda dset: _objects(dset, settings))
    return Generated(objects=objects, warnings=[*rendering.warnings, *findings.settle()])


def _objects(dset: DisaggregatedSet, settings: JobSettings) -> tuple[Obj, Obj]:
    """The ConfigMap and the Deployment."""
    name, hashed = keys.base_name(dset.name), input_hash(dset)
    data = {SET_FILE: to_yaml(dset.resolved()), INPUT_FILE: hashed}
    # Flux would otherwise fill in an engine's own ${VARIABLES}.
    config_map = annotate(input_config_map(dset, data), {keys.FLUX_SUBSTITUTE: "disabled"})
    template = driver_template(dset, settings.image, [keys.TOOL, "driver", dset.name], mounts_input=False)
    selector = {keys.DRIVER_OF: dset.name}
    container = {
        **template["spec"]["containers"][0],
        "env": [{"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in _ENVIRONMENT.items()],
        "readinessProbe": {"httpGet": {"path": "/", "port": READY_PORT}, "periodSeconds": 5},
    }
    template = {
        "metadata": {
            "labels": {**template["metadata"]["labels"], **selector},
            "annotations": {
                keys.INPUT_HASH: hashed,
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
            },
        },
        "spec": {**template["spec"], "restartPolicy": "Always", "containers": [container]},
    }
    deployment = annotate(own_object(dset, "apps/v1", "Deployment", name), {keys.DRIVER: keys.DEPLOYMENT})
    deployment = reduce(patched, settings.patches, put(deployment, ("spec", "template"), template))
    spec = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "progressDeadlineSeconds": _NO_DEADLINE,
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": selector},
    }
    return config_map, {**deployment, "spec": {**spec, **deployment["spec"]}}
