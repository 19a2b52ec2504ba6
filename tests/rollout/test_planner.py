"""Seeded properties of the planner. The harness has the independent checker judge every step."""

import random

import pytest

from kubectl_lws.model.validation.pins import unreachable
from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.planner.decision import Verdict
from kubectl_lws.rollout.rules.relaxations import Rule, Waiver
from tests.rollout.checker import undeclared, violations
from tests.rollout.harness import Rollout, shaped
from tests.rollout.seeded import RUNS, drive, random_options, random_roles, random_shape, seeds
from tests.rollout.world import Group
from tests.support import both_strategies

DONE = {Verdict.DONE}


@both_strategies
def test_an_ordinary_rollout_ends_and_waives_nothing_but_a_bootstrap_group(strategy):
    for seed in seeds():
        with seed as rng:
            shape, options = random_shape(rng, random_roles(rng)), random_options(rng, strategy)
            rollout = Rollout(shaped(shape, "a", **options))
            rollout.begin(shaped(shape, "b", **options))
            assert drive(rollout, rng)
            rollout.assert_finished()
            assert all(w.rule is Rule.SURGE and not rollout.rules.surge[w.role] for w in rollout.waivers)


@both_strategies
def test_blips_and_evictions_cost_no_ready_group_beyond_the_budget(strategy):
    for seed in seeds():
        with seed as rng:
            shape, options = random_shape(rng, random_roles(rng)), random_options(rng, strategy)
            rollout = Rollout(shaped(shape, "a", **options))
            rollout.begin(shaped(shape, "b", **options))
            drive(rollout, rng, steps=rng.randint(0, 25), failures=0.15, starts=rng.random() < 0.5)
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_scale_changes_and_changed_roles(strategy):
    waived = 0
    for seed in seeds():
        with seed as rng:
            roles, options = random_roles(rng), random_options(rng, strategy)
            rollout = Rollout(shaped(random_shape(rng, roles), "a", **options))
            after = rng.choice(
                (roles, roles, [*roles[:9], "added"], roles[1:] or ["renamed"], [*roles[1:], "renamed"])
            )
            rollout.begin(shaped(random_shape(rng, after), "b", **options))
            if not drive(rollout, rng, steps=rng.randint(0, 6)):
                rollout.begin(shaped(random_shape(rng, after), "b", **options))
            assert drive(rollout, rng)
            rollout.assert_finished()
            waived += any(waiver.rule is not Rule.SURGE for waiver in rollout.waivers)
    assert waived <= RUNS / 100


@both_strategies
def test_interruptions(strategy):
    # The extra seeds reach the rarest ways out, such as between two old revisions that are both needed.
    for seed in seeds(also=(332, 476, 810, 854, 868, 1297, 1456, 3429, 5264, 13847, 15064)):
        with seed as rng:
            roles, options = random_roles(rng), random_options(rng, strategy)
            shape = random_shape(rng, roles)
            rollout = Rollout(shaped(shape, "a", **options))
            *stops, last = rng.choice(("bc", "bcd", "ba", "bca", "bcb", "bcad", "bac"))
            for image in stops:
                rollout.begin(shaped(shape, image, **options))
                drive(rollout, rng, steps=rng.randint(1, 5), starts=rng.random() < 0.6)
            rollout.begin(shaped(random_shape(rng, roles) if rng.random() < 0.3 else shape, last, **options))
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_every_pin_that_is_accepted_is_reached_and_can_be_moved_or_given_a_new_image(strategy):
    reached = 0
    for seed in seeds():
        with seed as rng:
            shape = random_shape(rng, random_roles(rng)[:3])
            rollout = Rollout(shaped(shape, "a", strategy=strategy))
            for image in rng.choice(("bb", "bc", "bcd", "bcc")):
                pin = rng.choice((f"{rng.randint(1, 99)}%", rng.randint(1, 3)))
                dset = shaped(shape, image, strategy=strategy, partition=pin)
                if unreachable(dset):
                    continue
                rollout.begin(dset)
                held = {role: rollout.census().olds(role) for role in shape}
                assert drive(rollout, rng)
                census = rollout.census()
                for role in dset.roles:
                    kept = role.pinned(role.replicas)
                    kept = kept if strategy == "side-by-side" else min(kept, held[role.name])
                    assert census.olds(role.name) == kept
                    assert census.count(dset.revision, role.name) == role.replicas - kept
                    assert all(census.count(revision, role.name) for revision in census.old)
                reached += 1
            rollout.begin(shaped(shape, image, strategy=strategy))
            assert drive(rollout, rng)
            rollout.assert_finished()
    assert reached > RUNS / 2


