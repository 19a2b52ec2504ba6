"""`rollout abort`, `retry`, `restart` and `status`, as a person and a pipeline use them."""

import json

import pytest

from tests.cluster.argocd.hook import generate, run_hook, sync
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.cluster.proxy import is_write
from tests.cluster.room import EIGHT
from tests.cluster.sets import BOUNDS, version, webhook
from tests.cluster.web import Server
from tests.support import both_strategies, load, revision_of


def test_an_abort_is_heard_during_a_slow_check_and_a_retry_goes_on(lab):
    hook = lab.cleanup.enter_context(Server(lambda heard: hook.closed.wait()))
    lab.given(version("a"))
    lab.lws("rollout", "abort", "llm").refused("no rollout to abort", "rollout undo", code=1)
    new = version("b", checks=webhook(hook.url))
    driver = lab.start(new)
    until(lambda: hook.heard)
    pipeline = lab.spawn("rollout", "status", "llm")
    pipeline.says("check hook at first group is running")
    assert "rolled back to revision" in lab.spawn("rollout", "abort", "llm").succeeds().out
    lab.judge.assert_only("a", prefill=4, decode=2)
    for command in (driver, pipeline):
        command.result().refused("it was aborted", code=1)
    hook.answer = lambda heard: (200, "")
    pipeline = lab.spawn("rollout", "status", "llm", "--revision", revision_of(*lab.placed([version("c")])))
    lab.spawn("rollout", "retry", "llm").succeeds()
    lab.judge.assert_only("b", prefill=4, decode=2)
    assert "is rolled out" in lab.lws("rollout", "status", "llm", "--timeout=1m").out
    lab.apply(version("c"))
    pipeline.succeeds()
    lab.judge.assert_budgets(**BOUNDS)


@both_strategies
@pytest.mark.long("side-by-side")
def test_a_rollback_fits_a_full_cluster_and_survives_kills(lab, strategy):
    """The stable revision's own budgets need room that the cluster no longer has."""
    lab.nodes.add(*[8] * 6)
    lab.given(version("a", strategy, each=EIGHT, max_unavailable=0))
    hook = lab.cleanup.enter_context(Server(lambda heard: (500, "no")))
    gates = {"steps": "50%", "checks": webhook(hook.url), "on_failure": "rollback"}
    bad, proxy, kills = version("b", strategy, each=EIGHT, max_surge=0, **gates), lab.proxy(), 0

    def kill(method, path):
        nonlocal left
        # A check whose answer was not yet stored is rightly asked again.
        if is_write(method, path) and "/leases" not in path:
            left -= "it answered 500" in lab.get("configmaps", "llm-lws-state")["data"]["state"]
        if left == 0:
            lab.commands[-1].process.kill()

    proxy.after = kill
    while True:
        left = 2 + 3 * kills if kills < 3 else -1
        result = lab.start(bad, kubeconfig=proxy.kubeconfig).result()
        if result.code != -9:
            break
        kills += 1
    assert kills >= 2
    result.refused("it answered 500", "rolled back", code=1)
    assert len(hook.heard) == 1
    assert len(lab.judge.started("b")) == 3
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only("a", prefill=4, decode=2)


def test_argo_cd_never_starts_a_rejected_revision_again(lab):
    def after_the_first_step(pod):
        """A pull that failed sooner would start the rollback before the step's last group exists."""
        issued = sum(lab.judge.now.issued[role, "bad"] for role in BOUNDS)
        return None if image_of(pod) == "bad" and issued < 3 else 0.1

    sync(lab, version("a"))
    lab.judge.start()
    lab.node.start = after_the_first_step
    bad = generate(lab, version("bad", on_failure="rollback", failure_limit=1))
    for _ in range(2):
        result, _ = run_hook(lab, bad)
        result.refused("was rejected because", "ImagePullBackOff", code=1)
        lab.judge.assert_only("a", prefill=4, decode=2)
    assert len(lab.judge.started("bad")) == 3
    lab.node.start, lab.node.pullable = lambda pod: 0.1, lambda image: True
    lab.kubectl("annotate", "leaderworkersets", "llm-0-decode", "kubectl-lws/request=retry")
    assert run_hook(lab, bad)[0].code == 0
    lab.judge.assert_only("bad", prefill=4, decode=2)
    before = lab.generations()
    assert lab.lws("rollout", "restart", "llm").out.startswith("kubectl-lws/restart: ")
    assert lab.generations() == before
    sync(lab, version("c", partition="50%"))
    lab.lws("rollout", "abort", "llm").refused("revert the commit in git", code=1)


def test_a_restart_prints_what_keeps_the_next_apply_from_restarting_again(lab):
    lab.given(version("a"))
    printed = lab.spawn("rollout", "restart", "llm").succeeds().out.splitlines()[-1]
    assert len(lab.judge.started()) >= 6
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.start()
    [annotation] = load(printed)
    lab.apply(version("a", restart=annotation["kubectl-lws/restart"]))
    assert not lab.judge.started()
    planned = lab.lws("apply", "-f", lab.file(version("a")), "--dry-run", "-o", "json")
    assert json.loads(planned.out)["sets"][0]["startups"]
    assert "and the input does not, which restarts every group" in planned.out


def test_an_outage_is_not_a_rollout(lab):
    lab.given(version("a"))
    for ordinal in range(2):
        lab.unready(f"llm-0-decode-{ordinal}")
    condition = lab.status()["conditions"][0]
    assert (condition["status"], condition["reason"]) == ("False", "Degraded")
    assert condition["message"].startswith("decode has 0 of 2 groups Ready; pod llm-0-decode-0 ")
    lab.lws("rollout", "status", "llm", "--timeout", "1s").refused("timed out after 1s", "0 of 2", code=1)
    lab.kubectl("delete", "leaderworkersets", "--all")
    assert (
        ": Degraded, Outage\nprefill has lost its LWS and decode has lost its LWS"
        in lab.lws("status", "llm").out
    )
