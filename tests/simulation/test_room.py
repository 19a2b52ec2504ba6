"""Orders of events on a full cluster that the planner's own model of the scheduler does not make."""

from tests.simulation.sets import mixed, version
from tests.simulation.world import MINUTE


def test_a_refused_group_below_a_ready_one_does_not_hold_a_step_for_ever(make_world):
    def sliced(image):
        return version(image, 4, 1, slices=2, max_surge=1, max_unavailable=2, steps="50%")

    def leader(name):
        return next((pod for pod in world.cluster.leaders if (pod.name, pod.image) == (name, "b")), None)

    world = make_world([96])
    world.given(sliced("a"))
    world.image("b", start=10 * MINUTE)
    driver = world.start(sliced("b"))
    world.wait(5 * MINUTE)
    assert leader("llm-1-prefill-3").node
    world.cluster.nodes[0].gpus = 88
    leader("llm-1-prefill-2").evict()
    driver.succeeds()
    world.assert_only("b", prefill=8, decode=2)


def test_a_release_that_never_served_gives_its_room_to_the_fix_in_every_slice(make_world):
    def sliced(image):
        return version(image, 1, 2, 2, slices=2, max_surge=2, max_unavailable=1, strategy="side-by-side")

    world = make_world([7 * 16])
    world.given(sliced("a"))
    world.image("b", start=15 * MINUTE, crashes=True)
    first = world.start(sliced("b"))
    world.until(lambda: sum(pod.image == "b" for pod in world.cluster.leaders) == 6)
    first.kill()
    world.wait(2)
    world.apply(sliced("c"))
    world.assert_only("c", prefill=2, decode=4)


def test_a_slice_that_is_down_keeps_new_groups_that_are_ready_but_not_for_long(make_world):
    def sliced(image):
        options = {"max_surge": 1, "max_unavailable": 2, "min_ready": "3m", "strategy": "side-by-side"}
        return version(image, 3, 1, slices=2, **options)

    def lose_node(role, ordinal):
        name = f"{role}-{ordinal}"
        [pod] = (pod for pod in world.cluster.leaders if "llm-1" in pod.name and pod.name.endswith(name))
        pod.lose_node(10 * MINUTE)

    world = make_world([64])
    world.given(sliced("a"), floors={"prefill": 1, "decode": 0})
    world.image("b", start=2 * MINUTE)
    lose_node("decode", 0)
    world.wait(270)
    lose_node("prefill", 1)
    world.wait(7)
    world.apply(sliced("b"))
    world.assert_only("b", prefill=6, decode=2)


def test_the_surge_of_a_release_that_never_served_goes_in_place_too(make_world):
    def sliced(image):
        return mixed(image, 2, 1, slices=2, max_surge=1, max_unavailable=0, steps="25%")

    world = make_world([48])
    world.given(sliced("a"), floors={"prefill": 2, "decode": 1})
    first = world.start(sliced("b"))
    world.until(lambda: len(world.leaders("b")) >= 2)
    first.kill()
    assert {pod.name for pod in world.leaders("b") if pod.node} == {"llm-0-decode-1", "llm-1-decode-1"}
    world.wait(2)
    world.apply(sliced("c"))
    world.assert_only("c", prefill=4, decode=2)
