import pytest

from kubectl_lws.cluster.argocd.hook import Hook
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.gates.deadline import Deadline
from kubectl_lws.cluster.gates.gate import FailureReason
from kubectl_lws.cluster.pod.mode import FailedBefore
from kubectl_lws.cluster.status.outcome import GroupCounts, Outcome, Reason
from tests.cluster.snapshots import broken, lws, snapshot, starting, version


def outcome(reason=Reason.STARTING, ready=0):
    return Outcome(reason=reason, counts=GroupCounts(ready_new_groups=ready, old_groups=4, pods=8))


def fails_at(outcomes, mode=Mode):
    """The second at which a deadline of 2.5 s ends a rollout that has one outcome a second."""
    deadline = Deadline(2.5, 0, exempt=mode.exempt_from_deadline)
    return next((now for now, each in enumerate(outcomes) if deadline.judge(snapshot(), each, now)), None)


def test_a_group_that_gets_ready_is_progress_and_one_that_flaps_is_not():
    assert fails_at(outcome(ready=number) for number in range(9)) is None
    assert fails_at(outcome(ready=number % 2) for number in range(9)) == 4


def test_a_move_is_progress_and_another_write_is_not():
    assert fails_at([outcome(Reason.MOVED)] * 9) is None
    assert fails_at([outcome(Reason.WROTE)] * 9) == 3


@pytest.mark.parametrize(
    ("reason", "mode", "second"),
    [
        (Reason.PAUSED_AT_STEP, Mode, None),
        (Reason.PAUSED_AT_STEP, Hook, None),
        (Reason.PAUSED_BY_HAND, Mode, None),
        (Reason.PAUSED_BY_HAND, Hook, 3),
    ],
)
def test_only_a_pause_by_hand_under_the_hook_counts(reason, mode, second):
    assert fails_at([outcome(reason)] * 9, mode) == second


def test_a_retried_sync_fails_at_its_first_wait_unless_something_has_changed():
    dset = version("b")
    failed, pulled = (snapshot(lws(dset, "decode", [state(dset)])) for state in (broken, starting))

    def verdict(now, *reasons):
        gate = FailedBefore(failed.pod_health())
        return [gate.judge(now, outcome(reason), 0) for reason in reasons][-1]

    assert verdict(failed, Reason.WROTE) is None
    assert verdict(failed, Reason.WROTE, Reason.STARTING).reason is FailureReason.FAILED_BEFORE
    assert verdict(failed, Reason.MOVED, Reason.STARTING) is None
    assert verdict(pulled, Reason.STARTING) is None
