"""`import`, and the first `apply` of what it prints."""

import json
from copy import deepcopy

import pytest

from kubectl_lws.objects import without
from tests.cluster.argocd.background import KEEPERS, becomes, owners, sync
from tests.cluster.argocd.hook import generate, run_hook
from tests.cluster.client import until
from tests.cluster.judge import image_of, label
from tests.cluster.kueue import QUEUED
from tests.cluster.proxy import is_write
from tests.cluster.room import EIGHT, account
from tests.cluster.sets import webhook
from tests.cluster.takeover import (
    ROLES,
    assert_no_pod_is_touched,
    assert_untouched,
    at_rest,
    hand_to_upstream,
    imported,
    make_children,
    plain_fleet,
    the_set,
    uids,
)
from tests.cluster.web import Server
from tests.importing.fleets import deployment, edited, lws_autoscaler, plain
from tests.support import SHARED, both_strategies, hpa, load, names, needs_shared, of_kind, pair, text

BUDGETS = {"max_surge": 1, "max_unavailable": 1}
BOUNDS = {"prefill": (3, 5), "decode": (1, 3)}


def refuses(lab, objects, *words):
    proxy = lab.proxy()
    lab.start(*objects, kubeconfig=proxy.kubeconfig).result().refused(*words, code=1)
    assert not [request for request in proxy.requests if is_write(*request)]


def apply_despite_kills(lab, objects):
    """Each run is killed after its first write, until one has nothing left of the takeover to write."""
    proxy, kills = lab.proxy(), 0

    def kill(method, path):
        if is_write(method, path) and not lab.items("leases"):
            lab.commands[-1].process.kill()

    proxy.after = kill
    while (result := lab.start(*objects, kubeconfig=proxy.kubeconfig).result()).code == -9:
        kills += 1
    assert result.code == 0, result.err
    return kills


