"""Canaries, pools and the rest of LWS 1.1 on a cluster."""

from collections import Counter

import pytest

from tests.cluster import stand_in
from tests.cluster.argocd.hook import sync
from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.sets import by_pool, pooled, ready
from tests.support import both_strategies, canary, hpa, make_set, pair, role


def condition(status, kind):
    return next(each for each in status["conditions"] if each["type"] == kind)


def assert_no_live_diff(lab, *objects):
    assert lab.lws("diff", "--live", "-f", lab.file(*objects))[:2] == (0, "")


@both_strategies
@pytest.mark.simulated(but="partition")
def test_a_canary_is_ignored_at_first_then_held_then_reverted(lab, strategy):
    a, b = (pair(3, 5, image, spec=canary(25), strategy=strategy) for image in "ab")
    assert "no earlier revision to keep" in lab.apply(a).err
    lab.judge.assert_only("a", prefill=3, decode=5)
    assert_no_live_diff(lab, a)
    lab.judge.start()

    lab.apply(b)
    assert ready(lab) == {("prefill", "a"): 2, ("prefill", "b"): 1, ("decode", "a"): 3, ("decode", "b"): 2}
    status = lab.status()
    assert (status["canary"]["percent"], status["canary"]["settled"]) == (25, True)
    assert len(status["canary"]["baselineRevisions"]) == 1
    assert [(r["availableReplicas"], r["minAvailableReplicas"]) for r in status["roleStatuses"]] == [
        (3, 2),
        (5, 4),
    ]
    assert condition(status, "MinimumReplicasAvailable")["status"] == "True"

    # The only new prefill group goes down, so the new decode groups serve nothing.
    (leader,) = (pod for pod in lab.judge.started("b") if label(pod, "role") == "prefill")
    lab.unready(leader["metadata"]["name"])
    lab.judge.await_groups("b", ready=True, prefill=0)
    status = lab.status()
    assert (status["roleStatuses"][1]["readyReplicas"], status["roleStatuses"][1]["availableReplicas"]) == (
        5,
        3,
    )
    assert "decode (3/4)" in condition(status, "MinimumReplicasAvailable")["message"]

    lab.apply(a)
    lab.judge.assert_only("a", prefill=3, decode=5)
    assert len(lab.judge.started("a")) == 3
    assert "canary" not in lab.status()


@pytest.mark.simulated
def test_a_canary_with_a_scale_up_in_place_starts_each_group_once(lab):
    lab.given(pair(2, 2, "a"))
    lab.apply(pair(6, 6, "b", spec=canary(50)))
    assert ready(lab) == {(name, image): 3 for name in ("prefill", "decode") for image in "ab"}
    assert (len(lab.judge.started("a")), len(lab.judge.started("b"))) == (2, 6)


@pytest.mark.simulated
def test_an_external_roles_canary_is_split_at_its_live_size(lab):
    lab.given(pair(None, 2, "a"), hpa(fewest=4))
    lab.apply(pair(None, 2, "b", spec=canary(25)), hpa(fewest=2))
    assert ready(lab) == {("prefill", "a"): 3, ("prefill", "b"): 1, ("decode", "a"): 1, ("decode", "b"): 1}
    lab.assert_rendered(pair(None, 2, "b", spec=canary(25)), hpa(fewest=2))
    lab.apply(pair(None, 2, "b"), hpa(fewest=2))
    lab.judge.assert_only("b", prefill=4, decode=2)
    lab.judge.assert_budgets(prefill=(3, 4), decode=(1, 2))


@both_strategies
@pytest.mark.simulated(but="partition")
def test_pools_roll_together_and_come_and_go_without_a_restart(lab, strategy):
    lab.given(pair(1, 2, "a", strategy=strategy))
    lab.apply(pooled("b", strategy, short=2, long=1, idle=0))
    assert by_pool(lab) == {None: 1, "short": 2, "long": 1}
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 5))
    lab.judge.start()
    decode = lab.status()["roleStatuses"][1]
    assert (decode["name"], decode["desiredReplicas"], decode["availableReplicas"]) == ("decode", 3, 3)
    assert [(p["name"], p["readyReplicas"]) for p in decode["subRoleStatuses"]] == [
        ("short", 2),
        ("long", 1),
        ("idle", 0),
    ]
    lab.apply(pooled("c", strategy, short=2, long=1, idle=0))
    lab.judge.assert_budgets(prefill=(1, 2), decode=(2, 4))
    lab.judge.assert_only("c", prefill=1, decode=3)

    lab.judge.start()
    renamed = pooled("c", strategy, short=2, batch=1)
    lab.apply(renamed)
    assert (by_pool(lab), len(lab.judge.started())) == ({None: 1, "short": 2, "batch": 1}, 1)
    lab.judge.assert_budgets(prefill=(1, 1), decode=(3, 4))
    lab.assert_rendered(renamed)
    assert_no_live_diff(lab, renamed)


