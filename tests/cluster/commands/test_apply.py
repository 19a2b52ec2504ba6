"""`apply` apart from the pacing: what it creates, removes, leaves alone and refuses."""

import base64
import json
import os
import pty
import subprocess

import pytest

from tests.cluster.client import until
from tests.cluster.judge import label
from tests.cluster.plane import Plane
from tests.support import (
    BIN,
    both_strategies,
    config_map,
    environment,
    make_set,
    pair,
    role,
    text,
)


def test_other_objects_go_first_and_several_sets_roll_at_once(lab):
    proxy = lab.proxy()
    lab.node.start = lambda pod: None
    driver = lab.start(
        pair(1, 1, name="one"), pair(1, 1, name="two"), config_map(key="value"), kubeconfig=proxy.kubeconfig
    )
    lab.judge.await_groups("model:a", prefill=2, decode=2)
    assert "/configmaps/settings" in proxy.writes()[0][1]
    lab.node.start = lambda pod: 0
    assert [line.split(":")[0] for line in driver.succeeds().out.splitlines()] == ["one", "two"]
    assert lab.get("configmaps", "settings")["data"] == {"key": "value"}


def test_the_input_may_bring_its_own_namespace(lab):
    name = f"{lab.namespace}-new"
    lab.apply(
        pair(1, 1, namespace=name), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    )
    assert "2/2" in lab.lws("status", "-n", name).out


def test_a_second_apply_writes_to_no_lws(lab):
    lab.given(pair(1, 1))
    proxy = lab.proxy()
    lab.start(pair(1, 1), kubeconfig=proxy.kubeconfig).succeeds()
    assert all("/leases" in path for _, path in proxy.writes())


@both_strategies
@pytest.mark.simulated(but="partition")
def test_scaling_and_slices_restart_nothing(lab, strategy):
    lab.given(pair(2, 1, strategy=strategy))
    first = set(lab.judge.pods)
    lab.apply(pair(3, 1, strategy=strategy, spec={"slices": 2}))
    lab.judge.assert_only("model:a", prefill=6, decode=2)
    lab.apply(pair(2, 1, strategy=strategy))
    lab.judge.catch_up()
    assert set(lab.judge.pods) == first
    lab.assert_rendered(pair(2, 1, strategy=strategy))
    lab.apply(pair(0, 0, strategy=strategy))
    lab.judge.assert_only("model:a")


def test_fields_that_git_removed_go_and_other_tools_metadata_stays(lab):
    extra = {"container": {"env": [{"name": "OLD", "value": "1"}]}, "metadata": {"labels": {"team": "a"}}}
    lab.given(pair(1, 1, each=extra))
    lab.kubectl("annotate", "leaderworkersets", "llm-0-decode", "owner=someone")
    lab.apply(pair(1, 1))
    live = lab.get("leaderworkersets", "llm-0-decode")
    assert "OLD" not in json.dumps(live["spec"])
    assert "team" not in live["metadata"]["labels"]
    assert live["metadata"]["annotations"]["owner"] == "someone"


def test_a_template_edited_by_hand_is_put_back_within_the_budgets(lab):
    lab.given(pair(2, 2))
    patch = [
        {"op": "add", "path": "/spec/leaderWorkerTemplate/workerTemplate/spec/hostname", "value": "edited"}
    ]
    lab.kubectl("patch", "leaderworkersets", "llm-0-decode", "--type=json", "-p", json.dumps(patch))
    until(
        lambda: len(lab.judge.started()) == 2 and lab.judge.now.ready["decode", "model:a"] == 2,
        "the edit to roll",
    )
    lab.judge.start()
    (report,) = lab.lws("diff", "--live", "-f", lab.file(pair(2, 2)), "-o", "json").json()["sets"]
    assert (report["impact"], report["groupsReplaced"]) == ("rollout", 2)
    lab.apply(pair(2, 2))
    assert [label(pod, "role") for pod in lab.judge.started()] == ["decode", "decode"]
    lab.judge.assert_budgets(prefill=(2, 2), decode=(1, 2))


def test_the_driver_takes_over_from_a_plain_apply(lab):
    lab.given(pair(3, 3, "a", max_surge=1))
    lab.node.start = lambda pod: None
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(3, 3, "b", max_surge=1))))
    until(lambda: lab.judge.now.issued["decode", "b"], "LWS to start by itself")
    driver = lab.start(pair(3, 3, "b", max_surge=1))
    driver.says("waiting for new groups")
    lab.node.start = lambda pod: 0
    driver.succeeds()
    lab.judge.assert_budgets(prefill=(2, 4), decode=(2, 4))
    lab.assert_rendered(pair(3, 3, "b", max_surge=1))


def test_a_change_of_partition_alone_is_a_change(lab):
    """rbg#150"""
    lab.given(pair(2, 2))
    changed = lab.lws("diff", "--live", "-f", lab.file(pair(2, 2, partition=1)))
    assert (changed.code, "partition: 0 -> 1" in changed.out) == (1, True)
    lab.apply(pair(2, 2, partition=1))
    lab.assert_rendered(pair(2, 2, partition=1))
    assert not lab.judge.started()


def test_live_diff_sees_no_drift_in_defaults_and_hides_secrets(lab):
    container = {"ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}}
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "router"},
        "spec": {"ports": [{"port": 80}]},
    }

    def objects(token):
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "hub"},
            "stringData": {"token": token},
        }
        return pair(1, 1, each={"container": container}), service, secret

    assert (
        lab.lws("diff", "--live", "-f", lab.file(*objects("first")), "-o", "json").json()["sets"][0]["impact"]
        == "create"
    )
    lab.apply(*objects("first"))
    assert lab.lws("diff", "--live", "-f", lab.file(*objects("first")))[:2] == (0, "")
    changed = lab.lws("diff", "--live", "-f", lab.file(*objects("second")))
    assert (changed.code, "Secret hub" in changed.out) == (1, True)
    assert base64.b64encode(b"second").decode() not in changed.out


