"""Which old groups and revisions are protected, as time passes."""

from dataclasses import replace

import pytest

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.health import unready_periods
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import Memory
from kubectl_lws.cluster.state.record import Record
from tests.cluster.snapshots import NOW, Slot, applied, broken, completed, lws, snapshot, starting, version

A, B = version("a"), version("b")
ROLLING = applied(B, completed(A))


def down(seconds):
    return Slot(dset=A, ready=False, since=timestamp(NOW - seconds))


def held(decode, new=None):
    """One old and one new group of each role."""
    groups = {"prefill": A, "decode": decode}
    return snapshot(
        *(lws(B, role, [old, new or starting(B)], partition=1, initial=2) for role, old in groups.items())
    )


def decode_member(taken, record=ROLLING, dset=B, later=0):
    return fleet_of(dset, replace(taken, at=NOW + later), record).members[1]


@pytest.mark.parametrize(
    ("group", "later", "protected"),
    [
        (down(3), 0, True),
        (down(3), 296, True),
        (down(3), 297, False),
        (broken(A, "CrashLoopBackOff")._replace(since=timestamp(NOW)), 0, False),
        # These were created ten minutes ago, and have not been Ready yet.
        (broken(A), 0, False),
        (starting(A), 2999, True),
        (starting(A), 3000, False),
    ],
)
def test_an_unready_old_group_comes_free_in_time(group, later, protected):
    assert decode_member(held(group), later=later).groups[-1].protected is protected


def test_it_is_free_at_once_on_the_way_back_to_the_stable_revision():
    assert not decode_member(held(down(3)), applied(B, applied(A, completed(B)))).groups[-1].protected


def test_crashes_count_across_the_pods_that_lws_recreates():
    taken, memory, verdicts = held(down(3)), Memory(), []
    for uid in ("first", "first", "second"):
        decode = taken.lws["llm-0-decode"]
        pods = [decode.pods[0]._replace(uid=uid, restarts=1), decode.pods[1]]
        taken = snapshot(taken.lws["llm-0-prefill"], LiveLws(decode.obj, decode.leaders, pods))
        memory = Memory(unready=unready_periods(taken, memory.unready))
        verdicts.append(decode_member(replace(taken, memory=memory)).groups[-1].protected)
    assert verdicts == [True, True, False]


@pytest.mark.parametrize(
    ("down_before", "later", "new", "protected"),
    [
        pytest.param(299, 3000, starting(B), True, id="the new revision does not serve"),
        pytest.param(300, 0, starting(B), False, id="down for long before the rollout"),
        pytest.param(3, 296, B, True, id="not down for long"),
        pytest.param(3, 297, B, False, id="down for long and replaced"),
    ],
)
def test_the_ready_groups_of_an_incomplete_revision(down_before, later, new, protected):
    assert (A.revision in decode_member(held(down(down_before), new), later=later).protected) is protected


@pytest.mark.parametrize(
    ("record", "protected"), [(Record(), True), (replace(ROLLING, served={A.revision: False}), False)]
)
def test_without_a_record_any_ready_group_shows_that_a_revision_has_served(record, protected):
    assert (A.revision in decode_member(held(down(3)), record).protected) is protected


def test_an_evicted_group_with_no_pod_yet_still_belongs_to_its_revision():
    prefill, decode = held(A).lws.values()
    gone = LiveLws(decode.obj, decode.leaders, decode.pods[1:])
    member = decode_member(snapshot(prefill, gone))
    assert (member.groups[-1].revision, member.groups[-1].protected) == (A.revision, True)
    assert A.revision in member.protected
