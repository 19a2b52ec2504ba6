"""The planner on full clusters, with nothing told to it about their size."""

import random
from collections import Counter
from math import ceil

import pytest

from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.forecast.costs import forecast
from kubectl_lws.rollout.groups.fleet import assumed_fleet
from kubectl_lws.rollout.planner.decision import Verdict
from kubectl_lws.rollout.routes.shortfall import enough_unavailable
from tests.rollout.exhaustive import fewest_startups
from tests.rollout.harness import Rollout, shaped
from tests.rollout.seeded import RUNS, drive, seeds
from tests.rollout.world import Nodes
from tests.support import both_strategies

DONE, SHORT = {Verdict.DONE}, {Verdict.SHORT}
# Looking ahead makes these cost far more than the other properties.
SHARE = 0.15
FLEETS = RUNS * SHARE


class Fleet:
    """A small random fleet that fills a quota or one large node, but for its spare GPUs."""

    def __init__(self, rng, strategy, slices=1):
        roles = rng.choice((2, 2, 2, 3))
        budgets = [(s, u) for s in range(3) for u in range(3) if s or u]
        same = rng.choice(budgets) if rng.random() < 0.5 else None
        self.shape = {
            f"r{n}": (rng.randint(1, 9 - 2 * roles + 1), *(same or rng.choice(budgets))) for n in range(roles)
        }
        each = rng.choice((8, None))
        self.pods = {name: (rng.choice((1, 1, 2)), each or rng.choice((2, 4, 8))) for name in self.shape}
        self.weights = [size * gpus for size, gpus in self.pods.values()]
        self.spare = sum(rng.choices(self.weights, k=rng.choice((0, 0, 1, 1, 2))))
        self.full = slices * sum(
            w * size for w, (size, _, _) in zip(self.weights, self.shape.values(), strict=True)
        )
        hashed = strategy == "side-by-side" and rng.random() < 0.3
        self.options = {"strategy": strategy, "hashed": hashed, "pods": self.pods, "slices": slices}
        self.rollout = Rollout(self.version("a"), Nodes([self.full + self.spare], rng, is_quota=each is None))

    def version(self, image, **options):
        return shaped(self.shape, image, **self.options, **options)

    def best(self, **rules):
        in_place = self.options["strategy"] == "partition"
        return fewest_startups(list(self.shape.values()), in_place, self.weights, self.spare, **rules)


@both_strategies
def test_it_finishes_whenever_a_search_does_in_at_most_one_startup_more(strategy):
    gaps = Counter()
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy)
            fleet.rollout.begin(fleet.version("b"))
            verdicts, best = fleet.rollout.run(), fleet.best()
            assert verdicts == DONE or (verdicts == SHORT and not fleet.best(only_budgets=True))
            if best:
                fleet.rollout.assert_finished()
                assert fleet.rollout.startups <= best + 1
                gaps[fleet.rollout.startups - best] += 1
    print(f"{strategy}: fleets by start-ups beyond the search's best: {dict(sorted(gaps.items()))}")
    assert gaps.total() > FLEETS / 2


@both_strategies
def test_a_revert_or_a_newer_revision_finishes_from_any_state_along_the_way(strategy):
    tried = 0
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy)
            if not fleet.best():
                continue
            fleet.rollout.begin(fleet.version("b"))
            drive(fleet.rollout, rng, steps=rng.randint(1, 14), starts=rng.random() < 0.8)
            fleet.rollout.begin(fleet.version(rng.choice("ac")))
            assert drive(fleet.rollout, rng)
            fleet.rollout.assert_finished()
            tried += 1
    assert tried > FLEETS / 2


@both_strategies
def test_what_a_driver_that_ignores_room_left_stuck_is_finished(strategy):
    stuck = 0
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy)
            if not fleet.best():
                continue
            fleet.rollout.begin(fleet.version("b"))
            fleet.rollout.learns = False
            stuck += fleet.rollout.run() != DONE
            fleet.rollout.learns = True
            fleet.rollout.begin(fleet.version(rng.choice("abc")))
            assert fleet.rollout.run() == DONE
            fleet.rollout.assert_finished()
    assert stuck > FLEETS / 20


