"""`import --role ROLE=deployment/NAME`."""

import re

import pytest

from tests.importing.fleets import IMPORTED, deployment, plain
from tests.support import hpa, load, names, of_kind, parsed, rendered, text

PAIR = [deployment("llm-prefill", 8), deployment("llm-decode", 1)]
PREFILL = ("--role", "prefill=deployment/llm-prefill")


@pytest.fixture
def run(lws):
    return lambda objects, *flags: lws("import", "-f", "-", "--name", "llm", *flags, stdin=text(*objects))


def test_the_flags_that_the_refusal_names_convert_them(run, lws):
    refusal = run(PAIR)
    refusal.refused("the pods of a Deployment cannot be taken over")
    result = run(PAIR, *re.search("add (--role.*)", refusal.err)[1].split())
    assert "the pods of llm-prefill and llm-decode cannot be taken over" in result.err
    assert "kubectl delete deployment/llm-prefill deployment/llm-decode" in result.err
    assert lws("validate", "--strict", "-f", "-", stdin=result.out).code == 0
    (dset,) = load(result.out)
    assert IMPORTED not in dset["metadata"]["annotations"]
    for role, source in zip(parsed(dset).roles, PAIR, strict=True):
        assert role.replicas == source["spec"]["replicas"]
        assert role.template == {"restartPolicy": "None", "workerTemplate": source["spec"]["template"]}


@pytest.mark.parametrize(
    ("strategy", "budgets"),
    [
        (None, (2, 2)),
        ({"rollingUpdate": {"maxSurge": 0}}, (0, 2)),
        ({"rollingUpdate": {"maxSurge": 3, "maxUnavailable": "50%"}}, (3, 4)),
        ({"type": "Recreate"}, (0, 8)),
    ],
)
def test_a_role_gets_the_budgets_that_ran(run, strategy, budgets):
    result = run([deployment("llm-prefill", 8, strategy=strategy)], *PREFILL)
    assert parsed(*load(result.out)).roles[0].budget(8) == budgets
    assert ("stops serving" in result.err) == (budgets[1] == 8)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"minReadySeconds": 60}, "set kubectl-lws/min-ready"),
        ({"paused": True}, "spec.paused: a role has no such field"),
        ({"labels": {"app": "llm"}}, "the set overwrites this label"),
    ],
)
def test_what_does_not_carry_over_gets_a_warning(run, fields, words):
    assert words in run([deployment("llm-prefill", **fields)], *PREFILL).err


@pytest.mark.parametrize("kind", ["HorizontalPodAutoscaler", "ScaledObject"])
def test_its_autoscaler_follows_it(run, kind):
    scaler = hpa()
    scaler["spec"]["scaleTargetRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "llm-prefill"}
    if kind == "ScaledObject":
        scaler |= {"apiVersion": "keda.sh/v1alpha1", "kind": kind}
        scaler["spec"] = {"scaleTargetRef": {"name": "llm-prefill"}}
    role, moved = rendered(*load(run([PAIR[0], scaler], *PREFILL).out))
    assert "replicas" not in role["spec"]
    target = {"apiVersion": role["apiVersion"], "kind": role["kind"], "name": "llm-0-prefill"}
    assert moved["spec"]["scaleTargetRef"] == target


def test_an_anchor_in_the_autoscalers_target_is_written_out(lws):
    scaler = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  maxReplicas: 9 # at most
  scaleTargetRef:
    kind: &kind Deployment
    name: llm-prefill
metadata: {name: a, labels: {a: *kind}}
"""
    result = lws("import", "-f", "-", "--name", "llm", *PREFILL, stdin=f"{text(PAIR[0])}---{scaler}")
    assert load(result.out)[1]["metadata"]["labels"] == {"a": "Deployment"}
    assert "# at most" in result.out


def test_beside_an_lws_it_is_named_or_joins_after_the_takeover(run):
    cache = {**deployment("cache"), "kind": "StatefulSet"}
    fleet = [PAIR[0], cache, plain("llm-decode")]
    first, second = run(fleet), run(fleet, *PREFILL)
    assert "the Deployment llm-prefill is left out of the set" in first.err
    assert all("the StatefulSet cache is left out of the set" in each.err for each in (first, second))
    assert load(first.out)[:2] == fleet[:2]
    assert "1. Take the LWS over first" in second.err
    before, after = (of_kind(load(each.out), "DisaggregatedSet")[0] for each in (first, second))
    assert before["metadata"] == after["metadata"]
    assert names(rendered(after)) == ["llm-0-prefill", "llm-decode"]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([deployment("llm-prefil")], "did you mean deployment/llm-prefil?"),
        ([deployment("llm-prefill", "two")], "<stdin>:1:1: error: spec.replicas: expected a whole number"),
        ([deployment("llm-prefill", pod={"volumes": 1})], "error: spec.template.spec.volumes: expected"),
        ([{**PAIR[0], "spec": None}], "spec.template"),
        ([deployment("llm-prefill", strategy=[], template="x")], "spec.template"),
        ([PAIR[0], PAIR[0]], "duplicate Deployment llm-prefill"),
    ],
)
def test_bad_input_is_refused(run, objects, words):
    run(objects, *PREFILL).refused(words)