def test_the_driver_waits_while_the_status_is_the_old_one(lab):
    """lws#698: the controller cannot write a status, so it never reports the new generation."""
    lab.given(pair(1, 1, "a"))
    rule = {
        "apiGroups": ["leaderworkerset.x-k8s.io"],
        "apiVersions": ["v1"],
        "operations": ["UPDATE"],
        "resources": ["leaderworkersets/status"],
    }
    selector = {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": lab.namespace}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": lab.namespace, "validationActions": ["Deny"]}
    freeze = text(
        {**kind, "kind": "ValidatingAdmissionPolicy", "spec": policy},
        {**kind, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    lab.kubectl("apply", "-f", "-", stdin=freeze)
    until(
        lambda: (
            lab.client.merge(lab.path("leaderworkersets", "llm-0-decode") + "/status?dryRun=All", {})[0]
            == 422
        )
    )
    lab.start(pair(1, 1, "b", progress_deadline="2s")).result().refused("to observe generation", code=1)
    lab.kubectl("delete", "-f", "-", stdin=freeze)
    assert not lab.judge.started()


def test_gated_pods_are_named(lab):
    """kueue#8769"""
    lab.given(pair(1, 1))
    gated = {"pod": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}
    driver = lab.start(pair(1, 1, "b", each=gated))
    lab.judge.await_groups("b", prefill=1, decode=1)
    assert "llm-0-decode-1: is scheduling-gated by kueue.x-k8s.io/admission" in lab.lws("status", "llm").out
    lab.start(pair(1, 1, "b", each=gated, progress_deadline="1s")).result().refused(
        "llm-0-decode-1 is scheduling-gated", code=1
    )
    assert driver.result().code == 1


@pytest.mark.simulated
def test_a_role_outside_lockstep_does_not_restart(lab):
    old, new = (
        make_set(
            role("prefill", 1, image), role("decode", 1, image), role("router", 1), lockstep="prefill,decode"
        )
        for image in "ab"
    )
    lab.given(old)
    lab.apply(new)
    assert {label(pod, "role") for pod in lab.judge.started()} == {"prefill", "decode"}


def test_a_terminal_gets_a_live_tree_and_a_log_gets_lines(lab):
    assert "\x1b" not in lab.apply(pair(1, 1, "a")).err
    main, terminal = pty.openpty()
    command = [BIN / "kubectl-lws", "apply", "-f", lab.file(pair(1, 1, "b"))]
    with subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=environment(KUBECONFIG=lab.kubeconfig, TERM="xterm")
    ) as process:
        os.close(terminal)
        screen = b""
        while b"llm: revision" not in screen:
            screen += os.read(main, 65536)
    os.close(main)
    assert process.returncode == 0
    assert "└─ decode: wants 1" in screen.decode()
    assert b"\x1b[J" in screen


def assert_one_line(result, words):
    result.refused(words, code=1)
    assert len(result.err.splitlines()) == 1


def test_no_permission(lab):
    lab.kubectl("create", "serviceaccount", "reader")
    lab.kubectl("create", "role", "reader", "--verb=*", "--resource=configmaps,leases,leaderworkersets")
    lab.kubectl(
        "create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={lab.namespace}:reader"
    )
    kubeconfig = lab.plane.write_kubeconfig(
        "reader", {"token": lab.plane.token_of(lab.namespace, "reader")}, lab.namespace
    )
    assert_one_line(lab.start(pair(), config_map(), kubeconfig=kubeconfig).result(), "list/watch/delete pods")
    assert lab.items() == lab.items("leases") == lab.items("configmaps") == []


def test_a_missing_crd(lab, tmp_path):
    with Plane(tmp_path, with_lws=False) as bare:
        assert_one_line(
            lab.start(pair(), config_map(), kubeconfig=bare.kubeconfig).result(), "no LeaderWorkerSet CRD"
        )
        assert "settings" not in bare.kubectl("get", "configmaps").out


@pytest.mark.parametrize("obstacle", ["lws", "record", "upstream", "gang API", "other object"])
def test_nothing_is_written_when_something_is_in_the_way(lab, obstacle):
    lws = lab.render(pair(0, 0))[1]
    del lws["metadata"]["labels"]["app.kubernetes.io/managed-by"]
    present, extra, words = {
        "lws": ([lws], [], "LeaderWorkerSet llm-0-decode exists and is not managed"),
        "record": ([config_map("llm-lws-state")], [], "ConfigMap llm-lws-state exists"),
        "upstream": ([pair(0, 0)], [], "upstream controller still runs"),
        "gang API": ([], [pair(name="other", gang="kubernetes")], "scheduling.k8s.io/v1beta1"),
        "other object": ([], [{**config_map("wrong"), "dta": {}}], "ConfigMap wrong"),
    }[obstacle]
    if present:
        lab.kubectl("create", "-f", "-", stdin=text(*present))
    proxy = lab.proxy()
    assert_one_line(lab.start(config_map(), pair(), *extra, kubeconfig=proxy.kubeconfig).result(), words)
    assert proxy.writes() == []


def test_a_role_that_becomes_external_keeps_its_size_through_a_plain_apply(lab):
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(3, 1))))
    lab.apply(pair(None, 1))
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(None, 1))))
    assert lab.get("leaderworkersets", "llm-0-prefill")["spec"]["replicas"] == 3
