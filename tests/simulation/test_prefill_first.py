"""A revision's prefill groups stop getting requests before its last decode group does."""

import pytest

from tests.simulation.sets import mixed, version
from tests.simulation.world import MINUTE
from tests.support import both_strategies

ONE_EACH = {"max_surge": 1, "max_unavailable": 1}


def deleted_last(leaders):
    """The one LWS that the last of these leaders to be deleted was in."""
    assert all(pod.deadline for pod in leaders)
    last = max(pod.deadline for pod in leaders)
    [name] = {pod.lws for pod in leaders if pod.deadline == last}
    return name


def last_to_go(world, driver):
    """Of the leaders of `a`, once the command has succeeded."""
    leaders = world.leaders("a")
    driver.succeeds()
    return deleted_last(leaders)


@both_strategies
@pytest.mark.parametrize(
    ("pods", "size"),
    [((8, 8), 1), ((2, 8), 2), ((8, 4), 1)],
    ids=["alike", "larger decode", "larger prefill"],
)
def test_in_a_rollout_on_full_nodes(make_world, strategy, pods, size):
    def shaped(image):
        return mixed(image, 4, 2, pods=pods, size=size, strategy=strategy, max_surge=0, max_unavailable=1)

    # One node at a time, so that the scheduler fills each.
    world = make_world([8])
    first = world.start(shaped("a"))
    for _ in range(size * (4 * pods[0] + 2 * pods[1]) // 8 - 1):
        world.wait(5)
        world.cluster.add_node(8)
    first.succeeds()
    world.given(shaped("a"), floors={"prefill": 3, "decode": 1})
    assert last_to_go(world, world.start(shaped("b"))).endswith("decode")
    world.assert_only("b", prefill=4, decode=2)


@both_strategies
@pytest.mark.parametrize("pods", [(8, 8), (2, 8)], ids=["alike", "larger decode"])
def test_in_an_abort(world, strategy, pods):
    world.given(mixed("a", 4, 2, pods=pods, strategy=strategy, **ONE_EACH))
    driver = world.start(mixed("b", 4, 2, pods=pods, strategy=strategy, steps="50%,pause", **ONE_EACH))
    world.until(lambda: "paused at step" in driver.output()[1])
    leaders = world.leaders("b")
    world.lws("rollout", "abort", "llm")
    driver.result()
    world.assert_only("a", prefill=4, decode=2)
    assert deleted_last(leaders).endswith("decode")


@both_strategies
def test_in_a_slice_that_is_removed_with_its_revision(world, strategy):
    world.given(version("a", slices=2, strategy=strategy))
    assert last_to_go(world, world.start(version("b", strategy=strategy))).endswith("decode")


@both_strategies
def test_the_routers_label_says_which_role_is_prefill(world, strategy):
    def renamed(image):
        dset = version(image, strategy=strategy, **ONE_EACH)
        for role, name in zip(dset["spec"]["roles"], ("context", "generation"), strict=True):
            template = role["spec"]["leaderWorkerTemplate"]["workerTemplate"]
            template["metadata"], role["name"] = {"labels": {"llm-d.ai/role": role["name"]}}, name
        return dset

    world.given(renamed("a"))
    assert last_to_go(world, world.start(renamed("b"))).endswith("generation")


@both_strategies
def test_decode_stays_and_the_driver_says_why_while_prefill_is_not_deleted(world, strategy):
    world.given(version("a", 1, 1, strategy=strategy))
    driver = world.start(version("b", 1, 1, strategy=strategy))
    world.until(lambda: len(world.leaders("b")) == 2)
    world.wait(MINUTE)
    world.cluster.controllers_down = True
    world.wait(20 * MINUTE)
    assert world.serving() == {(image, role): 1 for image in "ab" for role in ("prefill", "decode")}
    assert "waiting for the LWS controller" in driver.output()[1]
    world.cluster.controllers_down = False
    world.cluster.reconcile_soon()
    assert last_to_go(world, driver).endswith("decode")
