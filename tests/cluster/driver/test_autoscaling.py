"""An External role's autoscaler during a rollout. tests/simulation has the many orders of events."""

import json
import signal

import pytest

from tests.cluster.autoscaler import PER_GROUP, HpaController, hpa_on_load
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.cluster.room import account
from tests.cluster.sets import prefill_lws, scaled_object, version
from tests.support import both_strategies, hpa

SCALERS = "disaggregatedsetrolescalers"


def autoscaler(lab):
    return lab.get("horizontalpodautoscalers", "llm-prefill")


def prefill_groups(lab):
    return lab.judge.now.total("prefill")


@pytest.mark.parametrize(("strategy", "kind"), [("side-by-side", "AverageValue"), ("partition", "Value")])
def test_the_real_hpa_adds_groups_while_others_move(lab, strategy, kind):
    controller, scaler = HpaController(lab), hpa_on_load(kind, fewest=4, most=8)
    lab.given(version("a", strategy, None), scaler)
    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0.1
    driver = lab.start(version("b", strategy, None), scaler)
    lab.judge.await_groups("b", prefill=2, decode=1)
    assert autoscaler(lab)["spec"]["scaleTargetRef"]["kind"] == "DisaggregatedSetRoleScaler"
    controller.report(8 * PER_GROUP)
    until(lambda: prefill_groups(lab) >= 8)
    assert lab.judge.now.issued["prefill", "a"] == (7 if strategy == "side-by-side" else 3)
    lab.node.start = lambda pod: 0.1
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(3, 9), decode=(1, 3))
    lab.judge.assert_only("b", prefill=8, decode=2)
    assert (lab.items(SCALERS), autoscaler(lab)["metadata"].get("annotations")) == ([], None)
    controller.report(0)
    lab.judge.await_groups("b", prefill=4)


def test_the_real_hpa_does_not_take_a_surge_for_load_and_a_fall_takes_old_groups(lab):
    controller, scaler = HpaController(lab), hpa_on_load()
    controller.report(20 * PER_GROUP)
    lab.apply(version("a", "side-by-side", None), scaler)
    lab.judge.await_groups("a", ready=True, prefill=20)
    lab.node.start = lambda pod: None
    lab.start(version("b", "side-by-side", None, max_surge=2, max_unavailable=0), scaler)
    lab.judge.await_groups("b", prefill=2)
    # Within its tolerance of 10%. Once the HPA shows this value, it has decided on it.
    controller.report(21 * PER_GROUP)
    until(lambda: "10500m" in json.dumps(autoscaler(lab)["status"]), lambda: autoscaler(lab)["status"])
    assert lab.get(SCALERS, "llm-prefill")["spec"]["replicas"] == 20
    canary = lab.judge.started("b")
    controller.report(10 * PER_GROUP)
    lab.judge.await_groups("a", prefill=10)
    assert lab.judge.started("b") == canary


def test_without_leave_to_write_a_role_scaler_a_steady_load_does_not_raise_the_target(lab):
    controller, scaler = HpaController(lab), hpa_on_load()
    controller.report(4 * PER_GROUP)
    lab.apply(version("a", "side-by-side", None), scaler)
    lab.judge.await_groups("a", ready=True, prefill=4)
    new = version("b", "side-by-side", None, steps="25%,pause,50%,pause")
    driver = lab.start(new, kubeconfig=account(lab, new, optional=False))
    for step, canary in ((2, 1), (4, 2)):
        driver.says(f"paused at step {step}")
        lab.judge.await_groups("a", prefill=4)
        assert lab.judge.now.issued["prefill", "b"] == canary
        lab.lws("rollout", "promote", "llm")
    assert "autoscaling is off while groups move, since there is no permission" in driver.succeeds().err
    lab.judge.assert_only("b", prefill=4, decode=2)


def test_a_closed_terminal_leaves_the_autoscaler_working(lab):
    lab.given(version("a", "partition", None), hpa())
    before = autoscaler(lab)["spec"]
    lab.node.start = lambda pod: None
    driver = lab.start(version("b", "partition", None), hpa())
    lab.judge.await_groups("b", prefill=2)
    saved = json.loads(autoscaler(lab)["metadata"]["annotations"]["kubectl-lws/suspended"])
    assert saved["spec"] == {"scaleTargetRef": before["scaleTargetRef"]}
    for _ in range(2):
        driver.process.send_signal(signal.SIGHUP)
    assert driver.result().code == 129
    assert (autoscaler(lab)["spec"], lab.items(SCALERS)) == (before, [])


def test_what_an_earlier_release_left_frozen_is_restored(lab):
    lab.given(version("a", "partition", None), hpa())
    before, off = autoscaler(lab)["spec"], {"selectPolicy": "Disabled"}
    saved = {"set": "llm", "role": "prefill", "spec": {"minReplicas": 2, "maxReplicas": 5, "behavior": None}}
    frozen = {"minReplicas": 1, "maxReplicas": 20000, "behavior": {"scaleUp": off, "scaleDown": off}}
    annotations = {"kubectl-lws/suspended": json.dumps(saved)}
    lab.merge(
        "horizontalpodautoscalers", "llm-prefill", {"metadata": {"annotations": annotations}, "spec": frozen}
    )
    lab.apply(version("b", "partition", None))
    assert autoscaler(lab)["spec"] == before


