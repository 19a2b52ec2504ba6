"""A rollout while the load changes. Prefill is autoscaled from 4 groups, and decode has 2."""

import json
import signal

import pytest

from tests.simulation.autoscaler import Autoscaler
from tests.simulation.server import SCALERS
from tests.simulation.world import CHECKS, HOUR, MINUTE, World
from tests.support import both_strategies, gpus, hpa, pair

START = 10 * MINUTE
# The autoscaler's own period, and the driver's answer.
AT_ONCE = 15 + 5


def version(image, strategy="side-by-side", prefill=None, **options):
    options = {"max_surge": 1, "max_unavailable": 1, **options}
    return pair(prefill, 2, image, each={"container": gpus(1)}, strategy=strategy, **options)


def scaler(fewest=2):
    return hpa(fewest=fewest, most=30)


@pytest.fixture
def fleet():
    worlds = []

    def make(strategy, room=100, load=4):
        world = World([room]).__enter__()
        worlds.append(world)
        autoscaler = Autoscaler(world, load=load)
        world.image("a", start=0)
        world.given(version("a", strategy), scaler(), floors={"prefill": load - 1, "decode": 1})
        world.cluster.images["a"].start = START
        world.image("b", start=START)
        return world, autoscaler

    yield make
    for world in worlds:
        world.__exit__()
        world.judge.assert_no_fault()


def prefill(world, image=None, placed=False):
    return [
        pod
        for pod in world.cluster.leaders
        if "prefill" in pod.name
        and not pod.deadline
        and image in (None, pod.image)
        and (pod.node or not placed)
    ]


def assert_restored(world, autoscaler):
    assert autoscaler.works
    assert not autoscaler.hpa["metadata"].get("annotations")
    assert not world.server.objects[SCALERS]
    assert "kubectl-lws/replicas" not in json.dumps(list(world.cluster.lws.values()))


def finish(world, autoscaler, driver, image="b"):
    driver.succeeds()
    world.wait(START + MINUTE)
    world.assert_only(image, prefill=autoscaler.load, decode=2)
    assert_restored(world, autoscaler)


def moving(world, strategy):
    driver = world.start(version("b", strategy), scaler())
    world.wait(MINUTE)
    return driver


def paused_at_step(world, strategy):
    driver = world.start(version("b", strategy, steps="25%,pause"), scaler())
    driver.says("paused at step")
    return driver


def paused_by_hand(world, strategy):
    driver = moving(world, strategy)
    world.lws("rollout", "pause", "llm")
    return driver


def checking(world, strategy):
    checks = json.dumps([{**json.loads(CHECKS)[0], "count": 20}])
    driver = world.start(version("b", strategy, checks=checks), scaler())
    driver.says("check smoke")
    return driver


def checking_at_the_end(world, strategy):
    driver = checking(world, strategy)
    world.until(lambda: world.serving() == {("b", "prefill"): 4, ("b", "decode"): 2})
    world.wait(MINUTE)
    return driver


@both_strategies
@pytest.mark.parametrize("phase", [moving, paused_at_step, paused_by_hand, checking, checking_at_the_end])
def test_a_rise_gets_its_groups_at_once_in_any_phase(fleet, strategy, phase):
    world, autoscaler = fleet(strategy)
    driver = phase(world, strategy)
    before, old = len(prefill(world)), len(prefill(world, "a"))
    autoscaler.load = 8
    world.wait(AT_ONCE)
    assert driver.alive
    assert len(prefill(world)) >= min(8, before + 4)
    unproven = strategy == "side-by-side" and phase is not checking_at_the_end
    assert (len(prefill(world, "a")) > old) == unproven
    world.judge.floors[0, "prefill"] = 7
    if phase in (paused_at_step, paused_by_hand):
        world.wait(HOUR)
        world.lws("rollout", "promote", "llm")
    finish(world, autoscaler, driver)


def test_past_its_first_gate_the_release_gets_the_growth(fleet):
    world, autoscaler = fleet("side-by-side")
    driver = world.start(version("b", steps="25%,pause=1m,50%,pause"), scaler())
    driver.says("paused at step 4")
    autoscaler.load = 8
    world.wait(AT_ONCE)
    assert (len(prefill(world, "a")), len(prefill(world, "b"))) == (2, 6)


