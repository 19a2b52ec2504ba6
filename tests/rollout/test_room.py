"""The planner on full clusters, with nothing told to it about their size."""

import random
from collections import Counter

import pytest

from kubectl_lws.model.values import Pause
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
def test_what_a_driver_that_ignores_room_has_wedged_is_finished(strategy):
    wedged = 0
    for seed in seeds(SHARE):
        with seed as rng:
            fleet = Fleet(rng, strategy)
            if not fleet.best():
                continue
            fleet.rollout.begin(fleet.version("b"))
            fleet.rollout.learns = False
            wedged += fleet.rollout.run() != DONE
            fleet.rollout.learns = True
            fleet.rollout.begin(fleet.version(rng.choice("abc")))
            assert fleet.rollout.run() == DONE
            fleet.rollout.assert_finished()
    assert wedged > FLEETS / 20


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
