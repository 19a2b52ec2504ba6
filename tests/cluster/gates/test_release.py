"""Bad releases on a real control plane, from the first new group to the end of the way back."""

import base64
import json
import re
import time

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.pod_status import OUT_OF_MEMORY, Fault, stamp
from tests.cluster.room import account
from tests.cluster.sets import BOUNDS, version, webhook
from tests.cluster.web import Prometheus, Server, service, vllm_metrics
from tests.support import ROOT, both_strategies, config_map, load, revision_of, text


def guides_checks(url):
    """Those of the guide's example, at a test's pace."""
    example = load((ROOT / "examples/safe-release.yaml").read_text())[0]
    checks = example["metadata"]["annotations"]["kubectl-lws/checks"].replace("1m", "200ms")
    return re.sub("service: .*", f"url: {url}", checks).replace("count: 5", "count: 2")


@both_strategies
@pytest.mark.long("side-by-side")
def test_prometheus_promotes_a_good_release_and_rolls_a_slow_one_back(lab, strategy):
    prometheus = lab.cleanup.enter_context(Prometheus(lab.folder, lambda: vllm_metrics(lab)))
    gates = {"checks": guides_checks(prometheus.url), "on_failure": "rollback"}
    lab.given(version("a", strategy, **gates))
    good = lab.apply(version("b", strategy, **gates))
    assert "check first-token at first group passed: 1 is within max 1.2" in good.err
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.start()
    slow = lab.start(version("slow", strategy, **gates)).result()
    cause = "check first-token at first group failed: 8 is above max 1.2"
    slow.refused(cause, f"rolled back to revision {revision_of(*lab.placed([version('b')]))}", code=1)
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only("b", prefill=4, decode=2)
    assert len(lab.judge.started("slow")) == 2
    assert len(lab.judge.started("b")) <= 2
    assert {"CheckFailed", "RolloutFailed", "RollbackComplete"} <= lab.event_reasons()
    for obj in lab.items():
        assert obj["metadata"]["annotations"]["kubectl-lws/phase"] == "Failed"
        assert cause in obj["metadata"]["annotations"]["kubectl-lws/message"]
    lab.lws("rollout", "status", "llm").refused(cause, code=1)
    assert cause in lab.lws("rollout", "history", "llm", "-o", "json").json()["history"][-2]["cause"]


def test_a_release_that_dies_after_it_is_ready_stops_at_its_first_groups(lab):
    lab.given(version("a", max_unavailable=0))
    driver = lab.start(version("b", max_unavailable=0, min_ready="10m", failure_limit=2))
    driver.says("waiting for 2 new groups to stay Ready for 10m")
    dead = set()

    def ready_canary():
        pods = (pod for pod in lab.items("pods") if image_of(pod) == "b" and label(pod, "role") == "decode")
        return next(
            (p for p in pods if "running" in str(p["status"]) and p["metadata"]["uid"] not in dead), None
        )

    for failures in (1, 2):
        pod = until(ready_canary)
        dead.add(pod["metadata"]["uid"])
        lab.plane.kubelet.disturb(pod, Fault(OUT_OF_MEMORY))
        # As LWS does. The real one may have been faster.
        options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
        lab.client.call("DELETE", lab.path("pods", pod["metadata"]["name"]), options)
        driver.says(f"llm-0-decode-2 failed {failures} time")
        until(
            lambda: (
                "OOMKilled"
                in lab.get("leaderworkersets", "llm-0-decode")["metadata"]["annotations"][
                    "kubectl-lws/message"
                ]
            )
        )
    driver.result().refused("last because server exited with 137 (OOMKilled)", "The rollout is held", code=1)
    lab.judge.assert_budgets(prefill=(4, 5), decode=(2, 3))
    assert not [removal for removal in lab.judge.removed if image_of(removal.pod) == "a"]
    assert "OOMKilled" in lab.lws("status", "llm").out


def test_a_missing_image_is_named_at_once_and_in_one_line(lab):
    settings = {"each": {"container": {"envFrom": [{"configMapRef": {"name": "settings"}}]}}}
    lab.given(version("a", **settings), config_map(batch="1"))
    applied = lab.lws("rollout", "history", "llm", "-o", "json").json()["history"][0]["time"]
    until(lambda: stamp(time.time()) > applied)
    driver = lab.start(version("bad", **settings), config_map(batch="2"))
    driver.says("has server in ImagePullBackOff: Back-off pulling image")
    driver.says("(and 2 more pods)")
    until(lambda: "PodFailing" in lab.event_reasons())
    until(lambda: all("ImagePullBackOff" in str(obj["metadata"]["annotations"]) for obj in lab.items()))
    assert lab.status()["conditions"][0]["message"].count("ImagePullBackOff: ") == 1
    failed = lab.start(version("bad", progress_deadline="1s", on_failure="rollback", **settings)).result()
    failed.refused("no progress for 1s", "rolled back", code=1)
    lab.judge.assert_only("a", prefill=4, decode=2)
    assert "the ConfigMap settings changed after revision" in failed.err