@both_strategies
@pytest.mark.long("side-by-side")
def test_plain_lws_are_taken_over_scaled_pinned_gated_aborted_rolled_and_undone(lab, strategy):
    old = lab.file(*plain_fleet(container={"resources": {"limits": {"cpu": "0.5"}}}))
    lab.kubectl("apply", "-f", old)
    before = at_rest(lab)
    source = ("-f", old) if strategy == "partition" else ("-l", "fleet=llm")
    stream = imported(lab, *source, "--name", "llm", *ROLES)

    def version(image=None, **change):
        return edited(stream, image, strategy=strategy, **BUDGETS, **change)

    assert_no_pod_is_touched(lab, old, lab.file(*version()))
    assert_no_pod_is_touched(lab, "--live", "-f", lab.file(*version()))
    assert apply_despite_kills(lab, version()) == 2
    assert_untouched(lab, before)
    assert lab.lws("diff", "--live", "-f", lab.file(*version()))[:2] == (0, "")
    assert [role["readyReplicas"] for role in lab.status()["roleStatuses"]] in ([4, 2], [2, 4])
    lab.apply(*version(replicas={"prefill": 5}))
    assert before < uids(lab)
    lab.apply(*version())
    assert at_rest(lab) == before

    hook = lab.cleanup.enter_context(Server())
    lab.apply(*version("b", partition="50%", checks=webhook(hook.url)))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    assert {json.loads(heard.body)["stableRevision"] for heard in hook.heard} == {""}
    lab.evict("vllm-p-0")
    until(lambda: lab.judge.started("a"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    kept = {pod["metadata"]["uid"] for pod in lab.items("pods") if not label(pod, "revision")}
    lab.judge.start()
    lab.spawn("rollout", "abort", "llm").succeeds()
    lab.judge.assert_only("a", prefill=4, decode=2)
    assert kept & before < uids(lab)

    lab.apply(*version("c"))
    lab.judge.assert_only("c", prefill=4, decode=2)
    assert {pod["metadata"]["labels"]["app"] for pod in lab.items("pods")} == {"prefill", "decode"}
    assert (names(lab.items()) == ["vllm-d", "vllm-p"]) == (strategy == "partition")
    lab.spawn("rollout", "undo", "llm").succeeds()
    lab.judge.assert_only("a", prefill=4, decode=2)
    lab.judge.assert_budgets(**BOUNDS)
    assert names(lab.items()) == ["vllm-d", "vllm-p"]
    lab.spawn("delete", "llm").succeeds()
    assert not lab.items("pods")


def test_a_bad_first_release_on_a_full_cluster_goes_back_to_pods_without_labels(lab):
    lab.nodes.add(*[8] * 6)
    fleet = [plain("prefill", 4, **EIGHT), plain("decode", 2, **EIGHT)]
    lab.kubectl("apply", "-f", lab.file(*fleet))
    before = at_rest(lab)
    stream = imported(lab, "-f", lab.file(*fleet), "--name", "llm")
    assert (
        "none of the imported LWS"
        in lab.lws("diff", "--live", "-n=default", "-f", lab.file(*load(stream))).err
    )
    lab.apply(*load(stream))
    lab.node.pullable = lambda image: image != "bad"
    bad = edited(stream, "bad", on_failure="rollback", failure_limit=1, **BUDGETS)
    lab.start(*bad).result().refused("ImagePullBackOff", "rolled back", code=1)
    lab.judge.assert_only("a", prefill=4, decode=2)
    lab.judge.assert_budgets(**BOUNDS)
    assert len(before & uids(lab)) >= 4


@pytest.mark.parametrize("source", ["file", "selector", "upstream"])
def test_a_fleet_that_kueue_has_admitted_is_taken_over_and_rolled(lab, kueue, source):
    lab.nodes.add(*[8] * 8)
    kueue.queue(gpus=64)
    fleet = [plain(name, 2, **EIGHT, **QUEUED) for name in ("prefill", "decode")]
    old = lab.file(*([pair(2, 2, "a", each={**EIGHT, **QUEUED})] if source == "upstream" else fleet))
    lab.kubectl("apply", "-f", old)
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    before = at_rest(lab)
    sources = {"file": ("-f", old, "--name=llm"), "selector": ("-l", "", "--name=llm"), "upstream": ("llm",)}
    stream = imported(lab, *sources[source])
    assert_no_pod_is_touched(lab, "--live", "-f", lab.file(*load(stream)))
    lab.apply(*load(stream))
    assert_untouched(lab, before)
    lab.apply(*edited(stream, "b"))
    lab.judge.assert_only("b", prefill=2, decode=2)
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))


def test_a_worker_that_outlives_its_leader_is_part_of_a_rollout(lab):
    def keep_old_worker(*finalizers):
        patch = json.dumps({"metadata": {"finalizers": finalizers}})
        lab.kubectl("patch", "statefulset", "vllm-d-0", "--type=merge", "-p", patch)

    def has_new_leader():
        pods = (pod for pod in lab.items("pods") if pod["metadata"]["name"] == "vllm-d-0")
        return any(image_of(pod) == "b" and pod["status"]["phase"] == "Running" for pod in pods)

    lab.kubectl("apply", "-f", lab.file(*plain_fleet()))
    at_rest(lab)
    keep_old_worker("test/slow-collector")
    lab.kubectl("apply", "-f", lab.file(plain_fleet("b")[1]))
    lab.judge.await_groups("b", ready=True, decode=1)
    until(has_new_leader)
    lab.judge.catch_up()
    assert lab.judge.now.ready["decode", "b"] == 1
    lab.lws("import", "-l", "fleet=llm", "--name", "llm").refused("in the middle of a rollout", code=1)

    keep_old_worker()
    lab.judge.await_groups("b", ready=True, decode=2)
    before = at_rest(lab)
    assert len(before) == 8
    lab.apply(*load(imported(lab, "-l", "fleet=llm", "--name", "llm", *ROLES)))
    assert_untouched(lab, before)


