"""The way back must work where the way forward did, and wherever the stable revision once fitted."""

import random

import pytest

from tests.simulation.sets import version
from tests.simulation.world import CHECKS, MINUTE
from tests.support import both_strategies, hpa

ROLLS_BACK = {"on_failure": "rollback", "checks": CHECKS}


@both_strategies
@pytest.mark.parametrize("step", ["first group", "end"])
def test_twice_the_groups_at_half_the_gpus_go_back_at_the_stable_size(make_world, strategy, step):
    world = make_world([32])
    world.given(version("a", strategy=strategy))
    world.image("b", fails_checks=(step,))
    world.start(version("b", 4, 4, each_pod=4, strategy=strategy, **ROLLS_BACK)).result().refused(
        "rolled back", code=1
    )
    world.assert_only("a", prefill=2, decode=2)


@both_strategies
def test_so_does_undo(make_world, strategy):
    world = make_world([32])
    world.given(version("a", strategy=strategy))
    world.apply(version("b", 4, 4, each_pod=4, strategy=strategy))
    assert world.lws("rollout", "undo", "llm").code == 0
    world.assert_only("a", prefill=2, decode=2)


@both_strategies
@pytest.mark.parametrize(("gpus", "groups"), [(1000, 4), (40, 2)])
@pytest.mark.parametrize("killed", [False, True])
def test_it_takes_todays_sizes_if_they_fit_and_otherwise_its_own(make_world, strategy, gpus, groups, killed):
    world = make_world([gpus])
    world.given(version("a", strategy=strategy))
    world.image("b", fails_checks=True)
    driver = world.start(version("b", 4, 4, strategy=strategy, **ROLLS_BACK))
    if killed:
        world.until(lambda: "RollbackStarted" in world.event_reasons())
        driver.kill()
        world.wait(2)
        driver = world.spawn("rollout", "abort", "llm")
    result = driver.result()
    assert "rolled back to revision" in result.out + result.err
    assert ("today's sizes do not fit" in result.err) == (groups == 2)
    world.assert_only("a", prefill=groups, decode=groups)


@both_strategies
def test_an_external_role_goes_back_as_far_as_fits(make_world, strategy):
    world = make_world([48])
    world.given(version("a", None, 2, strategy=strategy), hpa(fewest=2, most=9))
    world.image("b", fails_checks=("end",))
    release = version("b", None, 4, each_pod=4, strategy=strategy, **ROLLS_BACK)
    world.start(release, hpa(fewest=2, most=9)).result().refused("rolled back", code=1)
    world.assert_only("a", prefill=2, decode=2)


@both_strategies
@pytest.mark.parametrize("way", ["abort", "undo", "revert"])
def test_spare_gpus_never_refuses_the_way_back(world, strategy, way):
    options = {"strategy": strategy, "spare_gpus": 0, "max_surge": 1, "max_unavailable": 0}
    world.given(version("a", 4, 4, **options), floors={"prefill": 2, "decode": 2})
    driver = world.start(version("b", 2, 2, **options, **(ROLLS_BACK if way == "abort" else {})))
    if way == "abort":
        world.server.service = lambda body: (200, 0 if body["step"] != "end" else 25)
        driver.says("check smoke at end is running")
    else:
        driver.succeeds()
        assert world.lws("rollout", "undo", "llm", "--dry-run").code == 0
    back = (
        world.start(version("a", 2, 2, **options)) if way == "revert" else world.spawn("rollout", way, "llm")
    )
    assert "spare-gpus 0 is not applied" in back.succeeds().err
    world.assert_only("a", prefill=2, decode=2)


def test_a_new_release_is_still_refused_for_it(world):
    options = {"spare_gpus": 0, "max_surge": 1, "max_unavailable": 0}
    world.given(version("a", **options))
    world.start(version("b", **options)).result().refused("spare-gpus 0 is too few")


@both_strategies
@pytest.mark.parametrize("watched", [True, False])
def test_a_group_that_lws_keeps_after_its_last_restart_is_replaced(world, strategy, watched):
    options = {"strategy": strategy, "group": {"maxGroupRestarts": 1}, "on_failure": "rollback"}
    world.given(version("a", 2, 2, 2, **options), floors={"prefill": 1, "decode": 1})
    world.image("b", crashes=True, start=60)
    driver = world.start(version("b", 2, 2, 2, **options))
    if not watched:
        driver.says("waiting for new groups")
        driver.kill()
        world.wait(30 * MINUTE)
        driver = world.start(version("b", 2, 2, 2, **options))
    driver.result().refused(
        "has used up maxGroupRestarts, last because server exited with 1", "rolled back", code=1
    )
    world.assert_only("a", prefill=2, decode=2)


def large(image, kilobytes, seed, **options):
    dset = version(image, 1, 1, **options)
    text = "".join(map(chr, random.Random(seed).choices(range(0x4E00, 0x9FA5), k=kilobytes * 1000 // 3)))
    dset["metadata"]["annotations"]["prompt"] = text
    return dset


@pytest.mark.parametrize("kilobytes", [300, 1000])
def test_a_large_set_goes_back(world, kilobytes):
    world.image("a", start=0)
    world.apply(large("a", kilobytes, 1))
    world.image("b", missing=True)
    release = large("b", kilobytes, 1, on_failure="rollback", failure_limit=1)
    world.start(release).result().refused("rolled back", code=1)


def test_one_that_cannot_is_refused_before_the_first_write(world):
    world.image("a", start=0)
    world.apply(large("a", 800, 1))
    driver = world.start(large("b", 800, 2, on_failure="rollback"))
    driver.result().refused("llm-lws-state is too small", "on-failure")
    writes = [call for call in driver.connection.calls if call.method != "GET" and "dryRun" not in call.query]
    assert {call.plural for call in writes} == {"selfsubjectaccessreviews"}
    world.start(large("b", 800, 2)).says("`rollout abort` and `rollout undo` may not work")


def test_going_back_from_half_a_restart_does_not_warn_of_a_whole_one(make_world):
    world = make_world([1000])
    world.given(version("a"))
    world.start(version("a", restart="now", steps="50%,pause"))
    world.wait(30 * MINUTE)
    aborted = world.lws("rollout", "abort", "llm")
    assert (aborted.code, "restarts every group" in aborted.err) == (0, False)
