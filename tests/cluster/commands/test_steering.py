"""Steps, pauses, history and undo."""

import signal
import time

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.support import both_strategies, pair


@both_strategies
@pytest.mark.simulated(but="partition")
def test_a_bare_pause_waits_for_promote_even_across_runs(lab, strategy):
    lab.given(pair(4, 2, "a", strategy=strategy))
    lab.lws("rollout", "promote", "llm").refused("not waiting at a pause", code=1)
    new = pair(4, 2, "b", strategy=strategy, steps="50%,pause")
    first = lab.start(new)
    first.says("paused at step 2")
    first.process.send_signal(signal.SIGINT)
    first.result().refused("held", "run the same command again", code=130)
    assert "no driver is running" in lab.lws("status", "llm").out

    second = lab.start(new)
    second.says("paused at step 2")
    assert (len(lab.judge.started()), lab.status()["conditions"][1]["reason"]) == (3, "RolloutPaused")
    assert lab.lws("rollout", "promote", "llm") == (0, "llm promoted\n", "")
    second.succeeds()
    lab.judge.assert_only("b", prefill=4, decode=2)


@both_strategies
@pytest.mark.simulated
def test_only_promote_ends_a_pause_whatever_is_scaled_edited_or_lost(lab, strategy):
    def paused(replicas, steps="50%,pause"):
        driver = lab.start(pair(replicas, replicas, "b", strategy=strategy, steps=steps))
        driver.says("paused at step 2")
        return driver

    def stop(driver):
        driver.process.send_signal(signal.SIGINT)
        assert driver.result().code == 130

    lab.given(pair(4, 4, "a", strategy=strategy))
    paused(4)
    paused(2)
    stop(paused(3, "25%,pause,75%"))
    lab.delete("configmaps", "llm-lws-state")
    paused(4, "25%,pause,75%")
    assert len(lab.judge.started()) == 4
    driver = paused(6)
    lab.judge.await_groups("b", ready=True, prefill=3, decode=3)
    assert (len(lab.judge.started()), lab.status()["conditions"][1]["reason"]) == (6, "RolloutPaused")
    assert lab.lws("rollout", "promote", "llm").code == 0
    driver.succeeds()
    lab.judge.assert_only("b", prefill=6, decode=6)


@both_strategies
@pytest.mark.simulated
def test_a_revert_takes_no_steps_and_a_scale_up_from_one_group_does(lab, strategy):
    options = {"strategy": strategy, "steps": "25%,pause", "max_surge": 0, "max_unavailable": 1}
    lab.given(pair(1, 1, "a", **options))
    lab.start(pair(4, 4, "b", **options)).says("paused at step 2")
    assert len(lab.judge.started("b")) == 2
    assert "paused" not in lab.apply(pair(2, 2, "a", **options)).err
    lab.judge.assert_only("a", prefill=2, decode=2)


def test_a_timed_pause_ends_by_itself(lab):
    lab.given(pair(2, 2, "a"))
    driver = lab.start(pair(2, 2, "b", steps="50%,pause=3s"))
    assert "paused at step 2 until" in driver.succeeds().err
    times = sorted(
        time.mktime(time.strptime(pod["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ"))
        for pod in lab.judge.started()
    )
    assert times[2] - times[1] >= 3


@both_strategies
@pytest.mark.simulated
def test_pause_and_resume_from_another_terminal(lab, strategy):
    lab.given(pair(3, 3, "a", strategy=strategy))
    lab.node.start = lambda pod: None
    driver = lab.start(pair(3, 3, "b", strategy=strategy))
    lab.judge.await_groups("b", prefill=1, decode=1)
    assert lab.lws("rollout", "pause", "llm").code == 0
    driver.says("rollout resume llm")
    lab.node.start = lambda pod: 0
    lab.judge.await_groups("b", ready=True, prefill=1, decode=1)
    lab.sleep(1)
    assert len(lab.judge.started()) == 2
    assert lab.lws("rollout", "resume", "llm").code == 0
    driver.succeeds()


def test_the_request_that_an_argo_action_leaves_is_obeyed(lab):
    lab.given(pair(2, 2, "a"))
    driver = lab.start(pair(2, 2, "b", steps="50%,pause=1h"))
    driver.says("paused at step 2")
    lab.kubectl("annotate", "leaderworkersets", "llm-0-decode", "kubectl-lws/request=promote")
    driver.succeeds()
    assert "kubectl-lws/request" not in lab.get("leaderworkersets", "llm-0-decode")["metadata"]["annotations"]


@both_strategies
@pytest.mark.simulated
def test_the_sliding_window_limits_what_starts_at_once(lab, strategy):
    options = {"strategy": strategy, "max_surge": 3, "max_unavailable": 3, "sliding_window": 1}
    lab.given(pair(4, 4, "a", **options))
    lab.apply(pair(4, 4, "b", **options))
    lab.judge.catch_up()
    assert (
        max(moment.issued["decode", "b"] - moment.ready["decode", "b"] for moment in lab.judge.moments) == 1
    )


@both_strategies
@pytest.mark.simulated(but="partition")
def test_history_and_undo(lab, strategy):
    lab.lws("rollout", "history", "llm").refused("no rollout record", code=1)
    lab.given(pair(2, 2, "a", strategy=strategy))
    lab.lws("rollout", "undo", "llm").refused("no earlier revision")
    lab.apply(pair(2, 2, "b", strategy=strategy))
    assert lab.start(pair(2, 2, "bad", strategy=strategy, progress_deadline="1s")).result().code == 1
    undone = lab.lws("rollout", "undo", "llm")
    assert (undone.code, "Revert the change in git too" in undone.err) == (0, True)
    lab.assert_rendered(pair(2, 2, "b", strategy=strategy))
    entries = lab.lws("rollout", "history", "llm", "-o", "json").json()["history"]
    assert [(e["number"], e["images"], e["outcome"], e["stable"]) for e in entries] == [
        (1, ["a"], "Complete", False),
        (3, ["bad"], "Failed", False),
        (4, ["b"], "Complete", True),
    ]
    assert lab.lws("rollout", "undo", "llm", "--to-revision", "1").code == 0
    until(lambda: {image_of(pod) for pod in lab.items("pods")} == {"a"})
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
