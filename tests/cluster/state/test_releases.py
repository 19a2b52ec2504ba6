"""Two releases in one cluster.

`released/` holds what each release left in a real cluster: the LWS of four finished sets, and then their LWS
and records in the middle of the next rollout. Never edit those files.

To add one, run `test_taking_turns` with EARLIER_RELEASE, the folder of that release's source, and SAVE_AS,
the new file.
"""

import json
import os
import signal
from pathlib import Path

import pytest

from kubectl_lws.cluster.state.codec import decode, encode
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.support import STRATEGIES, pair, text

RELEASED = sorted((Path(__file__).parent / "released").glob("*.json"))
PAUSED = [f"paused-{strategy}" for strategy in STRATEGIES]
each_release = pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)


def sets(image, **stop):
    """`stop` has the options of the paused sets and of the pinned ones."""
    return [
        pair(3, 3, image, name=f"{kind}-{strategy}", strategy=strategy, **stop.get(kind, {}))
        for kind in ("paused", "pinned")
        for strategy in STRATEGIES
    ]


STEPS = {"steps": "30%,pause,60%,pause"}
HALF_WAY = sets("b", paused=STEPS, pinned={"partition": 1})


def bare(obj):
    metadata = {
        key: obj["metadata"][key] for key in ("name", "labels", "annotations") if key in obj["metadata"]
    }
    return {
        **{key: obj[key] for key in ("apiVersion", "kind", "spec", "data") if key in obj},
        "metadata": metadata,
    }


def stored_by(lab):
    kinds = "leaderworkersets,configmaps"
    found = lab.kubectl("get", kinds, "-l", "app.kubernetes.io/managed-by=kubectl-lws", "-o", "json").json()
    return [bare(obj) for obj in found["items"]]


def record_of(lab, name):
    return json.loads(lab.get("configmaps", f"{name}-lws-state")["data"]["state"])


def await_pause(driver, step):
    for name in PAUSED:
        until(
            lambda name=name: any(
                f" {name}: " in line and f"paused at step {step}" in line
                for line in driver.output()[1].splitlines()
            ),
            driver.output,
        )


def assert_goes_on(lab):
    """From HALF_WAY, with one group of each role of each set still to replace."""
    lab.judge.start()
    driver = lab.start(*HALF_WAY)
    await_pause(driver, 4)
    assert lab.judge.started() == []
    for name in PAUSED:
        assert lab.lws("rollout", "promote", name).code == 0
    assert driver.succeeds().out.count("is pinned") == 2
    assert len(lab.judge.started()) == 4
    assert "number 1 in" in lab.lws("rollout", "undo", "pinned-partition", "--dry-run").err
    lab.apply(*sets("b"))
    assert [image_of(pod) for pod in lab.judge.started()] == ["b"] * 8
    lab.judge.assert_only("b", prefill=12, decode=12)
    lab.assert_rendered(*sets("b"))


@each_release
def test_a_released_record_opens_whole(path):
    records = [obj for obj in json.loads(path.read_text())["halfWay"] if obj["kind"] == "ConfigMap"]
    assert len(records) == 4
    for obj in records:
        record, original = decode(obj), json.loads(obj["data"]["state"])
        assert (record.stable.number, len(record.history)) == (1, 2)
        original["history"][0]["completedAs"] = 1
        assert json.loads(encode(record)["state"]) == original


@each_release
def test_what_a_release_paused_or_pinned_goes_on_with_no_extra_restart(lab, path):
    stages = json.loads(path.read_text())
    lab.kubectl("create", "-f", "-", stdin=text(*stages["finished"]))
    lab.judge.await_groups("a", ready=True, prefill=12, decode=12)
    for obj in stages["halfWay"]:
        plural = f"{obj['kind'].lower()}s"
        if lab.client.call("POST", lab.path(plural), obj)[0] == 409:
            fields = ("spec", "data", "metadata/labels", "metadata/annotations")
            values = {**obj, **{f"metadata/{key}": value for key, value in obj["metadata"].items()}}
            patch = [
                {"op": "add", "path": f"/{field}", "value": values[field]}
                for field in fields
                if field in values
            ]
            lab.client.must(
                "PATCH", lab.path(plural, obj["metadata"]["name"]), patch, "application/json-patch+json"
            )
    lab.judge.await_groups("b", ready=True, prefill=8, decode=8)
    lab.judge.await_groups("a", prefill=4, decode=4)
    assert_goes_on(lab)


def test_every_command_keeps_what_a_later_release_stored(lab):
    lab.given(pair(1, 1, "a"))
    state = {**record_of(lab, "llm"), "rejected": {"why": ["slow"]}}
    state["history"][0]["checks"], state["conditions"][0]["severity"] = {"smoke": 1}, 2
    state["conditions"][1]["status"] = "Unknown"
    lab.client.merge(
        lab.path("configmaps", "llm-lws-state"), {"data": {"state": json.dumps(state), "notes": "x"}}
    )
    assert "severity" not in lab.status()["conditions"][0]
    assert record_of(lab, "llm")["conditions"][1]["status"] == "False"
    for request in ("pause", "resume"):
        assert lab.lws("rollout", request, "llm").code == 0
    lab.apply(pair(1, 1, "b"))
    assert lab.lws("rollout", "undo", "llm").code == 0
    state = record_of(lab, "llm")
    assert (state["rejected"], state["history"][-1]["checks"]) == ({"why": ["slow"]}, {"smoke": 1})
    assert (state["conditions"][0]["severity"], lab.get("configmaps", "llm-lws-state")["data"]["notes"]) == (
        2,
        "x",
    )


@pytest.mark.skipif("EARLIER_RELEASE" not in os.environ, reason="needs EARLIER_RELEASE, a release's source")
def test_taking_turns(lab):
    source = os.environ["EARLIER_RELEASE"]

    def earlier(*arguments):
        return lab.spawn(*arguments, source=source).result()

    assert earlier("apply", "-f", lab.file(*sets("a"))).code == 0
    finished = stored_by(lab)
    driver = lab.start(*HALF_WAY, source=source)
    await_pause(driver, 2)
    for name in PAUSED:
        assert earlier("rollout", "promote", name).code == 0
    await_pause(driver, 4)
    until(lambda: driver.output()[1].count("is pinned") == 2, driver.output)
    driver.process.send_signal(signal.SIGINT)
    driver.result()
    assert "completedAs" not in str(stored_by(lab)), "all of this is the earlier release's work"
    if path := os.environ.get("SAVE_AS"):
        Path(path).write_text(json.dumps({"finished": finished, "halfWay": stored_by(lab)}) + "\n")
    assert_goes_on(lab)

    # It must keep our stable revision, and read our record.
    name, failing = "pinned-partition", {"name": "pinned-partition", "progress_deadline": "1s"}
    lab.node.start = lambda pod: None
    assert lab.start(pair(4, 4, "b", **failing)).result().code == 1
    assert earlier("apply", "-f", lab.file(pair(4, 4, "bad", **failing))).code == 1
    assert earlier("rollout", "pause", name).code == 0
    entries = lab.lws("rollout", "history", name, "-o", "json").json()["history"]
    assert [(entry["images"], entry["stable"]) for entry in entries] == [
        (["a"], False),
        (["b"], True),
        (["bad"], False),
    ]