def test_plain_lws_that_have_changed_or_are_rolling_are_refused_before_any_write(lab):
    fleet = plain_fleet()
    lab.kubectl("apply", "-f", lab.file(*fleet, lws_autoscaler("vllm-p")))
    at_rest(lab)
    stream = imported(lab, "-f", lab.file(*fleet, lws_autoscaler("vllm-p")), "--name", "llm", *ROLES)
    refuses(lab, edited(stream, "b"), "the set has changed since", "containers[server].image of prefill;")
    ours = ("disaggregatedset.x-k8s.io/name=llm", "app.kubernetes.io/managed-by=kubectl-lws")
    lab.kubectl("label", "leaderworkersets", "vllm-d", *ours)
    refuses(lab, [pair()], "but its pods do not", "kubectl lws import")

    lab.kubectl("scale", "leaderworkerset/vllm-d", "--replicas=3")
    lab.kubectl("scale", "leaderworkerset/vllm-p", "--replicas=3")
    lab.judge.await_groups("a", ready=True, prefill=3, decode=3)
    at_rest(lab)
    refuses(lab, load(stream), "vllm-d has 3 replicas, and the set says 2")
    shown = lab.lws("diff", "--live", "-f", lab.file(*load(stream)), "--fail-on", "forbidden")
    assert (shown.code, "vllm-d has 3 replicas" in shown.out) == (1, True)

    lab.node.start = lambda pod: None
    lab.kubectl("apply", "-f", lab.file(plain_fleet("b")[1]))
    until(lambda: lab.judge.now.issued["decode", "b"] == 1 and lab.judge.now.total("decode") == 2)
    refuses(lab, load(stream), "in the middle of a rollout")
    lab.lws("import", "-l", "fleet=llm", "--name", "llm").refused("in the middle of a rollout", code=1)
    lab.node.start = lambda pod: 0
    lab.judge.await_groups("b", ready=True, decode=2)
    before = at_rest(lab)
    refuses(lab, load(stream), "the pods of vllm-d differ", "import` again")

    lab.apply(*load(imported(lab, "-l", "fleet=llm", "--name", "llm", *ROLES)))
    assert_untouched(lab, before)
    lab.lws("import", "-l", "fleet=llm", "--name", "llm", *ROLES).refused("manages llm already", code=1)


def test_the_upstream_controllers_slices_are_taken_over_and_rolled(lab):
    policy = {"slices": 2, "placementPolicy": {"type": "ExclusiveSlice", "topology": "rack"}}
    dset = pair(2, 1, "a", spec=policy)
    hand_to_upstream(lab, dset)
    lab.judge.await_groups("a", ready=True, prefill=4, decode=2)
    before, proxy = at_rest(lab), lab.proxy()
    stream = imported(lab, "llm", kubeconfig=proxy.kubeconfig)
    assert {method for method, _ in proxy.requests} == {"GET"}
    assert_no_pod_is_touched(lab, lab.file(dset), lab.file(the_set(stream)))
    assert_no_pod_is_touched(lab, "--live", "-f", lab.file(the_set(stream)))
    least = account(lab, the_set(stream), optional=False)
    lab.start(the_set(stream), kubeconfig=least).result().refused("no permission to get and delete", code=1)

    assert apply_despite_kills(lab, load(stream)) == 5
    assert not lab.items("disaggregatedsets")
    assert_untouched(lab, before)
    lab.assert_rendered(*load(stream))
    lab.apply(*edited(stream, slices=3))
    assert before < uids(lab)
    lab.judge.start()
    lab.apply(*edited(stream, "b", slices=3))
    lab.judge.assert_only("b", prefill=6, decode=3)
    lab.judge.assert_budgets(prefill=(3, 6), decode=(3, 6))


