"""A set that an earlier release stored keeps opening, whatever the rules for fresh input say now."""

import json

from kubectl_lws.model.validation import admission
from tests.simulation.sets import version
from tests.support import text


def test_one_that_a_new_rule_refuses_can_be_shown_gone_back_to_and_deleted(world, monkeypatch):
    check = {"name": "a", "prometheus": {"url": "http://prometheus", "query": "sum(", "max": 1}}
    old = version("a", checks=json.dumps([check]))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(admission, "admit_set", lambda *arguments, driven: None)
        world.given(old)
    world.start(old).result().refused("an unclosed (")
    assert world.lws("status", "llm").code == 0
    world.apply(version("b"))
    assert world.lws("rollout", "undo", "llm").code == 0
    assert {image for image, _ in world.serving()} == {"a"}
    world.spawn("delete", "-f", "-", stdin=text(old)).succeeds()
