"""What `plan` and `diff` say of the fields of LWS 1.0 and 1.1."""

import pytest

from kubectl_lws import api
from kubectl_lws.rollout.forecast.costs import forecast
from kubectl_lws.rollout.groups.fleet import NO_FLEET
from tests.rollout.plans import column, plan
from tests.support import both_strategies, canary, hpa, make_set, pair, parsed, pools, role, text

EXCLUSIVE = {"type": "ExclusiveTopology", "topology": "rack"}


def verdict(old, new):
    return api.diff(text(old), text(new))["sets"][0]


def end(result):
    return {name: (counts["old"], counts["new"]) for name, counts in result["steps"][-1]["roles"].items()}


def pooled(image="a", prefill=2, **replicas):
    return make_set(role("prefill", prefill, image), role("decode", 1, image, subRoles=pools(**replicas)))


@both_strategies
def test_a_quarter_of_three_and_ten_is_one_and_three(strategy):
    result = plan(pair(3, 10, spec=canary(25)), strategy=strategy)
    assert (end(result), result["warnings"]) == ({"prefill": (2, 1), "decode": (7, 3)}, [])


@both_strategies
def test_a_canary_of_slices_is_shown_for_the_whole_set(strategy):
    old, new = (
        pair(1, 2, "a", spec={"slices": 4}),
        pair(1, 2, "b", spec={"slices": 4, **canary(25, "Slices")}),
    )
    result = plan(new, old, strategy=strategy)
    assert (result["stepsCover"], end(result)) == ("set", {"prefill": (3, 1), "decode": (6, 2)})


@both_strategies
def test_a_first_creation_is_whole_and_says_so(strategy):
    dset = parsed(pair(4, 4, spec=canary(25), strategy=strategy))
    outlook = forecast(dset, NO_FLEET)
    assert ({role.new for role in outlook.steps[-1].roles.values()}, outlook.refusals) == ({4}, [])
    assert "no earlier revision to keep" in outlook.warnings[0]
    assert bool(forecast(dset._replace(reapplied=True), NO_FLEET).refusals) == (strategy == "side-by-side")


def test_an_external_role_is_split_at_its_size_unless_that_is_one_group():
    dset = pair(None, 4, spec=canary(50))
    assert end(api.plan(text(dset, hpa(fewest=4)))["sets"][0]) == {"prefill": (2, 2), "decode": (2, 2)}
    with pytest.raises(api.InputError, match="cannot split the 1 group"):
        api.plan(text(dset, hpa(fewest=1)))


@pytest.mark.parametrize(
    "spec", [{"maxConcurrentSlices": 2}, {"rolloutStrategy": {"maxConcurrentSlices": "50%"}}]
)
def test_max_concurrent_slices_is_the_default_of_the_option(spec):
    dset = pair(spec={"slices": 4, **spec})
    assert [plan(dset, **flags)["concurrentSlices"] for flags in ({}, {"max_concurrent_slices": "1"})] == [
        2,
        1,
    ]


@both_strategies
@pytest.mark.parametrize(("timing", "first"), [("Deferred", 1), ("Immediate", 7)])
def test_an_immediate_scale_up_starts_the_added_groups_in_the_first_step(strategy, timing, first):
    new = pair(10, 10, "b", spec={"scalingPolicy": {"scaleUpDuringRollout": timing}})
    assert column(plan(new, pair(4, 4, "a"), strategy=strategy), "decode", "new")[1] == first


@both_strategies
def test_an_immediate_scale_up_stays_within_a_step(strategy):
    new = pair(10, 10, "b", spec={"scalingPolicy": {"scaleUpDuringRollout": "Immediate"}}, steps="20%,pause")
    steps = plan(new, pair(4, 4, "a"), strategy=strategy)["steps"]
    paused = next(index for index, step in enumerate(steps) if "pausesBefore" in step)
    assert steps[paused - 1]["roles"]["decode"]["new"] == 2


@both_strategies
def test_an_immediate_scale_down_frees_the_groups_in_the_first_step(strategy):
    def first(timing):
        new = pair(4, 4, "b", spec={"scalingPolicy": {"scaleDownDuringRollout": timing}})
        step = plan(new, pair(12, 4, "a"), strategy=strategy)["steps"][1]["roles"]["prefill"]
        return step["old"] + step["new"]

    assert first("Immediate") == 4 < first("Deferred")


@pytest.mark.parametrize(
    ("old", "new", "impact"),
    [
        (None, EXCLUSIVE, "forbidden"),
        (EXCLUSIVE, None, "forbidden"),
        (EXCLUSIVE, {**EXCLUSIVE, "topology": "zone"}, "forbidden"),
        (EXCLUSIVE, {**EXCLUSIVE, "enforcement": "Required", "subGroup": {"type": "None"}}, "config"),
        (None, {"type": "None"}, "config"),
    ],
)
@both_strategies
def test_a_change_of_a_roles_placement_needs_a_restart(strategy, old, new, impact):
    def placed(policy, **options):
        return pair(each={"spec": {"placementPolicy": policy}}, strategy=strategy, **options)

    report = verdict(placed(old), placed(new))
    assert report["impact"] == impact
    assert ("kubectl-lws/restart" in report["summary"]) == (impact == "forbidden")
    assert verdict(placed(old), placed(new, restart="1"))["impact"] == "rollout"


@pytest.mark.parametrize(
    ("after", "moved", "downtime"),
    [
        ({"a": 2, "b": 4}, 2, False),
        ({"a": 4, "b": 2, "c": 1}, 0, False),
        ({"a": 4}, 0, False),
        ({"a": 4, "b": 0}, 0, False),
        ({"a": 0, "b": 0}, 0, True),
        ({"a": 0, "b": 0, "c": 6}, 6, True),
    ],
)
def test_a_change_of_pools_restarts_only_the_groups_that_move(after, moved, downtime):
    report = verdict(pooled(a=4, b=2), pooled(**after))
    impact = "rollout" if moved else "scale"
    assert (report["impact"], report["groupsReplaced"], report["downtime"]) == (impact, moved, downtime)


def test_splitting_a_role_into_pools_is_a_rollout_that_keeps_serving():
    report = verdict(pair(2, 6, "a"), pooled(a=4, b=2))
    assert (report["impact"], report["downtime"]) == ("rollout", False)


def test_a_pool_cannot_go_to_zero_under_a_canary():
    new = pooled("b", a=4, b=0)
    new["spec"] |= canary(50)
    assert "decode-b cannot go to 0" in verdict(pooled(a=4, b=2), new)["summary"]


def test_a_role_that_ends_with_no_group_is_downtime_beside_an_external_one():
    result = plan(pair(None, 0), pair(None, 10))
    assert (result["downtime"], result["lowestCapacityPercent"]) == (True, 0)
    assert "every Ready group of decode" in result["warnings"][0]
