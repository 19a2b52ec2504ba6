"""`unplaced` on objects shaped as the real controllers and schedulers leave them."""

from dataclasses import replace

import pytest

from kubectl_lws import keys
from kubectl_lws.cluster.observe.evidence import Evidence, digest_events
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import digest_pod
from kubectl_lws.cluster.observe.scheduling import unplaced
from tests.cluster.pod_status import stamp
from tests.cluster.snapshots import NOW, snapshot
from tests.support import gpus

NO_GPU = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu"
FULL = f"{NO_GPU}. no new claims to deallocate, preemption: 0/3 nodes are available: 3 No victims."
WRONG_NODES = "1 node(s) had untolerated taint {a: b}, 2 node(s) didn't match Pod's node affinity/selector"
QUOTA = (
    'create Pod d-0 in StatefulSet d failed error: pods "d-0" is forbidden: exceeded quota: gpus, '
    "requested: requests.nvidia.com/gpu=8, used: requests.nvidia.com/gpu=16, "
    "limited: requests.nvidia.com/gpu=16"
)
DENIED = 'create Pod d-0 in StatefulSet d failed error: admission webhook "x" denied the request'
NOT_READY = "pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable"
COULD_RUN = "Pod test/d-0 can possibly be assigned to n, once minAvailable is satisfied"
CORDONED = "1 node(s) were unschedulable"
NEW_NODE = "Pod should schedule on: nodeclaim/gpu-x7k2p"
OLD_NODE = "Pod should schedule on: nodeclaim/gpu-a1b2c, node/ip-10-0-1-5"
KUEUE_GATES = ("kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology")


def pod(group="0", worker=0, *, size=1, age=60, node=None, refusal=None, gates=(), marks=None, **more):
    """`more` may have `ready`, `terminating`, `reason`, `revision` and `status`."""
    name = f"d-{group}" + (f"-{worker}" if worker else "")
    labels = {
        keys.GROUP_INDEX: group,
        keys.WORKER_INDEX: str(worker),
        keys.REVISION: more.get("revision", "a"),
    }
    metadata = {
        "name": name,
        "uid": f"uid-{name}",
        "creationTimestamp": stamp(NOW - age),
        "labels": labels,
        "annotations": {keys.GROUP_SIZE: str(size), **(marks or {})},
        **({"deletionTimestamp": stamp(NOW)} if more.get("terminating") else {}),
    }
    conditions = [{"type": "Ready", "status": "True"}] if more.get("ready") else []
    if refusal or gates:
        reason = "SchedulingGated" if gates else more.get("reason", "Unschedulable")
        conditions.append(
            {"type": "PodScheduled", "status": "False", "reason": reason, "message": refusal or ""}
        )
    spec = {
        "containers": [],
        "schedulingGates": [{"name": gate} for gate in gates],
        **({"nodeName": node} if node else {}),
    }
    status = {"phase": "Pending", "conditions": conditions, **more.get("status", {})}
    return digest_pod({"metadata": metadata, "spec": spec, "status": status})


def event(kind, name, reason, message="", *, age=10, source="", uid=None):
    return {
        "metadata": {"name": f"{name}.{reason}"},
        "involvedObject": {"kind": kind, "name": name, "uid": uid or f"uid-{name}"},
        "reason": reason,
        "message": message,
        "source": {"component": source},
        "lastTimestamp": stamp(NOW - age),
    }


def look(*pods, replicas=1, size=1, spec=None, events=(), **evidence):
    template = {"size": size, "workerTemplate": {"spec": {"containers": [gpus(8)]}}}
    obj = {
        "metadata": {"name": "d", "uid": "d", "generation": 1, "creationTimestamp": stamp(NOW - 3600)},
        "spec": {"replicas": replicas, "leaderWorkerTemplate": template, **(spec or {})},
    }
    known = Evidence(events=digest_events(list(events)), **evidence)
    return unplaced(replace(snapshot(LiveLws(obj, None, list(pods))), evidence=known), NOW)


