"""Volcano's PodGroups: who carries `minResources`, and what the server may fill in."""

import pytest

from kubectl_lws import keys
from tests.cluster.client import until
from tests.cluster.proxy import is_write
from tests.cluster.room import EIGHT, Room
from tests.support import both_strategies, gpus, make_set, pair, role, text

pytestmark = pytest.mark.usefixtures("gang_policy")


def ganged(image, size=2, **options):
    return pair(2, 2, image, size, each=EIGHT, gang="volcano", **options)


def reserved(lab):
    return {group["metadata"]["name"] for group in lab.items("podgroups") if "minResources" in group["spec"]}


def with_pods(lab):
    pods = (pod["metadata"] for pod in lab.items("pods"))
    return {pod["annotations"][keys.VOLCANO_GROUP] for pod in pods if "deletionTimestamp" not in pod}


def issued(lab):
    """By its LWS's spec alone: the PodGroups of the current template that are to have pods, and for held
    ordinals, those that have them."""
    names, running = set(), with_pods(lab)
    for lws in lab.items():
        spec, name = lws["spec"], lws["metadata"]["name"]
        key = spec["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["labels"][keys.GANG_KEY]
        partition = spec["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"]
        for ordinal in range(spec["replicas"]):
            held = {group for group in running if group.startswith(f"{name}-{ordinal}-")}
            names |= held if ordinal < partition and held else {f"{name}-{ordinal}-{key}"}
    return names


@both_strategies
@pytest.mark.long("side-by-side")
def test_no_write_leaves_an_empty_podgroup_reserved(lab, strategy):
    """A driver that is killed stops between two writes, so this holds after any kill."""
    options = {"strategy": strategy, "max_surge": 1, "max_unavailable": 1}
    lab.apply(ganged("a", **options))
    assert reserved(lab) == with_pods(lab)
    proxy, idle = lab.proxy(), []

    def inspect(method, path):
        if is_write(method, path) and ("podgroups" in path or "leaderworkersets" in path):
            idle.append(reserved(lab) - issued(lab))

    proxy.after = inspect
    for dset in (ganged("b", 3, partition=1, **options), ganged("b", 3, **options)):
        lab.start(dset, kubeconfig=proxy.kubeconfig).succeeds()
        assert reserved(lab) == with_pods(lab)
        assert lab.lws("diff", "--live", "-f", lab.file(dset))[:2] == (0, "")
    assert len(idle) > 10
    assert not any(idle)
    lab.assert_rendered(dset)


def test_what_an_earlier_release_reserved_is_freed(lab):
    dset = ganged("a", max_surge=1)
    lab.apply(dset)
    (spare, *_) = {group["metadata"]["name"] for group in lab.items("podgroups")} - with_pods(lab)
    lab.client.merge(lab.path("podgroups", spare), {"spec": {"minResources": {"cpu": "1"}}})
    assert lab.lws("diff", "--live", "-f", lab.file(dset)).code == 1
    lab.apply(dset)
    assert reserved(lab) == with_pods(lab)


@pytest.fixture
def queue_of_namespace(lab):
    """Does as Volcano's webhook does, and fills in one more field."""
    rule = {
        "apiGroups": ["scheduling.volcano.sh"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["podgroups"],
    }
    patch = (
        '[JSONPatch{op: "add", path: "/spec/priorityClassName", value: "filled"}] + '
        '(object.spec.?queue.orValue("default") == "default" ? '
        '[JSONPatch{op: "add", path: "/spec/queue", value: "team"}] : [])'
    )
    selector = {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
    root, metadata = (
        "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolic",
        {"name": lab.namespace},
    )
    lab.client.must("POST", f"{root}ies", {"metadata": metadata, "spec": spec})
    lab.client.must("POST", f"{root}ybindings", {"metadata": metadata, "spec": {"policyName": lab.namespace}})
    probe = {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": metadata,
        "spec": {"minMember": 1},
    }
    until(lambda: "filled" in str(lab.client.call("POST", lab.path("podgroups") + "?dryRun=All", probe)))


@pytest.mark.usefixtures("queue_of_namespace")
def test_what_a_webhook_filled_in_stays(lab):
    def queued(queue=None, number=8):
        metadata = {"annotations": {keys.VOLCANO_QUEUE: queue} if queue else {}}
        return make_set(role("decode", 1, container=gpus(number), metadata=metadata), gang="volcano")

    for dset, queue in (
        (queued(), "team"),
        (queued(number=4), "team"),
        (queued("own", 4), "own"),
        (queued("default", 4), "team"),
    ):
        lab.apply(dset)
        specs = [group["spec"] for group in lab.items("podgroups")]
        assert {(spec["queue"], spec["priorityClassName"]) for spec in specs} == {(queue, "filled")}
        assert lab.lws("diff", "--live", "-f", lab.file(dset))[:2] == (0, "")


def test_side_by_side_rolls_under_a_queue_limit(lab, volcano):
    options = {"strategy": "side-by-side", "max_surge": 0, "max_unavailable": 1}
    lab.nodes.add(*[8] * 16)
    volcano.queue(gpus=80)
    lab.given(ganged("a", **options))
    lab.apply(ganged("b", **options))
    lab.judge.assert_only("b", prefill=2, decode=2)


def test_old_pods_that_are_terminating_do_not_complete_a_new_gang(lab, volcano):
    """The old worker and the new leader name one PodGroup, and there is a node for the leader."""
    lab.nodes.add(8, 8, 8)
    lab.apply(make_set(role("decode", 1, size=2, **EIGHT), gang="volcano"))
    lab.node.stop = lambda pod: None if pod["metadata"]["labels"][keys.WORKER_INDEX] == "1" else 0
    old = lab.get("pods", "llm-0-decode-0")["metadata"]["uid"]
    lab.evict("llm-0-decode-0")

    def new_leader():
        _, pod = lab.client.call("GET", lab.path("pods", "llm-0-decode-0"))
        return pod["metadata"].get("uid", old) != old and pod["status"].get("conditions") and pod

    leader = until(new_leader, "Volcano's answer")
    assert "nodeName" not in leader["spec"], text(leader["status"])
    assert "1 Releasing" in leader["status"]["conditions"][0]["message"]
    Room(lab).shows("WAITING None 2")
    lab.node.stop = lambda pod: 0
    lab.judge.await_groups("model:a", ready=True, decode=1)