@both_strategies
def test_a_rise_on_the_way_back_goes_to_the_stable_revision(fleet, strategy):
    world, autoscaler = fleet(strategy)
    paused_at_step(world, strategy)
    abort = world.spawn("rollout", "abort", "llm")
    world.wait(10)
    bad = len(prefill(world, "b"))
    autoscaler.load = 8
    world.wait(AT_ONCE)
    assert len(prefill(world)) >= 8
    assert len(prefill(world, "b")) <= bad
    finish(world, autoscaler, abort, "a")


@both_strategies
@pytest.mark.parametrize("size", [4, 20])
@pytest.mark.parametrize("has_scaler", [True, False], ids=["role scaler", "frozen"])
def test_a_steady_load_starts_each_group_once(fleet, strategy, size, has_scaler):
    world, autoscaler = fleet(strategy, load=size)
    world.server.forbidden = set() if has_scaler else {("create", SCALERS)}
    driver = world.start(version("b", strategy, max_surge=2, steps="25%,pause=20m,50%,pause=20m"), scaler())
    most = 0
    while driver.alive:
        world.wait(10)
        most = max(most, len(prefill(world)))
    assert ("autoscaling is off while groups move" in driver.output()[1]) != has_scaler
    assert most <= size + 2 or not has_scaler
    finish(world, autoscaler, driver)


def test_a_fall_takes_old_groups_and_never_the_canary(fleet):
    world, autoscaler = fleet("side-by-side", load=8)
    driver = paused_at_step(world, "side-by-side")
    canary = set(prefill(world, "b"))
    autoscaler.load, world.judge.floors[0, "prefill"] = 4, 3
    world.wait(AT_ONCE)
    assert (len(prefill(world, "a")), set(prefill(world, "b"))) == (2, canary)
    world.lws("rollout", "promote", "llm")
    finish(world, autoscaler, driver)
    assert canary < set(prefill(world, "b"))


def test_in_place_a_fall_waits_for_the_end(fleet):
    world, autoscaler = fleet("partition", load=8)
    driver = paused_at_step(world, "partition")
    before = set(prefill(world))
    autoscaler.load, world.judge.floors[0, "prefill"] = 4, 3
    world.wait(HOUR)
    assert set(prefill(world)) == before
    world.lws("rollout", "promote", "llm")
    finish(world, autoscaler, driver)


@both_strategies
def test_growth_that_finds_no_room_holds_nothing_up_and_gets_the_next_node(fleet, strategy):
    world, autoscaler = fleet(strategy, room=6)
    driver = world.start(version("b", strategy, steps="50%,pause"), scaler())
    world.wait(MINUTE)
    autoscaler.load = 8
    driver.says("paused at step")
    driver.says("there is no room for more")
    world.wait(MINUTE)
    assert (len(prefill(world)), len(prefill(world, placed=True))) == (8, 4)
    world.cluster.add_node(2)
    world.wait(START + MINUTE)
    assert sum(groups for (_, role), groups in world.serving().items() if role == "prefill") == 6
    world.judge.floors[0, "prefill"] = 5
    world.lws("rollout", "promote", "llm")
    driver.succeeds()
    assert world.serving() == {("b", "prefill"): 6, ("b", "decode"): 2}
    assert len(prefill(world)) == 8


@both_strategies
def test_groups_that_were_pending_before_the_rollout_hold_nothing_up(fleet, strategy):
    world, autoscaler = fleet(strategy, room=6)
    autoscaler.load = 8
    world.wait(HOUR)
    world.apply(version("b", strategy), scaler())
    assert world.serving() == {("b", "prefill"): 4, ("b", "decode"): 2}


@both_strategies
@pytest.mark.parametrize("unavailable", [0, 1])
def test_growth_gets_the_room_of_the_surge_unless_the_rollout_needs_it(fleet, strategy, unavailable):
    world, autoscaler = fleet(strategy, room=8)
    driver = world.start(version("b", strategy, max_unavailable=unavailable), scaler())
    world.wait(MINUTE)
    autoscaler.load = 6
    world.wait(MINUTE)
    assert (world.record()["targets"]["prefill"] == 6) == bool(unavailable)
    finish(world, autoscaler, driver)


