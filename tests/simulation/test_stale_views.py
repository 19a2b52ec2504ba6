"""A driver that is suspended, cut off, killed or overtaken must not act on what it saw before."""

import signal

import pytest

from tests.simulation.sets import version
from tests.simulation.world import HOUR, MINUTE
from tests.support import both_strategies

WHOLE = {"prefill": 2, "decode": 2}
INTERRUPTIONS = {
    "suspended": lambda driver: driver.suspend(35),
    "closed lid": lambda driver: driver.suspend(35, lid=True),
    "silent connections": lambda driver: driver.connection.go_silent(35),
    "silent watch": lambda driver: driver.connection.silence_watches("pods"),
}


def writes(driver, plural):
    calls = (call for call in driver.connection.calls if call.method != "GET" and "dryRun" not in call.query)
    return [call for call in calls if call.plural == plural]


@both_strategies
@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_a_release_that_died_unseen_does_not_replace_the_stable_one(world, strategy, interruption):
    options = {"strategy": strategy, "max_surge": 2, "max_unavailable": 0, "min_ready": "30s"}
    world.given(version("a", **options), floors=WHOLE)
    stable = world.leaders("a")
    world.image("b", start=60, dies_after=12)
    driver = world.start(version("b", **options))
    driver.says("waiting for 4 new groups to stay Ready")
    INTERRUPTIONS[interruption](driver)
    driver.result().refused("failure-limit", code=1)
    assert all(leader.serves for leader in stable)


@both_strategies
@pytest.mark.parametrize("interruption", ["suspended", "silent connections"])
def test_a_decision_is_dropped_if_its_write_cannot_follow_at_once(world, strategy, interruption):
    options = {"strategy": strategy, "max_surge": 2, "max_unavailable": 0}
    world.given(version("a", **options), floors=WHOLE)
    stable, driver = world.leaders("a"), world.start(version("b", **options))
    world.until(lambda: sum(world.serving().values()) == 8)
    # Right after the reply that shows all new groups Ready.
    calls, seen = driver.connection.calls, len(driver.connection.calls)
    world.until(lambda: any(call.plural == "pods" for call in calls[seen:]))
    INTERRUPTIONS[interruption](driver)
    for leader in world.leaders("b"):
        leader.flap(3 * MINUTE)
    world.wait(2 * MINUTE)
    assert all(leader.serves for leader in stable)
    driver.succeeds()


def test_a_watch_that_has_fallen_silent_is_opened_again(world):
    world.given(version("a"))
    world.timeline.punctual += 1
    world.image("b", start=20)
    driver = world.start(version("b"))
    driver.says("waiting for new groups")
    driver.connection.silence_watches()
    assert driver.result(200).code == 0


def killed_after_a_release(world):
    """The driver has lowered the partitions above group 0, and the new groups above it then stop serving."""
    world.given(version("a", max_surge=1, max_unavailable=0), floors=WHOLE)
    driver = world.start(version("b", max_surge=1, max_unavailable=0))
    world.until(lambda: sum(world.serving().values()) == 6)
    world.cluster.controllers_down = True
    world.until(
        lambda: all(
            lws["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"] == 1
            for lws in world.cluster.lws.values()
        )
    )
    driver.kill()
    for leader in world.leaders("b"):
        leader.flap(24 * HOUR)
    world.cluster.controllers_down = False
    world.wait(MINUTE)
    return world.leaders("a")


def test_abort_keeps_a_stable_group_that_was_released(world):
    stable = killed_after_a_release(world)
    assert world.lws("rollout", "abort", "llm").code == 0
    assert [leader.serves for leader in stable] == [True] * 4


def test_a_third_revision_starts_no_group_of_the_second(world):
    killed_after_a_release(world)
    second, driver = world.leaders("b"), world.start(version("c", max_surge=1, max_unavailable=0))
    world.until(lambda: not driver.alive or set(world.leaders("b")) - set(second))
    driver.succeeds()
    world.assert_only("c", **WHOLE)