@both_strategies
def test_where_no_order_exists_the_advice_works_and_so_does_a_new_node(strategy):
    stuck = 0
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy)
            rollout = fleet.rollout
            rollout.begin(fleet.version("b"))
            if fleet.best() or rollout.run() == DONE:
                continue
            stuck += 1
            assert any(not group.placed for group in rollout.groups())
            advice = enough_unavailable([cohort.state for cohort in rollout.cohorts()], rollout.shortages)
            advised = rollout.fork()
            advised.begin(fleet.version("b", max_unavailable=advice))
            assert advised.run() == DONE
            rollout.nodes.sizes.append(sum(fleet.weights))
            assert rollout.run() == DONE
    assert stuck > FLEETS / 20


@both_strategies
def test_slices_share_the_room(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy, slices=rng.randint(2, 4))
            if fleet.best():
                fleet.rollout.begin(fleet.version("b", max_concurrent_slices="100%"))
                assert drive(fleet.rollout, rng)
                fleet.rollout.assert_finished()


@both_strategies
def test_spare_gpus_is_never_exceeded(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy, slices=rng.randint(1, 3))
            rollout = Rollout(fleet.version("a"))
            rollout.begin(fleet.version("b", spare_gpus=fleet.spare))
            if fleet.best():
                while not drive(rollout, rng, steps=1):
                    assert rollout.gpus() <= fleet.full + fleet.spare
                rollout.assert_finished()


@both_strategies
def test_small_pods_do_not_split_the_nodes_that_large_ones_need(strategy):
    for seed in seeds(SHARE):
        with seed as rng:
            small, surge = rng.choice((2, 4)), rng.randint(0, 2)
            shape = {
                "p": (8 // small * rng.randint(1, 3), surge, rng.randint(1, 2)),
                "d": (rng.randint(2, 4), surge, 1),
            }
            options = {"strategy": strategy, "pods": {"p": (1, small), "d": (rng.randint(1, 2), 8)}}
            nodes = shape["p"][0] * small // 8 + shape["d"][0] * options["pods"]["d"][0]
            rollout = Rollout(
                shaped(shape, "a", **options), Nodes([8] * nodes + rng.choice(([], [4], [4, 4])), rng)
            )
            rollout.begin(shaped(shape, "b", **options))
            assert drive(rollout, rng)
            rollout.assert_finished()


@both_strategies
def test_no_serving_group_is_given_up_for_a_bootstrap_group_that_cannot_fit(strategy):
    shape, pods = {"p": (1, 0, 1), "d": (4, 0, 1)}, {"p": (1, 8), "d": (1, 8)}
    a, b = (shaped(shape, image, strategy=strategy, pods=pods) for image in "ab")
    rollout = Rollout(a, Nodes([8] * 5, random.Random(0)))
    rollout.begin(b)
    assert rollout.run() == SHORT
    assert (rollout.census().ready(a.revision, "p"), rollout.census().ready(a.revision, "d")) == (1, 4)
    assert enough_unavailable([cohort.state for cohort in rollout.cohorts()], rollout.shortages) == 2


@both_strategies
@pytest.mark.parametrize(("option", "least"), [({}, 7), ({"max_concurrent_slices": "25%"}, 6)])
def test_slices_that_stop_serving_roll_in_waves(strategy, option, least):
    shape = {"p": (1, 0, 1), "d": (1, 0, 1)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy, slices=8))
    rollout.begin(shaped(shape, "b", strategy=strategy, slices=8, **option))
    serving = set()
    while rollout.settle() != DONE:
        serving.add(sum(bool(rollout.census(index).complete()) for index in range(8)))
        rollout.start_up()
    assert (serving, rollout.startups) == ({least}, 8 // (8 - least))


@both_strategies
def test_slices_that_never_served_are_all_replaced_at_once(strategy):
    shape = {"p": (1, 0, 1), "d": (1, 0, 1)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy, slices=4))
    rollout.served.clear()
    for group in rollout.groups():
        group.ready, group.dead = False, True
    rollout.begin(shaped(shape, "b", strategy=strategy, slices=4))
    assert (rollout.run(), rollout.startups) == (DONE, 1)


@both_strategies
def test_steps_in_waves_can_stop_after_one_slice(strategy):
    shape = {"p": (1, 0, 1), "d": (1, 0, 1)}
    rollout = Rollout(shaped(shape, "a", strategy=strategy, slices=8))
    rollout.begin(shaped(shape, "b", strategy=strategy, slices=8, steps="10%,pause,50%,pause"))
    for updated in (1, 4):
        while not isinstance(rollout.settle(), Pause):
            assert rollout.start_up()
        assert [rollout.census(n).ready(rollout.rules.new, "d") for n in range(8)] == [1] * updated + [0] * (
            8 - updated
        )
    assert rollout.run() == DONE


