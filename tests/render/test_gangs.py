import json

import jsonschema
import pytest

from tests.support import SHARED, hpa, make_set, names, needs_shared, of_kind, rendered, role

REQUESTS = {
    "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": 4, "nvidia.com/gpu": 8}}
}


def groups(gang, *others, surge=1, **fields):
    return of_kind(
        rendered(
            make_set(role("decode", **{"replicas": 2, "size": 3, **fields}), gang=gang, max_surge=surge),
            *others,
        ),
        "PodGroup",
    )


def test_one_podgroup_for_each_ordinal_before_its_lws():
    *podgroups, lws = rendered(make_set(role("decode", 2, size=3), gang="coscheduling", max_surge="50%"))
    template = lws["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    key = template["metadata"]["labels"]["kubectl-lws/gang-key"]
    assert names(podgroups) == [f"llm-0-decode-{ordinal}-{key}" for ordinal in range(3)]
    assert (podgroups[0]["apiVersion"], podgroups[0]["spec"]) == (
        "scheduling.x-k8s.io/v1alpha1",
        {"minMember": 3},
    )
    assert template["metadata"]["labels"]["kubectl-lws/gang"] == "coscheduling"
    assert "schedulerName" not in template["spec"]


def test_the_key_follows_size_and_priority_alone():
    variants = [{}, {"image": "model:b"}, {"size": 4}, {"pod": {"priorityClassName": "high"}}]
    first, image, size, priority = (names(groups("volcano", **fields))[0] for fields in variants)
    assert first == image
    assert len({first, size, priority}) == 3


def test_volcano_reserves_resources_only_below_the_replicas():
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}}
    setup = {"name": "setup", "resources": {"requests": {"memory": "2Gi"}}}
    leader = {
        "spec": {
            "containers": [{"name": "c", **REQUESTS}],
            "initContainers": [sidecar, setup],
            "priorityClassName": "high",
        }
    }
    queue = {"annotations": {"scheduling.volcano.sh/queue-name": "gpus"}}
    found = groups(
        "volcano",
        container=REQUESTS,
        pod={"priorityClassName": "high"},
        group={"leaderTemplate": leader},
        metadata=queue,
    )
    common = {"minMember": 3, "queue": "gpus", "priorityClassName": "high"}
    reserved = {**common, "minResources": {"cpu": "2500m", "memory": "4Gi", "nvidia.com/gpu": "24"}}
    assert [group["spec"] for group in found] == [reserved, reserved, common]


@pytest.mark.parametrize(
    ("strategy", "reserved"),
    [("partition", [False, True, True, False]), ("side-by-side", [True, True, False, False])],
)
def test_volcano_reserves_nothing_for_the_groups_that_a_pin_keeps_old(strategy, reserved):
    dset = make_set(
        role("decode", 3, container=REQUESTS), gang="volcano", strategy=strategy, partition=1, max_surge=1
    )
    assert ["minResources" in group["spec"] for group in of_kind(rendered(dset), "PodGroup")] == reserved


def test_volcano_lets_a_leader_go_first():
    assert groups("volcano", spec={"startupPolicy": "LeaderReady"})[0]["spec"]["minMember"] == 1


def test_an_external_role_has_gangs_up_to_its_maximum():
    annotation = {"annotations": {"kubectl-lws/max-replicas": "3"}}
    assert len(groups("volcano", replicas=None, metadata=annotation)) == 3 + 1
    assert (
        len(groups("volcano", hpa("llm-decode", most=8), surge="25%", replicas=None, metadata=annotation))
        == 8 + 2
    )


@pytest.mark.parametrize("gang", ["kubernetes", "kubernetes-v1alpha2"])
def test_the_workload_comes_first_and_is_referred_to(gang):
    workload, group, *_ = rendered(
        make_set(role("decode", 2, size=3, pod={"priorityClassName": "high"}), gang=gang)
    )
    (template,) = workload["spec"]["podGroupTemplates"]
    assert names([workload]) == [names([group])[0].replace("decode-0-", "decode-")]
    assert template["schedulingPolicy"] == group["spec"]["schedulingPolicy"] == {"gang": {"minCount": 3}}
    assert template["priorityClassName"] == group["spec"]["priorityClassName"] == "high"
    reference = (
        group["spec"]["workloadRef"]
        if gang == "kubernetes"
        else group["spec"]["podGroupTemplateRef"]["workload"]
    )
    assert set(reference.values()) == {workload["metadata"]["name"], template["name"]}


def closed(schema):
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema and "type" in schema else {}
    return {**{key: closed(value) for key, value in schema.items()}, **extra}


@needs_shared
@pytest.mark.parametrize(
    ("gang", "version"), [("kubernetes", "v1beta1"), ("kubernetes-v1alpha2", "v1alpha2")]
)
def test_the_upstream_kinds_match_their_schemas(gang, version):
    for obj in rendered(make_set(role("decode", 2, size=3, pod={"priorityClassName": "high"}), gang=gang))[
        :-1
    ]:
        schema = closed(
            json.loads((SHARED / f"schemas/{obj['kind'].lower()}-{version}.schema.json").read_text())
        )
        assert obj["apiVersion"] == f"scheduling.k8s.io/{version}"
        jsonschema.validate(obj, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({**obj, "spec": {**obj["spec"], "unknown": 1}}, schema)
