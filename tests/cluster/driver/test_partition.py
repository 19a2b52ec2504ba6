"""The `partition` strategy, with the MaxUnavailableStatefulSet gate off and on."""

from fractions import Fraction

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.room import Room
from tests.cluster.skew import Skew
from tests.support import make_set, names, pair, role, text

pytestmark = pytest.mark.usefixtures("both_gates")


@pytest.mark.long("gate-on")
def test_slow_decode_rolls_in_lockstep_with_no_more_startups_than_planned(lab):
    old, new = (pair(8, 4, image, 2, max_surge=2, max_unavailable=2) for image in ("a", "b"))
    lab.given(old)
    plan = lab.lws("apply", "-f", lab.file(new), "--dry-run", "-o", "json").json()["sets"][0]
    assert plan["startups"] == 3
    assert not lab.judge.started()

    # Prefill starts at once. Decode starts only when the test ends a round, so rounds are start-ups.
    allowed = set()
    lab.node.start = lambda pod: (
        0 if label(pod, "role") == "prefill" or pod["metadata"]["uid"] in allowed else None
    )
    skew, driver = Skew(lab, "b", prefill=8, decode=4), lab.start(new)
    for step in plan["steps"][1 : 1 + plan["startups"]]:

        def issued(roles=step["roles"]):
            decode = [
                pod
                for pod in list(lab.judge.pods.values())
                if (label(pod, "role"), image_of(pod)) == ("decode", "b")
            ]
            whole = len(decode) == 2 * lab.judge.now.issued["decode", "b"]
            return whole and all(
                lab.judge.now.issued[role, "b"] >= counts["new"] for role, counts in roles.items()
            )

        until(issued, lambda step=step: f"{step}; there are {lab.judge.now}")
        until(lambda: lab.judge.now.gap("b", {"prefill": 8, "decode": 4}) <= Fraction(1, 4), "the window")
        allowed.update(lab.judge.pods)
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(6, 10), decode=(2, 6))
    lab.judge.assert_prefill_went_first("a")
    lab.judge.assert_only("b", prefill=8, decode=4)
    skew.assert_lockstep()
    lab.assert_rendered(new)

    lab.judge.start()
    generations = lab.generations()
    for flags in ((), ("--server-side", "--force-conflicts")):
        lab.kubectl("apply", *flags, "-f", "-", stdin=text(*lab.render(new)))
    assert lab.generations() == generations
    assert lab.lws("diff", "--live", "-f", lab.file(new))[:2] == (0, "")
    assert not lab.judge.started()


@pytest.mark.parametrize(
    ("sizes", "options", "bounds"),
    [
        pytest.param((1, 1), {}, {"prefill": (1, 2), "decode": (1, 2)}, id="lws#779-one-and-one"),
        pytest.param(
            (1, 5), {"max_surge": 0}, {"prefill": (1, 2), "decode": (4, 5)}, id="one-and-five-no-surge"
        ),
    ],
)
@pytest.mark.simulated(but="gate-on")
def test_a_complete_revision_serves_throughout(lab, sizes, options, bounds):
    lab.given(pair(*sizes, "a", **options))
    lab.apply(pair(*sizes, "b", **options))
    lab.judge.assert_budgets(**bounds)
    lab.judge.assert_only("b", prefill=sizes[0], decode=sizes[1])


@pytest.mark.simulated(but="gate-on")
def test_a_pin_holds_and_lifting_it_finishes(lab):
    lab.given(pair(4, 2, "a", max_surge=1))
    assert "pinned" in lab.apply(pair(4, 2, "b", max_surge=1, partition="50%")).out
    lab.assert_rendered(pair(4, 2, "b", max_surge=1, partition="50%"))
    lab.judge.catch_up()
    assert +lab.judge.now.ready == {
        ("prefill", "a"): 2,
        ("prefill", "b"): 2,
        ("decode", "a"): 1,
        ("decode", "b"): 1,
    }
    assert lab.status()["conditions"][1]["reason"] == "RolloutPinned"

    lifted = pair(4, 2, "b", max_surge=1)
    (report,) = lab.lws("diff", "--live", "-f", lab.file(lifted), "-o", "json").json()["sets"]
    assert (report["impact"], report["groupsReplaced"]) == ("rollout", 3)
    lab.apply(lifted)
    lab.judge.assert_budgets(prefill=(3, 5), decode=(1, 3))
    lab.judge.assert_only("b", prefill=4, decode=2)


@pytest.mark.long("gate-off")
def test_only_the_last_batch_waits_for_surplus_and_terminating_groups(lab):
    options = {"max_surge": 1, "max_unavailable": 0, "steps": "50%"}
    lab.given(pair(2, 2, "a", **options))
    lab.node.stop = lambda pod: None if image_of(pod) == "b" else 0
    driver = lab.start(pair(2, 2, "b", **options))
    driver.says("waiting for 2 removed groups to terminate")
    lab.judge.await_groups("b", ready=True, prefill=2, decode=2)
    assert driver.process.poll() is None
    lab.node.stop = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(2, 3), decode=(2, 3))


