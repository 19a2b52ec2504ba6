"""Which of a new group's troubles count, on pods as a kubelet and LWS leave them."""

from types import SimpleNamespace

import pytest

from kubectl_lws import keys
from kubectl_lws.cluster.gates.failures import FailureLimit
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import digest_pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.codec import decode, encode
from kubectl_lws.cluster.status.outcome import GroupCounts, Outcome, Reason
from tests.cluster.snapshots import CREATED, NOW, applied, lws, version

OOM = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
STATES = {
    "starting": {},
    "ready": {"ready": True},
    "exited": {"container": {"state": OOM}},
    "restarted": {"container": {"restartCount": 1, "lastState": OOM}},
    "restarted twice": {"container": {"restartCount": 2, "lastState": OOM}},
    "not pulled": {"container": {"state": {"waiting": {"reason": "ErrImagePull"}}}},
    "stopped": {"container": {"state": {"terminated": {"exitCode": 143}}}},
    "evicted": {"conditions": ["DisruptionTarget"]},
    "node lost": {"conditions": ["ContainersReady"]},
    "unscheduled": {"node": ""},
    "given up": {"annotations": {"leaderworkerset.sigs.k8s.io/group-restart-budget-exhausted": "true"}},
}


class Group:
    """One new group of a leader and a worker, watched by the gate."""

    def __init__(self, hashed=False, group=None, **options):
        each = {"spec": {"groupIdentity": "Hash"} if hashed else {}, "group": group}
        self.dset = version("b", 1, 1, size=2, each=each, **options)
        self.live, self.hashed = lws(self.dset, "decode", [], replicas=1), hashed
        self.store = SimpleNamespace(record=applied(self.dset), edit=self._edit)
        self.life, self.departed, self.at, self.failure = 0, [], NOW, None
        self.pulls = SimpleNamespace(is_under_way=lambda pod: False, has_failed_on_its_image=lambda pod: True)
        self.restart_driver()
        self._judge([])

    def _edit(self, edit):
        self.store.record = decode({"data": encode(edit(self.store.record))})

    def restart_driver(self):
        self.gate = FailureLimit(self.dset, self.store, self.pulls)

    def _pod(self, index, state, *, deleted=False):
        state, group = STATES[state], f"key{self.life}" if self.hashed else "0"
        labels = {keys.LWS_NAME: self.live.name, keys.GROUP_INDEX: group, keys.WORKER_INDEX: str(index)}
        metadata = {
            "name": f"pod-{index}",
            "uid": f"{self.life}-{index}",
            "creationTimestamp": CREATED,
            "labels": {**labels, keys.REVISION: self.dset.revision},
            "annotations": state.get("annotations", {}),
            **({"deletionTimestamp": CREATED} if deleted else {}),
        }
        conditions = [{"type": kind, "status": "True"} for kind in state.get("conditions", ())]
        status = {
            "phase": "Pending" if "node" in state else "Running",
            "conditions": [*conditions, {"type": "Ready", "status": str("ready" in state)}],
            "containerStatuses": [{"name": "server", **state.get("container", {})}],
        }
        return digest_pod({"metadata": metadata, "spec": {"containers": []}, "status": status})

    def _judge(self, pods, *, replicas=1, available=0, reason=Reason.STARTING):
        live = LiveLws(
            {**self.live.obj, "spec": {**self.live.spec, "replicas": replicas}}, self.live.leaders, pods
        )
        snapshot = Snapshot(
            namespace="test", name="llm", at=self.at, lws={live.name: live}, departed=self.departed
        )
        counts = GroupCounts(ready_new_groups=available, old_groups=1, pods=2)
        self.failure = self.failure or self.gate.judge(snapshot, Outcome(reason=reason, counts=counts), 0)

    def goes(self, *states, leader=None, after=1, **circumstances):
        """The worker goes through `states`, one in each pass."""
        for state in states:
            self.at += after
            own = leader or ("ready" if state == "ready" else "starting")
            self._judge([self._pod(0, own), self._pod(1, state)], **circumstances)
        return self

    def is_recreated(self, last="stopped", **circumstances):
        """So fast that no pass sees its pods terminate."""
        self.departed += [self._pod(0, "stopped", deleted=True), self._pod(1, last, deleted=True)]
        self.life += 1
        self._judge([], **circumstances)
        return self

    @property
    def count(self):
        return sum(each.count for each in self.store.record.failures)