def brief(found):
    return [f"{each.group}: {each.state.name} {each.cause and each.cause.name} {each.pods}" for each in found]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"node": "n"}, None),
        ({"status": {"phase": "Running"}}, None),
        ({"age": 6}, None),
        ({"age": 1}, "WAITING None"),
        ({"refusal": FULL}, "REFUSED NODES"),
        ({"refusal": FULL, "status": {"nominatedNodeName": "n"}}, "HELPED NODES"),
        ({"refusal": f"{NO_GPU}, {WRONG_NODES}."}, "REFUSED NODES"),
        ({"refusal": f"0/3 nodes are available: {WRONG_NODES}."}, "STUCK NODES"),
        ({"refusal": f"0/4 nodes are available: {CORDONED}, {WRONG_NODES}."}, "STUCK NODES"),
        ({"refusal": f"{NO_GPU}, {CORDONED}."}, "REFUSED NODES"),
        ({"refusal": "binding rejected", "reason": "SchedulerError"}, "WAITING None"),
        ({"refusal": "Scheduling is blocked", "reason": "SchedulingGated"}, "WAITING None"),
        ({"refusal": '0/3 nodes are available: persistentvolumeclaim "m" not found.'}, "STUCK None"),
        (
            {"refusal": "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."},
            "WAITING None",
        ),
        ({"gates": ["example.com/approval"]}, "STUCK None"),
        ({"gates": ["kueue.x-k8s.io/topology"]}, "WAITING None"),
        ({"gates": KUEUE_GATES}, "STUCK None"),
        ({"gates": ["scheduling.volcano.sh/queue-allocation-gate"]}, "REFUSED QUEUE"),
        ({"node": "n", "terminating": True}, "WAITING None"),
    ],
)
def test_one_pod(fields, expected):
    assert brief(look(pod(**fields))) == ([f"0: {expected} 1"] if expected else [])


def test_only_issued_groups_count_each_at_its_own_size():
    held = [pod("0", size=2, node="n"), pod("0", 1, size=2, node="n")]
    half = [pod("1", size=3, node="n"), pod("1", 1, size=3, refusal=FULL), pod("1", 2, size=3, refusal=FULL)]
    found = look(*held, *half, pod("3", refusal=FULL), replicas=3, size=3)
    assert brief(found) == ["1: REFUSED NODES 2", "2: WAITING None 3"]
    assert found[0].detail == NO_GPU


def test_the_workers_of_an_earlier_leader_do_not_fill_a_group():
    pods = pod(size=2, node="n", revision="b"), pod(worker=1, size=2, node="n", revision="a")
    stale = [event("StatefulSet", "d-0", "FailedCreate", QUOTA)]
    assert brief(look(*pods, size=2, events=stale)) == ["0: WAITING None 1"]


def test_a_detail_is_one_bounded_line():
    (found,) = look(pod(refusal="a\nb " * 1000))
    assert len(found.detail) == 200
    assert "\n" not in found.detail


def test_workers_that_wait_for_their_leader_are_not_missing():
    waits = {"size": 2, "spec": {"startupPolicy": "LeaderReady"}}
    assert look(pod(size=2, node="n"), **waits) == []
    assert brief(look(pod(size=2, node="n", ready=True), **waits)) == ["0: WAITING None 1"]
    assert brief(look(pod(size=2, refusal=FULL), **waits)) == ["0: REFUSED NODES 2"]
    in_gang = pod(size=2, refusal=NO_GPU, marks={keys.VOLCANO_GROUP: "g"})
    assert brief(look(in_gang, **waits)) == ["0: REFUSED NODES 2"]


def test_hash_has_an_entry_for_each_replica():
    hashed = {"spec": {"groupIdentity": "Hash"}}
    events = [event("ReplicaSet", "d-97959c65f", "FailedCreate", QUOTA)]
    found = look(pod("x", node="n"), pod("y", refusal=FULL), replicas=4, events=events, **hashed)
    assert brief(found) == ["y: REFUSED NODES 1", ": REFUSED QUOTA 1", ": REFUSED QUOTA 1"]
    assert found[-1].controller.name == "d-97959c65f"
    assert look(pod("x", node="n"), pod("y", refusal=FULL), replicas=1, **hashed) == []
    of_another = [event("ReplicaSet", "d-2-97959c65f", "FailedCreate", QUOTA)]
    assert brief(look(events=of_another, **hashed)) == [": WAITING None 1"]


