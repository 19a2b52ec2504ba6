"""Where a newly applied set stands in its steps."""

from dataclasses import replace

import pytest

from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.steps import place_in_steps
from tests.cluster.snapshots import NOW, applied, completed, version
from tests.support import make_set, parsed, role

STEPS = "10%,pause,50%,pause"


def at_second_pause(dset):
    return replace(applied(dset, completed(version("a"))), steps_passed=3, pause_since=NOW)


def place(record, dset):
    record = applied(dset, record)
    return record.steps_passed, bool(record.pause_since)


@pytest.mark.parametrize(
    ("steps", "passed", "same_pause"),
    [
        (STEPS, 3, True),
        (f"{STEPS},75%,pause", 3, True),
        ("10%,pause,50%,pause=1h", 3, False),
        ("10%,pause,50%", 3, False),
        ("20%,pause,50%,pause", 2, False),
        ("50%,pause", 0, False),
        ("10%,pause,30%,pause,60%,pause", 2, False),
        ("20%,pause,60%", 0, False),
        ("pause,75%", 0, False),
    ],
)
def test_new_replicas_and_edited_steps(steps, passed, same_pause):
    record = at_second_pause(version("b", steps=STEPS))
    assert place(record, version("b", 6, 6, steps=steps)) == (passed, same_pause)


def test_another_revision_starts_over_and_the_stable_one_takes_no_steps():
    record = at_second_pause(version("b", steps=STEPS))
    assert place(record, version("c", steps=STEPS)) == (0, False)
    assert place(record, version("a", steps=STEPS, strategy="side-by-side")) == (0, False)
    assert place(record, version("a", steps=STEPS)) == (4, False)
    assert place(completed(version("b"), record), version("a", steps=STEPS)) == (0, False)


def test_with_no_group_to_replace_there_are_no_steps():
    record = completed(version("a", 0, 0))
    assert place_in_steps(record, version("b", steps=STEPS), has_old_groups=False).passed == 4


def test_a_role_outside_lockstep_does_not_restart_the_steps():
    def with_router(image):
        roles = role("router", 1, image), role("prefill", 2, "b"), role("decode", 2, "b")
        return parsed(make_set(*roles, lockstep="prefill,decode", steps=STEPS))

    assert place(at_second_pause(with_router("x")), with_router("y")) == (3, True)


def test_a_promote_passes_one_pause_however_the_writes_interleave():
    record = edits.steer(at_second_pause(version("b", steps=f"{STEPS},pause")), edits.Steering.PROMOTE, 0)
    assert edits.steer(record, edits.Steering.PROMOTE, 0) == record
    assert edits.pass_steps(record, start=3, end=5) == record
    assert edits.start_pause(record, step=3, now=NOW) == record
