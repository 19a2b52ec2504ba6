import pytest

from kubectl_lws import api
from tests.support import pair, text

LLM = {"app": "llm"}
LEADER = {"leaderworkerset.sigs.k8s.io/worker-index": "0"}


def labelled(pod=None, **settings):
    dset = pair(each={"pod": pod}, **settings)
    for role in dset["spec"]["roles"]:
        role["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] = {"labels": {**LLM, "team": "a"}}
    return dset


def selecting(kind, selector, field="selector", namespace="serving"):
    metadata = {"name": "front", "namespace": namespace}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": {field: selector}}


def among(*values, key="app"):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


@pytest.mark.parametrize(
    "obj",
    [
        selecting("Service", LLM),
        selecting("Service", {**LLM, **LEADER, "team": "a"}),
        selecting("PodMonitor", {"matchLabels": LLM}),
        selecting("PodDisruptionBudget", among("llm", "other")),
        selecting("InferencePool", LLM),
        selecting("InferencePool", {"matchLabels": LLM}),
        selecting("NetworkPolicy", {"matchLabels": LLM}, "podSelector"),
    ],
)
def test_a_selector_that_loses_the_pods_gets_a_warning(obj):
    (problem,) = api.validate(text(labelled(namespace="serving"), obj))
    assert (problem.severity, problem.path) == ("warning", f"spec.{next(iter(obj['spec']))}")
    assert f"{obj['kind']} front selects no pod of prefill or decode" in problem.cause
    assert "disaggregatedset.x-k8s.io/name: llm" in problem.fix


@pytest.mark.parametrize(
    "obj",
    [
        selecting("Service", {"team": "a"}),
        selecting("Service", {"app": "router"}),
        selecting("Service", {**LLM, "team": "b"}),
        selecting("Service", LLM, namespace="elsewhere"),
        selecting("PodMonitor", among("llm", "llm-0-prefill", "llm-0-decode")),
        selecting("PodMonitor", {"matchLabels": 3, "matchExpressions": [None, {"values": 1}]}),
        selecting("Service", "text"),
    ],
)
def test_any_other_selector_gets_none(obj):
    assert api.validate(text(labelled(namespace="serving"), obj)) == []


def test_the_sets_own_spread_is_a_selector_too():
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    dset = labelled({"topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": LLM}}]})
    paths = [problem.path for problem in api.validate(text(dset))]
    assert [path.rpartition(".spec.")[2] for path in paths] == [
        "topologySpreadConstraints[0].labelSelector"
    ] * 2
