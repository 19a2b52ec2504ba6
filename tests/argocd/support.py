"""The plugin's environment, and the parts of a stock Argo CD that its set-up patches."""

import json

from tests.argocd import lua
from tests.support import ROOT, load, of_kind

SPEC = load((ROOT / "argo/plugin.yaml").read_text())[0]["spec"]


def argo_environment(namespace="serving", **parameters):
    kinds = {str: "string", list: "array", dict: "map"}
    entries = [
        {"name": name.replace("_", "-"), kinds[type(value)]: value} for name, value in parameters.items()
    ]
    return {
        "ARGOCD_APP_NAME": "llm",
        "ARGOCD_APP_NAMESPACE": namespace,
        "ARGOCD_APP_SOURCE_PATH": "apps/llm",
        "ARGOCD_APP_PARAMETERS": json.dumps(entries or None),
        "KUBE_VERSION": "1.34.0+",
        "KUBE_API_VERSIONS": "",
        "KUBECTL_LWS_IMAGE": "kubectl-lws:test",
    }


def stock():
    """The parts of a stock install that the patches touch."""
    labels = {"app": "repo-server"}
    pod = {
        "containers": [{"name": "argocd-repo-server", "image": "argocd"}],
        "volumes": [{"name": name, "emptyDir": {}} for name in ("var-files", "plugins")],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return (
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "argocd-repo-server"},
            "spec": spec,
        },
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "argocd-cm"},
            "data": {"mine": "stays"},
        },
    )


def assert_has_sidecar(objects):
    pod = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]
    containers = {container["name"]: container for container in pod["containers"]}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    maps = {obj["metadata"]["name"]: obj.get("data") for obj in of_kind(objects, "ConfigMap")}
    sidecar = containers["kubectl-lws"]
    assert "argocd-repo-server" in containers
    assert sidecar["image"] == sidecar["env"][0]["value"] == "mine:1"
    assert {mount["name"] for mount in sidecar["volumeMounts"]} <= set(volumes)
    assert maps[volumes["kubectl-lws-plugin"]["configMap"]["name"]] == {
        "plugin.yaml": (ROOT / "argo/plugin.yaml").read_text()
    }
    assert maps["argocd-cm"]["mine"] == "stays"
    assert (
        maps["argocd-cm"]["resource.customizations.health.leaderworkerset.x-k8s.io_LeaderWorkerSet"]
        == lua.HEALTH
    )
