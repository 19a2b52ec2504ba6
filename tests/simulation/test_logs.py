"""Why a release failed: the crash's log, the history, and `logs`."""

import json

import pytest

from tests.simulation.sets import version
from tests.simulation.world import CHECKS, MINUTE
from tests.support import pair, parsed

LAST = "ValueError: max_model_len exceeds the KV cache"
LINES = (*(f"frame {n}" for n in range(30)), f"\x1b[31m{LAST}\x1b[0m")
FALLBACK = {"container": {"terminationMessagePolicy": "FallbackToLogsOnError"}}


def stored_by_us(world):
    """Every version of every object that the driver writes."""
    stored, before = [], world.server.on_change

    def on_change(plural, obj):
        before(plural, obj)
        if plural != "pods":
            stored.append(json.dumps(obj))

    world.server.on_change = on_change
    return stored


@pytest.mark.parametrize("each", [{}, FALLBACK], ids=["file", "fallback"])
def test_the_log_of_a_crash_is_printed_and_never_stored(world, each):
    world.given(pair(image="a"))
    world.image("b", crashes=True, start=30, last_lines=LINES)
    stored = stored_by_us(world)
    result = world.start(pair(image="b", each=each, on_failure="rollback")).result()
    result.refused("server exited with 1 in pod llm-0-", "| frame 21\n", code=1)
    assert result.err.count(f"llm: | {LAST}\n") == 2
    assert "frame 5" not in result.err
    assert "exited with 1 (pod llm-0-" in world.record()["rejection"]["cause"]
    assert not [text for text in stored if "frame" in text or LAST in text]


def test_without_the_permission_it_warns_and_shows_what_the_pods_status_has(world):
    world.given(pair(image="a"))
    world.image("b", crashes=True, start=30, last_lines=(LAST,))
    world.server.forbidden.add(("get", "pods/log"))
    result = world.start(pair(image="b", each=FALLBACK)).result()
    result.refused(f"| {LAST}", code=1)
    assert result.err.count("no permission to get pods/log") == 1


def test_a_pod_that_never_becomes_ready_has_its_log_shown_at_the_deadline(world):
    world.given(version("a"))
    world.image("b", start=10_000, crashes=True)
    world.start(version("b", on_failure="rollback")).result().refused("llm: | loading b", code=1)


def test_the_history_has_the_whole_story_and_a_rollback_keeps_when_the_stable_revision_went_live(world):
    def entry(revision):
        return world.lws("rollout", "history", "llm", "--revision", revision, "-o", "json").json()["history"][
            0
        ]

    world.given(version("0"))
    world.given(version("a", checks=CHECKS))
    good = entry("2")
    assert good["time"] < good["ended"] == good["firstLive"]
    world.image("b", crashes=True, termination_message="no room for the KV cache")
    bad = version("b", on_failure="rollback")
    bad["metadata"]["annotations"]["kubernetes.io/change-cause"] = "longer context"
    world.start(bad).result()
    back, failed = entry(good["revision"]), entry("3")
    assert (
        back["firstLive"]
        == good["firstLive"]
        < failed["time"]
        < failed["ended"]
        <= back["time"]
        < back["ended"]
    )
    assert not failed["firstLive"]
    shown = world.lws("rollout", "history", "llm", "--revision", "3").out
    node = next(iter(world.cluster.pods.values())).node.name
    for words in (
        "longer context",
        "exited with 1",
        f"on the node {node}: no room for the KV cache",
        failed["ended"],
    ):
        assert words in shown
    assert "passed at end" in world.lws("rollout", "history", "llm", "--revision", "4").out
    world.lws("rollout", "history", "llm", "--revision", "9").refused("has no revision 9")


def test_logs_selects_pods(world):
    def pods(*flags):
        return [line.split()[0].strip("[]") for line in world.lws("logs", "llm", *flags).out.splitlines()]

    world.given(version("a", size=2))
    world.apply(canary := version("b", size=2, partition=1))
    assert pods() == ["llm-0-decode-0", "llm-0-decode-1", "llm-0-prefill-0", "llm-0-prefill-1"]
    assert pods("--role", "decode", "--group", "1", "--workers") == ["llm-0-decode-1", "llm-0-decode-1-1"]
    assert pods("--group", "llm-0-prefill-0-1") == ["llm-0-prefill-0"]
    assert pods("--revision", "2") == pods("--revision", parsed(canary).revision) == pods("--group", "1")
    assert pods("--tail", "0") == []
    world.lws("logs", "llm", "--role", "decoed").refused("did you mean decode?")
    world.lws("logs", "llm", "--group", "7").refused("no pod matches", code=1)
    world.lws("logs", "llm", "--previous").refused("none of these pods has restarted", code=1)
    world.lws("logs", "other").refused("there is no set other", code=1)
    world.server.forbidden.add(("get", "pods/log"))
    for flags in ((), ("-f",)):
        world.lws("logs", "llm", *flags).refused("check your permissions", code=1)


def test_logs_follows_a_group_through_its_recreation_and_repeats_no_line(world):
    world.image("a", last_lines=(LAST,))
    world.given(version("a"))
    follower = world.spawn("logs", "llm", "--role", "decode", "--group", "0", "-f")
    world.wait(MINUTE)
    world.pod("llm-0-decode-0").crash()
    follower.says("pod llm-0-decode-0 is gone, after server exited with 1")
    world.wait(MINUTE)
    lines = ["loading a", LAST, "loading a", "loading a"]
    assert follower.output()[0].splitlines() == [f"[llm-0-decode-0] {line}" for line in lines]


def test_previous_shows_a_container_that_has_restarted_in_place(world):
    world.image("a", last_lines=(LAST,))
    world.given(version("a", group={"restartPolicy": "None"}))
    world.pod("llm-0-decode-0").crash()
    world.wait(MINUTE)
    assert world.lws("logs", "llm", "-p", "--tail", "1").out == f"[llm-0-decode-0] {LAST}\n"
