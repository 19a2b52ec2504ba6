"""Edits of a set: those that keep its revision, and those that restart its pods."""

import copy

from tests.support import (
    make_set,
    role,
)


def template(dset, index=0):
    return dset["spec"]["roles"][index]["spec"]["leaderWorkerTemplate"]


def pod(dset):
    return template(dset)["workerTemplate"]["spec"]


def container(dset):
    return pod(dset)["containers"][0]


def option(**options):
    return lambda d: d["metadata"]["annotations"].update(
        {f"kubectl-lws/{k.replace('_', '-')}": v for k, v in options.items()}
    )


def first_role(**fields):
    return lambda d: d["spec"]["roles"][0]["spec"].update(fields)


def base():
    details = {
        "ports": [{"containerPort": 80}],
        "env": [{"name": "A"}, {"name": "B", "value": "$(A)"}],
        "resources": {"limits": {"cpu": "500m", "memory": "1Gi", "nvidia.com/gpu": "8"}},
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
        "readinessProbe": {"grpc": {"port": 80}},
    }
    return make_set(
        role("prefill", 4, container=details, pod={"volumes": [{"name": "shm"}]}), role("decode", 4, size=2)
    )


NEUTRAL = {
    "role order (lws#1067)": lambda d: d["spec"]["roles"].reverse(),
    "replicas": first_role(replicas=8),
    "slices": lambda d: d["spec"].update(slices=3),
    "budgets": option(max_surge="2", max_unavailable="50%"),
    "pin": option(partition="50%"),
    "pacing": option(steps="50%", max_skew="50%", progress_deadline="2h", lockstep="decode,prefill"),
    "strategy": option(strategy="side-by-side"),
    "name": lambda d: d["metadata"].update(name="other", namespace="other", labels={"a": "b"}),
    "role metadata": lambda d: d["spec"]["roles"][0].update(metadata={"labels": {"a": "b"}}),
    "quantities": lambda d: container(d)["resources"]["limits"].update(
        {"cpu": 0.5, "memory": "1024Mi", "nvidia.com/gpu": 8}
    ),
    "size 1": lambda d: template(d).update(
        size=1, restartPolicy="RecreateGroupOnPodRestart", volumeClaimTemplates=[]
    ),
    "protocol": lambda d: container(d)["ports"][0].update(protocol="TCP", hostPort=0),
    "empty metadata": lambda d: template(d)["workerTemplate"].update(
        metadata={"annotations": {}, "creationTimestamp": None}
    ),
    "overwritten label": lambda d: template(d)["workerTemplate"].update(metadata={"labels": {"app": "mine"}}),
    "zero values": lambda d: (
        pod(d).update(hostNetwork=False, tolerations=[], affinity=None),
        container(d).update(args=[], workingDir=""),
    ),
    "empty value": lambda d: container(d)["env"][0].update(value=""),
    "read-write": lambda d: container(d)["volumeMounts"][0].update(readOnly=False),
    "grpc service": lambda d: container(d)["readinessProbe"]["grpc"].update(service=""),
    "empty requests": lambda d: container(d)["resources"].update(requests={}),
    "network default": first_role(networkConfig={"subdomainPolicy": "Shared"}),
    "startup policy": first_role(startupPolicy="LeaderReady"),
    "no placement": lambda d: d["spec"].update(placementPolicy={"type": "None", "topology": "zone"}),
}


RESTARTING = {
    "image": lambda d: container(d).update(image="model:b"),
    "size": lambda d: template(d).update(size=3),
    "env order": lambda d: container(d)["env"].reverse(),
    "dns policy": lambda d: pod(d).update(dnsPolicy="ClusterFirst"),
    "a false that Go keeps": lambda d: pod(d).update(automountServiceAccountToken=False),
    "a zero that Go keeps": lambda d: pod(d).update(terminationGracePeriodSeconds=0),
    "an empty struct that Go keeps": lambda d: container(d).update(securityContext={}),
    "emptyDir": lambda d: pod(d)["volumes"][0].update(emptyDir={}),
    "an empty label": lambda d: template(d)["workerTemplate"].update(metadata={"labels": {"name": ""}}),
    "bytes for Gi": lambda d: container(d)["resources"]["limits"].update(memory=2**30),
    "leader template": lambda d: template(d).update(
        leaderTemplate=copy.deepcopy(template(d)["workerTemplate"])
    ),
    "restart policy": lambda d: template(d).update(restartPolicy="None"),
    "subgroups": lambda d: template(d, 1).update(subGroupPolicy={"subGroupSize": 2}),
    "network": first_role(networkConfig={"subdomainPolicy": "UniquePerReplica"}),
    "identity": first_role(groupIdentity="Hash"),
    "termination": first_role(podTerminationPolicy="Parallel"),
    "scheduling": first_role(scheduling={}),
    "placement": lambda d: d["spec"].update(placementPolicy={"type": "ExclusiveSlice", "topology": "zone"}),
    "gang": option(gang="coscheduling"),
    "exclusive topology": lambda d: d["spec"]["roles"][0].update(
        metadata={"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "zone"}}
    ),
    "role name": lambda d: d["spec"]["roles"][0].update(name="context"),
}


def edited(*edits):
    dset = base()
    for edit in edits:
        edit(dset)
    return dset


def slots(value):
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from slots(item)