told_or_not = pytest.mark.parametrize("told", [False, True], ids=["learned", "spare-gpus"])


def four_and_four(image, strategy, slices, gpus=1, budget=(1, 1), **options):
    shape, pods = dict.fromkeys("pd", (4, *budget)), dict.fromkeys("pd", (1, gpus))
    return shaped(shape, image, strategy=strategy, slices=slices, pods=pods, **options)


def rolling_in(gpus, old, new):
    """With `spare-gpus` the cluster refuses nothing, so that only the option keeps the rollout in bounds."""
    rollout = Rollout(old, Nodes([gpus if new.options.spare_gpus is None else 10**6], random.Random(0)))
    rollout.begin(new)
    return rollout


def new_groups(rollout):
    return [rollout.census(index).ready(rollout.rules.new, "d") for index in range(rollout.dset.slices)]


def run_to_pause(rollout):
    while not isinstance(rollout.settle(), Pause):
        assert rollout.start_up()


@both_strategies
@told_or_not
def test_a_slice_that_keeps_its_surge_at_a_step_does_not_stop_the_next(strategy, told):
    options = {"budget": (1, 0), "steps": "50%,pause", **({"spare_gpus": 2} if told else {})}
    old, new = (four_and_four(image, strategy, 2, **options) for image in "ab")
    plan = forecast(new, assumed_fleet(old, new))
    assert (plan.spare.needed, plan.refusals) == (2, [])
    rollout = rolling_in(18, old, new)
    run_to_pause(rollout)
    # In place the surge lies above the old groups, and cannot go without more than the share being updated.
    assert sorted(new_groups(rollout)) == ([0, 2] if strategy == "partition" else [2, 2])
    assert rollout.run() == DONE
    rollout.assert_finished()


