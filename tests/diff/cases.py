"""Inputs and verdicts that the offline and the live diff are both tested with."""

from tests.support import gpus, role


def plain(replicas=4, image="model:a", *, name="decode", labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}}
    spec = role(name, replicas, image, **fields)["spec"]
    return {
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "metadata": metadata,
        "spec": spec,
    }


STALE = "ConfigMap settings changes, but pods will not restart for that unless kubectl-lws/restart changes"


def deployment(image="model:a", *, replicas=1, devices=8, kind="Deployment", **spec):
    template = role("a", image=image, container=gpus(devices))["spec"]["leaderWorkerTemplate"][
        "workerTemplate"
    ]
    spec = {"replicas": replicas, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "prefill"}, "spec": spec}


def service(**selector):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "llm"},
        "spec": {"selector": selector},
    }


VLLM = {"command": ["vllm", "serve", "model"]}
DRAINS = {**VLLM, "args": ["--shutdown-timeout=90"]}
