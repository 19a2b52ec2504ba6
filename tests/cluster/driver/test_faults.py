"""What real clusters do to a driver. KILLS sets how many times the first test kills it."""

import itertools
import os
import random
import signal
from collections import defaultdict

import pytest

from tests.cluster.client import until
from tests.cluster.proxy import is_write
from tests.cluster.sets import BOUNDS, prefill_lws, scaled_object, version
from tests.support import both_strategies, hpa

KILLS = int(os.environ.get("KILLS", 8))


@pytest.mark.usefixtures("gang_policy")
@both_strategies
@pytest.mark.long("partition")
def test_killed_at_random_writes(lab, strategy):
    rng, proxy, kills = random.Random(strategy), lab.proxy(), 0
    lab.given(version("v0", strategy, gang="volcano"))
    for number in range(1, 1000):
        new = version(f"v{number}", strategy, gang="volcano")
        while True:
            left, hook = rng.randint(1, 7), rng.choice(("before", "after"))

            def kill(method, path):
                nonlocal left
                left -= is_write(method, path) and "/leases" not in path
                if left == 0:
                    lab.commands[-1].process.kill()
                    return 503
                return None

            proxy.before = proxy.after = lambda *request: None
            setattr(proxy, hook, kill if kills < KILLS else lambda *request: None)
            result = lab.start(new, kubeconfig=proxy.kubeconfig).result()
            if result.code != -signal.SIGKILL:
                break
            kills += 1
        assert result.code == 0, result.err
        lab.judge.assert_budgets(**BOUNDS)
        lab.judge.assert_only(f"v{number}", prefill=4, decode=2)
        lab.assert_rendered(new)
        if kills >= KILLS:
            break


@both_strategies
@pytest.mark.long("side-by-side")
def test_of_two_drivers_only_the_newer_writes(lab, strategy):
    lab.given(version("a", strategy))
    lab.node.start = lambda pod: None
    proxy = lab.proxy()
    older = lab.start(version("b", strategy), kubeconfig=proxy.kubeconfig)
    lab.judge.await_groups("b", prefill=2, decode=1)
    holder = lab.get("leases", "llm-lws")["spec"]["holderIdentity"]
    newer = lab.start(version("c", strategy))
    until(lambda: lab.get("leases", "llm-lws")["spec"]["holderIdentity"] != holder)
    written = len(proxy.writes())
    lab.node.start = lambda pod: 0
    older.result().refused("a newer apply", code=1)
    newer.succeeds()
    assert [path for _, path in proxy.writes()[written:] if "/leases" not in path] == []
    lab.judge.assert_budgets(**BOUNDS)


@both_strategies
@pytest.mark.simulated(but="partition")
def test_ctrl_c_leaves_the_rollout_held(lab, strategy):
    lab.given(version("a", strategy))
    lab.node.start = lambda pod: None
    driver = lab.start(version("b", strategy))
    lab.judge.await_groups("b", prefill=2, decode=1)
    driver.process.send_signal(signal.SIGINT)
    driver.result().refused("The rollout is held", "to resume", code=130)
    lab.node.start = lambda pod: 0
    lab.judge.await_groups("b", ready=True, prefill=2, decode=1)
    assert len(lab.judge.started()) == 3

    lab.delete("configmaps", "llm-lws-state")
    lab.apply(version("b", strategy))
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("b", strategy))


@both_strategies
@pytest.mark.long("side-by-side")
def test_refusals_lost_replies_and_expired_watches(lab, strategy):
    lab.given(version("a", strategy))
    proxy, injected = lab.proxy(), set()
    refusals, events = itertools.cycle((429, 500, 503)), defaultdict(lambda: itertools.count(1))
    requests, writes, replies = (itertools.count(1) for _ in range(3))

    def refuse(method, path):
        status = 409 if is_write(method, path) and next(writes) % 5 == 0 else None
        status = status or (next(refusals) if next(requests) % 6 == 0 else None)
        injected.add(status)
        return status

    proxy.before = refuse
    proxy.after = lambda method, path: 504 if is_write(method, path) and next(replies) % 4 == 0 else None
    proxy.expires = lambda path: next(events[path.partition("?")[0]]) % 7 == 0
    lab.start(version("b", strategy), kubeconfig=proxy.kubeconfig).succeeds()
    assert {409, 429, 500, 503} <= injected
    assert sum("/pods?limit" in path for _, path in proxy.requests) > 2
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("b", strategy))


