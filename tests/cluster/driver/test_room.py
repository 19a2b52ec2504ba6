"""Rollouts on full clusters: the real kube-scheduler on nodes with finite GPUs, and a real ResourceQuota.

With their binaries in the environment, the same on the real Volcano scheduler and on the real Kueue.
"""

import os
import random
import signal

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.kueue import QUEUED
from tests.cluster.proxy import is_write
from tests.cluster.room import EIGHT
from tests.support import both_strategies, gpus, make_set, pair, role, text

ONE_EACH = {"max_surge": 1, "max_unavailable": 1}
NONE_DOWN = {"max_surge": 1, "max_unavailable": 0}


def version(image, strategy, sizes=(3, 2), each=EIGHT, size=None, **options):
    return pair(*sizes, image, size, each=each, strategy=strategy, **{**ONE_EACH, **options})


def assert_rolled(lab, image, prefill=3, decode=2, unavailable=1):
    lab.judge.assert_budgets(
        prefill=(prefill - unavailable, prefill + 1), decode=(decode - unavailable, decode + 1)
    )
    lab.judge.assert_only(image, prefill=prefill, decode=decode)


@both_strategies
@pytest.mark.parametrize("spare", [0, 1, 2])
@pytest.mark.long("1-side-by-side", "2-partition")
def test_it_finishes_with_any_spare_room(lab, strategy, spare):
    lab.nodes.add(*[8] * (4 + spare // 2), *[4] * (spare % 2))
    each = {"container": gpus(4)}
    lab.given(version("a", strategy, (5, 3), each))
    lab.apply(version("b", strategy, (5, 3), each))
    assert_rolled(lab, "b", 5, 3)
    lab.judge.assert_prefill_went_first("a")
    lab.assert_rendered(version("b", strategy, (5, 3), each))


@both_strategies
@pytest.mark.long("partition")
def test_a_revert_of_half_placed_groups_under_a_quota(lab, strategy):
    lab.quota(gpus=88)
    lab.given(version("a", strategy, size=2))
    lab.start(version("bad", strategy, size=2))
    lab.judge.await_groups("a", prefill=2, decode=1)
    until(
        lambda: sum("ImagePullBackOff" in str(pod) for pod in lab.items("pods")) >= 4, "a group of each role"
    )
    lab.apply(version("a", strategy, size=2))
    assert_rolled(lab, "a")


@both_strategies
def test_small_pods_leave_whole_nodes_to_large_ones(lab, strategy):
    def mixed(image):
        roles = role("prefill", 4, image, container=gpus(4)), role("decode", 2, image, container=gpus(8))
        return make_set(*roles, strategy=strategy, **ONE_EACH)

    # Two prefill pods share a node, so no gap that they leave fits decode. Nor does the spare node.
    lab.nodes.add(8, 8)
    prefill, decode = lab.render(mixed("a"))
    lab.kubectl("apply", "-f", "-", stdin=text(prefill))
    lab.judge.await_groups("a", ready=True, prefill=4)
    lab.nodes.add(8, 8, 4)
    lab.kubectl("apply", "-f", "-", stdin=text(decode))
    lab.given(mixed("a"))
    lab.apply(mixed("b"))
    assert_rolled(lab, "b", 4, 2)
    lab.judge.assert_prefill_went_first("a")


@both_strategies
@pytest.mark.long("side-by-side")
def test_killed_at_random_writes(lab, strategy):
    rng, proxy, kills = random.Random(strategy), lab.proxy(), 0
    lab.nodes.add(*[8] * 5)
    lab.given(version("a", strategy))

    def kill(method, path):
        nonlocal left
        left -= is_write(method, path) and "/leaderworkersets/" in path
        if left == 0:
            lab.commands[-1].process.kill()

    while True:
        left = rng.randint(2, 4) if kills < 3 else -1
        proxy.after = kill
        result = lab.start(version("b", strategy), kubeconfig=proxy.kubeconfig).result()
        if result.code != -signal.SIGKILL:
            break
        kills += 1
    assert (result.code, kills) == (0, 3), result.err
    assert_rolled(lab, "b")


@both_strategies
@pytest.mark.long("side-by-side")
def test_with_no_order_it_says_what_would_work_and_goes_on_when_a_node_joins(lab, strategy):
    lab.nodes.add(*[8] * 6)
    lab.given(version("a", strategy))
    driver = lab.start(version("b", strategy, **NONE_DOWN))
    advice = "max-unavailable 1 would need no more room"
    driver.says("these budgets need 16 spare GPUs")
    driver.says(advice)
    lab.nodes.decline_scale_up()
    driver.says("blocked: no room for 1 group of")
    condition = lab.status()["conditions"][1]
    assert condition["reason"] == "RolloutBlocked"
    assert advice in condition["message"]
    assert "Insufficient nvidia.com/gpu" in condition["message"]
    assert any(
        event["reason"] == "RolloutShortOfRoom" and advice in event["message"]
        for event in lab.items("events")
    )
    assert lab.judge.removed == []
    lab.nodes.add(8)
    driver.succeeds()
    assert_rolled(lab, "b", unavailable=0)


def test_a_quota_is_named_and_no_group_is_given_up_for_a_bootstrap_that_cannot_fit(lab):
    def one_and_four(image, unavailable):
        return version(image, "partition", (1, 4), max_surge=0, max_unavailable=unavailable)

    lab.quota(gpus=40)
    lab.given(one_and_four("a", 1))
    driver = lab.start(one_and_four("b", 1))
    driver.says("max-unavailable 2 would need no more room")
    assert "the ResourceQuota gpus is used up" in driver.output()[1]
    assert lab.judge.removed == []
    lab.apply(one_and_four("b", 2))
    lab.judge.assert_budgets(prefill=(1, 2), decode=(2, 4))


@pytest.mark.skipif("EARLIER_RELEASE" not in os.environ, reason="needs EARLIER_RELEASE, a release's source")
@both_strategies
@pytest.mark.parametrize("then", ["b", "a"])
def test_what_a_release_that_knew_nothing_of_room_left_wedged(lab, strategy, then):
    each, earlier = {"container": gpus(4)}, os.environ["EARLIER_RELEASE"]
    lab.nodes.add(8, 8, 8, 8)
    lab.start(version("a", strategy, (5, 3), each), source=earlier).succeeds()
    lab.judge.start()
    wedged = lab.start(version("b", strategy, (5, 3), each, progress_deadline="6s"), source=earlier).result()
    wedged.refused("no progress for 6s", "Insufficient nvidia.com/gpu", code=1)
    lab.apply(version(then, strategy, (5, 3), each))
    assert_rolled(lab, then, 5, 3)


def test_a_node_that_vanishes_costs_no_other_group_and_its_successor_lets_the_rollout_go_on(lab):
    lab.nodes.add(*[8] * 5)
    lab.given(version("a", "partition", max_surge=0))
    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0
    driver = lab.start(version("b", "partition", max_surge=0))
    lab.judge.await_groups("b", prefill=1, decode=1)
    lab.judge.start()
    lab.nodes.remove(lab.get("pods", "llm-0-decode-0")["spec"]["nodeName"])
    driver.says("no room for 1 group of decode")
    lab.nodes.add(8)
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    assert {removal.pod["metadata"]["name"] for removal in lab.judge.removed} <= {"llm-0-decode-0"}
    lab.node.start = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_only("b", prefill=3, decode=2)


def test_hash_identity_withdraws_the_group_that_has_no_room(lab):
    if not lab.plane.has_hash:
        pytest.skip("this LWS has no groupIdentity")
    each = {**EIGHT, "spec": {"groupIdentity": "Hash"}}
    lab.nodes.add(*[8] * 11)
    lab.given(version("a", "auto", each=each, size=2))
    lab.apply(version("b", "auto", each=each, size=2))
    assert_rolled(lab, "b")
    lab.judge.assert_prefill_went_first("a")


@both_strategies
@pytest.mark.long("partition")
def test_slices_take_turns_with_room_that_suffices_for_one(lab, strategy):
    lab.nodes.add(*[8] * 8)
    old, new = (version(image, strategy, (1, 1), spec={"slices": 3}, **NONE_DOWN) for image in "ab")
    lab.given(old)
    lab.apply(new)
    lab.judge.assert_budgets(prefill=(3, 6), decode=(3, 6))
    lab.judge.assert_only("b", prefill=3, decode=3)


def test_a_removed_slice_gives_its_room_to_the_one_that_stays(lab):
    lab.nodes.add(8, 8)
    old, new = (
        version(image, "partition", (2, 2), {"container": gpus(4 // n)}, spec={"slices": n}, **options)
        for image, n, options in (("a", 2, {}), ("b", 1, {"spare_gpus": 0}))
    )
    lab.given(old)
    lab.apply(new)
    lab.judge.assert_only("b", prefill=2, decode=2)
    lab.assert_rendered(new)


@pytest.mark.parametrize("told", [False, True], ids=["learned", "spare-gpus"])
def test_the_sets_of_one_apply_take_turns(lab, told):
    lab.nodes.add(*[8] * 6)
    options = {**NONE_DOWN, **({"spare_gpus": 16} if told else {})}
    old, new = (
        [version(image, "partition", (1, 1), name=n, **options) for n in ("one", "two")] for image in "ab"
    )
    lab.given(*old)
    lab.apply(*new)
    lab.judge.assert_only("b", prefill=2, decode=2)
    if told:
        lab.judge.assert_budgets(prefill=(2, 3), decode=(2, 3))


def test_too_few_spare_gpus_are_refused_before_any_write(lab):
    lab.given(version("a", "partition"))
    proxy = lab.proxy()
    refused = lab.start(version("b", "partition", spare_gpus=8, **NONE_DOWN), kubeconfig=proxy.kubeconfig)
    refused.result().refused("spare-gpus 8 is too few", "the fewest that work are 16")
    assert proxy.writes() == []


@both_strategies
@pytest.mark.simulated
def test_slices_that_stop_serving_roll_in_waves_and_steps_can_stop_after_one(lab, strategy):
    options = {"spec": {"slices": 8}, "max_surge": 0, "max_unavailable": 1, "strategy": strategy}
    lab.given(pair(1, 1, "a", **options))
    driver = lab.start(pair(1, 1, "b", steps="10%,pause", **options))
    driver.says("paused at step 2")
    assert {label(pod, "slice") for pod in lab.judge.started()} == {"0"}
    assert lab.lws("rollout", "promote", "llm").code == 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(7, 8), decode=(7, 8))
    lab.judge.assert_only("b", prefill=8, decode=8)


@both_strategies
@pytest.mark.simulated
def test_lowering_the_surge_takes_it_back(lab, strategy):
    lab.given(pair(3, 3, "a", strategy=strategy))
    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0
    lab.start(pair(3, 3, "b", strategy=strategy, max_surge=2))
    lab.judge.await_groups("b", prefill=3, decode=3)
    lab.start(pair(3, 3, "b", strategy=strategy, max_surge=0))
    lab.judge.await_groups("b", prefill=1, decode=1)
    lab.judge.await_groups("a", prefill=2, decode=2)


@both_strategies
@pytest.mark.parametrize("limit", ["nodes", "queue"])
def test_on_volcano(lab, volcano, strategy, limit):
    lab.nodes.add(*[8] * (11 if limit == "nodes" else 16))
    volcano.queue(gpus=None if limit == "nodes" else 88)
    lab.given(version("a", strategy, size=2, gang="volcano"))
    lab.apply(version("b", strategy, size=2, gang="volcano"))
    assert_rolled(lab, "b")
    driver = lab.start(version("c", strategy, size=2, gang="volcano", **NONE_DOWN))
    driver.says("max-unavailable 1 would need no more room")
    assert limit == "nodes" or "queue default" in driver.output()[1]
    lab.apply(version("b", strategy, size=2, gang="volcano"))
    assert_rolled(lab, "b")


@both_strategies
def test_on_kueue(lab, kueue, strategy):
    each = {**QUEUED, **EIGHT}
    lab.nodes.add(*[8] * 16)
    kueue.queue(gpus=80)
    lab.given(version("a", strategy, each=each, size=2))
    lab.apply(version("b", strategy, each=each, size=2))
    assert_rolled(lab, "b")
    driver = lab.start(version("c", strategy, each=each, size=2, **NONE_DOWN))
    driver.says("max-unavailable 1 would need no more room")
    assert "queue" in driver.output()[1]
    kueue.queue(gpus=112)
    driver.succeeds()
    assert_rolled(lab, "c")
