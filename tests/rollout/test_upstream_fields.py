"""Seeded properties of canaries, pools and Immediate scaling, judged by the same checker as the rest."""

from fractions import Fraction
from math import ceil

from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.planner.decision import Verdict
from kubectl_lws.rollout.rules.relaxations import Rule
from tests.rollout.harness import Rollout, shaped
from tests.rollout.seeded import drive, random_options, random_roles, random_shape, seeds
from tests.support import both_strategies, canary

SHARE = 0.12
UP, DOWN = ({f"scale{way}DuringRollout": "Immediate"} for way in ("Up", "Down"))


def upstream_count(total, percent):
    """The formula of KEP-1264."""
    return min(total - 1, max(1, ceil(Fraction(total * percent, 100)))) if percent and total else 0


def with_pools(rng, names):
    return [
        f"{name}{pool}"
        for name in names
        for pool in rng.choice(([""], ["-x"], ["-x", "-y"], ["-x", "-y", "-z"]))
    ]


def random_pools(rng, names, least=1):
    """A pool other than a role's first may be empty."""
    shape = {name: (max(least, n), *budget) for name, (n, *budget) in random_shape(rng, names).items()}
    empty = [name for name in names if name.endswith(("-y", "-z")) and rng.random() < 0.25]
    return {**shape, **{name: (0, *shape[name][1:]) for name in empty}}


def counts(rollout, revision, index=0):
    census = rollout.census(index)
    return {name: census.ready(revision, name) for name in rollout.sizes[rollout.dset.revision]}


