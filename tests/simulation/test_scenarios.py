"""SCENARIOS sets how many seeded scenarios run, and SCENARIO_FIRST the first seed."""

import os
import random
from collections import Counter

import pytest

from tests.simulation.scenario import Scenario

RUNS, FIRST = int(os.environ.get("SCENARIOS", 32)), int(os.environ.get("SCENARIO_FIRST", 0))
PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_no_group_is_lost_no_release_misjudged_and_nothing_hangs(part):
    tally, failures = Counter(), []
    for seed in range(FIRST + part, FIRST + RUNS, PARTS):
        scenario = Scenario(random.Random(seed), pre_pull=seed % 3 == 0, small_prefill=seed % 3 == 1)
        try:
            scenario.play()
        except AssertionError as error:
            failures.append(f"seed {seed}: {error}\n{scenario.transcript()}")
        tally += scenario.tally
    print(dict(tally))
    assert not failures, "\n\n".join(failures)
