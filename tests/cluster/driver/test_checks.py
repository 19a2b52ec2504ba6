"""Where the driver stops for checks and for `min-ready`, with no cluster."""

from dataclasses import replace

import pytest

from kubectl_lws.cluster.driver import actions
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.analysis import add_measurement
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.model.checks.check import Grade, Measurement
from tests.cluster.driver.decisions import A, both, decision, of_type
from tests.cluster.snapshots import NOW, Slot, completed, rolled_out, snapshot, starting, version

CHECKS = """
- name: speed
  count: 2
  failureLimit: 1
  prometheus: {url: 'http://prometheus', query: 'of{revision="$(STABLE_REVISION)"}', max: 1}
- name: smoke
  http: {url: 'http://gateway'}
"""
B = version("b", checks=CHECKS)


def begun(dset, lives=None, record=None, attempt=Attempt.BY_HAND):
    record = record or completed(A)
    return start_of(dset, snapshot(*(rolled_out(A) if lives is None else lives)), record, NOW, attempt)(
        record
    )


def after(record, stop, dset=B, **grades):
    """Each check's measurements, the last of them a minute ago."""
    for check in dset.options.checks:
        for grade in grades.get(check.name, ()):
            at = max([NOW - 90, *(tally.at for tally in record.check_results)]) + 1
            record = add_measurement(record, stop, check, Measurement(Grade(grade), "so it is"), at=at)
    return record


def canary(dset=B, new=None):
    return both(dset, [A, new or dset], partition=1, initial=2)


def measured(decided):
    return [(action.subject.step, action.check.name) for action in of_type(decided, actions.Measure)]


def holds(decided):
    return not of_type(decided, actions.PatchLws | actions.PassSteps | actions.DeleteLeader)


PASSED = {"speed": ["passed", "passed"], "smoke": ["passed"]}


def test_nothing_moves_until_every_check_has_its_passes():
    first = decision(B, *canary(), record=begun(B))
    assert measured(first) == [("first group", "speed"), ("first group", "smoke")]
    subject = first.actions[-1].subject
    assert (subject.revision, subject.stable_revision, holds(first)) == (B.revision, A.revision, True)
    half = after(begun(B), "first group", speed=["passed", "failed"], smoke=["passed"])
    second = decision(B, *canary(), record=half)
    assert (measured(second), holds(second)) == ([("first group", "speed")], True)
    assert not measured(decision(B, *canary(), record=half, now=NOW - 70))
    done = decision(B, *canary(), record=after(half, "first group", speed=["passed"]))
    assert (measured(done), holds(done)) == ([], False)


def test_no_check_runs_before_the_share_is_available():
    assert not measured(decision(B, *canary(new=starting(B)), record=begun(B)))


def test_no_data_is_a_wait_that_the_deadline_counts():
    decided = decision(B, *canary(), record=after(begun(B), "first group", speed=["unknown"] * 9))
    assert decided.outcome.reason is Reason.UNANSWERED
    assert "check speed at first group has no result, as so it is" in decided.outcome.message


def test_a_failure_stands_until_a_person_tries_again():
    record = after(begun(B), "first group", speed=["failed", "failed"], smoke=["passed"])
    failed = edits.set_phase(record, Phase.FAILED, "")
    retried = decision(B, *canary(), record=begun(B, canary(), failed, Attempt.AUTOMATIC))
    assert retried.outcome.reason is Reason.CHECK_FAILED
    assert measured(decision(B, *canary(), record=begun(B, canary(), failed))) == [("first group", "speed")]


def test_a_check_that_was_edited_starts_afresh():
    edited = version("b", checks=CHECKS.replace("max: 1", "max: 0.5"))
    record = begun(edited, canary(), after(begun(B), "first group", **PASSED))
    assert measured(decision(edited, *canary(), record=record)) == [("first group", "speed")]


def test_the_end_has_only_the_checks_that_do_not_compare():
    record = replace(begun(B), steps_passed=1)
    assert measured(decision(B, *rolled_out(B), record=begun(B, rolled_out(B), record))) == [("end", "smoke")]
    passed = decision(B, *rolled_out(B), record=after(record, "end", smoke=["passed"]))
    assert passed.outcome.reason is Reason.COMPLETE


@pytest.mark.parametrize(
    ("dset", "lives", "record"),
    [
        pytest.param(B, [], None, id="creation"),
        pytest.param(version("a", 3, 3, checks=CHECKS), rolled_out(A), completed(A), id="scale-up"),
        pytest.param(version("a", checks=CHECKS), canary(), begun(B), id="return"),
    ],
)
def test_what_runs_no_checks(dset, lives, record):
    assert begun(dset, lives, record).analysis is None


def test_a_pin_is_a_stop_and_a_lower_one_is_another():
    high, low = (version("b", 4, 4, checks=CHECKS, partition=pin) for pin in (3, 2))
    lives = both(high, [A, A, A, high], partition=3)
    record = after(begun(high), "pin 3", high, **PASSED)
    assert decision(high, *lives, record=begun(high)).outcome.reason is not Reason.PINNED
    rest = both(low, [A, A, low, low], partition=2)
    assert {stop for stop, _ in measured(decision(low, *rest, record=begun(low, lives, record)))} == {"pin 2"}


def test_checks_go_on_through_a_pause_and_hold_its_end():
    dset = version("b", checks=CHECKS, steps="50%,pause=10m")
    record = replace(after(begun(dset), "50%", **PASSED), steps_passed=1, pause_since=NOW - 1)
    paused = decision(dset, *canary(dset), record=record)
    assert (paused.outcome.reason, len(measured(paused))) == (Reason.PAUSED_AT_STEP, 2)
    assert not holds(decision(dset, *canary(dset), record=record, now=NOW + 600))
    blind = decision(dset, *canary(dset), record=after(record, "50%", speed=["unknown"]), now=NOW + 600)
    assert (blind.outcome.reason, holds(blind)) == (Reason.UNANSWERED, True)
    assert not measured(decision(dset, *canary(dset, starting(dset)), record=record))


def test_a_comparison_with_a_revision_that_is_gone_is_skipped_aloud():
    newer = version("c", checks=CHECKS)
    lives = both(newer, [B, newer], partition=1, initial=2)
    decided = decision(newer, *lives, record=begun(newer, lives, begun(B)))
    assert measured(decided) == [("first group", "smoke")]
    assert [notice.reason for notice in decided.outcome.notices] == ["CheckSkipped"]


def test_a_new_group_lets_an_old_one_go_only_after_min_ready():
    young = "2026-01-02T03:13:35Z"
    for min_ready, waits in (("1m", True), ("20s", False)):
        dset = version("b", min_ready=min_ready)
        decided = decision(dset, *canary(dset, Slot(dset=dset, since=young)), record=begun(dset))
        assert (decided.outcome.reason is Reason.MIN_READY, holds(decided)) == (waits, waits)
        last = both(dset, [Slot(dset=dset, since=young), dset], partition=0, initial=2)
        assert holds(decision(dset, *last, record=begun(dset))) == waits
