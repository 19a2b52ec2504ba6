"""The option `notify`, with a receiver on 127.0.0.1."""

import base64
import json

import pytest

from kubectl_lws.cluster.kube import web
from tests.cluster.plane import free_port
from tests.cluster.web import Server
from tests.simulation.sets import version
from tests.simulation.world import MINUTE
from tests.support import parsed

PATH = "/services/s3cret"


def store_url(world, url):
    data = {"url": base64.b64encode(f"{url}\n".encode()).decode()}
    world.server.store("secrets", {"metadata": {"name": "alerts"}, "data": data})


@pytest.fixture
def receiver(world):
    with Server() as server:
        store_url(world, server.url + PATH)
        server.bodies = lambda: [json.loads(heard.body) for heard in server.heard]
        server.events = lambda: [body["event"] for body in server.bodies()]
        yield server


def test_each_turn_is_told_once_even_if_the_driver_is_restarted(world, receiver):
    world.given(version("a", 4, 4))
    new = version("b", 4, 4, notify="alerts", steps="25%,pause=5m,pause,50%,pause")
    for _ in range(2):
        driver = world.start(new)
        driver.says("paused at step 3")
        world.wait(MINUTE)
    assert receiver.events() == ["started", "waiting"]
    world.lws("rollout", "promote", "llm")
    driver.says("paused at step 5")
    world.lws("rollout", "promote", "llm")
    driver.succeeds()
    world.apply(new)
    assert receiver.events() == ["started", "waiting", "waiting", "ended"]
    waiting = receiver.bodies()[1]
    assert "rollout promote llm" in waiting["text"]
    assert (waiting["set"], waiting["revision"]) == ("llm", parsed(new).revision)
    assert {heard.path for heard in receiver.heard} == {PATH}
    world.lws("rollout", "undo", "llm")
    assert receiver.events()[4:] == ["started", "ended"]


def test_a_failure_gives_its_cause_and_a_pod_can_neither_mention_nor_link(world, receiver):
    world.given(version("a"))
    message = "<!channel> @here <https://example.com|x> [y](//example.org) www.example.net"
    world.image("b", crashes=True, start=30, termination_message=message, last_lines=("password",))
    result = world.start(bad := version("b", notify="alerts", on_failure="rollback")).result()
    assert receiver.events() == ["started", "failed", "rolledBack"]
    for body in receiver.bodies()[1:]:
        assert "server exited with 1" in body["text"]
        assert "here" in body["text"]
        assert body["revision"] == parsed(bad).revision != body["stableRevision"]
        for words in ("<", "@here", "://", "](", "example.com", "www.example", "password"):
            assert words not in json.dumps(body, ensure_ascii=False)
    stored = {kind: objects for kind, objects in world.server.objects.items() if kind != "secrets"}
    assert "s3cret" not in result.err + json.dumps(stored)


def test_a_blocked_rollout_and_its_abort(make_world):
    world, options = make_world([8] * 4), {"max_surge": 1, "max_unavailable": 0}
    world.given(version("a", **options))
    with Server() as receiver:
        store_url(world, receiver.url)
        world.start(version("b", notify="alerts", **options)).says("blocked: no room")
        world.wait(10 * MINUTE)
        assert world.lws("rollout", "abort", "llm").code == 0
    events = [json.loads(heard.body)["event"] for heard in receiver.heard]
    assert [event for event in events if event != "failed"] == ["started", "blocked", "rolledBack"]


def test_a_rollout_that_begins_with_a_pause_has_started_too(world, receiver):
    world.given(version("a"))
    world.start(version("b", notify="alerts", steps="pause")).says("paused at step 1")
    world.wait(MINUTE)
    assert receiver.events() == ["started", "waiting"]


def test_a_busy_receiver_is_tried_again_in_order(world, receiver):
    receiver.answer = lambda heard: (429 if len(receiver.heard) < 3 else 200, "")
    assert "warning" not in world.apply(version("a", notify="alerts")).err
    assert receiver.events() == ["started", "started", "started", "ended"]


@pytest.mark.parametrize(
    ("url", "warning"),
    [
        ("http://127.0.0.1:{port}" + PATH, "the receiver does not answer"),
        ("http://[" + PATH, "the receiver does not answer"),
        (PATH, "no Secret alerts with an http or https URL"),
        (None, "the Secret alerts cannot be read"),
    ],
)
def test_what_cannot_be_sent_is_one_warning_without_the_url(world, url, warning):
    if url:
        store_url(world, url.format(port=free_port()))
    else:
        world.server.forbidden.add(("get", "secrets"))
    result = world.apply(version("a", notify="alerts"))
    assert result.err.count(warning) == 1
    assert not any(words in result.err for words in ("s3cret", "127.0.0.1"))


def test_a_receiver_that_hangs_does_not_slow_the_rollout(world, receiver, monkeypatch):
    def took(dset):
        driver = world.start(dset)
        return driver.succeeds(), driver.ended - driver.began

    monkeypatch.setattr(web, "directly", lambda clock, request, seconds: clock.wait(10**6))
    world.given(version("a"))
    world.timeline.punctual += 1
    (_, plain), (result, notifying) = took(version("b")), took(version("c", notify="alerts"))
    assert notifying - plain < 10
    assert "may not have been sent" in result.err
