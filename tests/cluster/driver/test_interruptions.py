"""A new revision arrives while the last one is still rolling."""

import pytest

from tests.cluster.judge import image_of
from tests.support import both_strategies, pair


@both_strategies
@pytest.mark.parametrize("healthy", [True, False], ids=["b-healthy", "b-never-ready"])
@pytest.mark.parametrize("path", ["b", "bc", "bcd", "ba"])
@pytest.mark.simulated(but="bc-b-never-ready")
@pytest.mark.long("bc-b-never-ready-side-by-side")
def test_every_rule_holds_and_nothing_is_left_behind(lab, strategy, healthy, path):
    def version(image, **options):
        return pair(4, 4, image, strategy=strategy, max_surge=1, max_unavailable=1, **options)

    lab.given(version("a"))
    originals = set(lab.judge.pods)
    lab.node.start = lambda pod: 0.1 if healthy or image_of(pod) != "b" else None
    if path == "b" and not healthy:
        lab.start(version("b", progress_deadline="2s")).result().refused("no progress", code=1)
        lab.judge.assert_budgets(prefill=(3, 5), decode=(3, 5))
        return
    *stops, last = path
    superseded = []
    for image in stops:
        superseded.append(lab.start(version(image, steps="50%,pause" if image == "b" else "25%,pause")))
        superseded[-1].says("paused at step 2" if healthy or image != "b" else "waiting for new groups")
        if image == "b" and not healthy:
            lab.judge.await_groups("b", prefill=2, decode=2)
            lab.judge.await_groups("a", prefill=3, decode=3)
    lab.judge.catch_up()
    alive = {uid for uid, pod in list(lab.judge.pods.items()) if "deletionTimestamp" not in pod["metadata"]}
    left_of_a, arrival = originals & alive, len(lab.judge.moments)
    lab.apply(version(last))

    lab.judge.assert_budgets(prefill=(3, 5), decode=(3, 5))
    lab.judge.assert_only(last, prefill=4, decode=4)
    lab.assert_rendered(version(last))
    for driver in superseded:
        driver.result().refused("a newer apply", code=1)
    if last == "a":
        assert left_of_a <= set(lab.judge.pods)
    elif stops:
        # B's last groups and A's first can go in one step, so allow A to lose one step's worth.
        with_b = [moment for moment in lab.judge.moments[arrival:] if moment.issued["decode", "b"]]
        assert all(moment.issued["decode", "a"] >= len(left_of_a) // 2 - 1 for moment in with_b)


@both_strategies
@pytest.mark.simulated
def test_a_second_canary_leaves_every_revision_with_every_role(lab, strategy):
    def version(image, **options):
        return pair(4, 2, image, 2, strategy=strategy, max_surge=1, max_unavailable=0, **options)

    lab.given(version("a"))
    lab.apply(version("b", partition="25%"))
    lab.apply(version("c", partition="50%"))
    for image, groups in {"a": (2, 1), "b": (0, 0), "c": (2, 1)}.items():
        lab.judge.await_groups(image, ready=True, prefill=groups[0], decode=groups[1])
    lab.judge.assert_budgets(prefill=(4, 5), decode=(2, 3))


@pytest.mark.simulated
def test_a_scale_up_under_a_pin_starts_its_groups_together_and_warns_of_the_larger_canary(lab):
    lab.given(pair(2, 2, "a"))
    lab.given(pair(2, 2, "b", partition="50%"))
    lab.node.start = lambda pod: None
    driver = lab.start(pair(4, 4, "b", partition="50%"))
    lab.judge.await_groups("b", prefill=3, decode=3)
    lab.node.start = lambda pod: 0
    assert "the canary becomes 75%" in driver.succeeds().err
    assert len(lab.judge.started()) == 4


@both_strategies
@pytest.mark.simulated
def test_the_newest_old_revision_drains_first(lab, strategy):
    def version(image, **options):
        return pair(4, 4, image, strategy=strategy, max_surge=0, max_unavailable=1, **options)

    lab.given(version("a"))
    lab.apply(version("b", partition=2))
    lab.apply(version("c", partition=3))
    lab.judge.catch_up()
    assert [lab.judge.now.ready["decode", image] for image in "abc"] == [2, 1, 1]
    lab.judge.assert_budgets(prefill=(3, 4), decode=(3, 4))