def test_a_paused_scaled_object_stays_paused_and_its_replicas_are_the_size(lab):
    lab.given(version("a", "partition", None), scaled_object())
    paused = {"autoscaling.keda.sh/paused-replicas": "3"}
    lab.merge("scaledobjects", "llm-prefill", {"metadata": {"annotations": paused}})
    lab.apply(version("b", "partition", None))
    lab.judge.assert_only("b", prefill=3, decode=2)
    assert lab.get("scaledobjects", "llm-prefill")["metadata"]["annotations"] == paused


@pytest.mark.parametrize("size", [4, None], ids=["static", "external"])
def test_any_other_change_of_size_is_put_back_and_scale_is_obeyed(lab, size):
    lab.apply(version("a", "partition", size))
    assert lab.lws("scale", "llm", "--role", "prefill", "--replicas", 4).code == 0
    driver = lab.start(version("b", "partition", size, steps="25%,pause"))
    driver.says("paused at step 2")
    replicas = lab.get("leaderworkersets", "llm-0-prefill")["spec"]["replicas"]
    lab.kubectl(
        "patch", "leaderworkersets", "llm-0-prefill", "--type=merge", "-p", '{"spec": {"replicas": 9}}'
    )
    driver.says(f"put back to {replicas}; to resize the role, use `kubectl lws scale llm --role prefill")
    until(lambda: "ResizeUndone" in lab.event_reasons())
    assert lab.get("leaderworkersets", "llm-0-prefill")["spec"]["replicas"] == replicas
    assert lab.lws("scale", "llm", "--role", "prefill", "--replicas", 6).code == 0
    assert lab.get("leaderworkersets", "llm-0-prefill")["spec"]["replicas"] == replicas + 2
    lab.lws("rollout", "promote", "llm")
    driver.succeeds()
    lab.judge.assert_only("b", prefill=6, decode=2)


def test_hash_groups_follow_the_load_as_far_as_a_quota_allows(lab):
    def hashed(image):
        dset = version(image, "side-by-side", None, steps="50%,pause")
        for role in dset["spec"]["roles"]:
            role["spec"]["groupIdentity"] = "Hash"
        return dset

    if not lab.plane.has_hash:
        pytest.skip("this LWS has no Hash identity")
    lab.given(hashed("a"), hpa(fewest=2, most=8))
    lab.quota(pods=7)
    driver = lab.start(hashed("b"), hpa(fewest=2, most=8))
    driver.says("paused at step 2")
    lab.merge(SCALERS, "llm-prefill", {"spec": {"replicas": 7}})
    driver.says("there is no room for more")
    lab.judge.await_groups("a", ready=True, prefill=4)
    lab.judge.start()
    lab.lws("rollout", "promote", "llm")
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(4, 6), decode=(1, 3))
    # How many of them start is up to the quota's controller, which now and then lets one too many in.
    assert lab.get("leaderworkersets", prefill_lws(lab, hashed("b")))["spec"]["replicas"] == 7
    until(lambda: lab.judge.now.ready["prefill", "b"] >= 5)
    lab.judge.await_groups("b", ready=True, decode=2)


def directions(behavior):
    return {name: rules["selectPolicy"] != "Disabled" for name, rules in behavior.items()}


@both_strategies
@pytest.mark.long("partition")
def test_without_a_role_scaler_it_adds_groups_in_a_pause(lab, strategy):
    old, new = version("a", strategy, None), version("b", strategy, None, steps="25%,pause")
    lab.given(old, hpa(fewest=4, most=8))
    driver = lab.start(new, kubeconfig=account(lab, new, optional=False))
    driver.says("paused at step 2")
    spec = autoscaler(lab)["spec"]
    assert directions(spec["behavior"]) == {"scaleUp": True, "scaleDown": False}
    target = spec["scaleTargetRef"]["name"]
    assert target == prefill_lws(lab, old)
    replicas = lab.get("leaderworkersets", target)["spec"]["replicas"]
    others = lab.judge.now.total("prefill") - replicas
    assert (spec["minReplicas"], spec["maxReplicas"]) == (4 - others, 8 - others)
    lab.kubectl("scale", "leaderworkersets", target, f"--replicas={7 - others}")
    until(lambda: lab.judge.now.usable("prefill", ["prefill", "decode"]) >= 7)
    lab.judge.start()
    lab.lws("rollout", "promote", "llm")
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(6, 8), decode=(1, 3))
    lab.judge.assert_only("b", prefill=7, decode=2)
    spec = lab.get("horizontalpodautoscalers", "llm-prefill")["spec"]
    assert (spec["minReplicas"], spec["maxReplicas"], "behavior" in spec) == (4, 8, False)


def test_at_a_pin_it_cannot_remove_the_canary(lab):
    scaler = scaled_object()
    lab.given(version("a", "partition", None), scaler)
    lab.apply(version("b", "partition", None, partition=1), scaler)
    resting = lab.get("scaledobjects", "llm-prefill")
    behavior = resting["spec"]["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]
    assert directions(behavior) == {"scaleDown": False}
    assert "autoscaling.keda.sh/paused" not in resting["metadata"]["annotations"]
    lab.kubectl("scale", "leaderworkersets", "llm-0-prefill", "--replicas=3")
    lab.apply(version("b", "partition", None), scaler)
    lab.judge.assert_only("b", prefill=3, decode=2)
    restored = lab.get("scaledobjects", "llm-prefill")
    assert ("advanced" in restored["spec"], restored["metadata"].get("annotations")) == (False, None)
