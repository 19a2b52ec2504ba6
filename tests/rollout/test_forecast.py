from itertools import product

import pytest

from kubectl_lws import api
from tests.rollout.exhaustive import fewest_startups
from tests.rollout.plans import column, plan
from tests.support import both_strategies, gpus, hpa, make_set, pair, role, rolling, text


@pytest.mark.parametrize(
    ("sizes", "budget", "side_by_side", "partition"),
    [((5, 2), (2, 1), 2, 3), ((8, 4), (2, 2), 2, 3), ((4, 4), (1, 1), 2, 3), ((20, 10), (3, 3), 4, 4)],
)
def test_the_best_known_startups(sizes, budget, side_by_side, partition):
    dset = pair(*sizes, max_surge=budget[0], max_unavailable=budget[1])
    assert plan(dset, strategy="side-by-side")["startups"] == side_by_side
    assert plan(dset, strategy="partition")["startups"] == partition


@both_strategies
def test_the_plan_matches_an_exhaustive_search(strategy):
    shapes = [*((p, d) for p in range(1, 7) for d in range(1, p + 1)), (7, 3), (3, 2, 2), (4, 2, 1)]
    compared = 0
    for sizes, (surge, unavailable) in product(shapes, [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1)]):
        roles = (role(f"r{index}", size) for index, size in enumerate(sizes))
        planned = plan(make_set(*roles, max_surge=surge, max_unavailable=unavailable, strategy=strategy))[
            "startups"
        ]
        # The search has no bootstrap group, so it finds no plan where one is needed.
        if best := fewest_startups([(size, surge, unavailable) for size in sizes], strategy == "partition"):
            assert planned == best, (sizes, surge, unavailable)
            compared += 1
    assert compared > 120


def test_the_json_starts_with_the_state_before():
    result = plan(pair(8, 4, max_surge=2, max_unavailable=2))
    assert {key: result[key] for key in ("name", "strategy", "downtime")} == {
        "name": "llm",
        "strategy": "partition",
        "downtime": False,
    }
    assert result["steps"][0] == {
        "roles": {
            "prefill": {"old": 8, "new": 0, "partition": 8},
            "decode": {"old": 4, "new": 0, "partition": 4},
        }
    }
    assert result["steps"][-1]["roles"]["prefill"] == {"old": 0, "new": 8, "partition": 0}
    assert set(column(plan(pair(strategy="side-by-side")), "decode", "partition")) == {None}


@both_strategies
def test_budgets_that_allow_an_outage_are_honoured_and_flagged(strategy):
    result = plan(pair(1, 1, max_surge=0, max_unavailable=1, strategy=strategy))
    assert (result["downtime"], result["lowestCapacityPercent"], result["peakPods"]) == (True, 0, 2)
    assert "downtime" in result["warnings"][0]
    assert not plan(pair(1, 1, strategy=strategy))["downtime"]


def test_a_bootstrap_group_costs_no_extra_startup():
    roles = (
        role("prefill", 1, spec=rolling(maxSurge=0, maxUnavailable=1)),
        role("decode", 1, spec=rolling(maxSurge=1, maxUnavailable=0)),
    )
    result = plan(make_set(*roles, strategy="side-by-side"))
    assert (result["startups"], result["downtime"]) == (1, False)


def test_a_waiver_is_shown_by_plan_and_by_diff():
    old, new = (pair(1, 4, image, max_surge=0) for image in "ab")
    waiver = {"rule": "surge", "role": "prefill", "amount": 1}
    result, (report,) = plan(new, old), api.diff(text(old), text(new))["sets"]
    assert result["waivers"] == report["waivers"] == result["steps"][1]["waivers"] == [waiver]
    assert result["warnings"] == report["warnings"]
    assert "prefill gets 1 group beyond its maxSurge" in result["warnings"][0]
    assert plan(pair(2, 4, max_surge=0))["waivers"] == []