@both_strategies
@pytest.mark.long("partition")
def test_the_hook_carries_a_canary_of_slices_over_pools(lab, strategy):
    held = {"slices": 2, **canary(50, "Slices")}
    sync(lab, pooled("a", strategy, {"slices": 2}, short=1, long=1))
    lab.judge.start()
    sync(lab, pooled("b", strategy, held, short=1, long=1))
    lab.judge.catch_up()
    assert Counter((label(pod, "slice"), image_of(pod)) for pod in lab.judge.pods.values()) == {
        ("0", "b"): 3,
        ("1", "a"): 3,
    }
    assert {label(pod, "slice") for pod in lab.judge.started()} == {"0"}


@both_strategies
@pytest.mark.simulated
def test_immediate_scaling_waits_for_no_new_group(lab, strategy):
    policy = {"scalingPolicy": {f"scale{way}DuringRollout": "Immediate" for way in ("Up", "Down")}}
    lab.given(pair(5, 2, "a", strategy=strategy))
    lab.node.start = lambda pod: None
    driver = lab.start(pair(2, 5, "b", spec=policy, strategy=strategy))
    lab.judge.await_groups("b", prefill=1, decode=4)
    lab.judge.await_groups("a", prefill=1, decode=1)
    lab.node.start = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(1, 5), decode=(1, 5))


@pytest.mark.simulated
def test_an_immediate_scale_down_does_not_wait_for_a_pause_to_end(lab):
    policy = {"scalingPolicy": {"scaleDownDuringRollout": "Immediate"}}
    settings = {"spec": policy, "strategy": "side-by-side", "steps": "25%,pause"}
    lab.given(pair(4, 4, "a", **settings))
    lab.start(pair(4, 4, "b", **settings)).says("paused at step")
    lab.start(pair(2, 2, "b", **settings)).says("paused at step")
    lab.judge.await_groups("a", prefill=1, decode=1)
    assert ready(lab) == {(name, image): 1 for name in ("prefill", "decode") for image in "ab"}


def test_a_change_of_a_roles_placement_is_refused_until_restart_changes(lab):
    if lab.plane.manager:
        pytest.skip("needs a CRD with placementPolicy, which the stand-in's has")
    placed = {"spec": {"placementPolicy": {"type": "ExclusiveTopology", "topology": "rack"}}}
    lab.given(pair(1, 1))
    generations = lab.generations()
    lab.start(pair(1, 1, each=placed)).result().refused("placementPolicy", "kubectl-lws/restart")
    assert lab.generations() == generations
    lab.apply(pair(1, 1, each=placed, restart="1"))
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    assert_no_live_diff(lab, pair(1, 1, each=placed, restart="1"))


@pytest.mark.usefixtures("gang_policy")
def test_volcanos_annotations_follow_the_role_and_leave_others_alone(lab):
    def annotated(**annotations):
        metadata = {"annotations": {f"volcano.sh/{key}": value for key, value in annotations.items()}}
        return make_set(role("decode", metadata=metadata), gang="volcano", max_surge=0, max_unavailable=1)

    lab.given(annotated(preemptable="false", cooldown="1m"))
    lab.kubectl("annotate", "podgroups.scheduling.volcano.sh", "--all", "volcano.sh/theirs=x")
    report = lab.lws("diff", "--live", "-f", lab.file(annotated(preemptable="true")), "-o", "json").json()
    assert [len(change["patch"]) for change in report["changes"] if change["kind"] == "PodGroup"] == [2]
    lab.apply(annotated(preemptable="true"))
    (found,) = lab.items("podgroups")
    assert found["metadata"]["annotations"] == {"volcano.sh/preemptable": "true", "volcano.sh/theirs": "x"}


def test_a_controller_that_deletes_released_leaders_takes_no_more_than_the_budget(lab):
    if lab.plane.manager:
        pytest.skip("needs the stand-in")

    def version(image, **settings):
        each = {"metadata": {"annotations": {stand_in.DELETES_LEADERS: "true"}}}
        return pair(6, 4, image, 2, each=each, max_surge=0, max_unavailable=2, **settings)

    lab.given(version("a"))
    lab.apply(version("b", spec=canary(25)))
    assert ready(lab) == {("prefill", "a"): 4, ("prefill", "b"): 2, ("decode", "a"): 3, ("decode", "b"): 1}
    # A release that never starts, with a driver that is killed: the controller is left alone with it.
    lab.node.start = lambda pod: None if image_of(pod) == "c" else 0
    driver = lab.start(version("c"))
    until(lambda: lab.judge.now.issued["prefill", "c"] and lab.judge.now.issued["decode", "c"], "groups of c")
    driver.process.kill()
    lab.apply(version("d"))
    lab.judge.assert_budgets(prefill=(4, 6), decode=(2, 4))
    lab.judge.assert_only("d", prefill=6, decode=4)
    assert len(lab.judge.started("d")) == 10
    assert stand_in.deleted_leaders[lab.namespace]
