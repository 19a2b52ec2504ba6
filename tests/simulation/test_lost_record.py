"""Deleting the record must not open a gate."""

import pytest

from tests.simulation.sets import version
from tests.simulation.world import CHECKS
from tests.support import both_strategies


@both_strategies
def test_a_release_that_failed_its_last_check_is_measured_again(world, strategy):
    world.given(version("a", strategy=strategy))
    world.image("b", fails_checks=("end",))
    release = version("b", strategy=strategy, checks=CHECKS)
    world.start(release).result().refused("check smoke at end failed", code=1)
    world.delete_record()
    world.lws("rollout", "status", "llm").refused("check smoke at end failed", code=1)
    world.start(release).result().refused("check smoke at end failed", code=1)


def test_one_that_completed_is_not(world):
    world.given(version("a"))
    world.apply(version("b", checks=CHECKS))
    world.delete_record()
    world.server.service = lambda body: (500, 0)
    assert world.lws("rollout", "status", "llm").code == 0
    world.apply(version("b", checks=CHECKS))


def paused(world, strategy):
    world.given(version("a", strategy=strategy))
    driver = world.start(version("b", strategy=strategy, steps="50%,pause"))
    driver.says("paused at step")
    world.delete_record()
    return driver


@both_strategies
@pytest.mark.parametrize(("request_", "image"), [("promote", "b"), ("abort", "a")])
def test_a_paused_driver_writes_it_again_for_promote_and_abort(world, strategy, request_, image):
    driver = paused(world, strategy)
    assert world.lws("rollout", request_, "llm").code == 0
    assert driver.result().code == (request_ == "abort")
    world.assert_only(image, prefill=2, decode=2)


@both_strategies
def test_with_no_driver_either_status_goes_on_waiting(world, strategy):
    paused(world, strategy).kill()
    world.lws("rollout", "status", "llm", "--timeout", "1m").refused("timed out", "paused at step 2", code=1)
    world.lws("rollout", "promote", "llm").refused("has no rollout record", "apply the manifest", code=1)
