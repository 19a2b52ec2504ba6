"""`driver=background` without Argo CD: the test applies what a sync would, and the kubelet runs the Jobs' own
commands with only their ServiceAccount's token."""

import json

import pytest

from tests.cluster.argocd.background import KEEPERS, TRACKING, becomes, owners, sync
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.render.argocd import OPTIONS, annotation
from tests.support import config_map, hpa, names, pair


@pytest.fixture(autouse=True)
def no_watcher_left(lab):
    lab.cleanup.callback(lab.node.kill_jobs)


def act(lab, word):
    patch = {"metadata": {"annotations": {"kubectl-lws/request": word}}}
    lab.client.merge(lab.path("leaderworkersets", names(lab.items())[0]), patch)


@pytest.mark.usefixtures("gang_policy")
def test_old_groups_keep_what_they_need_and_all_goes_with_the_keepers(lab):
    def version(image, **options):
        each = {"container": {"envFrom": [{"configMapRef": {"name": f"settings-{image}"}}]}}
        dset = pair(2, 2, image, each=each, strategy="side-by-side", gang="volcano", **options)
        return dset, config_map(f"settings-{image}", a="b")

    sync(lab, *version("a"), watcher=False)
    becomes(lab, "Healthy")
    sync(lab, *version("b", steps="50%,pause"), watcher=False)
    becomes(lab, "Suspended", "paused")
    fleet = [*lab.items(), *lab.items("podgroups"), *lab.items("leases"), lab.get("configmaps", "settings-a")]
    assert [owners(obj) for obj in fleet] == [KEEPERS] * len(fleet)
    act(lab, "promote")
    becomes(lab, "Healthy", "rolled out")
    lab.judge.assert_only("b", prefill=2, decode=2)
    assert "settings-a" not in names(lab.items("configmaps"))
    assert names(lab.items("jobs")) == ["llm-lws-roll"]

    lab.kubectl("delete", "configmap,serviceaccount,role", "llm-lws")
    until(lambda: [owners(obj) for obj in lab.items()] == [{"RoleBinding"}] * 2, "the garbage collector")
    lab.kubectl("delete", "rolebinding", "llm-lws")
    until(
        lambda: not any(map(lab.items, ("leaderworkersets", "podgroups", "configmaps", "leases"))),
        "all to go",
    )


def test_a_newer_job_takes_over_and_its_watcher_stays(lab):
    def version(image):
        return pair(None, 1, image), hpa(fewest=1, most=2)

    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0.1
    sync(lab, *version("b"))
    becomes(lab, "Progressing", "rolling out")
    sync(lab, *version("a"))
    until(lambda: annotation(lab.get("jobs", "llm-lws-roll"), "kubectl-lws/watched"), "the watcher")
    becomes(lab, "Healthy", "rolled out")
    lab.judge.assert_only("a", prefill=1, decode=1)
    (scaler,), lws = lab.items("horizontalpodautoscalers"), lab.get("leaderworkersets", "llm-0-decode")
    assert (
        annotation(scaler, TRACKING) == f"app:autoscaling/HorizontalPodAutoscaler:{lab.namespace}/llm-prefill"
    )
    assert (
        annotation(lws, TRACKING)
        == f"app:leaderworkerset.x-k8s.io/LeaderWorkerSet:{lab.namespace}/llm-0-decode"
    )
    assert (annotation(lws, OPTIONS), owners(lws)) == ("PruneLast=true", set())

    lab.unready("llm-0-decode-0")
    becomes(lab, "Degraded", "decode")
    lab.recover("llm-0-decode-0")
    becomes(lab, "Healthy")


def test_the_watcher_begins_a_rollout_that_the_cluster_turned_away(lab):
    lab.quota(**{"count/leaderworkersets.leaderworkerset.x-k8s.io": 0})
    lab.node.runs_job = lambda pod: "--argocd-job" in pod["spec"]["containers"][0]["command"]
    sync(lab, pair(1, 1))
    becomes(lab, "Degraded", "exceeded quota")
    lab.kubectl("delete", "resourcequota", "gpus")
    lab.node.runs_job = lambda pod: True
    becomes(lab, "Healthy")
    lab.judge.assert_only("model:a", prefill=1, decode=1)


def test_a_person_steers_and_deletes_the_set_and_no_sync_starts_what_was_rejected(lab):
    def version(image, **options):
        return pair(1, 1, image, strategy="side-by-side", **options)

    sync(lab, version("a"), watcher=False)
    becomes(lab, "Healthy")
    sync(lab, version("bad"))
    becomes(lab, "Progressing", "ImagePullBackOff")
    lab.spawn("rollout", "abort", "llm").succeeds()
    lab.judge.start()
    sync(lab, version("bad"))
    until(lambda: annotation(lab.get("jobs", "llm-lws-roll"), "kubectl-lws/watched"), "the watcher")
    becomes(lab, "Degraded", "it was aborted")
    assert not lab.judge.started()
    lab.node.pullable = lambda image: True
    for command, health in (("retry", ["Healthy"]), ("undo", ["Degraded", "outside git"])):
        lab.spawn("rollout", command, "llm").succeeds()
        marks = [(annotation(obj, "kubectl-lws/driver"), owners(obj)) for obj in lab.items()]
        assert marks == [("background", KEEPERS)] * 2
        becomes(lab, *health)

    check = {"name": "up", "http": {"service": "default/tester:80"}}
    sync(lab, version("a", checks=json.dumps([check])))
    until(lambda: len(lab.items("jobs")) == 2, "the watcher")
    assert f'"llm-lws.{lab.namespace}" deleted' in lab.spawn("delete", "llm").succeeds().out
    kinds = ("leaderworkersets", "configmaps", "leases", "jobs", "roles", "rolebindings", "pods")
    until(lambda: not any(map(lab.items, kinds)), "all to go")
