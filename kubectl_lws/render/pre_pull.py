"""The pod that makes a node pull a template's images. It holds no accelerator, and runs nothing of them."""

from kubectl_lws import keys
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet, containers_of
from kubectl_lws.objects import Obj, dig, manifest, put
from kubectl_lws.render.job import RESTRICTED_CONTAINER

# What a pull needs, and what lets the kubelet turn the pod down on a node that the template could not use.
_INHERITED = ("imagePullSecrets", "serviceAccountName", "serviceAccount", "tolerations", "nodeSelector")
_NODE_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
# A quota wants these to be written out. At zero they fit a full one, and a full node.
_NOTHING = {"cpu": "0", "memory": "0"}
_CONTAINER = {
    # No image has this. A kubelet finds that out only after the pull.
    "command": [f"/{keys.TOOL}-pre-pull"],
    # NVIDIA's runtime gives every GPU to a CUDA image that asks for none.
    "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
    "resources": {"requests": _NOTHING, "limits": _NOTHING},
    # As a `restricted` namespace demands. It names no user, since OpenShift would refuse that.
    "securityContext": {
        "runAsNonRoot": True,
        **RESTRICTED_CONTAINER,
        "seccompProfile": {"type": "RuntimeDefault"},
    },
}


def pull_spec(pod: Obj) -> Obj | None:
    """From a pod template's spec. None if that pulls nothing."""
    containers: dict[str, Obj] = {}
    for _, each in containers_of(pod):
        if each.get("image") and each.get("imagePullPolicy") != "Never":
            own: Obj = {key: each[key] for key in ("name", "image", "imagePullPolicy") if key in each}
            containers.setdefault(each["image"], {**own, **_CONTAINER})
    spec = {
        **{field: pod[field] for field in _INHERITED if pod.get(field)},
        "containers": list(containers.values()),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    if terms := dig(pod, *_NODE_AFFINITY):
        spec = put(spec, _NODE_AFFINITY, terms)
    return spec if containers else None


def pull_pod(dset: DisaggregatedSet, spec: Obj, node: str) -> Obj:
    """It has none of the template's labels, nor the set's, so no Service, router, queue or gang takes it."""
    spec = {**spec, "nodeName": node}
    labels = {keys.PULLS_FOR: dset.name, keys.MANAGED_BY: keys.TOOL}
    name = f"{dset.name}-pull-{digest(spec, 10)}"
    return {**manifest("v1", "Pod", name, dset.namespace, labels), "spec": spec}
