"""What `status` adds to the reason of its conditions, and the commands that the output suggests."""

import re
import shlex

from tests.simulation.sets import version
from tests.simulation.world import MINUTE
from tests.support import parsed


def listed(world, *flags):
    header, row = world.lws("status", *flags).out.splitlines()
    return dict(zip(re.split("  +", header), re.split("  +", row), strict=True))


def status(world):
    return world.lws("status", "llm", "-o", "json").json()["status"]


def test_a_rejection_shows_until_another_set_is_applied(world):
    world.given(version("a"))
    world.image("b", crashes=True, start=30)
    world.start(bad := version("b", on_failure="rollback")).result()
    assert listed(world)["STATUS"] == "Available,Rejected"
    found = status(world)
    assert (found["rejection"]["revision"], found["conditions"][0]["reason"]) == (
        parsed(bad).revision,
        "AllRolesReady",
    )
    assert "exited with 1" in found["rejection"]["cause"]
    world.apply(version("a"))
    assert listed(world)["STATUS"] == "Available"
    assert not status(world).keys() & {"rejection", "drift", "outage"}


def test_an_outage_is_told_from_a_lost_group_and_from_a_first_start(world):
    driver = world.start(version("a"))
    world.wait(MINUTE)
    assert listed(world)["STATUS"] == "RolloutInProgress"
    driver.succeeds()
    world.pod("llm-0-decode-0").flap(MINUTE)
    assert listed(world)["STATUS"] == "Degraded"
    world.pod("llm-0-decode-1").flap(MINUTE)
    assert (listed(world)["STATUS"], status(world)["outage"]) == ("Degraded,Outage", True)


def test_wide_adds_nodes_images_and_ages(make_world):
    world = make_world([8] * 4)
    world.given(version("a"))
    row, node = listed(world, "-o", "wide"), world.pod("llm-0-decode-1").node.name
    assert (row["AGE"], row["IMAGES"], row["NODES"]) == ("30m", "a", "node-0,node-1,node-2,node-3")
    assert f"llm-0-decode-1: Ready; on {node}; a; 30m old" in world.lws("status", "llm", "-o", "wide").out


def test_a_suggested_command_can_be_pasted(world):
    world.given(version("a"))
    driver = world.start(version("b", steps="50%,pause"))
    driver.says("paused at step")
    shown = world.lws("status", "llm", "--context", "my prod").out
    [suggested] = re.findall("`kubectl lws (.*?)`", shown)
    assert shlex.split(suggested) == ["rollout", "promote", "llm", "-n", "test", "--context=my prod"]
    assert "my prod" not in world.record()["message"]
    assert world.lws(*shlex.split(suggested)).code == 0
    driver.succeeds()
