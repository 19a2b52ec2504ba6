"""A rollback costs hours of GPUs, so a release is rejected only on evidence against it."""

import pytest

from tests.simulation.sets import version as plain_version
from tests.simulation.world import CHECKS, HOUR, MINUTE
from tests.support import both_strategies

WHOLE = {"prefill": 2, "decode": 2}


def version(image, *shape, **options):
    return plain_version(image, *shape, **{"on_failure": "rollback", **options})


def first_group(world, image="b", *, ready=False):
    world.until(lambda: any(pod.node and (pod.serves or not ready) for pod in world.leaders(image)))
    return next(pod for pod in world.leaders(image) if pod.node and (pod.serves or not ready))


def failures(world):
    return {each["group"]: each["count"] for each in world.record().get("groupFailures", ())}


@pytest.mark.parametrize("refused_for", [5, 20 * MINUTE])
def test_a_registry_that_refuses_for_a_while_and_a_slow_pull_are_no_failures(world, refused_for):
    world.given(version("a"))
    world.image("b", refused_for=refused_for, pull=5 * MINUTE)
    world.apply(version("b", failure_limit=1))


def test_a_registry_that_never_answers_is_left_to_the_deadline(world):
    world.given(version("a"))
    world.image("b", refused_for=24 * HOUR)
    world.start(version("b")).result().refused(
        "no progress for 1h", "ImagePullBackOff", "rolled back", code=1
    )
    assert world.judge.rejected.pop("b")


def test_a_missing_image_counts_at_once_and_each_minute(world):
    world.given(version("a"))
    world.image("b", missing=True)
    world.timeline.punctual += 1
    driver = world.start(version("b", on_failure="hold"))
    driver.result().refused(
        "failed 5 times (failure-limit), last because server is in ImagePullBackOff", code=1
    )
    assert 4 * MINUTE <= driver.ended - driver.began < 6 * MINUTE


def test_an_image_that_was_pushed_late_stops_counting_while_it_is_pulled(world):
    world.given(version("a"))
    world.image("b", missing=True, pull=10 * MINUTE)
    world.timeline.punctual += 1
    driver = world.start(version("b", failure_limit=2))
    driver.says("ImagePullBackOff")
    world.wait(5)
    world.cluster.images["b"].missing = False
    world.wait(5 * MINUTE)
    assert set(failures(world).values()) == {1}
    world.timeline.punctual -= 1
    driver.succeeds()


def test_without_leave_to_list_events_a_pull_is_never_counted(world):
    world.given(version("a"))
    world.server.forbidden.add(("list", "events"))
    world.image("b", missing=True)
    world.start(version("b")).result().refused("no permission to list events", "no progress for 1h", code=1)


@pytest.mark.parametrize("size", [1, 2])
def test_a_crash_and_the_recreation_that_it_causes_count_once(world, size):
    world.given(version("a", 2, 2, size))
    world.image("b", crashes=True, start=30)
    driver, leaders = world.start(version("b", 2, 2, size, on_failure="hold")), set()
    world.until(
        lambda: leaders.update(p for p in world.leaders("b") if p.lws == "llm-0-decode") or not driver.alive
    )
    driver.result().refused("failed 5 times (failure-limit), last because server exited with 1", code=1)
    assert len(leaders) == 5


def test_a_pod_that_outgrows_its_empty_dir_has_failed(world):
    world.given(version("a"))
    driver = world.start(version("b", failure_limit=1, on_failure="hold"))
    pod = first_group(world)
    world.wait(MINUTE)
    pod.exceed_empty_dir()
    driver.result().refused('it was evicted: Usage of EmptyDir volume "cache" exceeds', code=1)


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize("fault", ["evict", "lose_node"])
def test_an_eviction_and_a_lost_node_are_no_failures_even_unseen(world, fault, watched):
    world.given(version("a", 2, 2, 2))
    driver = world.start(version("b", 2, 2, 2, failure_limit=1))
    [worker] = first_group(world, ready=True).workers
    world.wait(2)
    if not watched:
        driver.suspend(20 * MINUTE, lid=True)
    worker.evict() if fault == "evict" else worker.lose_node(10 * MINUTE)
    driver.succeeds()


@pytest.mark.parametrize("worker", ["has no node", "is pulling"])
def test_a_leader_that_gives_up_on_a_worker_that_waits_for_the_cluster_has_not_failed(make_world, worker):
    world, options = make_world([8] * 5 + [0]), {"max_surge": 1, "max_unavailable": 0, "failure_limit": 1}
    world.given(version("a", 1, 1, 2))
    if worker == "is pulling":
        for gpus in (8, 8, 8):
            world.cluster.add_node(gpus)
        world.cluster.nodes[-1].pull_delay = 6 * MINUTE
    driver = world.start(version("b", 1, 1, 2, **options))
    world.until(lambda: any(pod.restarts for pod in world.cluster.pods.values()))
    world.cluster.nodes[-1].pull_delay = 0
    world.wait(MINUTE)
    world.cluster.add_node(32)
    driver.succeeds()