@both_strategies
def test_each_pause_comes_with_its_share_ready_and_no_more(strategy):
    pauses = 0
    for seed in seeds():
        with seed as rng:
            shape, options = random_shape(rng, random_roles(rng)[:4]), random_options(rng, strategy)
            shares = sorted(rng.sample(range(1, 100), rng.randint(1, 3)))
            rollout = Rollout(shaped(shape, "a", **options))
            rollout.begin(shaped(shape, "b", steps=",".join(f"{n}%,pause" for n in shares), **options))
            for _ in range(5000):
                if (verdicts := rollout.step()) == DONE:
                    break
                if isinstance(verdicts, Pause):
                    share, census = shares.pop(0), rollout.census()
                    wanted = {role: -(-size * share // 100) for role, size in rollout.rules.target.items()}
                    new = {role: census.ready(rollout.rules.new, role) for role in wanted}
                    assert all(
                        0 < new[role] == census.count(rollout.rules.new, role) <= wanted[role] for role in new
                    )
                    # A share is out of reach if it leaves the old revision without a role. In place, the
                    # groups that a surge has left old can also keep another role from its last one.
                    whole = any(wanted[role] == rollout.rules.target[role] for role in wanted)
                    surged = strategy == "partition" and any(census.total(r) > census.size(r) for r in wanted)
                    assert new == wanted or whole or surged
                    pauses += 1
                for group in rollout.groups():
                    group.ready |= rng.random() < 0.4
            rollout.assert_finished()
            assert {waiver.rule for waiver in rollout.waivers} <= {Rule.SURGE}
    assert pauses > RUNS


@both_strategies
@pytest.mark.parametrize("budget", [(0, 1), (1, 0), (1, 1)])
def test_a_second_canary_keeps_the_baseline_whole(strategy, budget):
    shape = {"p": (4, *budget), "d": (2, *budget)}
    a, b, c = (
        shaped(shape, i, strategy=strategy, partition=pin)
        for i, pin in (("a", 0), ("b", "25%"), ("c", "50%"))
    )
    rollout = Rollout(a)
    for dset in (b, c):
        rollout.begin(dset)
        assert rollout.run() == DONE
    census = rollout.census()
    assert {key: census.ready(*key) for key in census.groups} == {
        (dset.revision, role): groups for dset in (a, c) for role, groups in (("p", 2), ("d", 1))
    }


@both_strategies
def test_the_newest_old_revision_drains_first(strategy):
    shape = {"p": (6, 1, 1), "d": (6, 1, 1)}
    a, b, c = (shaped(shape, image, strategy=strategy) for image in "abc")
    rollout = Rollout(a)
    rollout.begin(b)
    rollout.run(startups=2)
    rollout.begin(c)
    of_a = rollout.census().count(a.revision, "p")
    assert rollout.census().count(b.revision, "p")
    while rollout.census().count(b.revision, "p"):
        assert rollout.census().count(a.revision, "p") == of_a
        rollout.step()
        rollout.start_up()


@both_strategies
@pytest.mark.parametrize(("prefill", "waived"), [((1, 1, 0), Rule.SURGE), ((1, 0, 1), Rule.NO_UNDO)])
def test_a_fix_for_a_canary_gets_through_when_the_canary_took_the_surge(strategy, prefill, waived):
    """With no surge, the canary has the bootstrap group, and must go back before the fix can start."""
    shape = {"p": prefill, "d": (4, 0, 1)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy))
    rollout.begin(shaped(shape, "b", strategy=strategy))
    rollout.run(startups=2)
    rollout.begin(shaped(shape, "c", strategy=strategy))
    assert drive(rollout, random.Random(0))
    rollout.assert_finished()
    assert waived in {waiver.rule for waiver in rollout.waivers}


def test_two_old_revisions_that_leave_no_way_keep_serving_until_the_surge_is_raised():
    shape = {"prefill": (4, 1, 2), "decode": (1, 0, 2)}
    b, c = (shaped(shape, image, strategy="partition") for image in "bc")
    rollout = Rollout(b)
    rollout.begin(c)
    for lws in rollout.world.values():
        lws.groups[1:] = [Group(c.revision, ready=True) for _ in range(shape[lws.role][0])]
        # As when b never completed, so that no group can go back to it.
        lws.held = None
    serving = rollout.groups()
    rollout.begin(shaped(shape, "d", strategy="partition"))
    assert (rollout.run(), rollout.groups()) == ({Verdict.BLOCKED}, serving)
    rollout.begin(shaped({**shape, "decode": (1, 1, 2)}, "d", strategy="partition"))
    assert rollout.run() == DONE


def test_a_revision_with_nothing_left_goes_before_a_newer_one():
    shape = {"p": (4, 1, 0)}
    a, b, c = (shaped(shape, image, strategy="side-by-side") for image in "abc")
    rollout = Rollout(a)
    rollout.begin(b)
    rollout.step()
    for group in rollout.groups():
        group.ready = group.revision == b.revision
        group.dead = not group.ready
    rollout.begin(c)
    rollout.step()
    assert (rollout.census().count(a.revision, "p"), rollout.census().count(b.revision, "p")) == (0, 1)


@both_strategies
@pytest.mark.parametrize(("broken", "verdict"), [(1, Verdict.DONE), (2, Verdict.BLOCKED)])
def test_one_extra_group_reaches_one_broken_group_below_ready_ones(strategy, broken, verdict):
    shape = {"p": (4, 1, 0)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy))
    for group in rollout.groups()[:broken]:
        group.ready, group.dead = False, True
    rollout.begin(shaped(shape, "b", strategy=strategy))
    assert rollout.run() == {verdict}
    assert set(rollout.waivers) == ({Waiver(rule=Rule.SURGE, role="p", amount=1)} if broken == 1 else set())