def test_the_hook_takes_over_an_external_role_and_its_autoscaler_unless_the_set_has_changed(lab):
    dset = pair(None, 2, "a")
    hand_to_upstream(lab, dset)
    lab.kubectl("create", "-f", lab.file(hpa()))
    lab.judge.await_groups("a", ready=True, prefill=1, decode=2)
    before = at_rest(lab)
    stream = imported(lab, "llm")
    resize = '[{"op": "replace", "path": "/spec/roles/1/spec/replicas", "value": %d}]'
    lab.kubectl("patch", "disaggregatedset", "llm", "--type=json", "-p", resize % 3)
    refuses(lab, load(stream), "the DisaggregatedSet differs in the replicas of decode")
    lab.kubectl("patch", "disaggregatedset", "llm", "--type=json", "-p", resize % 2)
    until(lambda: uids(lab) == before and lab.lws("import", "llm").code == 0)
    lab.judge.start()

    result, later = run_hook(lab, generate(lab, *load(stream)))
    assert result.code == 0, result.err
    lab.kubectl("apply", "-f", "-", stdin=text(*later))
    lab.apply(*load(stream))
    assert not lab.items("disaggregatedsets")
    assert_untouched(lab, before)
    target = lab.get("horizontalpodautoscalers", "llm-prefill")["spec"]["scaleTargetRef"]
    assert (target["kind"], target["name"] in names(lab.items())) == ("LeaderWorkerSet", True)


