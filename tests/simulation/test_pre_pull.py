"""`pre-pull`, on a full cluster where each pod has a node to itself."""

import pytest

from tests.simulation.sets import version as plain_version
from tests.simulation.world import HOUR, MINUTE
from tests.support import both_strategies

WHOLE = {"prefill": 4, "decode": 2}
START, PULL = 20, 2 * MINUTE


def version(image, size=None, *, pre_pull="true", **options):
    return plain_version(image, 4, 2, size, pre_pull=pre_pull, **options)


@pytest.fixture
def full(make_world):
    def full(size=None, *, spare=0, **options):
        world = make_world([8] * (6 * (size or 1) * options.get("slices", 1) + spare))
        world.image("a", start=START)
        world.given(version("a", size, **options), floors={"prefill": 3, "decode": 1})
        world.image("b", start=START, pull=PULL)
        world.timeline.punctual += 1
        return world

    return full


def idle_seconds(world, dset):
    """Of all groups together, in a rollout to `dset`."""
    groups, driver, idle = world.serving().total(), world.start(dset), 0
    while driver.alive:
        world.wait(2)
        idle += 2 * (groups - world.serving().total())
    driver.succeeds()
    return idle


def nodes_of(pods):
    return {pod.node.name for pod in pods if pod.node}


@pytest.mark.parametrize(
    ("strategy", "shape"),
    [
        ("partition", {"size": 2, "max_surge": 1, "max_unavailable": 1}),
        ("partition", {"slices": 2}),
        ("side-by-side", {"size": 2}),
        ("side-by-side", {"max_surge": 1, "max_unavailable": 1}),
    ],
    ids=str,
)
def test_gpus_idle_no_longer_than_on_warm_nodes(full, strategy, shape):
    world = full(strategy=strategy, **shape)
    world.image("warm", start=START)
    warm = idle_seconds(world, version("warm", pre_pull="false", strategy=strategy, **shape))
    assert not world.cluster.pulls
    assert idle_seconds(world, version("b", strategy=strategy, **shape)) <= 1.25 * warm
    assert not world.pulling()


def test_without_it_they_idle_all_through_the_pull(full):
    assert idle_seconds(full(), version("b", pre_pull="false")) > 6 * PULL


@both_strategies
def test_only_the_next_step_is_warmed_while_this_one_starts(full, strategy):
    world = full(strategy=strategy)
    world.image("b", start=4 * MINUTE, pull=PULL)
    driver = world.start(version("b", strategy=strategy))
    driver.says("old groups stay until their nodes have the new images; pulling on node-")
    first = nodes_of(world.pulling())
    assert world.serving().total() == 6
    world.wait(5 * MINUTE)
    assert nodes_of(world.leaders("b")) == first
    assert driver.has_said("waiting for new groups to be Ready (prefill 1, decode 1); pulling on node-")
    warm = {node.name for node in world.cluster.nodes if "b" in node.images}
    assert first < warm
    world.wait(3 * MINUTE)
    assert nodes_of(world.leaders("b")) == warm


@both_strategies
@pytest.mark.parametrize("on_failure", ["hold", "rollback"])
def test_a_bad_tag_costs_no_group(full, strategy, on_failure):
    world = full(strategy=strategy)
    world.image("b", missing=True)
    before = world.leaders("a")
    result = world.start(version("b", strategy=strategy, on_failure=on_failure, failure_limit=2)).result()
    result.refused("the pre-pull on node-", "failed 2 times (failure-limit)", "ImagePullBackOff", code=1)
    assert ("rolled back to" in result.err) == (on_failure == "rollback")
    assert world.leaders("a") == before
    assert not world.pulling()


def test_a_registry_that_is_down_holds_the_release_and_does_not_reject_it(full):
    world = full()
    world.image("b", refused_for=24 * HOUR)
    result = world.start(version("b", on_failure="rollback", progress_deadline="2m")).result()
    result.refused("no progress for 2m", "pulling on node-", "ImagePullBackOff", "no evidence", code=1)
    world.assert_only("a", **WHOLE)


def test_each_pull_that_ends_is_progress(full):
    world = full()
    world.pod("llm-0-decode-1").node.pull_delay = PULL
    world.apply(version("b", progress_deadline="3m"))


@both_strategies
def test_growth_does_not_wait(full, strategy):
    options = {"strategy": strategy, "max_surge": 1, "max_unavailable": 0}
    world = full(spare=2, **options)
    world.start(version("b", **options))
    world.wait(MINUTE)
    assert (len(nodes_of(world.leaders("b"))), len(world.leaders("a"))) == (2, 6)


@both_strategies
def test_groups_that_do_not_serve_do_not_wait(full, strategy):
    world = full(strategy=strategy)
    world.image("crashing", start=START, crashes=True)
    world.start(version("crashing", strategy=strategy, failure_limit=1)).result().refused(code=1)
    serving = world.leaders("a")
    driver = world.start(version("b", strategy=strategy))
    world.wait(MINUTE)
    assert (len(world.leaders("b")), world.leaders("a")) == (2, serving)
    driver.succeeds()


def test_a_change_of_size_pulls_nothing(full):
    world = full()
    world.judge.floors = {}
    world.apply(plain_version("a", 2, 1, pre_pull="true"))
    assert not world.cluster.pulls


@both_strategies
@pytest.mark.parametrize("missing", [False, True])
def test_the_way_back_pulls_too_but_a_failure_only_warns(full, strategy, missing):
    world = full(strategy=strategy)
    world.start(version("b", strategy=strategy, steps="50%,pause")).says("paused at step")
    for leader in world.leaders("b"):
        leader.node.images.remove("a")
    world.image("a", start=START, pull=PULL, missing=missing)
    abort, serving = world.spawn("rollout", "abort", "llm"), world.serving()
    world.wait(MINUTE)
    assert (world.serving() != serving, abort.has_said("going on without pre-pull")) == (missing, missing)
    world.cluster.images["a"].missing = False
    abort.succeeds()
    world.assert_only("a", **WHOLE)


@pytest.mark.parametrize("then", ["the same", "a revert without the option", "delete"])
def test_no_pod_is_left_after_a_kill(full, then):
    world = full()
    driver = world.start(version("b"))
    driver.says("pulling on")
    driver.kill()
    assert world.pulling()
    world.wait(2)
    if then == "delete":
        assert world.lws("delete", "llm").code == 0
    else:
        world.apply(version("b") if then == "the same" else version("a", pre_pull="false"))
    assert not world.pulling()


def test_a_pod_that_someone_deletes_is_made_again(full):
    world = full()
    driver = world.start(version("b"))
    driver.says("pulling on")
    world.wait(10)
    nodes = nodes_of(world.pulling())
    for pod in world.pulling():
        pod.delete()
    world.wait(MINUTE)
    assert (nodes_of(world.pulling()), world.serving().total()) == (nodes, 6)


def test_a_refused_pod_warns_once_and_the_rollout_goes_on(full):
    world = full()
    driver = world.start(version("b"))
    driver.connection.before = lambda call: 403 if (call.method, call.plural) == ("POST", "pods") else None
    assert driver.succeeds().err.count("going on without pre-pull, since its pod was refused") == 1


@pytest.mark.usefixtures("as_argo_cd_retries")
def test_a_retry_ends_at_once_unless_the_image_has_come(full):
    world = full()
    world.image("b", missing=True, start=START)
    release = version("b", failure_limit=2)
    world.start(release).result().refused("failure-limit", code=1)
    retry = world.start(release)
    retry.result().refused(code=1)
    assert retry.ended - retry.began < MINUTE
    world.cluster.images["b"].missing = False
    world.apply(release)
