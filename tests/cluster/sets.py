"""Sets that several tests roll, and ways to read what became of them."""

import json
from collections import Counter

from tests.support import hpa, make_set, pair, pools, role

BOUNDS = {"prefill": (3, 5), "decode": (1, 3)}


def version(image, strategy="partition", prefill=4, **options):
    return pair(prefill, 2, image, strategy=strategy, **{"max_surge": 1, "max_unavailable": 1, **options})


def webhook(url, **fields):
    return json.dumps([{"name": "hook", "interval": "200ms", **fields, "http": {"url": url}}])


SUBROLE = "disaggregatedset.x-k8s.io/subrole"


def ready(lab):
    lab.judge.catch_up()
    return +lab.judge.now.ready


def pooled(image, strategy, spec=None, **replicas):
    decode = role("decode", 1, image, subRoles=pools(**replicas))
    return make_set(role("prefill", 1, image), decode, spec=spec, strategy=strategy)


def by_pool(lab):
    return Counter(pod["metadata"]["labels"].get(SUBROLE) for pod in lab.items("pods"))


def scaled_object():
    spec = {"scaleTargetRef": hpa()["spec"]["scaleTargetRef"], "minReplicaCount": 2, "maxReplicaCount": 5}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "llm-prefill"},
        "spec": spec,
    }


def prefill_lws(lab, dset):
    return lab.render(dset)[0]["metadata"]["name"]


def counts(status):
    return {
        r["name"]: [r[f] for f in ("desiredReplicas", "replicas", "readyReplicas", "updatedReplicas")]
        for r in status["roleStatuses"]
    }