@both_strategies
def test_a_canary_of_groups_ends_at_upstreams_counts_and_keeps_the_baseline(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            shape = random_pools(rng, with_pools(rng, random_roles(rng)[:2]), least=2)
            options = random_options(rng, strategy)
            baseline = shaped(shape, "a", **options)
            rollout = Rollout(baseline)
            images = rng.choice(("b", "bb", "bc", "bbc"))
            for image, percent in zip(images, sorted(rng.sample(range(100), len(images))), strict=True):
                rollout.begin(dset := shaped(shape, image, fields=canary(percent), **options))
                assert drive(rollout, rng)
                new = {name: upstream_count(size, percent) for name, (size, *_) in shape.items()}
                assert counts(rollout, dset.revision) == new
                assert counts(rollout, baseline.revision) == {n: shape[n][0] - new[n] for n in shape}
            # A promotion, or a revert that leaves the canary in git.
            ending = (image, None) if rng.random() < 0.5 else ("a", canary(percent))
            rollout.begin(shaped(shape, ending[0], fields=ending[1], **options))
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_a_canary_that_comes_with_new_sizes_divides_those(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            names, percent = with_pools(rng, random_roles(rng)[:2])[:4], rng.randint(0, 99)
            old, new = (
                {n: (rng.randint(2, 12), *rest) for n, (_, *rest) in random_shape(rng, names).items()}
                for _ in "ab"
            )
            fields = {**canary(percent), "scalingPolicy": rng.choice(({}, UP, DOWN, UP | DOWN))}
            rollout = Rollout(shaped(old, "a", strategy=strategy))
            rollout.begin(dset := shaped(new, "b", strategy=strategy, fields=fields))
            assert drive(rollout, rng)
            assert counts(rollout, dset.revision) == {n: upstream_count(new[n][0], percent) for n in names}


@both_strategies
def test_a_canary_of_slices_updates_the_lowest_and_touches_no_other(strategy):
    for seed in seeds(SHARE / 2):
        with seed as rng:
            shape, slices = random_pools(rng, with_pools(rng, random_roles(rng)[:2])), rng.randint(1, 5)
            options = {**random_options(rng, strategy), "slices": slices}
            options |= rng.choice(({}, {"max_concurrent_slices": 1}, {"steps": "30%,pause=1s,60%"}))
            rollout = Rollout(shaped(shape, "a", **options))
            before = {name: list(lws.groups) for name, lws in rollout.world.items()}
            for percent in sorted(rng.sample(range(100), 2)):
                rollout.begin(dset := shaped(shape, "b", fields=canary(percent, "Slices"), **options))
                assert drive(rollout, rng)
                updated = upstream_count(slices, percent)
                for index in range(slices):
                    wanted = {name: size * (index < updated) for name, (size, *_) in shape.items()}
                    assert counts(rollout, dset.revision, index) == wanted
                held = {name for name in before if rollout.world[name].slice >= updated}
                assert all(rollout.world[name].groups == before[name] for name in held)
            rollout.begin(shaped(shape, "b", **options))
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_pools_roll_in_lockstep_while_they_come_go_and_change_size(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            roles, options = random_roles(rng)[:2], random_options(rng, strategy)
            names = with_pools(rng, roles)
            rollout = Rollout(shaped(random_pools(rng, names), "a", **options))
            names = names if rng.random() < 0.5 else with_pools(rng, roles)
            rollout.begin(shaped(random_pools(rng, names), "b", **options))
            drive(rollout, rng, steps=rng.randint(0, 10), failures=0.1)
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_a_pool_that_has_long_been_down_frees_no_group_of_the_others(strategy):
    shape = {"p": (4, 0, 1), "d-x": (4, 0, 1), "d-y": (1, 1, 0)}
    rollout = Rollout(old := shaped(shape, "a", strategy=strategy))
    rollout.served.clear()
    for group in rollout.world[old.lws_name(0, old.roles[-1])].groups:
        group.ready, group.dead = False, True
    rollout.begin(shaped(shape, "b", strategy=strategy))
    rollout.settle()
    assert counts(rollout, old.revision) == {"p": 3, "d-x": 3, "d-y": 0}
    assert rollout.run() == {Verdict.DONE}


@both_strategies
def test_a_role_keeps_its_capacity_while_it_is_split_into_pools_or_joined(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            other, budget = random_shape(rng, ["p"]), rng.choice(((0, 1), (1, 0), (1, 2)))
            split = {f"d-{pool}": (rng.randint(1, 5), *budget) for pool in "xyz"[: rng.randint(1, 3)]}
            size = sum(replicas for replicas, *_ in split.values())
            old, new = rng.sample(({**other, **split}, {**other, "d": (size, *budget)}), 2)
            rollout = Rollout(shaped(old, "a", strategy=strategy))
            rollout.begin(shaped(new, "a", strategy=strategy))
            for _ in range(1000):
                if drive(rollout, rng, steps=1):
                    break
                assert sum(map(rollout.census().usable, ["d", *split])) >= size - budget[1]
            rollout.assert_finished()


@both_strategies
def test_immediate_scaling_keeps_the_rules_and_ends(strategy):
    for seed in seeds(SHARE * 2):
        with seed as rng:
            roles, options = random_roles(rng)[:3], random_options(rng, strategy)
            options |= {"fields": {"scalingPolicy": rng.choice((UP, DOWN, UP | DOWN))}}
            rollout = Rollout(shaped(random_shape(rng, roles), "a", **options))
            for image in rng.choice(("b", "bb", "bc", "ba")):
                rollout.begin(shaped(random_shape(rng, roles), image, **options))
                drive(rollout, rng, steps=rng.randint(1, 4))
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_an_immediate_scale_up_issues_every_added_group_before_any_is_ready(strategy):
    # The extra seed has surges that differ by more than the window.
    for seed in seeds(SHARE, also=(248,)):
        with seed as rng:
            shape = random_shape(rng, random_roles(rng)[:3])
            larger = {name: (n + rng.choice((0, 1, 9)), *budget) for name, (n, *budget) in shape.items()}
            rollout = Rollout(shaped(shape, "a", strategy=strategy))
            rollout.begin(dset := shaped(larger, "b", strategy=strategy, fields={"scalingPolicy": UP}))
            rollout.settle()
            census = rollout.census()
            assert all(census.count(dset.revision, n) >= larger[n][0] - shape[n][0] for n in shape)
            assert drive(rollout, rng)
            assert {waiver.rule for waiver in rollout.waivers} <= {Rule.SURGE}


@both_strategies
def test_an_immediate_scale_down_frees_the_groups_before_any_new_one_is_ready(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            shape = random_shape(rng, random_roles(rng)[:3])
            larger = {name: (n + rng.choice((0, 1, 9)), *budget) for name, (n, *budget) in shape.items()}
            rollout = Rollout(shaped(larger, "a", strategy=strategy))
            rollout.begin(shaped(shape, "b", strategy=strategy, fields={"scalingPolicy": DOWN}))
            assert not isinstance(verdicts := rollout.settle(), Pause)
            assert Verdict.BLOCKED not in verdicts
            census = rollout.census()
            # With no surge, a role may still need the one bootstrap group.
            assert all(census.total(name) <= size + max(surge, 1) for name, (size, surge, _) in shape.items())
            assert drive(rollout, rng)