def test_an_api_server_restart(lab):
    sets = [
        [version(image, strategy, name=strategy) for strategy in ("partition", "side-by-side")]
        for image in "ab"
    ]
    lab.given(*sets[0])
    lab.node.start = lambda pod: None
    driver = lab.start(*sets[1])
    lab.judge.await_groups("b", prefill=4, decode=2)
    lab.plane.restart_api_server()
    lab.node.start = lambda pod: 0
    driver.succeeds(300)
    lab.judge.assert_budgets(prefill=(6, 10), decode=(2, 6))
    lab.assert_rendered(*sets[1])


@both_strategies
@pytest.mark.long("side-by-side")
def test_pods_and_the_record_deleted_under_it(lab, strategy):
    lab.given(version("a", strategy))
    lab.node.start = lambda pod: None
    driver = lab.start(version("b", strategy))
    lab.judge.await_groups("b", prefill=2, decode=1)
    victims = {
        pod["spec"]["containers"][0]["image"]: pod["metadata"]["name"]
        for pod in reversed(lab.items("pods"))
        if "prefill" in pod["metadata"]["name"]
    }
    lab.kubectl("delete", "pod", "--wait=false", *victims.values())
    lab.delete("configmaps", "llm-lws-state")
    lab.node.start = lambda pod: 0.1
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(2, 5), decode=(1, 3))
    lab.assert_rendered(version("b", strategy))
    assert lab.status()["observedGeneration"] == 2


@pytest.mark.parametrize(
    ("plural", "name"),
    [("configmaps", "llm-lws-state"), ("leases", "llm-lws"), ("horizontalpodautoscalers", "llm-prefill")],
)
def test_an_object_deleted_between_its_read_and_its_write(lab, plural, name):
    lab.given(version("a", "partition", None), hpa(fewest=4, most=8))
    proxy, target, deleted = lab.proxy(), lab.path(plural, name), []

    def delete_once(method, path):
        if is_write(method, path) and path.startswith(f"{target}?") and not deleted:
            deleted.append(lab.client.must("DELETE", target))

    proxy.before = delete_once
    lab.start(version("b", "partition", None), kubeconfig=proxy.kubeconfig).succeeds()
    assert deleted
    lab.judge.assert_only("b", prefill=4, decode=2)


@both_strategies
@pytest.mark.parametrize("meddling", [0, 1, -2], ids=["steady", "scales-up", "scales-down"])
@pytest.mark.simulated(but="scales-up")
@pytest.mark.long("scales-up-side-by-side")
def test_an_external_role_keeps_its_live_size_and_follows_kubectl_scale(lab, strategy, meddling):
    old, new = (version(image, strategy, None) for image in "ab")
    lab.apply(old, hpa())
    lab.scale(prefill_lws(lab, old), 4)
    lab.given(old, hpa())
    lab.node.start = lambda pod: None
    driver = lab.start(new, hpa())
    lab.judge.await_groups("b", prefill=2, decode=1)
    assert lab.get("disaggregatedsetrolescalers", "llm-prefill")["spec"]["replicas"] == 4
    if meddling:
        name = prefill_lws(lab, old)
        lab.scale(name, lab.get("leaderworkersets", name)["spec"]["replicas"] + meddling)
    lab.node.start = lambda pod: 0.1
    driver.succeeds()
    if not meddling:
        lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only("b", prefill=4 + meddling, decode=2)
    restored = lab.get("horizontalpodautoscalers", "llm-prefill")
    assert "behavior" not in restored["spec"]
    assert (restored["spec"]["maxReplicas"], restored["spec"]["scaleTargetRef"]["name"]) == (
        5,
        prefill_lws(lab, new),
    )


@both_strategies
@pytest.mark.long("side-by-side")
def test_an_autoscaler_is_restored_on_failure_and_the_target_is_remembered(lab, strategy):
    lab.given(version("a", strategy, None), scaled_object())
    broken = version("bad", strategy, None)
    lab.start(broken)
    until(lambda: lab.get("scaledobjects", "llm-prefill")["spec"]["scaleTargetRef"]["name"] == "llm-prefill")
    assert lab.start(version("bad", strategy, None, progress_deadline="2s")).result().code == 1
    restored = lab.get("scaledobjects", "llm-prefill")
    assert not restored["metadata"].get("annotations")
    assert restored["spec"]["scaleTargetRef"]["name"] == prefill_lws(lab, version("a", strategy, None))
    lab.apply(version("c", strategy, None))
    lab.judge.assert_only("c", prefill=2, decode=2)
    assert lab.get("scaledobjects", "llm-prefill")["spec"]["scaleTargetRef"]["name"] == prefill_lws(
        lab, version("c", strategy, None)
    )
