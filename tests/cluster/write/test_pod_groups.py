import pytest

from tests.cluster.client import until
from tests.cluster.judge import label
from tests.support import both_strategies, names, pair, text

JOINS = {
    "volcano": ("annotations", "scheduling.k8s.io/group-name"),
    "coscheduling": ("labels", "scheduling.x-k8s.io/pod-group"),
}


class GangWatch:
    """Compares resourceVersions, which one etcd orders across kinds."""

    def __init__(self, lab, gang):
        self.lab, self.gang, self.events, self.pod_ends = lab, gang, [], {}
        api = "scheduling.volcano.sh/v1beta1" if gang == "volcano" else "scheduling.x-k8s.io/v1alpha1"
        self.path = f"/apis/{api}/namespaces/{lab.namespace}/podgroups"
        lab.client.watch(self.path, lambda kind, obj: self.events.append((kind, obj)), lab.judge.closed)
        lab.client.watch(lab.path("pods"), self._on_pod, lab.judge.closed)

    def _on_pod(self, kind, pod):
        if kind == "DELETED":
            self.pod_ends[pod["metadata"]["uid"]] = int(pod["metadata"]["resourceVersion"])

    def check(self):
        """Every pod named its own group's PodGroup, which was there before it and outlived it."""
        self.lab.judge.catch_up()
        gone = set(self.lab.judge.created) - set(self.lab.judge.pods)
        until(lambda: gone <= set(self.pod_ends))
        field, key = JOINS[self.gang]
        assert self.lab.judge.created
        for uid, pod in self.lab.judge.created.items():
            name = pod["metadata"][field][key]
            stem = pod["metadata"]["labels"]["kubectl-lws/gang-key"]
            assert name == f"{label(pod, 'name')}-{label(pod, 'group-index')}-{stem}"
            start, end = int(pod["metadata"]["resourceVersion"]), self.pod_ends.get(uid, float("inf"))
            own = [
                (kind, int(obj["metadata"]["resourceVersion"]), obj)
                for kind, obj in self.events
                if obj["metadata"]["name"] == name
            ]
            kind, _, group = [event for event in own if event[1] < start][-1]
            assert kind != "DELETED"
            assert (
                str(group["spec"]["minMember"])
                == pod["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/size"]
            )
            assert not [version for kind, version, _ in own if kind == "DELETED" and start < version < end]


@pytest.mark.usefixtures("gang_policy")
@pytest.mark.parametrize(
    ("gang", "strategy"),
    [("volcano", "partition"), ("coscheduling", "partition"), ("volcano", "side-by-side")],
)
@pytest.mark.long("volcano-side-by-side")
def test_every_pod_joins_its_group_through_scaling_surge_and_a_size_change(lab, gang, strategy):
    """grove#837"""
    watch = GangWatch(lab, gang)
    for sizes, image, size, surge in (
        ((1, 1), "a", 2, 1),
        ((2, 1), "a", 2, 1),
        ((2, 1), "b", 2, 0),
        ((2, 1), "b", 3, 1),
    ):
        last = pair(*sizes, image, size, gang=gang, strategy=strategy, max_surge=surge)
        lab.apply(last)
    watch.check()
    assert sorted(names(lab.client.must("GET", watch.path)["items"])) == sorted(
        name for name in names(lab.render(last)) if name.count("-") > 2 + (strategy != "partition")
    )
    assert lab.lws("diff", "--live", "-f", lab.file(last))[:2] == (0, "")


@pytest.mark.usefixtures("gang_policy")
@both_strategies
@pytest.mark.long("partition")
def test_old_gangs_outlive_a_pin_and_grow_with_it(lab, strategy):
    watch = GangWatch(lab, "volcano")
    lab.apply(pair(2, 2, "a", 2, gang="volcano", strategy=strategy))
    for replicas, pin in ((2, 1), (4, 3)):
        pinned = pair(replicas, replicas, "b", 3, gang="volcano", strategy=strategy, partition=pin)
        lab.apply(pinned)
        assert lab.lws("diff", "--live", "-f", lab.file(pinned))[:2] == (0, "")
    watch.check()
    lab.apply(pair(2, 2, "c", 3, strategy=strategy))
    assert lab.items("podgroups") == []


def test_without_the_policy_nothing_is_written_and_status_names_loose_pods(lab):
    proxy = lab.proxy()
    lab.start(pair(gang="volcano"), kubeconfig=proxy.kubeconfig).result().refused(
        "install gang-policy", code=1
    )
    assert proxy.writes() == []
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(pair(1, 1, gang="volcano"))))
    lab.judge.await_groups("model:a", prefill=1, decode=1)
    assert "llm-0-decode-0 and llm-0-prefill-0 joined no PodGroup" in lab.lws("status", "llm").out


@pytest.mark.usefixtures("gang_policy")
def test_the_policy_writes_the_scheduling_group_of_the_kubernetes_gang(lab):
    """This cluster has no spec.schedulingGroup, so only its refusal shows what the policy wrote."""
    labels = {"kubectl-lws/gang": "kubernetes", "kubectl-lws/gang-key": "00000"}
    pod = {
        "metadata": {"name": "probe", "labels": labels},
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    }
    status, body = lab.client.call("POST", lab.path("pods") + "?dryRun=All", pod)
    assert status == 500
    assert 'unknown field "spec.schedulingGroup"' in body["message"]
