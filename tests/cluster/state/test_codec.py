"""Format 1 of the record. What a release wrote must keep opening: add cases, and never edit this one."""

import json
import random
from dataclasses import replace

import pytest

from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.codec import decode, encode, has_room
from kubectl_lws.cluster.state.record import Condition, HistoryEntry, Record
from kubectl_lws.cluster.status.summary import StatusReason, summarise
from kubectl_lws.errors import ClusterError
from tests.cluster.snapshots import applied, completed, snapshot, version
from tests.support import pair

ENTRY = {
    "number": 1,
    "revision": "0a1b2c3d",
    "strategy": "partition",
    "time": "2026-01-02T03:04:05Z",
    "outcome": "Failed",
    "manifests": [pair()],
}
FORMAT_1 = {
    "generation": 3,
    "phase": "Failed",
    "message": "no progress",
    "paused": True,
    "stepsPassed": 2,
    "pauseSince": 1767323045.5,
    "sizes": {"ffffffff": {"prefill": 8}, "0a1b2c3d": {"prefill": 4}},
    "targets": {"prefill": 4},
    "failure": {"readyPods": 3, "troubledPods": 1},
    "conditions": [{"type": "Available", "status": "False", "lastTransitionTime": "2026-01-02T03:04:05Z"}],
    "kept": [["Secret", "keys"]],
    "history": [ENTRY],
}


def stored(state, version="1"):
    return {"metadata": {"name": "llm-lws-state"}, "data": {"format": version, "state": state}}


def test_format_1_opens_whole():
    record = decode(stored(json.dumps(FORMAT_1)))
    assert (record.steps_passed, list(record.sizes)) == (2, ["ffffffff", "0a1b2c3d"])
    assert json.loads(encode(record)["state"]) == FORMAT_1


GATES = {
    "thawed": {"prefill": 5},
    "trial": {"revision": "0a1b2c3d", "baseline": "ffffffff"},
    "tallies": [
        {
            "stop": "25%",
            "check": "smoke",
            "digest": "12ab",
            "passes": 2,
            "failures": 1,
            "exhausted": True,
            "grade": "failed",
            "detail": "it answered 500",
            "at": 1767323045.5,
        }
    ],
    "groupFailures": [
        {"group": "llm-0-decode-1", "count": 3, "cause": "OOMKilled", "at": 1.5, "available": 2}
    ],
    "rejection": {
        "revision": "0a1b2c3d",
        "digest": "34cd",
        "cause": "aborted",
        "time": "then",
        "settled": True,
    },
    "history": [{**ENTRY, "cause": "aborted"}],
}


@pytest.mark.parametrize("later", [{}, {"weight": 2}])
def test_the_fields_of_the_gates_open_whole(later):
    parts = {name: {**GATES[name], **later} for name in ("trial", "rejection")}
    lists = {name: [{**GATES[name][0], **later}] for name in ("tallies", "groupFailures")}
    state = {**FORMAT_1, **GATES, **parts, **lists}
    record = decode(stored(json.dumps(state)))
    assert (record.unknown, record.rejection.unknown, record.check_results[0].unknown) == ({}, later, later)
    assert (record.analysis.unknown, record.failures[0].unknown) == (later, later)
    assert json.loads(encode(record)["state"]) == state


@pytest.mark.parametrize(
    "state", ["{", "[]", '{"sizes": {"a": 1}}', '{"history": [{}]}', '{"generation": "x"}']
)
def test_a_damaged_record_counts_as_lost(state):
    assert decode(stored(state)) == Record()


@pytest.mark.parametrize(
    ("message", "reason"),
    [("blocked: no move keeps the budgets", StatusReason.BLOCKED), ("rolling out", StatusReason.IN_PROGRESS)],
)
def test_a_record_that_says_blocked_only_in_its_message(message, reason):
    record = decode(stored(json.dumps({**FORMAT_1, "phase": "Progressing", "message": message})))
    assert summarise(snapshot(), record).verdict.reason is reason


def test_a_later_format_is_refused():
    with pytest.raises(ClusterError, match="upgrade kubectl-lws"):
        decode(stored("{}", "2"))