@pytest.mark.parametrize(
    ("states", "last", "count"),
    [
        (["starting"], "restarted", 1),
        ([], "restarted", 1),
        ([], "stopped", 0),
        (["ready"], "restarted", 1),
        (["ready", "starting", "exited", "restarted"], "restarted", 1),
        (["ready"], "stopped", 1),
        (["ready"], "evicted", 0),
        (["ready", "evicted", "restarted"], "restarted", 0),
        (["ready", "node lost"], "evicted", 0),
        (["unscheduled"], "unscheduled", 0),
    ],
)
def test_one_trouble_counts_once_or_not_at_all(states, last, count):
    assert Group().goes(*states).is_recreated(last).goes("starting").count == count


@pytest.mark.parametrize("hashed", [False, True])
def test_a_crash_loop_is_counted_across_pods_and_drivers(hashed):
    group = Group(hashed)
    for number in range(1, 6):
        assert not group.failure
        group.goes("starting", "ready").is_recreated("restarted")
        assert [each.count for each in group.store.record.failures] == [number]
        group.restart_driver()
    assert (
        "failed 5 times (failure-limit), last because server exited with 137 (OOMKilled)"
        in group.failure.message
    )


def test_each_restart_counts_where_lws_leaves_the_group_in_place():
    states = ("starting", "exited", "restarted", "restarted twice", "restarted twice")
    assert Group(group={"restartPolicy": "None"}).goes(*states).count == 2


def test_a_second_crash_before_lws_has_recreated_the_group_is_the_same_failure():
    assert Group().goes("starting", "exited", "restarted twice").is_recreated("restarted twice").count == 1


def test_a_start_after_a_crash_may_take_its_time():
    assert Group().goes("ready", "restarted").goes(*["restarted"] * 9, after=60).count == 1


@pytest.mark.parametrize("states", [["not pulled"], ["ready", "starting"]])
def test_lasting_trouble_counts_at_once_and_then_each_minute(states):
    group = Group().goes(*states)
    assert group.goes(*states[-1:] * 5, after=10).count == 1
    assert group.goes(*states[-1:] * 3, after=60).count == 4
    assert not group.failure
    assert group.goes(states[-1], after=60).failure


def test_a_restarted_driver_does_not_count_the_same_minute_again():
    group = Group().goes("not pulled")
    group.restart_driver()
    assert group.goes("not pulled").count == 1


def test_each_flap_counts():
    assert Group().goes(*["ready", "starting"] * 3).count == 3


@pytest.mark.parametrize("state", ["starting", "unscheduled"])
def test_a_slow_start_and_a_lack_of_room_are_no_failures(state):
    assert Group().goes(*[state] * 9, after=600).count == 0


def test_a_lost_node_is_no_failure_however_long_it_lasts():
    assert Group().goes("ready").goes(*["node lost"] * 9, leader="ready", after=600).count == 0


@pytest.mark.parametrize("hashed", [False, True])
def test_a_group_that_the_driver_withdraws_has_not_failed(hashed):
    assert Group(hashed).goes("starting").is_recreated(replicas=0).count == 0


def test_only_more_available_groups_than_ever_clear_the_count():
    group = Group().goes("ready", available=1).goes("starting").goes("ready", available=1).goes("starting")
    assert group.count == 2
    assert group.goes("ready", available=2).count == 0


def test_with_no_limit_it_only_counts():
    group = Group(failure_limit="none").goes(*["not pulled"] * 9, after=60)
    assert (group.count, group.failure) == (9, None)


def test_nothing_counts_in_a_pause_by_hand():
    assert Group().goes(*["not pulled"] * 9, after=60, reason=Reason.PAUSED_BY_HAND).count == 0


def test_a_group_that_lws_has_given_up_fails_at_once():
    assert "maxGroupRestarts" in Group().goes("starting").goes("starting", leader="given up").failure.message
