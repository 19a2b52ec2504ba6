"""The fields of LWS 1.1 on the real Argo CD, with both strategies and both drivers."""

from collections import Counter

import pytest

from tests.cluster.argocd.real import await_first, hold_back, needs_argocd
from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.sets import by_pool, pooled, ready
from tests.support import STRATEGIES, canary, names, pair

pytestmark = needs_argocd
WAYS = [
    {"strategy": strategy, "server_side": index == side, "parameters": {"driver": driver}}
    for index, strategy in enumerate(STRATEGIES)
    for side, driver in enumerate(("background", None))
]


def by_slice(lab):
    lab.judge.catch_up()
    return Counter((label(pod, "slice"), image_of(pod)) for pod in lab.judge.pods.values())


def test_a_canary_of_groups_and_immediate_scaling(at_once):
    def story(lab, app, strategy):
        # The hook would apply a side-by-side canary's render, and so refuses one as a first creation.
        first = canary(25) if app.in_background or strategy == "partition" else None
        app.settles(pair(3, 5, "a", spec=first, strategy=strategy))
        lab.judge.assert_only("a", prefill=3, decode=5)
        lab.judge.start()
        app.settles(pair(3, 5, "b", spec=canary(25), strategy=strategy))
        assert ready(lab) == {
            ("prefill", "a"): 2,
            ("prefill", "b"): 1,
            ("decode", "a"): 3,
            ("decode", "b"): 2,
        }
        app.settles(pair(3, 5, "b", spec=canary(100), strategy=strategy))
        lab.judge.assert_budgets(prefill=(2, 3), decode=(4, 5))
        lab.judge.assert_only("b", prefill=3, decode=5)

        policy = {"scalingPolicy": {f"scale{way}DuringRollout": "Immediate" for way in ("Up", "Down")}}
        hold_back(lab, "c")
        app.commit(pair(6, 2, "c", spec=policy, strategy=strategy))
        lab.judge.await_groups("c", prefill=4, decode=1)
        hold_back(lab)
        app.becomes("Healthy")
        lab.judge.assert_only("c", prefill=6, decode=2)

    at_once(story, WAYS)


def test_pools_and_slices(at_once):
    def story(lab, app, strategy):
        def sliced(image, **fields):
            return pooled(image, strategy, {"slices": 2, **fields}, short=1, long=1)

        app.settles(pair(1, 2, "a", strategy=strategy, spec={"slices": 2}))
        serving = set(names(lab.items()))
        lab.judge.start()
        # The first pools take the role's own LWS out of git, while it still serves.
        hold_back(lab, "b")
        app.commit(sliced("b", rolloutStrategy={"maxConcurrentSlices": 1}))
        await_first(lab, "b")
        if app.in_background:
            app.becomes("Progressing")
        assert serving <= {
            obj["metadata"]["name"] for obj in lab.items() if "deletionTimestamp" not in obj["metadata"]
        }
        assert {label(pod, "slice") for pod in lab.judge.started()} == {"0"}
        hold_back(lab)
        app.becomes("Healthy")
        lab.judge.assert_budgets(prefill=(2, 3), decode=(3, 6))
        assert by_slice(lab) == {("0", "b"): 3, ("1", "b"): 3}

        app.settles(sliced("c", **canary(50, "Slices")))
        assert by_slice(lab) == {("0", "c"): 3, ("1", "b"): 3}
        app.settles(sliced("c"))
        lab.judge.start()
        app.settles(pooled("c", strategy, short=1, batch=1))
        until(lambda: by_slice(lab) == {("0", "c"): 3}, lambda: by_slice(lab))
        assert (by_pool(lab)["batch"], len(lab.judge.started())) == (1, 1)

    at_once(story, WAYS)


def test_a_roles_placement(argocd, at_once):
    if argocd.plane.manager:
        pytest.skip("needs a CRD with placementPolicy, which the stand-in's has")

    def story(lab, app, strategy):
        placed = {"spec": {"placementPolicy": {"type": "ExclusiveTopology", "topology": "rack"}}}
        app.settles(pair(1, 1, strategy=strategy))
        lab.judge.start()
        app.commit(pair(1, 1, each=placed, strategy=strategy))
        until(lambda: "kubectl-lws/restart" in str(app.status()) and not app.status()["busy"], app.status)
        assert not lab.judge.started()
        app.settles(pair(1, 1, each=placed, strategy=strategy, restart="1"))
        lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
        assert [lws["spec"]["placementPolicy"] for lws in lab.items()] == [
            placed["spec"]["placementPolicy"]
        ] * 2

    at_once(story, WAYS)
