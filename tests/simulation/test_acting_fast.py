"""Budgets for one rollback, `promote --full`, `undo` after a rollback, waves of sets and `--all`."""

import json

import pytest

from tests.simulation.pods import SET
from tests.simulation.sets import version
from tests.simulation.world import CHECKS, MINUTE
from tests.support import pair, parsed, text

NAMES = ("e", "d", "c", "b", "a")


def took(process):
    process.succeeds()
    return round((process.ended - process.began) / (10 * MINUTE))


@pytest.mark.parametrize(("verb", "strategy"), [("abort", "partition"), ("undo", "side-by-side")])
def test_budgets_speed_up_one_rollback_whoever_finishes_it(world, verb, strategy):
    world.given(version("a", 4, 4, strategy=strategy))
    world.apply(version("b", 4, 4, strategy=strategy, partition=1 if verb == "abort" else 0))
    world.lws("rollout", verb, "llm", "--max-surge", "0", "--max-unavailable", "0").refused("both")
    world.lws("rollout", verb, "llm", "--max-surge", "many").refused("--max-surge")
    assert "rejection" not in world.record()
    first = world.spawn("rollout", verb, "llm", "--max-unavailable", "50%")
    world.wait(MINUTE)
    first.kill()
    assert took(world.spawn("rollout", "abort" if verb == "abort" else "retry", "llm")) == 2
    world.assert_only("a", prefill=4, decode=4)
    assert "50%" not in json.dumps([world.record(), world.server.objects["leaderworkersets"]])
    assert "in sequence:   4" in world.lws("rollout", "restart", "llm", "--dry-run").out


def test_the_dry_run_of_undo_plans_with_the_budgets(world):
    for image in "ab":
        world.given(version(image, 4, 4))
    flags = ("--max-unavailable", "2", "--dry-run", "-o", "json")
    assert world.lws("rollout", "undo", "llm", *flags).json()["sets"][0]["startups"] == 2
    assert "budgets" not in world.record()


def test_promote_full_skips_steps_and_checks_also_for_the_next_driver_but_not_the_next_release(world):
    gates = {"steps": "25%,pause,50%,pause=1h", "checks": CHECKS}
    world.given(version("a", 4, 4), floors={"prefill": 3, "decode": 3})
    world.lws("rollout", "promote", "llm", "--full").refused("nothing to promote", code=1)
    world.start(new := version("b", 4, 4, **gates)).says("paused at step 2")
    assert world.lws("rollout", "promote", "llm", "--full").out == "llm promoted\n"
    passing, world.server.service = world.server.service, lambda body: (500, 0)
    world.until(lambda: len(world.leaders("b")) > 2)
    assert "check" not in world.apply(new).err
    world.assert_only("b", prefill=4, decode=4)
    world.server.service = passing
    world.start(version("c", 4, 4, **gates)).says("paused at step 2")


def test_promote_full_overrules_a_failed_check_that_holds_but_no_rejection(world):
    world.given(version("a"))
    world.image("b", fails_checks=True)
    world.start(version("b", checks=CHECKS, on_failure="rollback")).result()
    world.lws("rollout", "promote", "llm", "--full").refused("was rejected", "rollout retry llm", code=1)
    world.server.service = lambda body: (500, 0)
    world.start(version("c", checks=CHECKS)).result().refused("held", code=1)
    assert "rollout retry llm" in world.lws("rollout", "promote", "llm", "--full").err
    world.spawn("rollout", "retry", "llm").succeeds()


@pytest.mark.parametrize(("answer", "image"), [("\n", "b"), ("y\n", "a"), (None, "a")])
def test_undo_after_a_rollback_says_where_it_goes_and_asks_in_a_terminal(world, answer, image):
    for good in "ab":
        world.given(version(good))
    world.image("c", crashes=True, start=10)
    world.start(version("c", on_failure="rollback")).result()
    undo = world.spawn("rollout", "undo", "llm", stdin=answer or "")
    for stream in undo.streams:
        stream.isatty = lambda: answer is not None
    result = undo.result()
    assert f"further back, to {parsed(version('a')).revision}" in result.err
    assert (result.code, "[y/N]" in result.err) == (image == "b", answer is not None)
    world.assert_only(image, prefill=2, decode=2)


def apply_all(world, images, *flags, **options):
    sets = (pair(2, 2, image, name=name, **options) for name, image in zip(NAMES, images, strict=True))
    return world.spawn("apply", "-f", "-", *flags, stdin=text(*sets))


def sets_on(world, image):
    return {pod.labels[SET + "name"] for pod in world.leaders(image)}


def test_sets_roll_in_waves_and_none_starts_after_a_failure(world):
    apply_all(world, "vvvvv").succeeds()
    world.image("x", crashes=True)
    driver = apply_all(world, "wwxww", "--max-concurrent-sets", "2", on_failure="rollback")
    world.wait(15 * MINUTE)
    assert (sets_on(world, "w"), sets_on(world, "x")) == ({"e", "d"}, set())
    driver.result().refused("Wave 2 of 3: c and b", "c: revision", "keeps 1 set from starting: a", code=1)
    assert (sets_on(world, "w"), sets_on(world, "v")) == ({"e", "d", "b"}, {"c", "a"})
    apply_all(world, "wwwww", "--max-concurrent-sets", "2", "--detach").result().refused("--detach")


def test_all_steers_the_rollouts_that_are_under_way(world):
    apply_all(world, "vvvvv").succeeds()
    assert world.lws("rollout", "abort", "--all")[:2] == (0, "")
    world.lws("rollout", "pause").refused("NAME of a set, or --all")
    driver = apply_all(world, "wwwww", "--max-concurrent-sets", "2")
    world.wait(MINUTE)
    assert world.lws("rollout", "pause", "--all").out == "d paused\ne paused\n"
    world.wait(30 * MINUTE)
    assert len(world.leaders("w")) == 4
    assert world.lws("rollout", "resume", "--all", "-A").out == "d resumed\ne resumed\n"
    world.until(lambda: len(world.leaders("w")) == 8)
    assert world.spawn("rollout", "abort", "--all").succeeds().out.count("rolled back") == 2
    driver.result().refused("keeps 3 sets from starting", code=1)
    assert not world.leaders("w")
