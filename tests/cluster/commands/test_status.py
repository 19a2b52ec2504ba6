import json
import time

import pytest

from tests.cluster.client import until
from tests.cluster.judge import label
from tests.cluster.sets import counts
from tests.cluster.takeover import hand_to_upstream
from tests.support import BIN, execute, load, make_set, pair, role, text


def conditions(status):
    return {c["type"]: (c["status"], c["reason"], c["lastTransitionTime"]) for c in status["conditions"]}


def test_it_sums_over_slices_and_ignores_look_alikes(lab):
    lab.given(pair(2, 1, spec={"slices": 2}))
    lab.kubectl("create", "configmap", "someone")
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "someone",
        "controller": True,
        "uid": lab.get("configmaps", "someone")["metadata"]["uid"],
    }
    owned, unmanaged = lab.render(pair(1, 1, "alike"))
    owned["metadata"].update(name="owned", ownerReferences=[owner])
    unmanaged["metadata"]["name"] = "unmanaged"
    del unmanaged["metadata"]["labels"]["app.kubernetes.io/managed-by"]
    lab.kubectl("create", "-f", "-", stdin=text(owned, unmanaged))
    lab.judge.await_groups("alike", ready=True, prefill=1, decode=1)

    shown = load(lab.lws("status", "llm", "-o", "yaml").out)[0]
    assert (shown["kind"], shown["spec"]["slices"]) == ("DisaggregatedSet", 2)
    assert list(counts(shown["status"]).items()) == [("prefill", [4, 4, 4, 4]), ("decode", [2, 2, 2, 2])]
    assert conditions(shown["status"])["Available"][:2] == ("True", "AllRolesReady")
    assert conditions(shown["status"])["Progressing"][0] == "False"
    tree = lab.lws("status", "llm").out
    assert "└─ slice 1" in tree
    assert "llm-1-prefill-1: Ready" in tree
    assert "owned" not in tree

    lab.apply(pair(2, 1, "b"))
    assert (lab.generations()["owned"], lab.generations()["unmanaged"]) == (1, 1)


@pytest.mark.simulated
def test_a_removed_role_has_no_entry_while_it_drains(lab):
    lab.given(make_set(role("prefill"), role("encode"), role("decode")))
    lab.node.start = lambda pod: None
    lab.start(pair(1, 1))
    until(lambda: len(lab.judge.started()) == 2)
    status = lab.status()
    assert counts(status) == {"prefill": [1, 2, 1, 1], "decode": [1, 2, 1, 1]}
    assert conditions(status)["Progressing"][:2] == ("True", "RolloutInProgress")
    assert "encode: removed" in lab.lws("status", "llm").out


def test_the_transition_time_moves_only_when_the_status_flips(lab):
    lab.given(pair(1, 1))
    first = lab.status()
    time.sleep(1.1)
    lab.apply(pair(1, 1, max_surge=2))
    second = lab.status()
    assert (first["observedGeneration"], second["observedGeneration"]) == (1, 2)
    assert conditions(first) == conditions(second)

    lab.node.start = lambda pod: None
    lab.kubectl("delete", "pod", "--wait=false", "llm-0-decode-0")
    third = conditions(lab.status())
    assert third["Available"][0] == "False"
    assert third["Available"][2] > conditions(first)["Available"][2]
    time.sleep(1.1)
    assert conditions(lab.status()) == third


