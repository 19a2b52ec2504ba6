"""The stable revision, and where `undo` goes."""

import json

import pytest

from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.state.codec import decode, encode
from kubectl_lws.cluster.state.history import entry_to_undo
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.errors import InputError
from tests.cluster.snapshots import applied, version

ENDINGS = {"": Phase.COMPLETE, "!": Phase.FAILED, "?": Phase.PINNED, "-": None}

KEY = Key("test", "llm")


def after(story):
    """Each word is an image, perhaps + for more replicas, and an ending. Each record is stored and read."""
    record = None
    for word in story.split():
        image, ending = word.rstrip("+!?-"), ENDINGS[word.lstrip("abcdefghijklmnop+")]
        record = decode({"data": encode(applied(version(image, 2 + word.count("+")), record, ending=ending))})
    return record


def image_of(entry):
    template = entry.set_manifest["spec"]["roles"][0]["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    return template["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("story", "stable", "undo"),
    [
        ("a b", "b", "a"),
        ("a b!", "a", "a"),
        ("a b?", "a", "a"),
        ("a b- c-", "a", "a"),
        ("a b c! b", "b", "a"),
        ("a b a!", "b", "b"),
        ("a b a! c!", "b", "b"),
        # A scale-up that fails, or an unchanged apply during an outage, takes nothing from a completion.
        ("a b b+! c!", "b", "b"),
        ("a b b! c!", "b", "b"),
        ("a b b+!", "b", "a"),
        # An undo that was cut short goes on, and not further back.
        ("a b c! b-", "b", "b"),
        ("a b c! b!", "b", "b"),
        ("a b! c! d! e! f! g! h! i! j! k! l! m!", "a", "a"),
    ],
)
def test_undo_goes_to_what_completed(story, stable, undo):
    record = after(story)
    assert (image_of(record.stable), image_of(entry_to_undo(record, KEY, None))) == (stable, undo)
    assert len(record.history) <= 10


@pytest.mark.parametrize("story", ["a", "a b! a", "a b? a", "a b- a", "a! b!", "a! b"])
def test_undo_never_chooses_a_revision_that_did_not_complete(story):
    with pytest.raises(InputError, match=r"no earlier revision that completed.*--to-revision"):
        entry_to_undo(after(story), KEY, None)


def test_any_revision_can_be_named():
    record = after("a b! a")
    assert (
        image_of(entry_to_undo(record, KEY, "2"))
        == image_of(entry_to_undo(record, KEY, version("b").revision))
        == "b"
    )
    with pytest.raises(InputError, match="no revision 1"):
        entry_to_undo(record, KEY, "1")


def test_a_completion_that_the_first_release_adds_is_the_newer_one():
    """It sets the outcome, and leaves our `completedAs` as it was."""
    state = json.loads(encode(after("a b a!"))["state"])
    state["history"][-1]["outcome"] = "Complete"
    assert image_of(decode({"data": {"state": json.dumps(state)}}).stable) == "a"
