"""`disruption-budget`, judged by the real disruption controller and the Eviction API."""

import pytest

from tests.cluster.client import until
from tests.cluster.judge import SET, image_of
from tests.support import both_strategies, make_set, names, role, text

BUDGETS = "poddisruptionbudgets"


def version(image, budget="true", **options):
    return make_set(role("decode", 3, image, 2), disruption_budget=budget, **options)


def evicts(lab, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    status, body = lab.client.call("POST", f"{lab.path('pods', pod)}/eviction", eviction)
    assert status in (201, 429), body
    return status == 201


def await_allowed(lab, evictions):
    def allowed():
        return lab.get(BUDGETS, "llm-decode")["status"]["disruptionsAllowed"]

    until(lambda: allowed() == evictions, f"the budget to allow {evictions} evictions")


def users_budget(name="mine"):
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {f"{SET}role": "decode"}}}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": spec,
    }


def test_a_drain_takes_one_group_at_a_time(lab):
    lab.given(version("a"))
    first, *others = ("llm-0-decode-0-1", "llm-0-decode-1", "llm-0-decode-2-1")
    await_allowed(lab, 1)
    lab.node.start = lambda pod: None
    assert evicts(lab, first)
    assert not any(evicts(lab, pod) for pod in others)
    lab.node.start = lambda pod: 0.1
    for pod in others:
        until(lambda pod=pod: evicts(lab, pod), f"the eviction of {pod}")
    lab.judge.assert_budgets(decode=(2, 3))


@both_strategies
@pytest.mark.long("partition")
def test_a_rollout_leaves_no_group_for_a_drain_but_a_broken_one_can_go(lab, strategy):
    lab.given(version("a", strategy=strategy))
    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0.1
    driver = lab.start(version("b", strategy=strategy))
    lab.judge.await_groups("b", decode=1)
    await_allowed(lab, 0)
    old = next(
        pod for pod in lab.items("pods") if image_of(pod) == "a" and names([pod])[0].endswith("decode-0")
    )
    assert not evicts(lab, *names([old]))
    lab.node.start = lambda pod: 0.1
    driver.succeeds()
    lab.judge.assert_budgets(decode=(2, 3))
    broken, serving = (pod for pod in names(lab.items("pods")) if pod.endswith(("decode-0", "decode-2")))
    for pod in (broken, serving.removesuffix("2") + "1"):
        lab.unready(pod)
    await_allowed(lab, 0)
    assert (evicts(lab, serving), evicts(lab, broken)) == (False, True)


def test_the_budgets_come_and_go_with_the_option_and_restart_nothing(lab):
    lab.given(version("a", "false"))
    assert "+ PodDisruptionBudget llm-decode" in lab.lws("diff", "--live", "-f", lab.file(version("a"))).out
    lab.apply(version("a"))
    assert names(lab.items(BUDGETS)) == ["llm-decode"]
    assert lab.lws("diff", "--live", "-f", lab.file(version("a"))).code == 0
    assert "- PodDisruptionBudget" in lab.lws("diff", "--live", "-f", lab.file(version("a", "false"))).out
    lab.apply(version("a", "false"))
    assert not lab.items(BUDGETS)
    assert not lab.judge.started()
    lab.apply(version("a"))
    assert "llm-decode" in lab.lws("delete", "llm").out
    assert not lab.items(BUDGETS)


def test_another_budget_of_the_same_pods_refuses_the_option_but_stops_no_later_release(lab):
    lab.kubectl("apply", "-f", "-", stdin=text(users_budget()))
    lab.start(version("a")).result().refused("mine already selects pods of decode", "never be evicted")
    assert not lab.items()
    lab.delete(BUDGETS, "mine")
    lab.apply(version("a"))
    lab.kubectl("label", BUDGETS, "llm-decode", "--overwrite", "app.kubernetes.io/managed-by=Helm")
    lab.kubectl("apply", "-f", "-", stdin=text(users_budget()))
    assert "mine already selects" in lab.apply(version("a")).err