def test_listing_watching_and_completing(lab):
    assert lab.lws("status") == (0, "", f"No sets in the namespace {lab.namespace}.\n")
    lab.lws("status", "llm").refused("there is no set llm", code=1)
    watch = lab.spawn("status", "llm", "--watch")
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(1, 2))))
    lab.judge.await_groups("model:a", ready=True, prefill=1, decode=2)
    watch.says("llm: Available")
    assert lab.lws("status").out.splitlines()[1].split()[:4] in (
        ["llm", roles, "3/3", "3/3"] for roles in ("prefill,decode", "decode,prefill")
    )
    assert any(
        line.split()[:2] == [lab.namespace, "llm"] for line in lab.lws("status", "-A").out.splitlines()
    )
    assert json.loads(lab.lws("status", "-o", "json").out)["kind"] == "List"
    assert (
        execute("kubectl", "__complete", "lws", "rollout", "pause", "l", KUBECONFIG=lab.kubeconfig).out
        == "llm\n:4\n"
    )
    assert (
        execute(
            BIN / "kubectl_complete-lws", "status", "-n", "kube-system", "", KUBECONFIG=lab.kubeconfig
        ).out
        == ":4\n"
    )


def test_a_set_of_the_upstream_controller_is_reported_and_can_be_moved_in_and_out(lab):
    """The steps of docs/migration.md for a set that cannot be imported."""
    dset = pair(2, 2, "a")
    hand_to_upstream(lab, dset)
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    assert counts(lab.status()) == {"prefill": [2, 2, 2, 2], "decode": [2, 2, 2, 2]}
    assert "upstream controller" in lab.lws("status").out
    lab.start(dset).result().refused("upstream controller still runs", code=1)

    lab.judge.start()
    selector = ("-l", "disaggregatedset.x-k8s.io/name=llm")
    lab.kubectl("delete", "disaggregatedset", "llm", "--cascade=orphan")
    lab.kubectl("label", "leaderworkersets", *selector, "app.kubernetes.io/managed-by=kubectl-lws")
    lab.apply(pair(2, 2, "b"))
    lab.kubectl("delete", "services", *selector)
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.assert_rendered(pair(2, 2, "b"))

    lab.judge.start()
    hand_to_upstream(lab, pair(2, 2, "c"))
    until(lambda: conditions(lab.status())["Available"][0] == "True", "the upstream controller's groups")
    lab.kubectl(
        "delete",
        "leaderworkersets,configmaps,leases",
        "-l",
        "disaggregatedset.x-k8s.io/name=llm,app.kubernetes.io/managed-by=kubectl-lws",
    )
    lab.judge.await_groups("b", prefill=0, decode=0)
    lab.judge.assert_budgets(prefill=(2, 4), decode=(2, 4))
    assert {label(pod, "role") for pod in lab.judge.started("c")} == {"prefill", "decode"}


def test_an_edit_by_hand_and_a_deleted_role_are_shown_as_such(lab):
    lab.given(pair(1, 1, "a"))
    image = {"op": "replace", "path": "/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image"}
    patch = json.dumps([{**image, "value": "hotfix"}])
    lab.kubectl("patch", "leaderworkersets", "llm-0-decode", "--type=json", "-p", patch)
    status = until(lambda: conditions(found := lab.status())["Available"][0] == "True" and found)
    assert status["drift"] == ["the template of llm-0-decode was edited to run hotfix"]
    assert "updated" not in status["conditions"][0]["message"]
    assert ",Drifted " in lab.lws("status").out
    lab.apply(pair(1, 1, "a"))
    lab.scale("llm-0-prefill", 2)
    lab.delete("leaderworkersets", "llm-0-decode")
    until(lambda: "Degraded,Outage,Drifted" in lab.lws("status").out)
    assert lab.status()["drift"] == ["llm-0-prefill was scaled from 1 to 2"]


def test_sets_in_several_namespaces_are_named_with_them(lab):
    other = f"{lab.namespace}-other"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}}
    sets = text(namespace, pair(0, 0), pair(0, 0, namespace=other))
    (file := lab.folder / "two.yaml").write_text(sets)
    lab.cleanup.callback(lab.lws, "delete", "llm", "-n", other)
    for flags in (("--dry-run",), ()):
        result = lab.lws("apply", "-f", file, *flags)
        assert [line.partition(": ")[0] for line in result.out.splitlines() if "llm: " in line] == [
            f"{lab.namespace}/llm",
            f"{other}/llm",
        ]
    assert f" {other}/llm: " in result.err
