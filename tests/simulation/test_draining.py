"""A leader needs its workers to finish its requests."""

import pytest

from tests.simulation.sets import version
from tests.support import both_strategies


@both_strategies
@pytest.mark.parametrize(
    "change",
    [{"image": "b"}, {"prefill": 1}, {"slices": 1}, {"image": "b", "slices": 1}],
    ids=["rollout", "fewer groups", "fewer slices", "both"],
)
def test_workers_outlive_their_leader(world, strategy, change):
    settings = {
        "image": "a",
        "prefill": 4,
        "size": 2,
        "slices": 2,
        "max_unavailable": 2,
        "strategy": strategy,
    }
    world.given(version(**settings))
    workers = [worker for leader in world.leaders("a") for worker in leader.workers]
    driver = world.start(version(**{**settings, **change}))
    world.until(lambda: not driver.alive or any(w.deadline and not w.leader.gone for w in workers))
    assert not driver.alive
    driver.succeeds()
    assert any(worker.gone for worker in workers)
    assert all(worker.gone for worker in workers if worker.leader.gone)
