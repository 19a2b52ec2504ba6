"""Old groups that fail during a rollout."""

import random
import time

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.pod_status import UNREADY, Fault
from tests.cluster.skew import Skew
from tests.support import both_strategies, pair


def leaders(lab, image, role=None):
    pods = (pod for pod in lab.items("pods") if "deletionTimestamp" not in pod["metadata"])
    own = (pod for pod in pods if image_of(pod) == image and role in (None, label(pod, "role")))
    return sorted(pod["metadata"]["name"] for pod in own)


@both_strategies
@pytest.mark.simulated(but="partition")
def test_trouble_with_the_last_old_decode_group_costs_no_prefill_group(lab, strategy):
    lab.given(pair(5, 2, "a", strategy=strategy))
    driver = lab.start(pair(5, 2, "bad", strategy=strategy))
    lab.judge.await_groups("a", prefill=4, decode=1)
    lab.judge.await_groups("bad", prefill=1, decode=1)
    driver.says("waiting for new groups")
    lab.judge.start()
    (last,) = leaders(lab, "a", "decode")

    lab.unready(last)
    driver.says("decode 1/2 updated 0 Ready")
    lab.recover(last)
    lab.judge.await_groups("a", ready=True, prefill=4, decode=1)

    lab.node.start = lambda pod: None
    lab.evict(last)
    until(lambda: lab.judge.started("a"), "the evicted group to be recreated")
    # A driver that starts in the middle of it has only the cluster to go by.
    lab.start(pair(5, 2, "bad", strategy=strategy)).says("waiting for new groups")
    lab.node.start = lambda pod: 0
    lab.judge.await_groups("a", ready=True, prefill=4, decode=1)
    assert lab.judge.removed == []
    assert len(lab.judge.started()) == 1


@both_strategies
@pytest.mark.long("side-by-side")
def test_random_blips_and_evictions(lab, strategy):
    rng, sizes = random.Random(strategy), {"prefill": 5, "decode": 2}
    lab.given(pair(5, 2, "a", strategy=strategy))
    lab.node.start = lambda pod: 0.6 if image_of(pod) == "b" else 0.2
    skew, driver = Skew(lab, "b", **sizes), lab.start(pair(5, 2, "b", strategy=strategy))
    for _ in range(14):
        time.sleep(0.4)
        pods = [
            pod
            for pod in lab.items("pods")
            if image_of(pod) == "a" and pod["status"].get("phase") == "Running"
        ]
        for pod in rng.sample(pods, min(1, len(pods))):
            if rng.random() < 0.7:
                lab.plane.kubelet.inflict(pod, Fault(UNREADY, seconds=rng.uniform(0.3, 1.5)))
            else:
                lab.evict_pod(pod)
    driver.succeeds()
    lab.judge.assert_no_ready_group_removed_beyond("a", sizes, {"prefill": 4, "decode": 1})
    lab.judge.assert_only("b", **sizes)
    skew.assert_lockstep()


@both_strategies
@pytest.mark.parametrize("trouble", ["long down", "never served"])
@pytest.mark.simulated
def test_an_old_revision_that_is_past_hope_is_replaced_at_once(lab, strategy, trouble):
    if trouble == "long down":
        lab.given(pair(4, 2, "a", strategy=strategy))
        for name in leaders(lab, "a", "decode"):
            lab.unready(name, ago=600)
    else:
        lab.node.start = lambda pod: None if label(pod, "role") == "decode" else 0
        lab.start(pair(4, 2, "a", strategy=strategy))
        lab.judge.await_groups("a", ready=True, prefill=4)
    lab.node.start = lambda pod: None
    driver = lab.start(pair(4, 2, "b", strategy=strategy))
    lab.judge.await_groups("b", prefill=4, decode=2)
    lab.node.start = lambda pod: 0
    driver.succeeds()
