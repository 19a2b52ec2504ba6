import random
import re

import pytest

from kubectl_lws import api
from tests.model.edits import slots
from tests.support import (
    ROOT,
    SHARED,
    config_map,
    hpa,
    load,
    make_set,
    needs_shared,
    pair,
    role,
    rolling,
    text,
)

EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
HASH = {"groupIdentity": "Hash"}
PLACED = {"placementPolicy": {"type": "ExclusiveSlice", "topology": "zone"}}


def annotated(key, value="zone"):
    return {"annotations": {key: value}}


def one(replicas=2, size=None, options=None, **fields):
    return make_set(role("a", replicas, size=size, **fields), **(options or {}))


def leader(**pod):
    return {"leaderTemplate": {"spec": {"containers": [{"name": "c", "image": "i"}], **pod}}}


ERRORS = {
    "has 0 roles": make_set(),
    "has 11 roles": make_set(*(role(f"r{n}") for n in range(11))),
    "duplicate role name": make_set(role("a"), role("a")),
    "'Pre_fill' is not a DNS label": make_set(role("Pre_fill")),
    "cannot start with a digit": pair(name="70b"),
    "has 101 slices": pair(spec={"slices": 101}),
    "size 0 is out of range": one(size=0),
    "all zero or all positive": pair(0, 1),
    "-1 is past the limit": one(-1),
    "a percent is at most 100%": one(spec=rolling(maxSurge="101%")),
    "both 0": one(spec=rolling(maxSurge=0), options={"max_unavailable": "0%"}),
    "use a divisor of 6 or 5": one(size=6, group={"subGroupPolicy": {"subGroupSize": 4}}),
    "use a divisor of 3 that": one(
        size=4, group={"subGroupPolicy": {"subGroupSize": 2, "subGroupPolicyType": "LeaderExcluded"}}
    ),
    "at most 1": one(group={"subGroupPolicy": {"subGroupSize": 2}}),
    "needs subGroupSize": one(metadata=annotated(EXCLUSIVE.replace("/", "/subgroup-"))),
    "needs a topology": pair(spec={"placementPolicy": {"type": "ExclusiveSlice"}}),
    "conflicts with placementPolicy": make_set(role("a", metadata=annotated(EXCLUSIVE)), spec=PLACED),
    "excludes more than one slice": pair(None, spec={"slices": 2}),
    "percent partition needs known replicas": one(None, options={"partition": "50%"}),
    "cannot pin an External role": one(None, options={"partition": 1, "strategy": "side-by-side"}),
    "forbids partitions with Hash": one(spec=HASH, options={"strategy": "partition"}),
    "Hash excludes volumeClaimTemplates": one(spec=HASH, group={"volumeClaimTemplates": [{}]}),
    r"env\[0\].value: expected a string, found true; put the value in quotes": one(
        container={"env": [{"name": "A", "value": True}]}
    ),
    "expected a quantity": one(container={"resources": {"limits": {"memory": "8GB"}}}),
    "expected a whole number": one("2"),
    "name is required": one(container={"name": None}),
    "has no containers": one(pod={"containers": []}),
    "did you mean LeaderReady": one(spec={"startupPolicy": "leaderReady"}),
    "not a valid label value": one(metadata={"labels": {"model": "org/model"}}),
    "unknown field slice; did you mean slices": pair(spec={"slice": 2}),
    "the role has 0 subRoles": one(subRoles=[]),
    "v1alpha1 is not supported": {**pair(), "apiVersion": "disaggregatedset.x-k8s.io/v1alpha1"},
    "unknown kind DisaggregatedSets": {**pair(), "kind": "DisaggregatedSets"},
    "did you mean kubectl-lws/max-surge": pair(maxsurge=1),
    "move it to the set's metadata": one(metadata=annotated("kubectl-lws/partition", "1")),
    "unknown role decod; did you mean decode": pair(lockstep="prefill,decod"),
    "above the one before": pair(steps="50%,10%"),
    "write a duration": pair(progress_deadline="60"),
    "needs a known maximum": one(None, options={"gang": "volcano"}),
    "bounds on replicas": one(None, metadata=annotated("kubectl-lws/max-replicas", "many")),
    "already names a PodGroup": one(
        pod={"schedulingGroup": {"podGroupName": "g"}}, options={"gang": "kubernetes"}
    ),
    "random groups of Hash; LWS 0.11 and later": one(spec=HASH, options={"gang": "volcano"}),
    "conflicts with spec.scheduling; LWS 0.11 and later": one(
        spec={"scheduling": {}}, options={"gang": "volcano"}
    ),
    "coscheduling gang never starts": one(
        size=2, spec={"startupPolicy": "LeaderReady"}, options={"gang": "coscheduling"}
    ),
    "kubernetes gang never starts": one(
        size=2, metadata=annotated(EXCLUSIVE), options={"gang": "kubernetes"}
    ),
    "differ in priorityClassName": one(
        size=2, group=leader(priorityClassName="high"), options={"gang": "volcano"}
    ),
    "differ in schedulerName": one(size=2, group=leader(schedulerName="other"), options={"gang": "volcano"}),
    "label of over 63": make_set(role("a", 10_000), name="n" * 48, gang="coscheduling", max_surge=1),
    "duplicate DisaggregatedSet llm": [pair(), make_set(role("other"))],
    "duplicate ConfigMap settings": [config_map(), config_map()],
    "duplicate LeaderWorkerSet a-0-b-0-c": [
        make_set(role("b-0-c"), name="a"),
        make_set(role("c"), name="a-0-b"),
    ],
}
WARNINGS = {
    "unknown field imagee is passed through; did you mean image": one(container={"imagee": "x"}),
    r"containers\[0\]: the container has no image": one(container={"image": None}),
    "unknown field futureField is passed through": one(spec={"futureField": 1}),
    "reaches no LWS": {**pair(), "metadata": {"name": "llm", "labels": {"kueue.x-k8s.io/queue-name": "q"}}},
    "leaves the new revision without prefill": pair(1, 4, partition="50%"),
    "one group cannot be split": pair(1, 1, partition="50%"),
    "ignores replicas": one(None, spec={"replicas": 3}),
    "no External role": [pair(), hpa()],
    "no role takes max-surge": pair(lockstep="none", max_surge=1),
}