@both_strategies
@told_or_not
@pytest.mark.parametrize("slices", [(2, 1), (1, 2)], ids=["merged", "split"])
def test_two_slices_become_one_of_larger_pods_and_the_reverse(strategy, told, slices):
    options = {"budget": (0, 1), **({"spare_gpus": 0} if told else {})}
    old, new = (four_and_four(i, strategy, n, 2 // n, **options) for i, n in zip("ab", slices, strict=True))
    plan = forecast(new, assumed_fleet(old, new))
    assert (plan.spare.needed, plan.refusals) == (0, [])
    assert not told or plan.peak.accelerators == {"nvidia.com/gpu": 16}
    rollout, kept = rolling_in(16, old, new), []
    while rollout.settle() != DONE:
        assert not told or rollout.gpus() <= 16
        kept.append([rollout.census(1).count(old.revision, name) for name in "pd"])
        assert rollout.start_up()
    rollout.assert_finished()
    if new.slices == 1:
        assert kept[0] == [3, 3]


@both_strategies
@pytest.mark.parametrize(("gpus", "budget"), [(1, (1, 0)), (2, (0, 4))], ids=["surge", "in turns"])
def test_in_a_rollback_a_removed_slice_takes_its_room_back_last(strategy, gpus, budget):
    old = four_and_four("a", strategy, 2, budget=budget)
    rollout = rolling_in(16, old, four_and_four("b", strategy, 1, gpus, budget))
    rollout.run(startups=2)
    assert rollout.census(1).total("d") < 4
    rollout.begin(old)
    assert rollout.run() == DONE
    rollout.assert_finished()


@both_strategies
def test_a_removed_slice_keeps_its_groups_if_the_rollout_fits_without_their_room(strategy):
    rollout = rolling_in(16, four_and_four("a", strategy, 2), four_and_four("b", strategy, 1))
    assert rollout.run() == DONE
    assert [rollout.census(1).total(name) for name in "pd"] == [4, 4]


@both_strategies
def test_the_plan_takes_an_added_slice_through_the_steps_only_with_a_new_revision(strategy):
    def planned(image):
        old, new = four_and_four("a", strategy, 1), four_and_four(image, strategy, 2, steps="25%,pause")
        return forecast(new, assumed_fleet(old, new)).steps

    assert len(planned("a")) == 2
    assert planned("b")[1].roles["d"].new == 2


class Release:
    """A change of a small set's template, and often of its shape, on a cluster with little to spare."""

    def __init__(self, rng, strategy):
        budget = rng.choice([(1, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1)])
        # In place, a group's size cannot change to or from 1.
        size = rng.choice((1, 2))

        def random_side():
            return {
                "replicas": [rng.randint(1, 4) for _ in "pd"],
                "size": 1 if size == 1 else rng.choice((2, 3)),
                "gpus": rng.choice((1, 2, 4)),
                "slices": rng.randint(1, 3),
            }

        def version(image, side, **options):
            shape = {name: (n, *budget) for name, n in zip("pd", side["replicas"], strict=True)}
            pods = dict.fromkeys(shape, (side["size"], side["gpus"]))
            return shaped(shape, image, strategy=strategy, slices=side["slices"], pods=pods, **options)

        old = random_side()
        new = {key: value if rng.random() < 0.4 else old[key] for key, value in random_side().items()}
        old_group, new_group = (side["size"] * side["gpus"] for side in (old, new))
        old_slice, new_slice = sum(old["replicas"]) * old_group, sum(new["replicas"]) * new_group
        self.spare = rng.choice((0, 0, 1, 2, 2, 3)) * new_group
        self.room = self.spare + max(old_slice * old["slices"], new_slice * new["slices"])
        self.shares = sorted(rng.sample(range(10, 100, 5), rng.choice((0, 1, 1, 2))))
        options = {"steps": ",".join(f"{share}%,pause" for share in self.shares)} if self.shares else {}
        if rng.random() < 0.2:
            options["max_concurrent_slices"] = 1
        self.old, self.new = version("a", old), version("b", new, **options)
        self.stating = lambda spare: version("b", new, spare_gpus=spare, **options)
        self.words = f"{old} to {new}, {budget=}, {options}, spare {self.spare}"
        # One order among many: removed slices go first, the others roll one by one, and added ones come last.
        self.has_an_order = fewest_startups(
            [(n, *budget) for n in new["replicas"]],
            strategy == "partition",
            [new_group] * 2,
            self.room - min(old["slices"], new["slices"]) * max(old_slice, new_slice),
            before=[(n, old_group) for n in old["replicas"]],
        )


def finishes_with_min_ready(rollout, release, rng):
    """Groups start in a random order, and count only some time later."""
    shares, slices = list(release.shares), rollout.dset.slices
    for _ in range(2000):
        verdicts = rollout.step()
        assert rollout.dset.options.spare_gpus is None or rollout.gpus() <= release.room, release.words
        if isinstance(verdicts, Pause):
            share = shares.pop(0)
            assert any(rollout.rules.new in rollout.census(n).complete() for n in range(slices)), (
                release.words
            )
            for name, size in rollout.rules.target.items():
                updated = sum(rollout.census(n).count(rollout.rules.new, name) for n in range(slices))
                assert updated <= slices * ceil(size * share / 100), release.words
            continue
        waiting = [group for group in rollout.groups() if group.placed and not group.ready]
        if Verdict.MOVE not in verdicts and not waiting:
            return verdicts == DONE and not shares
        for group in waiting:
            if rng.random() < 0.6:
                group.ready, group.too_young = group.too_young, not group.too_young
    raise AssertionError(f"the planner never stops moving: {release.words}")


@both_strategies
@told_or_not
def test_slices_steps_and_changes_of_shape_finish_whenever_the_search_does(strategy, told):
    for seed in seeds(0.015, also=(3, 95, 478)):
        with seed as rng:
            release = Release(rng, strategy)
            new = release.stating(release.spare) if told else release.new
            rollout = rolling_in(release.room, release.old, new)
            finished = finishes_with_min_ready(rollout, release, rng)
            assert finished or not release.has_an_order, release.words
            if finished:
                rollout.assert_finished()
            if told:
                fleet = assumed_fleet(release.old, new)
                plan = forecast(new, fleet)
                assert not (plan.refusals and release.has_an_order), release.words
                assert not forecast(release.stating(plan.spare.needed), fleet).refusals, release.words


@told_or_not
def test_a_first_step_takes_the_room_of_more_old_groups_than_it_replaces(told):
    options = {"steps": "25%,pause", **({"spare_gpus": 0} if told else {})}
    shape, pods = {"p": (4, 1, 2), "d": (1, 1, 2)}, dict.fromkeys("pd", (1, 1))
    old, new = (shaped(shape, image, strategy="side-by-side", pods=pods, **options) for image in "ab")
    rollout = rolling_in(5, old, new)
    run_to_pause(rollout)
    assert new_groups(rollout) == [1]
    assert rollout.run() == DONE
    rollout.assert_finished()
