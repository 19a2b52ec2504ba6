"""What a rollout says, and when."""

from kubectl_lws.cluster.driver import loop
from tests.simulation.sets import version
from tests.simulation.world import MINUTE
from tests.support import hpa


def test_a_bug_in_one_set_is_told_while_the_others_still_run(world, monkeypatch):
    def decide(wanted, *arguments, real=loop.decide):
        return {"llm": real}[wanted.dset.name](wanted, *arguments)

    monkeypatch.setattr(loop, "decide", decide)
    driver = world.start(version("a"), version("a", name="other"))
    driver.says("error: other: kubectl-lws has a bug, and stopped with KeyError: 'other'", seconds=10)
    assert driver.alive


def test_an_autoscaler_is_restored_when_only_the_lease_is_deleted(world):
    world.given(version("a", None), hpa())
    driver = world.start(version("b", None), hpa())
    driver.says("waiting for new groups")
    autoscalers = world.server.objects["horizontalpodautoscalers"]
    assert autoscalers["llm-prefill"]["spec"]["scaleTargetRef"]["name"] == "llm-prefill"
    world.server.remove("leases", "llm-lws")
    driver.result().refused("was deleted", code=1)
    assert autoscalers["llm-prefill"]["spec"]["scaleTargetRef"]["name"] == "llm-0-prefill"


def test_no_room_is_told_at_once_and_called_blocked_once_a_node_autoscaler_has_had_its_time(make_world):
    world, options = make_world([8] * 4), {"max_surge": 1, "max_unavailable": 0}
    world.given(version("a", **options))
    world.timeline.punctual += 1
    driver = world.start(version("b", **options))
    driver.says(
        "max-unavailable 1 would need no more room. A node autoscaler may still add nodes", seconds=15
    )
    world.wait(25)
    assert "RolloutShortOfRoom" in world.event_reasons()
    assert not driver.has_said("blocked")
    assert "RolloutBlocked" not in world.lws("status", "llm", "-o", "json").out
    driver.says("blocked: no room", seconds=MINUTE)
    world.wait(1)
    assert "RolloutBlocked" in world.lws("status", "llm", "-o", "json").out
    world.cluster.add_node(16)
    driver.succeeds()