@pytest.mark.parametrize(
    ("message", "age", "expected"),
    [
        (QUOTA, 10, "REFUSED QUOTA"),
        # The controller may have run out of Events since.
        (QUOTA, 120, "REFUSED QUOTA"),
        (QUOTA, 7200, "WAITING None"),
        (DENIED, 10, "STUCK None"),
        (DENIED, 120, "WAITING None"),
        ('pods "d-1" is forbidden: failed quota: cpu: must specify limits.cpu for: server', 10, "STUCK None"),
        ('pods "d-1" is forbidden: status unknown for quota: gpus, resources: pods', 10, "WAITING None"),
    ],
)
def test_a_missing_leader_beside_one_made_a_minute_ago(message, age, expected):
    events = [event("StatefulSet", "d", "FailedCreate", message, age=age)]
    assert brief(look(pod(node="n"), replicas=2, events=events)) == [f"1: {expected} 1"]


def test_the_failure_of_an_earlier_leaders_workers_is_not_this_ones():
    events = [event("StatefulSet", "d-0", "FailedCreate", QUOTA, age=30)]
    assert brief(look(pod(size=2, node="n", age=60), size=2, events=events)) == ["0: REFUSED QUOTA 1"]
    assert brief(look(pod(size=2, node="n", age=20), size=2, events=events)) == ["0: WAITING None 1"]


@pytest.mark.parametrize(
    ("history", "state"),
    [
        ([{"reason": "TriggeredScaleUp"}], "HELPED"),
        ([{"reason": "Nominated", "message": NEW_NODE}], "HELPED"),
        ([{"reason": "Nominated", "message": OLD_NODE}], "REFUSED"),
        ([{"reason": "Nominated", "message": "Pod should schedule on: node/ip-10-0-1-5"}], "REFUSED"),
        # The node that was launched for it has registered, and its GPUs are not there yet.
        (
            [
                {"reason": "Nominated", "message": NEW_NODE, "age": 90},
                {"reason": "Nominated", "message": OLD_NODE},
            ],
            "HELPED",
        ),
        ([{"reason": "NotTriggerScaleUp", "age": 20}, {"reason": "TriggeredScaleUp"}], "HELPED"),
        (
            [{"reason": "TriggeredScaleUp", "age": 20}, {"reason": "FailedScheduling", "source": "mine"}],
            "HELPED",
        ),
        ([{"reason": "TriggeredScaleUp", "age": 20}, {"reason": "FailedScaleUp"}], "REFUSED"),
        ([{"reason": "TriggeredScaleUp", "age": 20}, {"reason": "NotTriggerScaleUp"}], "REFUSED"),
        (
            [
                {"reason": "Nominated", "message": NEW_NODE, "age": 20},
                {"reason": "FailedScheduling", "source": "karpenter"},
            ],
            "REFUSED",
        ),
        ([{"reason": "TriggeredScaleUp", "age": 1000}], "REFUSED"),
        ([{"reason": "TriggeredScaleUp", "uid": "an-earlier-pod"}], "REFUSED"),
    ],
)
def test_node_scale_ups(history, state):
    events = [event("Pod", "d-0", **fields) for fields in history]
    assert brief(look(pod(refusal=FULL), events=events)) == [f"0: {state} NODES 1"]


@pytest.mark.parametrize(
    ("age", "said", "expected"),
    [(10, [], True), (40, [], True), (50, [], False), (10, ["NotTriggerScaleUp"], False)],
)
def test_a_node_autoscaler_gets_the_time_that_it_takes_to_answer(age, said, expected):
    [group] = look(pod(refusal=FULL, age=age), events=[event("Pod", "d-0", reason) for reason in said])
    assert group.may_get_nodes == expected


def test_help_for_some_of_its_pods_does_not_place_a_group():
    pods = pod(size=2, refusal=FULL), pod(worker=1, size=2, refusal=FULL)
    events = [event("Pod", "d-0", "TriggeredScaleUp")]
    assert brief(look(*pods, size=2, events=events)) == ["0: REFUSED NODES 2"]


def gang(*messages):
    return [
        pod(
            worker=index,
            size=2,
            refusal=message,
            marks={keys.VOLCANO_GROUP: "g"},
            reason="Schedulable" if message == COULD_RUN else "Unschedulable",
        )
        for index, message in enumerate(messages)
    ]


def queue(limit, state="Open"):
    return {
        "spec": {"capability": {"nvidia.com/gpu": limit}},
        "status": {"state": state, "allocated": {"nvidia.com/gpu": "16"}},
    }