@pytest.mark.parametrize("then", ["a", "fixed"])
@pytest.mark.simulated(but="gate-on")
def test_a_broken_image_stops_at_the_deadline_and_can_be_replaced(lab, then):
    lab.given(pair(4, 2, "a", max_surge=1))
    # The short deadline comes second, so that it need not outlast a slow controller.
    lab.start(pair(4, 2, "bad", max_surge=1))
    until(lambda: sum("ImagePullBackOff" in str(pod) for pod in lab.items("pods")) >= 3, "the pulls to fail")
    failed = lab.start(pair(4, 2, "bad", max_surge=1, progress_deadline="1s")).result()
    failed.refused("no progress for 1s", "ImagePullBackOff", "pod llm-0-", "held", code=1)
    warnings = [event for event in lab.items("events") if event["reason"] == "RolloutFailed"]
    assert any("ImagePullBackOff" in event["message"] and event["type"] == "Warning" for event in warnings)
    assert {obj["metadata"]["annotations"]["kubectl-lws/phase"] for obj in lab.items()} == {"Failed"}
    assert lab.status()["conditions"][1]["reason"] == "RolloutFailed"

    lab.apply(pair(4, 2, then, max_surge=1))
    lab.judge.assert_budgets(prefill=(3, 5), decode=(1, 3))
    lab.judge.assert_only(then, prefill=4, decode=2)
    lab.assert_rendered(pair(4, 2, then, max_surge=1))


@pytest.mark.parametrize(("before", "after"), [((2, 1), (4, 3)), ((5, 3), (2, 2))], ids=["up", "down"])
@pytest.mark.simulated(but="gate-on")
def test_scaling_with_a_template_change_starts_no_old_group(lab, before, after):
    lab.given(pair(*before, "a", max_surge=1))
    lab.apply(pair(*after, "b", max_surge=1))
    assert not lab.judge.started("a")
    bounds = [(max(1, min(sizes) - 1), max(sizes) + 1) for sizes in zip(before, after, strict=True)]
    lab.judge.assert_budgets(prefill=bounds[0], decode=bounds[1])
    lab.judge.assert_only("b", prefill=after[0], decode=after[1])


@pytest.mark.long("gate-on")
def test_a_fleet_that_never_started_is_replaced(lab):
    """lws#567"""
    options = {"max_surge": 1, "max_unavailable": 0}
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(4, 4, "bad", **options))))
    lab.judge.await_groups("bad", prefill=4, decode=4)
    lab.apply(pair(4, 4, "good", **options))
    lab.judge.assert_only("good", prefill=4, decode=4)


@pytest.mark.long("gate-on")
def test_a_broken_old_group_zero_does_not_block(lab):
    lab.given(pair(3, 3, "a"))
    lab.client.merge(
        lab.path("pods", "llm-0-decode-0") + "/status",
        {"status": {"conditions": [{"type": "Ready", "status": "False"}]}},
    )
    lab.judge.start()
    lab.apply(pair(3, 3, "b"))
    lab.judge.assert_budgets(prefill=(2, 3), decode=(2, 4))
    lab.judge.assert_only("b", prefill=3, decode=3)


@pytest.mark.simulated(but="gate-on")
def test_prefill_waits_for_slow_decode(lab):
    """kthena#1406"""
    options = {"max_skew": "10%", "max_surge": 1}
    lab.given(pair(10, 10, "a", **options))
    lab.node.start = lambda pod: (
        None if label(pod, "role") == "decode" and pod["metadata"]["name"] != "llm-0-decode-10" else 0
    )
    driver = lab.start(pair(10, 10, "b", **options))
    lab.judge.await_groups("b", decode=3)
    lab.judge.await_groups("b", ready=True, prefill=4)
    lab.sleep(1)
    assert max(moment.issued["prefill", "b"] for moment in lab.judge.moments) == 4
    lab.node.start = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(9, 11), decode=(9, 11))
    assert names(lab.items()) == ["llm-0-decode", "llm-0-prefill"]


def test_a_scale_down_goes_through_while_a_quota_refuses_a_lower_ordinal(lab):
    lab.apply(make_set(role("decode", 3)))
    lab.quota(pods=2)
    lab.evict("llm-0-decode-0")
    Room(lab).shows("REFUSED QUOTA 1")
    driver = lab.start(make_set(role("decode", 2)))
    until(lambda: "llm-0-decode-2" not in names(lab.items("pods")), "the surplus group to go")
    lab.quota(pods=3)
    lab.kubectl("annotate", "statefulset", "llm-0-decode", "try=again")
    driver.succeeds()
    lab.judge.assert_only("model:a", decode=2)
