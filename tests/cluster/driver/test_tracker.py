"""When a refusal is believed."""

from dataclasses import replace

import pytest

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.driver.tracker import updated
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import Memory
from tests.cluster.snapshots import NOW, Slot, lws, snapshot, starting, version

A = version("a")


def stands_after(seconds, decode):
    """Prefill has a group that has been refused all along."""
    prefill = lws(A, "prefill", [starting(A)])
    (pod,) = prefill.pods
    refused = pod.placement._replace(phase="Pending", reason="Unschedulable", message="Insufficient gpu")
    taken = snapshot(LiveLws(prefill.obj, prefill.leaders, [pod._replace(placement=refused)]), decode)
    return updated(updated(Memory(), taken), replace(taken, at=NOW + seconds)).refusals_stand


def ending(seconds):
    return Slot(dset=A, terminating=True, since=timestamp(NOW + seconds))


@pytest.mark.parametrize(
    ("seconds", "decode", "stands"),
    [
        pytest.param(4, lws(A, "decode", [A]), False, id="too soon"),
        pytest.param(5, lws(A, "decode", [A]), True, id="after five seconds"),
        pytest.param(
            60, lws(A, "decode", [A, ending(600)], replicas=1), False, id="a removed group is going"
        ),
        pytest.param(5, lws(A, "decode", [A, ending(-60)], replicas=1), True, id="it is on a lost node"),
        pytest.param(5, lws(A, "decode", [A, ending(600)]), True, id="a group is only restarting"),
    ],
)
def test_a_refusal_stands_once_no_room_is_being_freed(seconds, decode, stands):
    assert stands_after(seconds, decode) is stands
