"""How long is left, and what a log and a terminal get to see."""

import re
from datetime import datetime

import pytest

from kubectl_lws.cli import progress
from tests.simulation.sets import version
from tests.simulation.world import CHECKS, MINUTE
from tests.support import pair

PROBE = {"container": {"readinessProbe": {"tcpSocket": {"port": 80}}}}


def rollout(world):
    return world.lws("status", "llm", "-o", "json").json()["status"].get("rollout")


@pytest.mark.parametrize(
    ("strategy", "gates"),
    [("partition", {}), ("side-by-side", {"steps": "25%,pause=20m", "min_ready": "5m"})],
)
def test_the_estimate_holds_all_through_a_rollout(world, strategy, gates):
    world.given(version("a", 4, 4, strategy=strategy))
    world.timeline.punctual += 1
    driver, seen = world.start(version("b", 4, 4, strategy=strategy, **gates)), []
    while not world.timeline.run(7 * MINUTE, lambda: not driver.alive):
        seen.append(rollout(world))
    assert len(seen) > 4
    for each in seen:
        assert abs(datetime.fromisoformat(each["estimatedEndTime"]).timestamp() - driver.ended) < 2 * MINUTE
        assert "deadline" not in each
    steps = list(dict.fromkeys((each["step"], each["steps"]) for each in seen))
    assert steps == ([(1, 3), (2, 3), (3, 3)] if gates else [(1, 4), (2, 4), (3, 4), (4, 4)])
    assert re.search(r"step 2 of \d, 1\dm so far, about \w+ left\n", driver.succeeds().err)
    assert rollout(world) is None


def test_a_slow_start_is_told_with_what_the_pod_does_and_with_the_deadline_once_it_is_near(world):
    world.given(pair(image="a", each=PROBE))
    world.image("b", pull=90, start=10_000)
    world.timeline.punctual += 1
    driver = world.start(pair(image="b", each=PROBE))
    driver.says("pod llm-0-decode-1 is pulling b (and 1 more pod)", seconds=45)
    driver.says("pod llm-0-decode-1 is waiting for the readiness probe of server", seconds=2 * MINUTE)
    world.wait(40 * MINUTE)
    assert driver.has_said("takes longer than the usual 10m")
    assert not driver.has_said("deadline")
    driver.says("deadline in 15m", seconds=5 * MINUTE)
    assert re.search(r"step 1 of 2, 4\dm so far, .*, deadline in 15m\n", world.lws("status", "llm").out)
    world.spawn("rollout", "status", "llm").says("deadline in 15m", seconds=10)
    driver.kill()
    world.wait(MINUTE)
    assert rollout(world).keys() == {"step", "steps", "startTime"}


@pytest.mark.parametrize("start", [1, 600])
def test_a_crash_loop_with_its_log_and_its_rollback_takes_at_most_40_lines(world, start):
    world.given(pair(4, 4, "a", 2, each=PROBE))
    world.image("b", crashes=True, start=start, last_lines=tuple(f"frame {n}" for n in range(50)))
    world.timeline.punctual += 1
    result = world.start(pair(4, 4, "b", 2, each=PROBE, on_failure="rollback")).result()
    result.refused("failed 3 times", "| frame 49", "rolled back", code=1)
    assert len(result.err.splitlines()) <= 40, result.err


def on_screen(text):
    """What is left after the cursor movements."""
    lines = []
    for up, part in re.findall(r"(?s)(?:\x1b\[(\d+)F\x1b\[J|^)(.*?)(?=\x1b\[\d+F|$)", text):
        lines = lines[: len(lines) - int(up or 0)] + part.splitlines()
    return "\n".join(lines)


def test_check_results_and_failures_stay_on_a_terminal(world, monkeypatch):
    world.given(version("a"))
    monkeypatch.setattr(progress, "is_terminal", lambda stream: True)
    world.image("b", last_lines=("out of memory",), fails_checks=("end",))
    driver = world.start(version("b", checks=CHECKS, on_failure="rollback"))
    world.wait(MINUTE)
    world.pod("llm-0-decode-1").crash()
    screen = on_screen(driver.result().err)
    for words in (
        "smoke at first group passed",
        "warning: llm: check smoke at end failed",
        "| out of memory",
    ):
        assert screen.count(words) == 1, screen
    assert "llm-0-decode-1 has server exited with 1" in screen
    assert screen.count("└─ slice 0") == 1