def test_the_background_driver_writes_nothing_to_a_fleet_that_it_refuses(lab):
    hand_to_upstream(lab, pair(2, 2, "a"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    before = at_rest(lab)
    dset = the_set(imported(lab, "llm"))
    lab.cleanup.callback(lab.node.kill_jobs)
    # With only its own Role, the Job's first snapshot would not have the upstream controller's LWS.
    lab.kubectl("create", "role", "view", "--verb=get,list,watch", "--resource=disaggregatedsets")
    lab.kubectl("create", "rolebinding", "view", "--role=view", f"--serviceaccount={lab.namespace}:llm-lws")

    def metadata():
        return [without(obj["metadata"], "resourceVersion", "managedFields") for obj in lab.items()]

    then, edited = metadata(), deepcopy(dset)
    edited["spec"]["roles"][0]["spec"]["replicas"] = 3
    sync(lab, edited, watcher=False)
    becomes(lab, "Degraded", "import")
    assert metadata() == then

    sync(lab, dset, watcher=False)
    becomes(lab, "Healthy")
    assert not lab.items("disaggregatedsets")
    assert [owners(obj) for obj in lab.items()] == [KEEPERS] * 2
    assert_untouched(lab, before)


@both_strategies
@pytest.mark.long("partition")
def test_the_upstream_controllers_revision_can_be_pinned_and_returned_to(lab, strategy):
    hand_to_upstream(lab, pair(2, 2, "a"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    before, running, stream = at_rest(lab), names(lab.items()), imported(lab, "llm")
    lab.apply(*edited(stream, strategy=strategy))
    lab.apply(*edited(stream, "b", strategy=strategy, partition=1))
    lab.spawn("rollout", "abort", "llm").succeeds()
    assert len(before & uids(lab)) == 2
    lab.apply(*edited(stream, "c", strategy=strategy))
    lab.spawn("rollout", "undo", "llm").succeeds()
    lab.judge.assert_only("a", prefill=2, decode=2)
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    assert names(lab.items()) == running
    assert {label(pod, "revision") for pod in lab.items("pods")} == {running[0].split("-")[2]}


def test_a_rollout_of_the_upstream_controller_is_refused(lab):
    hand_to_upstream(lab, pair(2, 2, "a"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    at_rest(lab)
    stream = imported(lab, "llm")
    lab.node.start = lambda pod: None
    lab.kubectl("apply", "-f", lab.file(pair(2, 2, "b")))
    make_children(lab, pair(2, 2, "b"), "0a1b2c3d")
    until(lambda: len(lab.items()) == 4)
    lab.lws("import", "llm").refused("in the middle of a rollout", code=1)
    refuses(lab, load(stream), "not what was imported")
    lab.kubectl("apply", "-f", lab.file(pair(2, 2, "a")))
    if not lab.plane.manager:
        refuses(lab, load(stream), "in the middle of a rollout: it also has llm-0-0a1b2c3d-decode")


@pytest.mark.usefixtures("real_manager")
def test_the_upstream_controller_can_have_its_fleet_back_until_it_has_rolled(lab):
    """The steps of docs/migration.md."""
    hand_to_upstream(lab, pair(2, 2, "a"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    before = at_rest(lab)
    file = lab.file(the_set(imported(lab, "llm")))
    lab.spawn("apply", "-f", file).succeeds()
    lab.kubectl("apply", "-f", file)
    uid = lab.get("disaggregatedsets", "llm")["metadata"]["uid"]
    owner = {"apiVersion": "disaggregatedset.x-k8s.io/v1", "kind": "DisaggregatedSet", "name": "llm"}
    patch = {"metadata": {"ownerReferences": [{**owner, "uid": uid, "controller": True}]}}
    for name in names(lab.items()):
        lab.kubectl("patch", "leaderworkerset", name, "--type=merge", "-p", json.dumps(patch))
    lab.kubectl("delete", "configmap/llm-lws-state", "lease/llm-lws")
    lab.kubectl("wait", "--for=condition=Available", "disaggregatedset/llm", "--timeout=2m")
    assert_untouched(lab, before)


@needs_shared
@pytest.mark.usefixtures("real_manager")
@pytest.mark.parametrize("source", ["upstream", "plain"])
@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("manifests/valid/*")))
def test_a_public_manifest_is_taken_over_and_rolled(lab, name, source):
    (dset,) = of_kind(load((SHARED / "manifests/valid" / name).read_text()), "DisaggregatedSet")
    if "Hash" in str(dset) and not lab.plane.has_hash:
        pytest.skip("this LWS has no groupIdentity")
    dset["metadata"].pop("namespace", None)
    (dset,) = lab.placed([dset])
    kind = {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet"}
    roles = dset["spec"]["roles"]
    fleet = [
        {**kind, "metadata": {**r.get("metadata", {}), "name": r["name"]}, "spec": r["spec"]} for r in roles
    ]
    old = lab.file(*([dset] if source == "upstream" else fleet))
    lab.kubectl("apply", "-f", old)
    until(
        lambda: (
            len(lab.items()) == len(roles) * (dset["spec"].get("slices", 1) if source == "upstream" else 1)
        )
    )
    before = at_rest(lab)
    stream = imported(
        lab, *([dset["metadata"]["name"]] if source == "upstream" else ["-f", old, "--name=llm"])
    )
    assert_no_pod_is_touched(lab, old, lab.file(*load(stream)))
    assert_no_pod_is_touched(lab, "--live", "-f", lab.file(*load(stream)))
    lab.apply(*load(stream))
    assert_untouched(lab, before)
    assert lab.lws("diff", "--live", "-f", lab.file(*load(stream)))[:2] == (0, "")
    lab.apply(*edited(stream, "next"))
    assert (len(uids(lab)), uids(lab) & before) == (len(before), set())


def test_a_deployment_joins_imported_lws_by_the_steps_that_import_gives(lab):
    prefill = deployment("llm-prefill", 1, pod={"nodeName": "node"})
    prefill["metadata"]["labels"] = {"fleet": "llm"}
    lab.kubectl("apply", "-f", lab.file(prefill, plain_fleet()[1]))
    at_rest(lab)
    flags = ("-l", "fleet=llm", "--name", "llm", "--role", "decode=vllm-d")
    first = lab.lws("import", *flags)
    assert "the Deployment llm-prefill is left out of the set" in first.err
    both = load(imported(lab, *flags, "--role", "prefill=deployment/llm-prefill"))
    refuses(lab, both, "differs from the fleet in the role prefill;")
    lab.apply(*load(first.out))
    lab.apply(*both)
    assert {obj["metadata"]["name"]: obj["status"]["readyReplicas"] for obj in lab.items()} == {
        "llm-0-prefill": 1,
        "vllm-d": 2,
    }
    assert lab.get("deployments", "llm-prefill")["metadata"]["generation"] == 1
