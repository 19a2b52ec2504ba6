"""Pods that the real API server refuses, and similar ones that it accepts, as keywords for `role`."""

GPU = "nvidia.com/gpu"


def container(**fields):
    return {"container": fields}


def sleep(seconds, hook="preStop", **pod):
    return {**container(lifecycle={hook: {"sleep": {"seconds": seconds}}}), "pod": pod}


def ports(*names, number=80):
    return container(ports=[{"name": name, "containerPort": number + n} for n, name in enumerate(names)])


def resources(name, request=None, limit=None):
    given = {"requests": request, "limits": limit}
    return container(resources={field: {name: value} for field, value in given.items() if value is not None})


MOUNT = container(volumeMounts=[{"name": "shm", "mountPath": "/dev/shm"}])
FIELD = {"fieldRef": {"fieldPath": "status.podIP"}}
# Each with what the error says.
REFUSED = [
    (MOUNT, "shm is not among the pod's volumes"),
    ({**MOUNT, "pod": {"volumes": [{"name": "dshm"}]}}, "did you mean dshm?"),
    ({"pod": {"initContainers": [{"name": "a", "image": "i", **MOUNT["container"]}]}}, "initContainers[0]"),
    ({"pod": {"initContainers": [{"name": "server", "image": "i"}]}}, "an init container is named server"),
    ({"pod": {"volumes": [{"name": "model_cache"}]}}, "DNS label"),
    (container(name="vLLM"), "DNS label"),
    (container(resources={"claims": [{"name": "gpus"}]}), "not among the pod's resourceClaims"),
    (ports("nixl-sidechannel"), "up to 15"),
    (ports("a--b"), "not a port's name"),
    (ports("http", "http"), "another port is named http"),
    (ports("http", number=65536), "not a port"),
    (container(readinessProbe={"httpGet": {"port": "8000"}}), "remove the quotes"),
    (container(readinessProbe={"periodSeconds": 1}), "exactly one handler"),
    (sleep(31), "exceeds the grace period of 30s"),
    (sleep(11, "postStart", terminationGracePeriodSeconds=10), "exceeds the grace period of 10s"),
    (resources(GPU, 8), "needs an equal limit"),
    (resources(GPU, 4, 8), "needs an equal limit"),
    (resources(GPU, limit="0.5"), "whole units"),
    (resources("memory", "2Gi", "1Gi"), "above the limit"),
    (container(env=[{"name": "A", "value": "1", "valueFrom": FIELD}]), "exclude each other"),
]
ACCEPTED = [
    {**MOUNT, "pod": {"volumes": [{"name": "shm"}]}},
    ports("nixl-sidechanne", "8a", ""),
    container(readinessProbe={"httpGet": {"port": "http"}}, livenessProbe={"grpc": {"port": 9000}}),
    sleep(30),
    sleep(120, terminationGracePeriodSeconds=150),
    resources(GPU, limit=8),
    resources(GPU, "8000m", 8),
    resources("cpu", 1),
    resources("memory", "1G", "1Gi"),
    container(env=[{"name": "A", "value": "", "valueFrom": FIELD}]),
]
