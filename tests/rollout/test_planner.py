"""Seeded properties of the planner, judged by the independent checker in `world`."""

import os
import random

import pytest

from kubectl_lws.model.pins import unreachable
from tests.rollout.harness import Rollout, shaped
from tests.rollout.world import violations
from tests.support import both_strategies

SEEDS = range(int(os.environ.get("PROPERTY_RUNS", 250)))


def random_shape(rng, names):
    largest = rng.choice((2, 4, 7, 14))
    budgets = [(s, u) for s in range(4) for u in range(4) if s or u]
    return {name: (rng.randint(1, largest), *rng.choice(budgets)) for name in names}


def random_roles(rng):
    return [f"r{index}" for index in range(rng.choice((1, 2, 2, 2, 3, 3, 5, 10)))]


def random_options(rng, strategy):
    options = {"strategy": strategy, "hashed": strategy == "side-by-side" and rng.random() < 0.4}
    if rng.random() < 0.2:
        options["max_skew"] = f"{rng.randint(0, 100)}%"
    if rng.random() < 0.2:
        options["sliding_window"] = rng.randint(1, 3)
    return options


def checked_step(rollout, seed, **leeway):
    before = rollout.census()
    # A role keeps its bootstrap group while a broken old group lies out of reach below Ready ones.
    buried = {role for role in before.roles if any(before.count(name, role, False) for name in before.old)}
    # So does one that a pin of 100% sends back to the old revision.
    buried |= {r.name for r in rollout.dset.roles if r.pinned(r.replicas) == r.replicas}
    decision = rollout.step()
    assert not violations(before, rollout.census(), may_keep_extra=buried, **leeway), (
        seed,
        before.groups,
        decision,
    )
    return decision


def drive(rollout, rng, seed, *, steps=5000, failures=0.0, starts=True, **leeway):
    """Returns whether the rollout ended."""
    for _ in range(steps):
        decision = checked_step(rollout, seed, **leeway)
        if decision.kind == "done":
            return True
        groups = rollout.groups()
        assert decision.kind != "blocked" or not all(group.ready for group in groups), (
            seed,
            rollout.world,
            decision,
        )
        for group in groups:
            if rng.random() < failures:
                group.ready = False
            elif rng.random() < 0.4 and (starts or group.revision != rollout.rules.new):
                group.ready = True
    return False


def assert_finished(rollout, seed):
    census = rollout.census()
    wanted = {(rollout.rules.new, role): [True] * size for role, size in rollout.rules.target.items()}
    assert census.groups == wanted, seed


@both_strategies
def test_no_step_breaks_a_rule_and_every_rollout_ends(strategy):
    for seed in SEEDS:
        rng = random.Random(seed)
        shape, options = random_shape(rng, random_roles(rng)), random_options(rng, strategy)
        rollout = Rollout(shaped(shape, "a", **options))
        rollout.begin(shaped(shape, "b", **options))
        drive(rollout, rng, seed, steps=rng.randint(0, 15), failures=0.05)
        assert drive(rollout, rng, seed), seed
        assert_finished(rollout, seed)


@both_strategies
def test_scale_changes_and_changed_roles(strategy):
    bent = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        roles, options = random_roles(rng), random_options(rng, strategy)
        rollout = Rollout(shaped(random_shape(rng, roles), "a", **options))
        after = rng.choice(
            (roles, roles, [*roles[:9], "added"], roles[1:] or ["renamed"], [*roles[1:], "renamed"])
        )
        rollout.begin(shaped(random_shape(rng, after), "b", **options))
        if not drive(rollout, rng, seed, steps=rng.randint(0, 6)):
            rollout.begin(shaped(random_shape(rng, after), "b", **options))
        assert drive(rollout, rng, seed), seed
        assert_finished(rollout, seed)
        bent += bool(rollout.rules.last_resorts)
    assert bent <= len(SEEDS) / 100


def interleaved(rollout):
    """Whether reverts left old revisions in an order in which they cannot go one at a time."""
    orders = [[group.revision for group in lws.groups] for lws in rollout.world.values()]
    rank = list(rollout.sizes)
    return any(
        sorted(old := [r for r in order if r != rollout.rules.new], key=rank.index) != old for order in orders
    )


