"""The lab itself: other tests prove nothing unless its nodes are finite and its faults show."""

from collections import Counter
from datetime import datetime

from tests.cluster.client import until
from tests.cluster.kueue import QUEUED
from tests.support import gpus, pair, text

EIGHT = {"container": gpus(8)}


def create(lab, dset):
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(dset)))


def condition(pod, kind):
    return next((c for c in pod["status"].get("conditions", ()) if c["type"] == kind), {})


def await_pods(lab, **counts):
    """Counts the pods that are Ready, and the others by the scheduler's reason."""

    def states():
        return Counter(
            "Ready"
            if condition(pod, "Ready").get("status") == "True"
            else condition(pod, "PodScheduled").get("reason")
            for pod in lab.items("pods")
        )

    until(lambda: states() == counts, lambda: f"{counts}; there are {states()}")


def test_pods_wait_for_a_node_that_joins_and_lose_one_that_vanishes(lab):
    first, _ = lab.nodes.add(8, 12)
    create(lab, pair(2, 1, each=EIGHT))
    await_pods(lab, Ready=2, Unschedulable=1)
    lab.nodes.add(8)
    await_pods(lab, Ready=3)
    lab.nodes.remove(first)
    await_pods(lab, Ready=2, Unschedulable=1)


def test_faults_show_as_on_a_real_kubelet(lab):
    name = "llm-0-decode-0"

    def seconds_unready():
        ready = condition(lab.get("pods", name), "Ready")
        assert ready["status"] == "False"
        return datetime.now().timestamp() - datetime.fromisoformat(ready["lastTransitionTime"]).timestamp()

    lab.node.start = lambda pod: None
    create(lab, pair(1, 1, size=2, each={"group": {"restartPolicy": "None"}}))
    until(lambda: sum("startTime" in pod["status"] for pod in lab.items("pods")) == 4)
    assert seconds_unready() < 3600
    lab.node.start = lambda pod: 0
    await_pods(lab, Ready=4)
    lab.unready(name, ago=3600)
    assert seconds_unready() >= 3600
    lab.recover(name)
    assert condition(lab.get("pods", name), "Ready")["status"] == "True"
    lab.crash(name, seconds=0.1, restarts=2)
    await_pods(lab, Ready=4)
    assert lab.get("pods", name)["status"]["containerStatuses"][0]["restartCount"] == 2
    before = {pod["metadata"]["uid"] for pod in lab.items("pods")}
    lab.evict(name)
    until(lambda: len({pod["metadata"]["uid"] for pod in lab.items("pods")} - before) == 2)
    await_pods(lab, Ready=4)


def test_volcano_keeps_to_its_queue(lab, volcano):
    lab.nodes.add(8, 8, 8, 8)
    volcano.queue(gpus=16)
    create(lab, pair(1, 1, size=2, each=EIGHT, gang="volcano"))
    await_pods(lab, Ready=2, Unschedulable=2)
    volcano.queue(gpus=None)
    await_pods(lab, Ready=4)


def test_kueue_keeps_to_its_queue(lab, kueue):
    lab.nodes.add(8, 8, 8, 8)
    kueue.queue(gpus=16)
    create(lab, pair(1, 1, size=2, each={**EIGHT, **QUEUED}))
    await_pods(lab, Ready=2, SchedulingGated=2)
    kueue.queue(gpus=32)
    await_pods(lab, Ready=4)