def test_a_surge_grows_as_the_window_makes_room_for_it():
    roles = (
        role("a", 6, spec=rolling(maxSurge=0, maxUnavailable=2)),
        role("b", 4, spec=rolling(maxSurge=2, maxUnavailable=0)),
    )
    result = plan(make_set(*roles))
    assert (result["startups"], result["waivers"]) == (4, [])


@pytest.mark.parametrize(
    ("strategy", "end", "warns"), [("partition", (2, 6), True), ("side-by-side", (4, 4), False)]
)
def test_a_scale_up_under_a_pin_takes_one_startup(strategy, end, warns):
    old, new = (pair(n, n, partition="50%", strategy=strategy) for n in (4, 8))
    result, (report,) = plan(new, old), api.diff(text(old), text(new))["sets"]
    assert (result["startups"], column(result, "decode", "old")[-1], column(result, "decode", "new")[-1]) == (
        1,
        *end,
    )
    assert [("the canary becomes 75%" in str(each["warnings"])) for each in (result, report)] == [warns] * 2


@pytest.mark.parametrize(
    ("sizes", "budget", "by_spare_groups"),
    [
        ((4, 2), (1, 1), [(4, 4), (3, 3), (2, 3)]),
        ((4, 2), (1, 0), [None, None, (4, 5)]),
        ((5, 2), (2, 1), [(5, 5), (3, 3), (2, 3)]),
        ((8, 4), (2, 2), [(3, 4), (3, 3), (3, 3)]),
        ((20, 10), (3, 3), [(6, 7), (6, 6), (5, 5)]),
    ],
)
def test_the_best_known_startups_with_little_room(sizes, budget, by_spare_groups):
    dset = pair(*sizes, each={"container": gpus(8)}, max_surge=budget[0], max_unavailable=budget[1])
    needed = 8 * by_spare_groups.count(None)
    wanted = plan(dset)["peakAccelerators"]["nvidia.com/gpu"] - 8 * sum(sizes)
    assert plan(dset)["spareGpus"] == {"wanted": wanted, "needed": needed}
    for spare, best in enumerate(by_spare_groups):
        if best is None:
            with pytest.raises(api.InputError, match=f"the fewest that work are {needed}"):
                plan(dset, spare_gpus=8 * spare)
            continue
        plans = [plan(dset, spare_gpus=8 * spare, strategy=name) for name in ("side-by-side", "partition")]
        assert tuple(each["startups"] for each in plans) == best
        assert all(each["peakAccelerators"]["nvidia.com/gpu"] <= 8 * (sum(sizes) + spare) for each in plans)


def test_diff_states_the_spare_gpus_and_forbids_too_few():
    old, new = (
        text(pair(4, 2, image, each={"container": gpus(8)}, max_surge=1, max_unavailable=0)) for image in "ab"
    )
    (report,) = api.diff(old, new)["sets"]
    assert report["spareGpus"] == {"wanted": 16, "needed": 16}
    assert "wants 16 spare GPUs, and needs 16" in report["summary"]
    assert api.diff(old, new, options={"spare-gpus": 8})["sets"][0]["impact"] == "forbidden"


def test_spare_gpus_warns_where_it_can_count_nothing():
    (warning,) = api.validate(text(pair(spare_gpus=8)))
    assert "spare-gpus has no effect" in warning.cause
    assert api.validate(text(pair(spare_gpus=8, each={"container": gpus(8)}))) == []


@both_strategies
def test_waves_are_planned_for_the_whole_set(strategy):
    dset = pair(1, 1, max_surge=0, max_unavailable=1, strategy=strategy, spec={"slices": 8})
    result = plan(dset, steps="10%,pause")
    assert (result["startups"], result["lowestCapacityPercent"], result["downtime"]) == (8, 87, False)
    assert (result["stepsCover"], column(result, "decode", "new")) == ("set", list(range(9)))
    assert "pausesBefore" in result["steps"][2]
    assert plan(dset, max_concurrent_slices="100%")["downtime"]


