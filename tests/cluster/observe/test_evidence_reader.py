"""What the real scheduler, quota, Volcano and Kueue say of groups that have no room."""

import time

from kubectl_lws.cluster.observe.evidence import Evidence
from kubectl_lws.cluster.observe.scheduling import unplaced
from kubectl_lws.cluster.observe.unplaced import PlacementState
from tests.cluster.client import until
from tests.cluster.kueue import QUEUED
from tests.cluster.pod_status import stamp
from tests.cluster.room import EIGHT, Room, account, create
from tests.support import make_set, pair, role


def test_a_half_placed_group_is_refused_until_a_node_is_on_its_way(lab):
    dset = make_set(role("decode", 1, size=3, **EIGHT))
    lab.nodes.add(8, 8, 4, 4)
    create(lab, dset)
    room = Room(lab, account(lab, dset, optional=True))
    (group,) = room.shows("REFUSED NODES 1")
    assert (group.lws, group.group) == ("llm-0-decode", "0")
    assert group.detail == "0/4 nodes are available: 4 Insufficient nvidia.com/gpu"
    (pod,) = (pod["metadata"] for pod in lab.items("pods") if "nodeName" not in pod["spec"])
    event = {
        "metadata": {"name": "scale-up"},
        "involvedObject": {"kind": "Pod", **{key: pod[key] for key in ("name", "namespace", "uid")}},
        "reason": "TriggeredScaleUp",
        "source": {"component": "cluster-autoscaler"},
        "lastTimestamp": stamp(time.time()),
    }
    lab.client.must("POST", lab.path("events"), event)
    room.shows("HELPED NODES 1")
    lab.nodes.add(8)
    room.shows()
    assert room.warnings == []


def test_a_quota_is_named_for_leaders_and_workers_and_only_with_the_permission(lab):
    dset = make_set(role("decode", 2, size=2, **EIGHT))
    lab.quota(gpus=8)
    create(lab, dset)
    workers, leader = Room(lab, account(lab, dset, optional=True)).shows("REFUSED QUOTA 1", "REFUSED QUOTA 2")
    assert (workers.controller.name, leader.controller.name) == ("llm-0-decode-0", "llm-0-decode")
    assert leader.detail.startswith("the ResourceQuota gpus is used up (requested: requests.nvidia.com/gpu=8")
    blind = Room(lab, account(lab, dset, optional=False))
    for _ in range(2):
        blind.shows("WAITING None 1", "WAITING None 2")
    assert blind.warnings == [
        "no permission to list events, so a full ResourceQuota and a node scale-up go unnoticed"
    ]


def test_a_pod_that_a_limit_range_refuses_is_stuck(lab):
    limits = [{"type": "Container", "max": {"nvidia.com/gpu": "4"}}]
    lab.client.must(
        "POST", lab.path("limitranges"), {"metadata": {"name": "small"}, "spec": {"limits": limits}}
    )
    create(lab, make_set(role("decode", 1, **EIGHT)))
    (group,) = Room(lab).shows("STUCK None 1")
    assert "maximum nvidia.com/gpu usage per Container is 4" in group.detail


def test_a_loop_reads_events_only_while_a_group_is_unplaced(lab):
    proxy = lab.proxy()
    room = Room(lab, proxy.kubeconfig)

    def states():
        return [each.state for each in unplaced(room.inquiry.follow(room.snapshot()), time.time())]

    def reads():
        return sum("/events" in path for _, path in proxy.requests)

    lab.quota(gpus=16)
    lab.apply(pair(1, 1, each=EIGHT))
    assert (states(), reads()) == ([], 0)
    lab.kubectl("scale", "leaderworkerset", "llm-0-decode", "--replicas=2")
    until(lambda: states() == [PlacementState.REFUSED], "the quota's refusal")
    # Events can be on an etcd of their own, and so be down alone.
    proxy.before = lambda method, path: 503 if "/events" in path else None
    failed_from = reads()
    until(lambda: states() and reads() >= failed_from + 2)
    assert states() == [PlacementState.REFUSED]
    (warning,) = room.warnings
    assert warning.startswith("cannot find out why some groups have no node: GET")
    lab.kubectl("scale", "leaderworkerset", "llm-0-decode", "--replicas=1")
    before = reads()
    assert room.inquiry.follow(room.snapshot()).evidence == Evidence()
    assert reads() == before


def test_volcano_tells_a_queue_from_the_nodes(lab, volcano):
    dset = make_set(role("decode", 2, size=2, **EIGHT), gang="volcano")
    volcano.queue(gpus=24)
    lab.nodes.add(8, 8, 8, 4, 4)
    create(lab, dset)
    admin, hook = Room(lab), Room(lab, account(lab, dset, optional=True))
    (group,) = admin.shows("REFUSED QUEUE 2")
    assert group.detail == "the Volcano queue default is at its limit (16 of 24 nvidia.com/gpu in use)"
    until(lambda: [each.detail for each in hook.unplaced()] == ["the Volcano queue default is at its limit"])
    volcano.queue(gpus=None)
    for room in (admin, hook):
        room.shows("REFUSED NODES 2")
    until(lambda: "Insufficient nvidia.com/gpu" in hook.unplaced()[0].detail)
    lab.nodes.add(8)
    admin.shows()


def test_volcano_on_a_cluster_with_no_gpu_left(lab, volcano):
    lab.nodes.add(8, 8)
    lab.apply(make_set(role("decode", 1, size=2, **EIGHT), gang="volcano", max_surge=1))
    lab.kubectl("scale", "leaderworkerset", "llm-0-decode", "--replicas=2")
    Room(lab).shows("REFUSED NODES 2")


def test_kueue_refuses_and_then_waits_for_a_check(lab, kueue):
    dset = make_set(role("decode", 2, size=2, **EIGHT, **QUEUED))
    lab.nodes.add(8, 8, 8, 8)
    kueue.queue(gpus=16)
    create(lab, dset)
    room = Room(lab, account(lab, dset, optional=True))
    (group,) = room.shows("REFUSED QUEUE 2")
    assert group.detail.startswith("the Kueue queue serving has no room: ")
    kueue.queue(gpus=32, check="provision")
    (group,) = room.shows("HELPED QUEUE 2")
    assert group.detail == "the Kueue queue serving waits for the admission check provision"
    assert room.warnings == []
    blind = Room(lab, account(lab, dset, optional=False))
    blind.shows("REFUSED QUEUE 2")
    assert "a pending admission check looks like a full queue" in "".join(blind.warnings)
