import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.skew import Skew
from tests.support import both_strategies, make_set, pair, role, rolling

SIDE = {"strategy": "side-by-side"}


def test_a_rollout_follows_the_plan(lab):
    old, new = (pair(8, 4, image, max_surge=2, max_unavailable=2, **SIDE) for image in "ab")
    lab.given(old)
    (report,) = lab.lws("diff", "--live", "-f", lab.file(new), "-o", "json").json()["sets"]
    assert (report["impact"], report["groupsReplaced"], report["startups"]) == ("rollout", 12, 2)
    lab.node.start = lambda pod: None
    skew, driver = Skew(lab, "b", prefill=8, decode=4), lab.start(new)
    lab.judge.await_groups("b", prefill=4, decode=2)
    lab.judge.await_groups("a", prefill=6, decode=2)
    first = set(lab.judge.pods)
    lab.node.start = lambda pod: 0 if pod["metadata"]["uid"] in first else None
    lab.judge.await_groups("b", prefill=8, decode=4)
    lab.node.start = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(6, 10), decode=(2, 6))
    lab.judge.assert_prefill_went_first("a")
    assert len(lab.judge.started()) == 12
    skew.assert_lockstep()
    lab.assert_rendered(new)


@pytest.mark.parametrize("size", [1, 2])
def test_hash_identity_with_a_broken_old_group(lab, size):
    if not lab.plane.has_hash:
        pytest.skip("this LWS has no groupIdentity")
    old, new = (
        pair(3, 2, image, size, each={"spec": {"groupIdentity": "Hash"}}, max_surge=1) for image in "ab"
    )
    lab.given(old)
    assert lab.status()["roleStatuses"][0]["readyReplicas"] == 3
    victim = next(
        pod
        for pod in lab.items("pods")
        if (label(pod, "role"), label(pod, "worker-index")) == ("prefill", "0")
    )
    lab.client.merge(
        lab.path("pods", victim["metadata"]["name"]) + "/status",
        {"status": {"conditions": [{"type": "Ready", "status": "False"}]}},
    )
    lab.apply(new)
    lab.judge.assert_budgets(prefill=(2, 4), decode=(1, 3))
    lab.judge.assert_only("b", prefill=3, decode=2)
    lab.assert_rendered(new)
    assert lab.lws("diff", "--live", "-f", lab.file(new))[:2] == (0, "")


def test_a_pin_with_no_earlier_revision_is_refused(lab):
    proxy = lab.proxy()
    lab.start(pair(4, 4, "a", partition=2, **SIDE), kubeconfig=proxy.kubeconfig).result().refused(
        "only shrink the fleet"
    )
    assert proxy.writes() == []


@pytest.mark.simulated
def test_a_pin_holds_and_can_be_raised_and_lifted(lab):
    lab.given(pair(4, 4, "a", **SIDE))
    for pin in (1, 3):
        pinned = pair(4, 4, "b", partition=pin, **SIDE)
        lab.apply(pinned)
        lab.judge.await_groups("a", ready=True, prefill=pin, decode=pin)
        lab.judge.await_groups("b", ready=True, prefill=4 - pin, decode=4 - pin)
        assert lab.lws("diff", "--live", "-f", lab.file(pinned))[:2] == (0, "")
    assert "(old): 3 of 3 groups Ready" in lab.lws("status", "llm").out
    lab.apply(pair(4, 4, "b", **SIDE))
    lab.judge.assert_budgets(prefill=(3, 4), decode=(3, 4))
    lab.assert_rendered(pair(4, 4, "b", **SIDE))


@both_strategies
@pytest.mark.simulated
def test_roles_are_added_removed_and_renamed_while_serving(lab, strategy):
    versions = {
        "a": ("prefill", "decode"),
        "b": ("prefill", "decode", "encode"),
        "c": ("context", "decode"),
        "d": ("p", "d"),
    }
    for image, roles in versions.items():
        last = make_set(*(role(name, 2, image) for name in roles), strategy=strategy)
        (lab.given if image == "a" else lab.apply)(last)
        lab.assert_rendered(last)
    lab.judge.catch_up()
    for moment in lab.judge.moments:
        assert any(all(moment.ready[name, image] for name in roles) for image, roles in versions.items()), (
            moment
        )


def test_changing_the_strategy_there_and_back(lab):
    lab.given(pair(2, 2))
    for strategy in ("side-by-side", "partition"):
        dset = pair(2, 2, strategy=strategy)
        (report,) = lab.lws("diff", "--live", "-f", lab.file(dset), "-o", "json").json()["sets"]
        assert (report["impact"], report["groupsReplaced"]) == ("rollout", 4)
        lab.apply(dset)
        lab.assert_rendered(dset)
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))


def test_an_immutable_field_changes_side_by_side(lab):
    lab.given(pair(1, 1, "a", 2))
    subgroups = {"group": {"subGroupPolicy": {"subGroupSize": 2}}}
    lab.start(pair(1, 1, "b", 2, each=subgroups)).result().refused(
        "subGroupPolicy of decode is immutable", "side-by-side"
    )
    lab.apply(pair(1, 1, "b", 2, each=subgroups, **SIDE))
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.judge.assert_only("b", prefill=1, decode=1)


@pytest.mark.simulated
def test_a_stuck_slice_does_not_hold_the_others(lab):
    lab.given(pair(2, 1, "a", spec={"slices": 2}, **SIDE))
    lab.node.start = lambda pod: None if label(pod, "slice") == "0" else 0
    lab.start(pair(2, 1, "b", spec={"slices": 2}, **SIDE))
    until(
        lambda: (
            {image_of(pod) for pod in list(lab.judge.pods.values()) if label(pod, "slice") == "1"} == {"b"}
        )
    )
    assert (lab.judge.now.ready["prefill", "a"], lab.judge.now.ready["decode", "a"]) == (1, 1)


@pytest.mark.simulated
def test_one_role_without_surge_gets_a_bootstrap_group(lab):
    """The budgets of llm-d's standard manifest."""
    budgets = {
        "prefill": rolling(maxSurge=0, maxUnavailable=1),
        "decode": rolling(maxSurge=1, maxUnavailable=0),
    }
    old, new = (
        make_set(*(role(name, 1, image, spec=budget) for name, budget in budgets.items()), **SIDE)
        for image in "ab"
    )
    lab.given(old)
    waiver = "the surge rule is waived: prefill gets 1 group beyond its maxSurge"
    assert waiver in lab.apply(new).err
    assert [
        waiver in event["message"] for event in lab.items("events") if event["reason"] == "RuleWaived"
    ] == [True]
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    assert not any("kubectl-lws/extra-group" in obj["metadata"]["annotations"] for obj in lab.items())


@pytest.mark.simulated
def test_a_pin_keeps_an_old_lws_whose_own_revision_has_no_groups_left(lab):
    lab.given(pair(4, 4, "a"))
    lab.apply(pair(4, 4, "b", partition=3))
    lab.apply(pair(4, 4, "c", partition=2, **SIDE))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    lab.judge.assert_budgets(prefill=(3, 4), decode=(3, 4))