@pytest.mark.parametrize(
    ("phase", "said", "queues", "expected", "words"),
    [
        (
            "Pending",
            "queue resource quota insufficient: insufficient x",
            {},
            "REFUSED QUEUE",
            "queue q is at its limit",
        ),
        ("Pending", "resource in cluster is overused: overused x", {}, "REFUSED NODES", "cluster full"),
        (
            "Inqueue",
            "resource in cluster is overused: overused x",
            {},
            "REFUSED QUEUE",
            "or the cluster is full",
        ),
        ("Inqueue", "", {"q": queue("24")}, "REFUSED QUEUE", "16 of 24 nvidia.com/gpu"),
        ("Inqueue", "", {"q": queue(32)}, "REFUSED NODES", "the cluster is full"),
        ("Pending", "", {"q": queue(32, "Closed")}, "STUCK None", "queue q is Closed"),
    ],
)
def test_a_gang_for_which_volcano_tried_no_node(phase, said, queues, expected, words):
    pod_groups = {"g": {"spec": {"queue": "q"}, "status": {"phase": phase}}}
    events = [event("PodGroup", "g", "Unschedulable", said)]
    found = look(*gang(NOT_READY, NOT_READY), size=2, events=events, pod_groups=pod_groups, queues=queues)
    assert brief(found) == [f"0: {expected} 2"]
    assert words in found[0].detail


@pytest.mark.parametrize(
    ("queues", "expected"), [({"q": queue("24")}, "REFUSED QUEUE"), ({}, "HELPED NODES")]
)
def test_no_new_node_hides_a_queue_that_is_known_to_be_full(queues, expected):
    pod_groups = {"g": {"spec": {"queue": "q"}, "status": {"phase": "Inqueue"}}}
    events = [event("Pod", name, "Nominated", NEW_NODE) for name in ("d-0", "d-0-1")]
    found = look(*gang(NOT_READY, NOT_READY), size=2, events=events, pod_groups=pod_groups, queues=queues)
    assert brief(found) == [f"0: {expected} 2"]


def test_volcanos_other_answers():
    no_node = "0/5 nodes are unavailable: 5 Insufficient nvidia.com/gpu."
    assert brief(look(*gang(COULD_RUN, no_node), size=2)) == ["0: REFUSED NODES 2"]
    summed_up = f"{NOT_READY}. Origin reason is d-0-1: {no_node}"
    assert brief(look(*gang(summed_up, no_node), size=2)) == ["0: REFUSED NODES 2"]
    released = COULD_RUN.replace("once", "once resource is released and")
    assert brief(look(*gang(released, released), size=2)) == ["0: HELPED NODES 2"]
    assert brief(look(*gang(NOT_READY), size=2)) == ["0: WAITING None 2"]


def workload(reserved=None, reason="", message="", *, check=None, active=True):
    conditions = [{"type": "QuotaReserved", "status": reserved, "reason": reason, "message": message}]
    status = {
        "conditions": conditions if reserved else [],
        "admissionChecks": [{"name": "c", "state": check}] if check else [],
    }
    return {"metadata": {"name": "w"}, "spec": {"queueName": "serving", "active": active}, "status": status}


@pytest.mark.parametrize(
    ("age", "found", "expected"),
    [
        (1, workload("False", "WaitingForQuota", "insufficient unused quota"), "REFUSED QUEUE"),
        (1, workload("False", "Pending", "insufficient unused quota"), "REFUSED QUEUE"),
        (60, workload("False", "Pending", "x. Pending the preemption of 1 workload(s)"), "HELPED QUEUE"),
        (60, workload("False", "Misconfigured", "LocalQueue serving doesn't exist"), "STUCK None"),
        (60, workload("True", check="Pending"), "HELPED QUEUE"),
        (60, workload("True", check="Ready"), "WAITING None"),
        (60, workload("False", "Pending", active=False), "STUCK None"),
        (1, workload(), "WAITING None"),
        (60, workload(), "REFUSED QUEUE"),
        (1, None, "WAITING None"),
        (60, None, "STUCK None"),
    ],
)
def test_kueue(age, found, expected):
    gated = pod(age=age, gates=KUEUE_GATES, marks={keys.KUEUE_WORKLOAD: "w"})
    assert brief(look(gated, workloads={"w": found})) == [f"0: {expected} 1"]
    assert brief(look(gated)) == ["0: WAITING None 1"]
