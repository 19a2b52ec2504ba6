"""The fields of LWS 1.0 and 1.1: each is honoured, or gets a warning."""

import random

import pytest

from kubectl_lws import api
from tests.model.edits import slots
from tests.support import (
    SHARED,
    canary,
    hpa,
    make_set,
    needs_shared,
    pair,
    parsed,
    pools,
    revision_of,
    role,
    rolling,
    text,
)

EXCLUSIVE = {"type": "ExclusiveTopology", "topology": "rack"}
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "q"}}
COMPUTE_DOMAIN = "disaggregatedset.x-k8s.io/auto-compute-domain"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
SCALER = {
    "apiVersion": "disaggregatedset.x-k8s.io/v1",
    "kind": "DisaggregatedSetRoleScaler",
    "metadata": {"name": "llm-prefill"},
}


def with_metadata(**metadata):
    return {**pair(), "metadata": {"name": "llm", **metadata}}


def pooled(entries, **fields):
    return make_set(role("decode", subRoles=entries, **fields))


def placed(policy, **settings):
    return make_set(role("decode", 2, size=2, spec={"placementPolicy": policy}), **settings)


def scaling(*sizes, **policy):
    return pair(*sizes, spec={"scalingPolicy": policy})


def on_pods(entry, **metadata):
    entry["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] = metadata
    return entry


ERRORS = {
    "canary.percent: 101 is no percent": pair(spec=canary(101)),
    "canary.percent: -1 is no percent": pair(spec=canary(-1)),
    "canary.percent: expected a whole number": pair(spec=canary("25%")),
    "did you mean Slices": pair(spec=canary(25, "slices")),
    "rolloutStrategy.canry: unknown field": pair(spec={"rolloutStrategy": {"canry": {}}}),
    "partition]: a partition and canary.percent": pair(spec=canary(25), partition=1),
    "partition: a partition and canary.percent": pair(spec=canary(100), each={"spec": rolling(partition=1)}),
    "an autoscaler cannot scale two LWS": pair(None, spec=canary(25), strategy="side-by-side"),
    "'0' is not a valid maxConcurrentSlices": pair(spec={"rolloutStrategy": {"maxConcurrentSlices": 0}}),
    "is in rolloutStrategy as well": pair(
        spec={"maxConcurrentSlices": 1, "rolloutStrategy": {"maxConcurrentSlices": 2}}
    ),
    "spec.replicas: -1 is past the limit": pair(-1, 2, partition=1),
    "the role has 33 subRoles": pooled([{"name": f"p{n}"} for n in range(33)]),
    "subRoles[1].name: duplicate name a": pooled([{"name": "a"}, {"name": "a"}]),
    "subRoles[0].name: 'A' is not a DNS label": pooled([{"name": "A"}]),
    "subRoles[0].name: '' is not a DNS label": pooled([{"name": ""}]),
    "subRoles[0].name: the LWS name": pooled([{"name": "p" * 45}]),
    "subRoles[0].replicas: -1 is past the limit": pooled(pools(a=-1)),
    "subRoles[0].maxSurge: 'x' is not a valid": pooled([{"name": "a", "maxSurge": "x"}]),
    "subRoles[0]: maxSurge and maxUnavailable are both 0": pooled(
        [{"name": "a", "maxUnavailable": 0}], spec=rolling(maxSurge=0)
    ),
    "has no scaling of its own": pooled(pools(a=1), replicas=None),
    "both get an LWS for decode-a": make_set(role("decode", subRoles=pools(a=1)), role("decode-a")),
    "workerTemplate.spec.containers: the template has no": pooled(pools(a=1, b=1), pod={"containers": []}),
    "placementPolicy: with startupPolicy": placed(EXCLUSIVE, gang="coscheduling"),
}
WARNINGS = {
    "the one group of prefill cannot be split": pair(1, 4, spec=canary(25)),
    "one slice cannot be split": pair(spec=canary(25, "Slices")),
    "does not hold decode, outside lockstep": pair(spec=canary(25), lockstep="prefill"),
    "prefill is External, so it is split at its live size": pair(None, spec=canary(25)),
    "Deferred does not hold": pair(
        spec={**canary(25), "scalingPolicy": {"scaleUpDuringRollout": "Deferred"}}
    ),
    "did you mean Immediate": scaling(scaleUpDuringRollout="immediate"),
    "unknown field duringRollout is ignored": scaling(duringRollout="AdvanceRollout"),
    "subRoleScaleDelaySeconds has no effect": scaling(subRoleScaleDelaySeconds=5),
    "scalingPolicy is no mapping": pair(spec={"scalingPolicy": "Immediate"}),
    "ignores its own replicas": pooled(pools(a=4, b=2), replicas=2),
    "roles[1].subRoles: replicas is 0 here": make_set(role("a"), role("b", subRoles=pools(x=0, y=0))),
    "roles[0].spec.replicas: replicas is 0 here": make_set(role("a", 0), role("b", subRoles=pools(x=1))),
    "without a topology": placed({"type": "ExclusiveTopology"}),
    "roles[0].spec.placementPolicy.topology: without a type": placed({"topology": "rack"}),
    "warning: spec.placementPolicy.topology: without a type": pair(
        spec={"placementPolicy": {"topology": "a"}}
    ),
    "did you mean ExclusiveTopology": placed({**EXCLUSIVE, "type": "ExclusiveTopolgy"}),
    "needs subGroupSize": placed({"subGroup": EXCLUSIVE}),
    "LWS expects a mapping": placed("rack"),
    "conflicts with the set's placementPolicy": placed(EXCLUSIVE, spec={"placementPolicy": EXCLUSIVE}),
    "warning: metadata.annotations[disaggregatedset.x-k8s.io/auto-compute-domain]: no ComputeDomain": (
        with_metadata(annotations={COMPUTE_DOMAIN: "enabled"})
    ),
    "roles[0].metadata.annotations[disaggregatedset.x-k8s.io/auto-compute-domain]: no ComputeDomain": (
        make_set(role("a", metadata={"annotations": {COMPUTE_DOMAIN: "enabled"}}))
    ),
    "is for the upstream controller": with_metadata(annotations={"disaggregatedset.x-k8s.io/later": "x"}),
    "reaches no LWS and no PodGroup": with_metadata(annotations={VOLCANO_QUEUE: "gpu"}),
    "a label on the set reaches no LWS": with_metadata(labels={"kueue.x-k8s.io/priority-class": "high"}),
    "and not its finalizers": make_set(role("a", metadata={"finalizers": ["a/b"]})),
    "containers[0]: DISAGGREGATEDSET_ROLE is used but not defined": make_set(
        role("a", container={"args": ["--role=$(DISAGGREGATEDSET_ROLE)"]})
    ),
    "metadata.labels['disaggregatedset.x-k8s.io/slice']": make_set(
        role("a", container={"command": ["sh", "-c", "serve ${DISAGGREGATEDSET_SLICE}"]})
    ),
    "Kueue does not admit": make_set(role("a", spec={"groupIdentity": "Hash"}, metadata=QUEUED)),
    "has 40 characters, and past 39": make_set(on_pods(role("a"), **QUEUED), name="n" * 36),
    "has 39 characters, and past 38": make_set(role("a", 11, metadata=QUEUED), name="n" * 35),
    "one PodGroup, which takes 'a' instead": make_set(
        on_pods(role("a", metadata={"annotations": {VOLCANO_QUEUE: "a"}}), annotations={VOLCANO_QUEUE: "b"}),
        gang="volcano",
    ),
    "a label does not choose": make_set(role("a", metadata={"labels": {VOLCANO_QUEUE: "a"}}), gang="volcano"),
    "nothing reads a DisaggregatedSetRoleScaler": [pair(None), SCALER],
}
SILENT = [
    pair(3, 10, spec=canary(25)),
    pair(1, 1, spec=canary(0)),
    pair(1, 1, spec={"slices": 2, **canary(50, "Slices")}),
    pair(spec={"rolloutStrategy": {"canary": {"dimension": "Slices"}}}, partition=1),
    scaling(scaleUpDuringRollout="Immediate", scaleDownDuringRollout="Deferred", subRoleScaleDelaySeconds=0),
    make_set(role("prefill", 2), role("decode", 4, subRoles=pools(a=4, b=0))),
    [pooled(pools(a=None, b=2)), hpa("llm-decode-a")],
    placed({**EXCLUSIVE, "enforcement": "Preferred"}, gang="volcano"),
    with_metadata(annotations={COMPUTE_DOMAIN: "disabled"}),
    make_set(role("a", metadata=QUEUED), name="n" * 35),
    make_set(
        role(
            "a", container={"args": ["$(DISAGGREGATEDSET_ROLE)"], "env": [{"name": "DISAGGREGATEDSET_ROLE"}]}
        )
    ),
]


def problems(objects):
    return api.validate(text(*objects if isinstance(objects, list) else [objects]))


@pytest.mark.parametrize("words", [*ERRORS, *WARNINGS])
def test_each_fault_is_reported_once_with_its_place_and_fix(words):
    (problem,) = problems({**ERRORS, **WARNINGS}[words])
    assert problem.severity == ("error" if words in ERRORS else "warning")
    assert words in f"{problem.severity}: {problem.path}: {problem.cause}; {problem.fix}"


@pytest.mark.parametrize("objects", SILENT)
def test_what_is_honoured_gets_no_warning(objects):
    assert problems(objects) == []


def test_no_wrong_value_in_these_fields_ends_in_a_traceback():
    entries = [{"name": "a", "replicas": 2, "maxSurge": 1}, *pools(b=None)]
    policy = {"placementPolicy": {**EXCLUSIVE, "subGroup": dict(EXCLUSIVE)}}
    fields = {**canary(25), "maxConcurrentSlices": 1, "scalingPolicy": {"scaleUpDuringRollout": "Immediate"}}
    dset = make_set(role("decode", subRoles=entries, spec=policy, metadata=dict(QUEUED)), spec=fields)
    source, rng, refused = text(dset), random.Random(1), 0
    for parent, key in list(slots(dset["spec"])):
        original = parent[key]
        for parent[key] in rng.sample([None, "", "x", -1, 0, 2**40, 0.5, True, [], [None], {}, {"a": []}], 6):
            try:
                api.diff(source, text(dset))
            except api.InputError:
                refused += 1
        parent[key] = original
    assert refused > 100


def test_none_of_the_fields_that_steer_a_rollout_is_in_the_revision():
    fields = {**canary(25), "maxConcurrentSlices": 1, "scalingPolicy": {"scaleUpDuringRollout": "Immediate"}}
    assert revision_of(pair(spec=fields, each={"spec": {"placementPolicy": EXCLUSIVE}})) == revision_of(
        pair()
    )


def test_the_revision_knows_that_a_role_has_pools_but_not_which():
    one, two = (revision_of(pooled(entries)) for entries in (pools(a=1), pools(b=2, c=0)))
    assert revision_of(make_set(role("decode"))) != one == two


def test_a_pool_takes_its_budgets_from_the_set_then_itself_then_its_role():
    entries = [{"name": "a", "replicas": 8, "maxSurge": "50%"}, {"name": "b", "replicas": 8}]
    entry = role("decode", subRoles=entries, spec=rolling(maxSurge=2, maxUnavailable=3))
    for options, budgets in (({}, [(4, 3), (2, 3)]), ({"max_surge": 1}, [(1, 3), (1, 3)])):
        assert [pool.budget(8) for pool in parsed(make_set(entry, **options)).roles] == budgets


def test_the_pools_of_a_role_outside_lockstep_still_move_together():
    dset = parsed(make_set(role("a"), role("b", subRoles=pools(x=1, y=1)), lockstep="a"))
    assert [[each.name for each in cohort] for cohort in dset.cohorts()] == [["a"], ["b-x", "b-y"]]


@needs_shared
def test_the_public_manifest_with_sub_roles_renders(lws):
    result = lws("render", "-f", SHARED / "manifests/invalid/lws-kep960-subroles.yaml")
    assert (result.code, result.err) == (0, "")