def test_ten_minutes_of_being_ready_clear_a_groups_failures(world):
    options = {"steps": "50%,pause=3h", "failure_limit": 2}
    world.given(version("a", **options))
    driver = world.start(version("b", **options))
    driver.says("paused at step")
    for _ in range(3):
        first_group(world, ready=True).flap(20)
        world.wait(5 * MINUTE)
        assert list(failures(world).values()) == [1]
        world.wait(8 * MINUTE)
        assert not failures(world)
    driver.succeeds()


@pytest.mark.parametrize("disturbance", ["eviction", "closed lid", "silent connections"])
def test_a_measurement_that_was_cut_off_is_taken_again(world, disturbance):
    world.given(version("a"))
    asked = []
    world.server.service = lambda body: asked.append(body) or ((503, 20) if len(asked) == 1 else (200, 1))
    driver = world.start(version("b", checks=CHECKS))
    world.until(lambda: asked)
    if disturbance == "eviction":
        first_group(world, ready=True).evict()
    elif disturbance == "closed lid":
        driver.suspend(35, lid=True)
    else:
        driver.connection.go_silent(60)
    driver.succeeds()
    assert [body["step"] for body in asked] == ["first group", "first group", "end"]


@pytest.mark.parametrize("trouble", ["API server", "controllers"])
def test_a_cluster_that_is_down_until_the_deadline_holds_the_rollout(world, trouble):
    world.given(version("a"))
    driver = world.start(version("b", progress_deadline="15m"))
    world.cluster.controllers_down = trouble == "controllers"
    if trouble == "API server":
        driver.says("waiting for new groups")
        driver.connection.go_silent(HOUR)
    result = driver.result()
    result.refused(code=1)
    assert "rejection" not in world.record()
    world.cluster.controllers_down = False
    world.cluster.reconcile_soon()
    world.apply(version("b", progress_deadline="15m"))


def test_a_driver_that_slept_past_the_deadline_goes_on(world):
    world.given(version("a"))
    world.image("b", start=50 * MINUTE)
    driver = world.start(version("b"))
    first_group(world)
    driver.suspend(3 * HOUR)
    world.wait(2.5 * HOUR)
    for leader in world.leaders("b"):
        leader.evict()
    driver.succeeds()


@pytest.mark.usefixtures("as_argo_cd_retries")
def test_a_retry_after_an_error_of_the_cluster_goes_on(world):
    world.given(version("a"))
    driver = world.start(version("b"))
    driver.says("waiting for new groups")
    driver.connection.before = lambda call: 403 if call.plural == "pods" else None
    driver.result().refused("injected", code=1)
    assert world.record()["phase"] == "Failed"
    world.apply(version("b"))


def test_a_group_that_is_evicted_late_in_its_start_gets_its_time_again(world):
    world.given(version("a"))
    world.image("b", start=55 * MINUTE)
    driver = world.start(version("b"))
    world.wait(50 * MINUTE)
    for leader in world.leaders("b"):
        leader.evict()
    driver.succeeds()


def test_a_release_that_never_gets_ready_is_rejected_at_the_deadline(world):
    world.given(version("a"))
    world.image("b", start=24 * HOUR)
    driver = world.start(version("b"))
    driver.says("going back")
    assert HOUR <= world.timeline.now - driver.began < HOUR + 5 * MINUTE
    driver.result().refused("no progress for 1h", "rolled back", code=1)
    assert world.judge.rejected.pop("b")


def test_want_of_room_holds_a_release_unless_it_asks_for_more(make_world):
    world, options = make_world([8] * 4), {"max_surge": 1, "max_unavailable": 0}
    world.given(version("a", **options))
    world.start(version("b", **options)).result().refused("blocked: no room", "not rolled back", code=1)
    assert not world.judge.rejected
    world.start(version("c", each_pod=16, **options)).result().refused("no room", "rolled back to", code=1)
    assert world.judge.rejected.pop("c")


@pytest.mark.parametrize("size", [1, 2])
def test_an_old_pod_that_never_goes_does_not_keep_a_whole_release_from_completing(world, size):
    options = {"strategy": "side-by-side", "max_surge": 1}
    world.given(version("a", 2, 2, size, **options))
    stuck = world.leaders("a")[0].group[-1]
    stuck.stuck = True
    result = world.apply(version("b", 2, 2, size, **options))
    assert f"warning: llm: pod {stuck.name} on the node node-0 does not finish terminating" in result.err
    world.assert_only("b", **WHOLE)
    assert len(world.cluster.lws) == 2
    world.apply(version("c", 2, 2, size, **options))


@both_strategies
def test_nor_does_a_surge_group_or_one_of_a_removed_slice(world, strategy):
    world.given(version("a", slices=2, strategy=strategy))
    world.leaders("a")[-1].stuck = True
    assert "does not finish terminating" in world.apply(version("b", strategy=strategy)).err


def test_an_old_pod_that_holds_its_successors_name_holds_the_rollout_and_is_named(world):
    world.given(version("a"))
    world.pod("llm-0-decode-0").stuck = True
    result = world.start(version("b")).result()
    result.refused(
        "pod llm-0-decode-0 on the node node-0 does not finish terminating", "not rolled back", code=1
    )
    world.pod("llm-0-decode-0").unstick()
    assert world.lws("rollout", "retry", "llm").code == 0
