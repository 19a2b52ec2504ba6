"""A pause ends by a recorded event, whatever the counts of groups. With no cluster."""

import pytest

from kubectl_lws import keys
from kubectl_lws.cluster.driver import actions
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Reason
from tests.cluster.driver.decisions import A, both, decision, settings, writes
from tests.cluster.snapshots import NOW, lws, rolled_out, version

WAITING = Record(steps_passed=1, pause_since=NOW)


def stepped(replicas, steps="50%,pause", **options):
    return version("b", replicas, replicas, steps=steps, **options)


def fleet(new, old, updated, initial=None):
    return both(new, [A] * old + [new] * updated, partition=old, initial=initial or old + updated)


@pytest.mark.parametrize("replicas", [8, 6, 4, 2, 0])
def test_scaling_down_does_not_end_a_pause(replicas):
    new = stepped(replicas)
    decided = decision(new, *fleet(new, 4, 4), record=WAITING)
    assert (writes(decided), decided.outcome.reason) == ([], Reason.PAUSED_AT_STEP)


@pytest.mark.parametrize("pin", [{}, {"partition": "25%"}])
def test_scaling_up_at_a_pause_keeps_the_share_and_the_pause(pin):
    new = stepped(8, max_surge=4, **pin)
    growing = decision(new, *fleet(new, 2, 2), record=WAITING)
    assert settings(growing, actions.Resize) == {"llm-0-prefill": "6/2", "llm-0-decode": "6/2"}
    grown = decision(new, *fleet(new, 2, 4, initial=4), record=WAITING)
    assert (writes(grown), grown.outcome.reason) == ([], Reason.PAUSED_AT_STEP)


def test_a_pause_holds_after_the_last_old_group_has_gone():
    new = stepped(4, "25%,pause")
    assert writes(decision(new, *fleet(new, 0, 1))) == [actions.PassSteps(start=0, end=1)]
    assert decision(new, *fleet(new, 0, 1), record=WAITING).outcome.reason is Reason.PAUSED_AT_STEP


def test_without_a_record_it_waits_at_the_first_pause_again():
    new = stepped(8, "25%,pause,50%,pause")
    assert writes(decision(new, *fleet(new, 4, 4))) == [actions.PassSteps(start=0, end=1)]
    assert writes(decision(new, *fleet(new, 4, 4), record=Record(steps_passed=1))) == [
        actions.StartPause(step=1, at=NOW)
    ]


@pytest.mark.parametrize("steps", ["50%,pause", "75%,pause"])
def test_a_pin_passes_no_step_at_or_beyond_it(steps):
    new = stepped(4, steps, partition="50%", max_surge=2, max_unavailable=0)
    surged = decision(new, *fleet(new, 4, 2, initial=4))
    assert {type(action) for action in writes(surged)} == {actions.Resize}


@pytest.mark.parametrize(("image", "replicas", "noted"), [("a", 2, None), ("b", 0, "0")])
def test_an_added_slice_starts_whole_only_without_a_new_revision(image, replicas, noted):
    decided = decision(version(image, steps="50%,pause", spec={"slices": 2}), *rolled_out(A))
    created = [action.obj for action in decided.actions if isinstance(action, actions.CreateLws)]
    assert [obj["spec"]["replicas"] for obj in created] == [replicas] * 2
    assert {obj["metadata"]["annotations"].get(keys.INITIAL_REPLICAS) for obj in created} == {noted}


def test_an_added_slice_grows_only_to_the_share():
    new = stepped(4, spec={"slices": 2})
    added = [lws(new, role, [], slice_index=1, initial=0) for role in ("prefill", "decode")]
    growing = decision(new, *fleet(new, 2, 2), *added)
    assert settings(growing, actions.Resize).keys() == {"llm-1-prefill", "llm-1-decode"}
    assert {action.change.spec["replicas"] for action in writes(growing)} == {2}