def test_a_killed_driver_neither_skips_a_gate_nor_repeats_a_passed_one(lab):
    hook = lab.cleanup.enter_context(Server())
    hook.answer = lambda heard: (200, "") if "25%" in heard.body else hook.closed.wait()
    new = version("b", steps="25%,50%", checks=webhook(hook.url))
    lab.given(version("a"))
    for heard in (2, 3):
        driver = lab.start(new)
        until(lambda heard=heard: len(hook.heard) == heard)
        driver.process.kill()
    lab.judge.await_groups("b", prefill=2, decode=1)
    hook.answer = lambda heard: (200, "")
    lab.apply(new)
    assert hook.steps() == ["25%", "50%", "50%", "50%", "end"]
    lab.judge.assert_budgets(**BOUNDS)


def test_a_secret_goes_through_the_proxy_and_nowhere_else(lab):
    secret = "s3cr3t-t0ken"
    gateway = service(lab, "gateway", lambda heard: (500, f"I refuse {heard.headers}"))
    http = {"service": "$(NAMESPACE)/gateway:80", "path": "/v1/$(SET)", "headersFrom": "token"}
    new = version("b", checks=json.dumps([{"name": "smoke", "interval": "200ms", "http": http}]))
    lab.given(version("a"))
    least = account(lab, new, optional=True)
    lab.start(new, kubeconfig=least).result().refused("no permission to get secrets token", code=1)
    lab.kubectl("create", "role", "smoke", "--verb=get", "--resource=secrets", "--resource-name=token")
    lab.kubectl(
        "create", "role", "proxy", "--verb=create", "--resource=services/proxy", "--resource-name=gateway:80"
    )
    for role in ("smoke", "proxy"):
        lab.kubectl("create", "rolebinding", role, f"--role={role}", f"--serviceaccount={lab.namespace}:full")
    user = f"--as=system:serviceaccount:{lab.namespace}:full"
    can = ("auth", "can-i", "create", "services/gateway:80", "--subresource=proxy", user)
    until(lambda: lab.kubectl(*can, check=False).code == 0)
    driver = lab.start(new, kubeconfig=least)
    driver.says("has no result, as the Secret token is not in the namespace")

    def store(**data):
        obj = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}}
        encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
        lab.kubectl("apply", "-f", "-", stdin=text({**obj, "data": encoded}))

    store(Authorization=secret)
    driver.says("the API server keeps this header for itself")
    store(Key=f"{secret}\nsecond line")
    driver.says("a header's value is one line")
    store(Key=f"{secret}\n")
    result = driver.result()
    result.refused("check smoke at first group failed: it answered 500, not 2xx. The", code=1)
    [heard] = gateway.heard
    assert (heard.headers["key"], heard.path.endswith("/v1/llm")) == (secret, True)
    assert "authorization" not in heard.headers
    stored = [lab.items(kind) for kind in ("configmaps", "events", "leaderworkersets", "leases")]
    assert secret not in result.err + str(stored)
    lab.kubectl("delete", "endpoints", "gateway")
    lab.start(new).says("the API server answered 404 in place of the service")


@pytest.mark.parametrize("stable", [False, True], ids=["no-stable", "stable-fails-too"])
def test_with_nowhere_to_go_the_rollout_is_held(lab, stable):
    options = {"on_failure": "rollback", "failure_limit": 1}
    if stable:
        lab.given(version("a", **options))
        lab.node.pullable = lambda image: False
    result = lab.start(version("b-bad", **options)).result()
    result.refused("going back failed too" if stable else "no stable revision", "is held", code=1)
    assert lab.status()["conditions"][0]["reason"] == "RolloutFailed"
    assert result.err.count("going back to revision") == stable


def test_a_replys_headers_come_through_the_proxy(lab):
    service(lab, "gateway", lambda heard: (200, "", {"X-Revision": heard.headers["x-revision"]}))
    header = {"x-revision": "$(REVISION)"}
    http = {"service": "$(NAMESPACE)/gateway:80", "headers": header, "replyHeaders": header}
    lab.given(version("a", prefill=1))
    result = lab.apply(version("b", prefill=1, checks=json.dumps([{"name": "smoke", "http": http}])))
    assert "check smoke at end passed" in result.err