@both_strategies
def test_a_flapping_load_restarts_no_new_group_and_does_not_keep_the_deadline_away(fleet, strategy):
    world, autoscaler = fleet(strategy)
    world.image("b", start=100 * HOUR)
    driver, new = world.start(version("b", strategy), scaler()), set()
    for turn in range(60):
        world.wait(3 * MINUTE)
        autoscaler.load = (8, 4)[turn % 2]
        if driver.alive:
            assert new <= (new := set(prefill(world, "b")))
    assert "no progress" in driver.result(0).err
    assert autoscaler.works


@both_strategies
def test_a_higher_minimum_adds_groups_in_mid_rollout(fleet, strategy):
    world, autoscaler = fleet(strategy)
    paused_at_step(world, strategy)
    driver = world.start(version("b", strategy, steps="25%,pause"), scaler(fewest=7))
    world.wait(AT_ONCE)
    assert len(prefill(world)) >= 7
    world.lws("rollout", "promote", "llm")
    autoscaler.load = 7
    finish(world, autoscaler, driver)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_after_a_signal_the_autoscaler_works_and_its_groups_are_kept(fleet, number):
    world, autoscaler = fleet("side-by-side")
    driver = moving(world, "side-by-side")
    driver.signal(number)
    assert driver.result().code == 128 + number
    autoscaler.load = 8
    world.wait(START + MINUTE)
    assert world.serving()["a", "prefill"] == 8
    assert "autoscaling is off" not in world.lws("status", "llm").out
    world.judge.floors[0, "prefill"] = 7
    finish(world, autoscaler, world.spawn("rollout", "retry", "llm"))


@pytest.mark.parametrize("has_scaler", [True, False], ids=["role scaler", "frozen"])
def test_after_a_kill_status_says_that_autoscaling_is_off_and_retry_goes_on(fleet, has_scaler):
    world, autoscaler = fleet("partition")
    world.server.forbidden = set() if has_scaler else {("create", SCALERS)}
    # An idle driver must renew its Lease on time here.
    world.timeline.punctual += 1
    driver = moving(world, "partition")
    world.lws("rollout", "retry", "llm").refused("no failed, aborted or stopped rollout", code=1)
    driver.kill()
    world.timeline.punctual -= 1
    world.wait(MINUTE)
    for output in ("tree", "json"):
        shown = " ".join(world.lws("status", "llm", "-o", output).out.split())
        assert "autoscaling is off" in shown
        assert "kubectl lws rollout retry llm -n test" in shown
    finish(world, autoscaler, world.spawn("rollout", "retry", "llm"))


@both_strategies
def test_a_deleted_lws_comes_back_at_its_last_size(fleet, strategy):
    world, autoscaler = fleet(strategy)
    autoscaler.load = 7
    world.wait(HOUR)
    world.server.delete["leaderworkersets"](prefill(world)[0].lws, "Background")
    world.wait(MINUTE)
    world.start(version("a", strategy), scaler())
    world.wait(3)
    assert len(prefill(world)) == 7


def scale(world, replicas, role="prefill"):
    return world.lws("scale", "llm", "--role", role, "--replicas", str(replicas))


@pytest.fixture
def static():
    with World([100]) as world:
        world.image("b", start=START)
        yield world
        world.judge.assert_no_fault()


@both_strategies
@pytest.mark.parametrize("has_driver", [True, False], ids=["driven", "stopped"])
@pytest.mark.parametrize("size", [4, None], ids=["static", "external"])
def test_scale_adds_groups_at_once_in_a_rollout_and_moves_nothing_else(static, strategy, has_driver, size):
    world = static
    world.given(version("a", strategy, size), floors={"prefill": 3, "decode": 1})
    scale(world, 4)
    driver = world.start(version("b", strategy, size, steps="25%,pause"))
    driver.says("paused at step")
    if not has_driver:
        driver.kill()
    before = len(prefill(world))
    result = scale(world, 7)
    assert (result.code, result.out) == (0, "replicas: 7\n" if size else "")
    world.wait(5)
    assert len(prefill(world)) >= before + 3
    world.wait(HOUR)
    assert world.serving()["b", "decode"] == 1
    world.judge.floors[0, "prefill"] = 6
    driver = driver if has_driver else world.spawn("rollout", "retry", "llm")
    world.lws("rollout", "promote", "llm")
    driver.succeeds()
    world.assert_only("b", prefill=7, decode=2)


