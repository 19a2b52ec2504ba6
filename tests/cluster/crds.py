"""The CRDs of the test cluster: the real ones where they can be found, and otherwise loose stand-ins."""

import os
from pathlib import Path

from tests.support import SHARED, load

_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def _open(**properties):
    return {**_OPEN, "properties": properties}


def _default(value):
    return {"type": "integer" if isinstance(value, int) else "string", "default": value}


def loose(group, version, kind, spec=_OPEN, **subresources):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": spec, "status": _OPEN}}
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{**served, "subresources": {"status": {}, **subresources}}],
        },
    }


def _undescribed(value):
    """Descriptions are most of a real CRD, and the API server and kubectl parse them again and again."""
    if isinstance(value, list):
        return list(map(_undescribed, value))
    if not isinstance(value, dict):
        return value
    return {k: _undescribed(v) for k, v in value.items() if not (k == "description" and isinstance(v, str))}


def definitions(*, stand_in):
    lws_spec = _open(
        replicas=_default(1),
        startupPolicy=_default("LeaderCreated"),
        leaderWorkerTemplate=_open(size=_default(1), restartPolicy=_default("RecreateGroupOnPodRestart")),
    )
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    lws_scale, role_scale = (
        {**scale, "labelSelectorPath": f".status.{name}"} for name in ("hpaPodSelector", "selector")
    )
    crds = [
        loose("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", lws_spec, scale=lws_scale),
        loose("disaggregatedset.x-k8s.io", "v1", "DisaggregatedSet"),
        loose("disaggregatedset.x-k8s.io", "v1", "DisaggregatedSetRoleScaler", scale=role_scale),
        loose("scheduling.volcano.sh", "v1beta1", "PodGroup"),
        loose("scheduling.x-k8s.io", "v1alpha1", "PodGroup"),
        loose("keda.sh", "v1alpha1", "ScaledObject"),
    ]
    files = sorted(SHARED.glob("schemas/*.crd.yaml"))
    if folder := os.environ.get("LWS_CRDS"):
        files += sorted(Path(folder).glob("*.yaml"))
    crds += [_undescribed(crd) for file in files for crd in load(file.read_text())]
    by_name = {crd["metadata"]["name"]: crd for crd in crds}
    if stand_in:
        lws_fields(by_name).setdefault("groupIdentity", {"type": "string"})
        lws_fields(by_name).setdefault("placementPolicy", _OPEN)
    return by_name


def lws_fields(crds):
    version = crds["leaderworkersets.leaderworkerset.x-k8s.io"]["spec"]["versions"][0]
    return version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