def problems(objects):
    return api.validate(text(*objects if isinstance(objects, list) else [objects]))


@pytest.mark.parametrize(
    ("severity", "words"),
    [*(("error", words) for words in ERRORS), *(("warning", words) for words in WARNINGS)],
)
def test_each_rule_names_its_place_cause_and_fix(severity, words):
    (problem,) = problems({**ERRORS, **WARNINGS}[words])
    assert re.search(words, str(problem))
    assert problem.severity == severity
    assert re.fullmatch(r"<manifests>:\d+:\d+", problem.place)
    assert problem.path
    assert problem.fix


def test_all_problems_are_reported_together_at_their_lines():
    source = (ROOT / "examples/small.yaml").read_text()
    broken = (
        source.replace("replicas: 4", "replicas: four")
        .replace("replicas: 2", "replicas: [2]")
        .replace('"1"', "x")
    )
    lines = broken.splitlines()
    found = [
        lines[int(problem.place.split(":")[1]) - 1][int(problem.place.split(":")[2]) - 1 :]
        for problem in api.validate(broken)
    ]
    assert found == ["replicas: four", "replicas: [2]", "kubectl-lws/max-surge: x"]


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        (52, {"replicas": 100}),
        (50, {"replicas": 10, "size": 2}),
        (49, {"replicas": 10, "size": 2, "spec": rolling(maxSurge=1)}),
        (54, {"spec": HASH}),
        (43, {"size": 2, "spec": HASH}),
    ],
)
def test_name_limits(limit, fields):
    """lws#972"""
    room = limit - len("-0-prefill") - 9 * (fields.get("spec") == HASH)
    assert problems(make_set(role("prefill", **fields), name="n" * room)) == []
    (problem,) = problems(make_set(role("prefill", **fields), name="n" * (room + 5)))
    assert f"its limit is {limit}" in problem.cause
    assert "cut 5 characters" in problem.fix


def test_newer_lws_fields_are_known():
    spec = {
        "groupIdentity": "Ordinal",
        "groupReplacementPolicy": "Immediate",
        "podTerminationPolicy": "Parallel",
        "scheduling": {},
    }
    dset = make_set(
        role("a", spec=spec, group={"maxGroupRestarts": 2, "restartBackoff": {}}),
        spec={"scalingPolicy": {"scaleUpDuringRollout": "Deferred"}},
    )
    assert problems(dset) == []


def test_no_wrong_value_anywhere_ends_in_a_traceback():
    source = (
        (ROOT / "tests/model/golden/plain.yaml").read_text()
        + "---\n"
        + text(pair(None, gang="volcano", partition=1), hpa())
    )
    objects, rng, refused = load(source), random.Random(3), 0
    for parent, key in list(slots(objects)):
        original = parent[key]
        for parent[key] in rng.sample(
            [None, "", "x", -1, 0, 2**40, 0.5, True, [], [None], {}, {"a": None}], 4
        ):
            manifests = text({"apiVersion": "v1", "kind": "List", "items": objects})
            try:
                api.diff(source, manifests)
            except api.InputError:
                refused += 1
        parent[key] = original
    assert refused > 300


@needs_shared
@pytest.mark.parametrize(
    ("name", "words"),
    [
        (
            "lws-docs-roles-missing-spec-nesting",
            ":8:5: error: spec.roles[0].replicas: unknown field replicas; move it under",
        ),
        ("lws-sample-2role-oldest", ":11:9: error: spec.roles[0].spec.leaderWorkerTemplate.workerTemplate"),
        ("lws-v1alpha1-roles-nginx", ":1:1: error: apiVersion: disaggregatedset.x-k8s.io/v1alpha1"),
    ],
)
def test_public_manifests_that_are_invalid(lws, name, words):
    lws("render", "-f", SHARED / f"manifests/invalid/{name}.yaml").refused(f"{name}.yaml{words}")