@both_strategies
def test_a_blip_of_the_last_old_decode_group_frees_nothing(strategy):
    shape = {"p": (5, 0, 1), "d": (2, 0, 1)}
    a, bad = (shaped(shape, image, strategy=strategy) for image in "ab")
    rollout = Rollout(a)
    rollout.begin(bad)
    rollout.settle()
    (last,) = rollout.census().of(a.revision, "d")
    last.ready = False
    assert rollout.settle() == {Verdict.STARTING}
    assert (rollout.census().ready(a.revision, "p"), rollout.census().count(a.revision, "d")) == (4, 1)


@both_strategies
def test_a_revision_that_never_served_goes_at_once(strategy):
    shape = {"p": (5, 0, 1), "d": (2, 0, 1)}
    a, b = (shaped(shape, image, strategy=strategy) for image in "ab")
    rollout = Rollout(a)
    rollout.served.clear()
    for group in rollout.world[a.lws_name(0, a.roles[1])].groups:
        group.ready = False
    rollout.begin(b)
    rollout.settle()
    assert rollout.census().old == []


@both_strategies
def test_lowering_the_surge_takes_it_back(strategy):
    rollout = Rollout(shaped({"p": (6, 3, 1), "d": (6, 3, 1)}, "a", strategy=strategy))
    rollout.begin(shaped({"p": (6, 3, 1), "d": (6, 3, 1)}, "b", strategy=strategy))
    rollout.settle()
    assert rollout.census().total("p") == 9
    rollout.begin(shaped({"p": (6, 0, 1), "d": (6, 1, 1)}, "b", strategy=strategy))
    rollout.settle()
    assert (rollout.census().total("p"), rollout.census().total("d")) == (6, 7)
    assert rollout.run() == DONE


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        ("surge", 4, 2),
        ("availability", 2, 0),
        ("pipelining", 4, 3),
        ("lockstep", 3, 2),
        ("whole-revisions", 0, 0),
    ],
)
def test_the_checker_notices_and_accepts_only_a_waiver_that_is_large_enough(rule, old, new):
    shape = {"p": (4, 1, 1), "d": (4, 1, 1)}
    a, b = (shaped(shape, image, strategy="side-by-side") for image in "ab")
    rollout = Rollout(a)
    rollout.begin(b)
    before = rollout.census()
    for dset, replicas in ((a, old), (b, new)):
        rollout.world[dset.lws_name(0, dset.roles[0])].set(replicas)
    found = {key: amount for key, amount in violations(before, rollout.census()).items() if key[0] == rule}
    assert found == {(rule, "p"): 1}
    assert (
        undeclared(found, [Waiver(rule=rule, role="d", amount=1), Waiver(rule=rule, role="p", amount=0)])
        == found
    )
    assert undeclared(found, [Waiver(rule=rule, role="p", amount=1)]) == {}