def test_scale_on_the_way_back_does_not_start_the_rejected_release_again(static):
    world = static
    world.given(version("a", "partition", 4), floors={"prefill": 3, "decode": 1})
    world.cluster.images["a"].start = START
    world.image("b", start=START, fails_checks=True)
    driver = world.start(version("b", "partition", 4, checks=CHECKS, on_failure="rollback"))
    driver.says("going back")
    world.wait(10)
    assert scale(world, 6).code == 0
    assert "rolled back to" in driver.result().err
    world.assert_only("a", prefill=6, decode=2)


def test_scale_at_rest_changes_one_role_and_keeps_the_revision(static):
    static.given(version("a", "partition", 4))
    before = set(static.cluster.leaders)
    assert scale(static, 3, "decode").out.endswith("\nreplicas: 3\n")
    static.assert_only("a", prefill=4, decode=3)
    assert before < set(static.cluster.leaders)
    scale(static, 3, "decod").refused("no role decod", "decode")


def test_scale_refuses_what_the_autoscaler_would_undo(fleet):
    world, _ = fleet("partition")
    scale(world, 9).refused("`minReplicas: 9`", "raise its minimum", "llm-prefill", code=1)
    scale(world, 3).refused("`maxReplicas: 3`", code=1)
    assert len(prefill(world)) == 4


@both_strategies
def test_a_write_through_scale_moves_the_target_by_its_difference(static, strategy):
    world = static
    world.given(version("a", strategy), floors={"prefill": 3, "decode": 1})
    scale(world, 4)
    driver = world.start(version("b", strategy))
    world.wait(MINUTE)
    name = prefill(world, "a")[0].lws
    world.server.scale("leaderworkersets", name, world.cluster.lws[name]["spec"]["replicas"] + 3)
    driver.succeeds()
    world.assert_only("b", prefill=7, decode=2)


def test_a_size_that_did_not_fit_is_not_tried_again_and_again():
    def small(image):
        options = {"max_surge": 2, "max_unavailable": 2, "steps": "50%,pause", "min_ready": "30s"}
        return pair(None, 1, image, each={"container": gpus(1)}, strategy="side-by-side", **options)

    with World([6]) as world:
        autoscaler = Autoscaler(world, load=3)
        world.image("a", start=0)
        world.given(small("a"), scaler(fewest=1), floors={"prefill": 1, "decode": 0})
        world.cluster.images["a"].start = START
        world.image("b", start=START)
        driver = world.start(small("b"), scaler(fewest=1))
        driver.suspend(3 * MINUTE)
        world.wait(3 * MINUTE)
        autoscaler.load = 8
        next(pod for pod in world.cluster.leaders if "decode" in pod.name).evict()
        world.until(lambda: len(driver.connection.calls) > 2000 or "paused" in driver.output()[1], HOUR)
        assert "paused at step" in driver.output()[1]


def test_a_driver_with_no_group_to_move_gives_a_held_autoscaler_back(fleet):
    world, autoscaler = fleet("side-by-side", room=8)
    behavior = {"scaleDown": {"selectPolicy": "Disabled"}}
    saved = {"set": "llm", "role": "prefill", "spec": {"behavior": None}}
    held = {**autoscaler.hpa, "spec": {**autoscaler.hpa["spec"], "behavior": behavior}}
    held["metadata"] = {**held["metadata"], "annotations": {"kubectl-lws/suspended": json.dumps(saved)}}
    # As an interrupted rollback leaves it. The load then asks for more than fits, and falls again.
    world.server.store("horizontalpodautoscalers", held)
    for autoscaler.load in (9, 4):
        world.wait(MINUTE)
    assert len(prefill(world)) == 9
    finish(world, autoscaler, world.start(version("a"), scaler()), "a")
