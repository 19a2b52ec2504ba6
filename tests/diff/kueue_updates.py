"""Updates of a queued role: those that Kueue refuses, and those that it accepts."""

from tests.support import gpus, make_set, role

QUEUE, PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"
GATED = {"kueue.x-k8s.io/admission-gated-by": "example.com/budget"}
HELPER = {"name": "helper", "image": "i"}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
PLACED = {"placementPolicy": {"type": "ExclusiveSlice", "topology": "rack"}}


def queued(*, labels=None, annotations=None, size=2, image="model:a", settings=None, **fields):
    labels = {QUEUE: "serving", **(labels or {})}
    metadata = {
        "labels": {key: value for key, value in labels.items() if value},
        "annotations": annotations or {},
    }
    return make_set(role("decode", 1, image, size, metadata=metadata, **fields), **(settings or {}))


# Changes from `queued()`, by the words in the refusal. A cluster test holds them to Kueue itself.
REFUSED = {
    "the queue": {"labels": {QUEUE: "other"}},
    "of the queue": {"labels": {QUEUE: None}},
    "whether there is a priority class": {"labels": {PRIORITY: "high"}},
    "the admission gates": {"annotations": GATED},
    "size": {"size": 3},
    "leaderTemplate": {"group": {"leaderTemplate": {"spec": {"containers": [HELPER]}}}},
    "requests": {"container": {"resources": {"requests": {"cpu": 1}}}},
    "of requests": {"pod": {"resources": {"requests": {"cpu": 1}}}},
    "ports": {"container": {"ports": [{"containerPort": 80}]}},
    "the number of containers": {"pod": {"containers": [HELPER, {**HELPER, "name": "server"}]}},
    "the number of initContainers": {"pod": {"initContainers": [HELPER]}},
    "nodeSelector": {"pod": {"nodeSelector": {"gpu": "a"}}},
    "affinity": {"settings": {"spec": PLACED}},
    "tolerations": {"pod": {"tolerations": [{"key": "gpu"}]}},
    "runtimeClassName": {"pod": {"runtimeClassName": "nvidia"}},
    "priority": {"pod": {"priority": 5}},
    "topologySpreadConstraints": {"pod": {"topologySpreadConstraints": [SPREAD]}},
    "overhead": {"pod": {"overhead": {"cpu": 1}}},
    "resourceClaims": {"pod": {"resourceClaims": [{"name": "a", "resourceClaimName": "a"}]}},
}
ACCEPTED = [
    {"image": "model:b"},
    {"container": {"args": ["-v"], "env": [{"name": "A"}], "ports": []}},
    {"container": gpus(2)},
    {"pod": {"priorityClassName": "high", "volumes": [{"name": "a"}]}},
]
