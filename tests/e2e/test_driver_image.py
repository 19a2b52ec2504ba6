"""The image of argo/Dockerfile as the driver's Deployment, with a read-only root and its own token."""

import os

import pytest

from tests.cluster.client import until
from tests.cluster.pod.tools import Helm
from tests.e2e.sets import BOUNDS, version
from tests.support import text

DRIVER_IMAGE = os.environ.get("E2E_DRIVER_IMAGE")
DRIVER = ("--driver", "deployment", "--image", DRIVER_IMAGE)
NEVER_READY = "sleep 86400 & wait"

pytestmark = pytest.mark.skipif(not DRIVER_IMAGE, reason="needs E2E_DRIVER_IMAGE")


def await_no_fleet(namespace):
    until(lambda: not namespace.run("kubectl", "get", "leaderworkersets,pods", "-o", "name"), seconds=300)


def test_kubectl_rolls_out_and_a_crash_goes_back(namespace):
    def apply(dset):
        rendered = namespace.run("kubectl-lws", "render", "-f", "-", *DRIVER, stdin=text(dset))
        namespace.run("kubectl", "apply", "-f", "-", stdin=rendered)

    for release in "ab":
        namespace.judge.start()
        apply(version(release, pre_pull="true", disruption_budget="true"))
        namespace.run("kubectl", "rollout", "status", "deployment/llm-lws", "--timeout=9m")
        namespace.judge.assert_only(release, prefill=2, decode=2)
    apply(version("c", "sleep 2; exit 3", failure_limit=1))
    events = ("kubectl", "get", "events", "--field-selector=reason=RolloutFailed,involvedObject.kind=Pod")
    until(lambda: "exited with 3" in namespace.run(*events), "the failure's Event", 300)
    until(lambda: "rolled back to" in namespace.run("kubectl", "logs", "deployment/llm-lws"), seconds=300)
    namespace.judge.assert_budgets(**BOUNDS)
    namespace.judge.assert_only("b", prefill=2, decode=2)
    namespace.run("kubectl-lws", "delete", "llm")
    await_no_fleet(namespace)


@pytest.mark.parametrize("major", [3, 4], ids=["helm3", "helm4"])
def test_helm_waits_rolls_back_and_uninstalls(namespace, major):
    helm, wait = Helm(namespace, major), ("--wait", "--timeout=9m")
    helm.apply(version("a"), flags=DRIVER, more=wait)
    namespace.judge.assert_only("a", prefill=2, decode=2)
    namespace.judge.start()
    helm.apply(version("b"), flags=DRIVER, more=wait)
    namespace.judge.assert_only("b", prefill=2, decode=2)
    helm.apply(version("c", NEVER_READY), flags=DRIVER)
    namespace.judge.await_groups("c", prefill=1, decode=1)
    helm.run("rollback", "llm", *wait)
    namespace.judge.assert_budgets(**BOUNDS)
    namespace.judge.assert_only("b", prefill=2, decode=2)
    helm.run("uninstall", "llm")
    await_no_fleet(namespace)