def test_the_same_release_holds_again_what_the_fleet_can_no_longer_spare(world):
    stable = killed_after_a_release(world)
    driver = world.start(version("b", max_surge=1, max_unavailable=0))
    world.wait(2 * MINUTE)
    assert [leader.serves for leader in stable] == [True] * 4
    for leader in world.leaders("b"):
        leader.set_ready(True)
    driver.succeeds()


@both_strategies
@pytest.mark.parametrize("words", ["going back to revision", "waiting for new groups"])
def test_a_driver_that_wakes_after_the_fix_has_shipped_does_nothing(world, strategy, words):
    options = {"strategy": strategy, "on_failure": "rollback"}
    world.given(version("a", **options))
    world.image("b", missing=True)
    driver = world.start(version("b", **options))
    driver.says(words)
    driver.suspend(3 * HOUR, lid=True)
    world.wait(MINUTE)
    world.apply(version("c", **options))
    written = len(writes(driver, "leaderworkersets"))
    driver.result().refused("a newer apply took over", code=1)
    assert len(writes(driver, "leaderworkersets")) == written
    world.assert_only("c", **WHOLE)


def test_a_command_that_was_suspended_before_it_took_the_lease_yields_to_a_later_one(world):
    world.given(version("a"))
    early = world.start(version("b"))
    world.until(lambda: early.connection.calls)
    early.suspend(3 * HOUR, lid=True)
    world.wait(MINUTE)
    world.apply(version("c"))
    early.result().refused("a newer apply took over", code=1)
    world.assert_only("c", **WHOLE)


@pytest.mark.parametrize("begun", [False, True])
def test_a_driver_that_was_suspended_through_a_delete_makes_nothing_again(world, begun):
    world.given(version("a"))
    driver = world.start(version("b"))
    world.until(
        lambda: (
            driver.has_said("waiting for new groups")
            if begun
            else any("watch" in c.query for c in driver.connection.calls)
        )
    )
    driver.suspend(HOUR)
    world.wait(2)
    assert world.lws("delete", "llm").code == 0
    driver.result().refused("its Lease llm-lws was deleted", code=1)
    assert not any(world.server.objects[plural] for plural in ("leaderworkersets", "configmaps", "leases"))


@pytest.mark.parametrize(("first", "second"), [(5 * MINUTE, 0), (0, -5 * MINUTE)])
def test_a_wrong_clock_does_not_block_a_revert(world, first, second):
    world.given(version("a"))
    driver = world.start(version("b"), skew=first)
    world.wait(20)
    world.start(version("a"), skew=second).succeeds()
    driver.result().refused("took over", code=1)
    world.assert_only("a", **WHOLE)


def test_nor_does_a_lease_in_which_an_earlier_release_wrote_its_own_time(world):
    world.given(version("a"))
    lease = world.server.objects["leases"]["llm-lws"]
    ahead = {
        "holderIdentity": "laptop",
        "acquireTime": "2026-01-02T09:00:00.0Z",
        "renewTime": "2026-01-02T09:00:10.0Z",
    }
    world.server.store("leases", {**lease, "spec": ahead})
    world.apply(version("b"))


@pytest.mark.parametrize(
    ("driver_skew", "node_skew"), [(5 * MINUTE, 0), (-5 * MINUTE, 0), (0, 5 * MINUTE), (0, -5 * MINUTE)]
)
def test_min_ready_lasts_as_long_as_it_says_whatever_the_clocks(world, driver_skew, node_skew):
    options = {"max_surge": 2, "max_unavailable": 0, "min_ready": "2m"}
    world.given(version("a", **options))
    world.cluster.nodes[0].skew, world.timeline.punctual = node_skew, 1
    world.image("b", start=30)
    first = world.start(version("b", **options))
    world.until(lambda: sum(world.serving().values()) == 8)
    first.signal(signal.SIGKILL)
    ready = world.timeline.now
    world.wait(30)
    world.start(version("b", **options), skew=driver_skew)
    world.until(lambda: len(world.leaders("a")) < 4)
    assert 120 <= world.timeline.now - ready < 135