@both_strategies
def test_interruptions(strategy):
    bent = 0
    # These seeds reach the rarest ways out.
    for seed in (*SEEDS, 332, 476, 810, 854, 868):
        rng = random.Random(seed)
        roles, options = random_roles(rng), random_options(rng, strategy)
        shape = random_shape(rng, roles)
        rollout = Rollout(shaped(shape, "a", **options))
        *stops, last = rng.choice(("bc", "bcd", "ba", "bca", "bcb", "bcad", "bac"))
        for image in stops:
            rollout.begin(shaped(shape, image, **options))
            drive(
                rollout,
                rng,
                seed,
                steps=rng.randint(1, 5),
                starts=rng.random() < 0.6,
                lockstep=not interleaved(rollout),
            )
        rollout.begin(shaped(random_shape(rng, roles) if rng.random() < 0.3 else shape, last, **options))
        assert drive(rollout, rng, seed, lockstep=not interleaved(rollout)), seed
        assert_finished(rollout, seed)
        bent += bool(rollout.rules.last_resorts) and seed in SEEDS
    assert bent <= len(SEEDS) / 100


@both_strategies
def test_every_pin_that_is_accepted_is_reached_and_can_be_moved(strategy):
    reached = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        shape = random_shape(rng, random_roles(rng)[:3])
        rollout = Rollout(shaped(shape, "a", strategy=strategy))
        for _ in range(2):
            dset = shaped(
                shape,
                "b",
                strategy=strategy,
                partition=rng.choice((f"{rng.randint(1, 99)}%", rng.randint(1, 3))),
            )
            if unreachable(dset):
                continue
            rollout.begin(dset)
            held = {role: rollout.census().olds(role) for role in shape}
            # At the pin, a surge group in place may have to stand one group outside the window.
            assert drive(
                rollout,
                rng,
                seed,
                lockstep=strategy == "side-by-side" and not rollout.census().count(dset.revision, "r0"),
            ), seed
            for role in dset.roles:
                kept = role.pinned(role.replicas)
                kept = kept if strategy == "side-by-side" else min(kept, held[role.name])
                assert (
                    rollout.census().olds(role.name),
                    rollout.census().count(dset.revision, role.name),
                ) == (kept, role.replicas - kept), seed
            reached += 1
        rollout.begin(shaped(shape, "b", strategy=strategy))
        assert drive(rollout, rng, seed), seed
        assert_finished(rollout, seed)
    assert reached > len(SEEDS) / 2


@both_strategies
def test_the_newest_old_revision_drains_first(strategy):
    shape = {"p": (6, 1, 1), "d": (6, 1, 1)}
    a, b, c = (shaped(shape, image, strategy=strategy) for image in "abc")
    rollout = Rollout(a)
    rollout.begin(b)
    for _ in range(2):
        rollout.step()
        for group in rollout.groups():
            group.ready = True
    rollout.begin(c)
    of_a = rollout.census().count(a.revision, "p")
    while rollout.census().count(b.revision, "p"):
        assert rollout.census().count(a.revision, "p") == of_a
        rollout.step()
        for group in rollout.groups():
            group.ready = True


@both_strategies
def test_a_fix_for_a_canary_gets_through_when_the_canary_took_the_surge(strategy):
    shape = {"p": (1, 1, 0), "d": (4, 0, 1)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy))
    rollout.begin(shaped(shape, "b", strategy=strategy))
    for _ in range(2):
        rollout.step()
        for group in rollout.groups():
            group.ready = True
    rollout.begin(shaped(shape, "c", strategy=strategy))
    assert drive(rollout, random.Random(0), 0)
    assert_finished(rollout, 0)


def test_a_revision_with_nothing_ready_goes_before_a_newer_one():
    shape = {"p": (4, 1, 0)}
    a, b, c = (shaped(shape, image, strategy="side-by-side") for image in "abc")
    rollout = Rollout(a)
    rollout.begin(b)
    rollout.step()
    for group in rollout.groups():
        group.ready = group.revision == b.revision
    rollout.begin(c)
    rollout.step()
    assert (rollout.census().count(a.revision, "p"), rollout.census().count(b.revision, "p")) == (0, 1)


@both_strategies
def test_broken_groups_out_of_reach_block_with_a_reason(strategy):
    shape = {"p": (4, 1, 0)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy))
    rollout.groups()[0].ready = False
    rollout.begin(shaped(shape, "b", strategy=strategy))
    rollout.step()
    rollout.groups()[-1].ready = True
    decision = rollout.step()
    assert decision.kind == "blocked"
    assert "1 old group of p not Ready" in decision.reason


@pytest.mark.parametrize("rule", ["surge", "availability", "pipelining", "lockstep", "not whole"])
def test_the_checker_notices(rule):
    shape = {"p": (4, 1, 1), "d": (4, 1, 1)}
    a, b = (shaped(shape, image, strategy="side-by-side") for image in "ab")
    rollout = Rollout(a)
    rollout.begin(b)
    before = rollout.census()
    old, new = (rollout.world[dset.lws_name(0, dset.roles[0])] for dset in (a, b))
    (old if rule in ("availability", "not whole") else new).set(
        0 if rule in ("availability", "not whole") else 3, None, b.revision
    )
    assert any(rule in found for found in violations(before, rollout.census()))
