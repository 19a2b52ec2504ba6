"""What only a real kubelet shows: probes, restarts, pulls and evictions."""

import signal
import time

from tests.cluster.client import path_of
from tests.e2e.sets import BOUNDS, IMAGE, SERVES, version
from tests.support import both_strategies

MISSING = (IMAGE.rpartition(":")[0] if ":" in IMAGE.rpartition("/")[2] else IMAGE) + ":no-such-tag"


@both_strategies
def test_a_rollout_a_crash_and_its_rollback(namespace, strategy):
    namespace.given(version("a", size=2, strategy=strategy))
    namespace.start(version("b", size=2, strategy=strategy)).succeeds(600)
    namespace.judge.assert_only("b", prefill=2, decode=2)
    namespace.judge.assert_budgets(**BOUNDS)
    namespace.judge.assert_prefill_went_first("a")
    namespace.judge.start()
    crashing = namespace.start(version("c", "sleep 2; exit 3", 2, strategy=strategy, failure_limit=3))
    crashing.result(600).refused("failed 3 times", "server exited with 3", "rolled back to revision", code=1)
    namespace.judge.assert_budgets(**BOUNDS)
    namespace.judge.assert_only("b", prefill=2, decode=2)
    # LWS made a group three times, and perhaps a fourth before the driver took it away.
    assert 3 <= len(namespace.judge.started()) <= 8


def test_a_release_that_dies_while_the_driver_is_suspended_replaces_nothing(namespace):
    options = {"max_surge": 2, "min_ready": "30s", "failure_limit": 3}
    namespace.given(version("a", **{**options, "min_ready": "0s"}))
    driver = namespace.start(version("b", "sleep 2; touch /scratch/ready; sleep 12; exit 1", **options))
    driver.says("waiting for 4 new groups to stay Ready")
    driver.process.send_signal(signal.SIGSTOP)
    time.sleep(35)
    driver.process.send_signal(signal.SIGCONT)
    driver.result(600).refused("rolled back to revision", code=1)
    namespace.judge.assert_budgets(prefill=(2, 4), decode=(2, 4))
    assert not [removal for removal in namespace.judge.removed if namespace.judge.name_of(removal.pod) == "a"]


def test_a_missing_image_is_rolled_back(namespace):
    namespace.given(version("a"))
    release = version("b", image=MISSING, failure_limit=1)
    namespace.start(release).result(600).refused("ImagePullBackOff", "rolled back to revision", code=1)
    namespace.judge.assert_budgets(**BOUNDS)


def test_a_pod_that_outgrows_its_empty_dir_is_rolled_back(namespace):
    namespace.given(version("a"))
    script = f"dd if=/dev/zero of=/scratch/cache bs=1M count=5; {SERVES}"
    release = version("b", script, min_ready="10m", failure_limit=1)
    namespace.start(release).result(600).refused(
        "Usage of EmptyDir volume", "rolled back to revision", code=1
    )
    namespace.judge.assert_budgets(**BOUNDS)


def test_pre_pull_finds_a_bad_tag_before_any_group_goes_and_lets_a_good_one_through(namespace):
    options = {"max_surge": 0, "max_unavailable": 1, "pre_pull": "true", "failure_limit": 1}
    namespace.given(version("a", **options))
    release = namespace.start(version("b", image=MISSING, **options))
    release.result(600).refused("the pre-pull on", "rolled back to revision", code=1)
    assert not namespace.judge.started()
    err = namespace.start(version("c", **options)).succeeds(600).err
    assert ("pulling on" in err, "without pre-pull" in err) == (True, False)
    assert len(namespace.client.must("GET", path_of("pods", namespace.name))["items"]) == 4
