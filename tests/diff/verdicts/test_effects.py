"""What a verdict says besides its impact: growth, lost requests, neighbours, Services and the load."""

import pytest

from kubectl_lws import api
from tests.diff.cases import DRAINS, VLLM, deployment, plain, service
from tests.support import REVISION, gpus, hpa, make_set, pair, revision_of, role, text, write


def report(old, new):
    return api.diff(*(text(*side) if isinstance(side, list) else text(side) for side in (old, new)))


def verdict(old, new):
    return report(old, new)["sets"][-1]


def sized(number, *replicas, resource="nvidia.com/gpu", **settings):
    return pair(*replicas, each={"container": {"resources": {"limits": {resource: number}}}}, **settings)


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        (sized(4), sized(8), "the fleet grows from 16 to 32 GPUs; replaces 4 groups"),
        (sized(4), sized(4, 3), "the fleet grows from 16 to 20 GPUs; scales"),
        (sized(4), sized(2, resource="amd.com/gpu"), "the fleet grows from 0 to 8 amd.com/gpu; replaces"),
        (plain(container=gpus(1)), plain(container=gpus(2)), "the fleet grows from 4 to 8 GPUs; replaces"),
        (sized(8), sized(4), "replaces 4 groups"),
        (sized(8), sized(4, 4, 4), "replaces 4 groups"),
    ],
)
def test_growth_comes_first(old, new, start):
    found = verdict(old, new)
    assert found["summary"].startswith(start)
    assert bool(found["growth"]) == ("grows" in start)


ACCELERATORS = """
nvidia.com/gpu nvidia.com/H100 nvidia.com/GA100_A100_PCIE_80GB nvidia.com/mig-1g.10gb amd.com/gpu
gpu.intel.com/xe gpu.intel.com/i915 habana.ai/gaudi google.com/tpu aws.amazon.com/neuron huawei.com/Ascend910
rebellions.ai/ATOM furiosa.ai/rngd cambricon.com/mlu hygon.com/dcu ibm.com/spyre_pf qualcomm.com/qaic
aws.amazon.com/neuroncore amd.com/cpx_nps4
"""
NO_ACCELERATORS = """
rdma/ib rdma/roce_gdr nvidia.com/hostdev nvidia.com/roce vpc.amazonaws.com/efa amd.com/nic mellanox.com/cx7
networking.gke.io.networks/gpu-net-1 networking.gke.io.networks/gpu-net-1.IP nvidia.com/gpumem
gpu.intel.com/memory.max gpu.intel.com/millicores cambricon.com/mlu.smlu.vcore hygon.com/dcumem
volcano.sh/vgpu-memory koordinator.sh/gpu-core hugepages-1Gi example.com/output nvidia.com/gpucores
"""


def test_every_vendors_accelerators_count_and_nothing_else():
    def counts(resource):
        return bool(verdict(sized(1, resource=resource), sized(2, resource=resource))["growth"])

    assert list(filter(counts, (ACCELERATORS + NO_ACCELERATORS).split())) == ACCELERATORS.split()


def engine(container, *arguments, **settings):
    pod = {"terminationGracePeriodSeconds": 150}
    return pair(*arguments, each={"container": container, "pod": pod}, **settings)


@pytest.mark.parametrize(
    ("old", "new", "cuts"),
    [
        (engine(VLLM), engine(VLLM, image="b:2"), True),
        (engine(VLLM), engine(DRAINS), True),
        (engine(VLLM), engine(VLLM, 1), True),
        (engine(VLLM, ignore_advice="no-drain"), engine(VLLM, image="b:2", ignore_advice="no-drain"), True),
        (plain(container=VLLM), plain(image="b:2", container=VLLM), True),
        (engine(DRAINS), engine(VLLM), False),
        (engine(VLLM), engine(VLLM, 3), False),
        (engine(VLLM), engine(VLLM, image="b:2", partition="100%"), False),
        (pair(), pair(image="b:2"), False),
    ],
)
def test_the_old_pods_decide_whether_requests_are_cut_off(lws, tmp_path, old, new, cuts):
    result = lws(
        "diff", write(tmp_path / "a.yaml", old), write(tmp_path / "b.yaml", new), "--fail-on", "requests"
    )
    assert (result.code, "requests will be cut off" in result.out) == (cuts, cuts)


