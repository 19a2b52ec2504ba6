from contextlib import ExitStack

import pytest

from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.pod.mode import InPod
from tests.simulation.world import World


@pytest.fixture
def make_world():
    """The judge has the last word in every test."""
    with ExitStack() as stack:
        worlds = []

        def make(*arguments, **options):
            worlds.append(stack.enter_context(World(*arguments, **options)))
            return worlds[-1]

        yield make
        for world in worlds:
            world.judge.assert_no_fault()


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def as_argo_cd_retries(monkeypatch):
    monkeypatch.setattr(Mode, "attempt", InPod.attempt)
    monkeypatch.setattr(Mode, "gates", InPod.gates)
