"""Random fleets, and random orders in which their groups start and fail."""

import os
import random
from contextlib import contextmanager

from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.planner.decision import Verdict

RUNS = int(os.environ.get("PROPERTY_RUNS", 40))
FIRST = int(os.environ.get("PROPERTY_FIRST", 0))


def seeds(share=1.0, also=()):
    """Yields context managers, each of which gives a generator and names its seed in any failure."""
    return map(_seeded, (*range(FIRST, FIRST + int(RUNS * share)), *also))


@contextmanager
def _seeded(seed):
    try:
        yield random.Random(seed)
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise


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


def drive(rollout, rng, *, steps=5000, failures=0.0, starts=True):
    """Groups get Ready in a random order, and with `failures` stop being so. Returns whether it ended."""
    for _ in range(steps):
        verdicts = rollout.step()
        if verdicts == {Verdict.DONE}:
            return True
        groups = rollout.groups()
        stuck = not isinstance(verdicts, Pause) and verdicts & {Verdict.BLOCKED, Verdict.SHORT}
        assert not (stuck and all(group.ready for group in groups)), rollout.cohorts()
        for group in groups:
            if rng.random() < failures:
                group.ready = False
            elif rng.random() < 0.4 and group.placed and (starts or group.revision != rollout.rules.new):
                group.ready = not group.dead
    return False