def scaled_object(paused=None, target=None, **spec):
    annotations = {} if paused is None else {"autoscaling.keda.sh/paused-replicas": paused}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "prefill", "annotations": annotations},
        "spec": {"scaleTargetRef": target or hpa()["spec"]["scaleTargetRef"], "minReplicaCount": 2, **spec},
    }


@pytest.mark.parametrize(
    ("old", "new", "words", "downtime"),
    [
        ({}, {"paused": "0"}, "scales prefill from 2 to 0 groups", True),
        ({}, {"paused": "5"}, "scales prefill from 2 to 5 groups", False),
        ({"paused": "0"}, {}, "scales prefill from 0 to 2 groups", False),
        ({}, {"idleReplicaCount": 0}, "prefill may now idle at 0 groups", False),
    ],
)
def test_kedas_pause_sets_the_size(old, new, words, downtime):
    found = verdict([pair(None), scaled_object(**old)], [pair(None), scaled_object(**new)])
    assert words in found["summary"]
    assert found["downtime"] == downtime


def test_keda_can_stop_a_plain_lws():
    target = {"apiVersion": plain()["apiVersion"], "kind": "LeaderWorkerSet", "name": "decode"}
    assert verdict(scaled_object(target=target), scaled_object("0", target))["downtime"]


@pytest.mark.parametrize("repaired", [plain, pair])
def test_repairing_what_was_invalid_is_no_creation(repo, lws, repaired):
    repo.commit({"a.yaml": repaired(-1)})
    repo.stage({"a.yaml": repaired()})
    result = lws("diff", "--staged", "--fail-on", "rollout")
    assert (result.code, "rollout: may replace 4 groups" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("fields", "downtime"),
    [
        ({}, False),
        ({"strategy": {"type": "Recreate"}, "replicas": 4}, True),
        ({"kind": "StatefulSet"}, True),
        ({"kind": "StatefulSet", "replicas": 2}, False),
    ],
)
def test_a_neighbour_with_accelerators_is_named(fields, downtime):
    found = verdict([pair(), deployment(**fields)], [pair(), deployment("b", **fields)])
    assert (found["name"], found["impact"], found["downtime"]) == ("prefill", "rollout", downtime)
    assert "restarts outside lockstep" in found["warnings"][0]


def test_other_neighbours_get_no_verdict():
    on_delete = {"kind": "StatefulSet", "updateStrategy": {"type": "OnDelete"}}
    for fields in ({"devices": 0}, on_delete):
        assert report(deployment(**fields), deployment("b", **fields))["sets"] == []
    assert verdict(deployment(), deployment(devices=0))["impact"] == "rollout"


ROLE = "disaggregatedset.x-k8s.io/role"


@pytest.mark.parametrize(
    ("selector", "new", "warns"),
    [
        ({ROLE: "decode"}, make_set(role("prefill"), role("generate")), True),
        ({REVISION: revision_of(pair())}, pair(image="b"), True),
        ({"leaderworkerset.sigs.k8s.io/name": "llm-0-decode"}, pair(name="chat"), True),
        ({REVISION: revision_of(pair())}, pair(image="b", partition=1), False),
        ({ROLE: "decode", "leaderworkerset.sigs.k8s.io/group-index": "0"}, pair(image="b"), False),
        ({"app": "elsewhere"}, pair(image="b"), False),
    ],
)
def test_a_service_that_loses_its_pods(selector, new, warns):
    notes = report([pair(), service(**selector)], [new, service(**selector)])["notes"]
    assert any("Service llm selects no pod" in note for note in notes) == warns