def test_peak_gpus():
    """lws#1018"""
    old, new = (
        make_set(role("decode", n, container=gpus(8 // n)), max_surge=1, max_unavailable=0) for n in (1, 2)
    )
    assert plan(new, old, strategy="side-by-side")["peakAccelerators"] == {"nvidia.com/gpu": 8 + 4}
    claimed = make_set(
        role("decode", 2, pod={"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]})
    )
    assert plan(claimed)["peakAccelerators"] is None


def test_one_and_one_with_a_skew_ends_at_partition_zero():
    """rbg#307"""
    assert plan(pair(1, 1, max_skew="10%"))["steps"][-1]["roles"]["decode"] == {
        "old": 0,
        "new": 1,
        "partition": 0,
    }


@both_strategies
def test_steps_stop_at_their_shares(strategy):
    result = plan(pair(10, 5, max_surge=5, steps="10%,pause=15m,50%,pause", strategy=strategy))
    paused = [
        (index, step["pausesBefore"]) for index, step in enumerate(result["steps"]) if "pausesBefore" in step
    ]
    assert [pauses for _, pauses in paused] == [[{"seconds": 900}], [{"seconds": None}]]
    shares = [
        [result["steps"][index - 1]["roles"][name]["new"] for name in ("prefill", "decode")]
        for index, _ in paused
    ]
    assert shares == [[1, 1], [5, 3]]


@both_strategies
def test_every_small_shape_gets_through_its_steps(strategy):
    for old, new, surge in product([(1, 1), (1, 4), (5, 3)], [(1, 1), (1, 4), (5, 3), (8, 2)], (0, 1)):
        result = plan(
            pair(*new, "b", steps="10%,pause,60%", max_surge=surge), pair(*old, "a"), strategy=strategy
        )
        assert (column(result, "prefill", "new")[-1], column(result, "decode", "old")[-1]) == (new[0], 0)


def test_the_sliding_window_bounds_each_step():
    new = column(
        plan(pair(8, 8, max_surge=4, max_unavailable=4, sliding_window="25%", strategy="side-by-side")),
        "decode",
        "new",
    )
    assert new[:5] == [0, 2, 4, 6, 8]


def test_a_role_outside_lockstep_is_left_alone():
    old, new = (
        make_set(role("prefill", 2, image), role("decode", 2), role("router", 3), lockstep="prefill,decode")
        for image in "ab"
    )
    result = plan(new, old)
    assert set(column(result, "router", "old")) == {0}
    assert column(result, "decode", "old")[0] == 2


@both_strategies
def test_renaming_every_role_keeps_serving(strategy):
    result = plan(make_set(role("p", 2), role("d", 2)), pair(2, 2), strategy=strategy)
    assert not result["downtime"]
    assert column(result, "prefill", "old") == [2, 2, 0]


def test_slices_add_to_the_peak_but_not_to_the_startups():
    one, three = (plan(pair(2, 2, spec={"slices": n})) for n in (1, 3))
    assert (three["startups"], three["peakPods"], three["steps"]) == (
        one["startups"],
        3 * one["peakPods"],
        one["steps"],
    )


def test_an_external_role_is_planned_at_its_minimum():
    assert column(api.plan(text(pair(None, 2), hpa(fewest=3)))["sets"][0], "prefill", "old")[0] == 3


@pytest.mark.parametrize(
    ("new", "old", "words"),
    [
        (
            pair(1, 4, partition="50%"),
            None,
            "without prefill; the nearest pin that works is 0%, and 100% works too",
        ),
        (pair(8, 4, partition=3), None, "the nearest pin that works is 2"),
        (pair(partition=1, strategy="side-by-side"), pair(strategy="side-by-side"), "only shrink the fleet"),
        (pair(size=2), pair(), "to or from 1"),
    ],
)
def test_what_cannot_be_done_is_refused(new, old, words):
    with pytest.raises(api.InputError, match=words):
        plan(new, old)