def test_the_history_is_bounded_in_length_and_in_size():
    def numbers(entry):
        record = Record(history=tuple(HistoryEntry(**{**entry, "number": number}) for number in range(1, 21)))
        return [entry.number for entry in decode({"data": encode(record)}).history]

    assert numbers(ENTRY) == list(range(11, 21))
    assert numbers({**ENTRY, "manifests": [pair(image="x" * 200_000)]}) == [19, 20]


def test_blocked_no_longer_depends_on_the_wording():
    assert decode({"data": encode(Record(message="no move is left", blocked=True))}).blocked


LATER = {
    **FORMAT_1,
    "rejected": {"revision": "0a1b2c3d", "checks": [{"name": "smoke"}]},
    "failure": {**FORMAT_1["failure"], "exitCodes": [137]},
    "conditions": [{**FORMAT_1["conditions"][0], "severity": 2}, {"type": "Degraded", "status": "True"}],
    "history": [{**ENTRY, "revision": version("a").revision, "checks": {"50%": ["smoke"]}}],
}


def test_what_a_later_release_added_is_written_back():
    later = {**LATER, "phase": "RollingBack"}
    data = {**stored(json.dumps(later))["data"], "notes": "theirs"}
    written = encode(decode({"data": data}), data)
    assert {**written, "state": json.loads(written["state"])} == {**data, "state": later}


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: edits.steer(record, edits.Steering.PROMOTE, 0),
        lambda record: applied(version("a", 5), record),
        lambda record: completed(version("a"), completed(version("b"), record)),
        lambda record: edits.keep_configs(record, ()),
        lambda record: edits.set_conditions(
            record, (Condition(type="Available", status="True", since="now"),), seen=record.conditions
        ),
    ],
)
def test_it_outlasts_every_edit(edit):
    state = json.loads(encode(edit(decode(stored(json.dumps(LATER)))))["state"])
    assert state["rejected"] == LATER["rejected"]
    assert state["history"][-1]["checks"] == {"50%": ["smoke"]}
    assert (state["conditions"][0]["severity"], state["conditions"][1]) == (2, LATER["conditions"][1])


def chinese(kilobytes, seed):
    """Random, so that it does not compress well."""
    return "".join(map(chr, random.Random(seed).choices(range(0x4E00, 0x9FA5), k=kilobytes * 1000 // 3)))


def release(first, second):
    """The record while a second set is rolled out, each with that text."""
    a, b = (
        version(image, each={"container": {"args": [text]}}) for image, text in (("a", first), ("b", second))
    )
    return applied(b, completed(a))


@pytest.mark.parametrize(
    ("kilobytes", "seeds", "plain_entries"),
    [(300, (1, 2), 2), (600, (1, 1), 1), (550, (1, 2), 0), (1040, (1, 1), 0)],
)
def test_a_large_set_keeps_its_stable_revision(kilobytes, seeds, plain_entries):
    # Each of the two roles has half of it.
    record = release(*(chinese(kilobytes // 2, seed) for seed in seeds))
    data = encode(record)
    assert has_room(record, None)
    assert decode({"data": data}) == record
    assert sum(len(value.encode()) for value in data.values()) < 2**20
    assert len(json.loads(data["state"])["history"]) >= plain_entries


def test_the_compressed_history_is_stale_once_an_earlier_release_has_applied_another_set():
    data = encode(release(chinese(300, 1), chinese(300, 1)))
    state = json.loads(data["state"])
    assert len(decode({"data": data}).history) == 2
    later = json.dumps({**state, "generation": state["generation"] + 1})
    assert len(decode({"data": {**data, "state": later}}).history) == 1


def test_the_other_keys_count_towards_the_size():
    record = release(chinese(200, 1), chinese(200, 2))
    assert has_room(record, None)
    assert not has_room(record, {"notes": "x" * 800_000})
    assert len(decode({"data": encode(record, {"notes": "x" * 800_000})}).history) == 1


def test_a_message_with_half_a_character_is_stored():
    record = replace(completed(version("a")), message="\ud83d")
    assert decode({"data": encode(record)}) == record
