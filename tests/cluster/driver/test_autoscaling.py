"""An External role's autoscaler while a rollout rests. The test scales as the autoscaler would."""

from tests.cluster.client import until
from tests.cluster.sets import prefill_lws, scaled_object, version
from tests.support import both_strategies, hpa


def directions(behavior):
    return {name: rules["selectPolicy"] != "Disabled" for name, rules in behavior.items()}


@both_strategies
def test_in_a_pause_it_adds_groups_that_the_rollout_then_keeps(lab, strategy):
    old, new = version("a", strategy, None), version("b", strategy, None, steps="25%,pause")
    lab.given(old, hpa(fewest=4, most=8))
    driver = lab.start(new, hpa(fewest=4, most=8))
    driver.says("paused at step 2")
    spec = lab.get("horizontalpodautoscalers", "llm-prefill")["spec"]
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
