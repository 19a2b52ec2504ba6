"""Inputs and verdicts that the offline and the live diff are both tested with."""

from tests.support import role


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
