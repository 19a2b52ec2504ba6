"""The Argo CD hook without Argo CD: the test applies the waves, and the kubelet runs the Job's own command
with only its ServiceAccount's token."""

import pytest

from kubectl_lws.objects import put
from kubectl_lws.render.job import START_SECONDS
from tests.argocd import lua
from tests.argocd.support import assert_has_sidecar, stock
from tests.cluster.argocd.hook import generate, run_hook, sync
from tests.cluster.client import until
from tests.render.argocd import generated
from tests.support import (
    ROOT,
    blocks,
    both_strategies,
    config_map,
    hpa,
    load,
    names,
    of_kind,
    pair,
    text,
)


@pytest.mark.usefixtures("gang_policy")
@both_strategies
@pytest.mark.long("partition")
def test_the_job_rolls_with_its_own_role(lab, strategy):
    for image in "ab":
        objects = pair(None, 2, image, strategy=strategy, gang="volcano"), hpa()
        sync(lab, *objects)
        if image == "a":
            lab.judge.start()
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.judge.assert_only("b", prefill=2, decode=2)
    lab.assert_rendered(*objects)
    until(lambda: {lua.health(obj) for obj in lab.items()} == {"Healthy"})


def test_the_job_passes_the_restricted_level(lab):
    lab.kubectl("label", "namespace", lab.namespace, "pod-security.kubernetes.io/enforce=restricted")
    (job,) = of_kind(generate(lab, pair()), "Job")
    pod = {"metadata": {"name": "job"}, "spec": job["spec"]["template"]["spec"]}
    assert lab.client.call("POST", lab.path("pods") + "?dryRun=All", pod)[0] == 201
    del pod["spec"]["securityContext"]
    until(
        lambda: lab.client.call("POST", lab.path("pods") + "?dryRun=All", pod)[0] == 403,
        "the level to be enforced",
    )


def test_the_patches_of_the_manual_get_the_job_past_admission(lab):
    def create(patch):
        (job,) = of_kind(
            generated(pair(), patch=patch, namespace=lab.namespace, background=True).objects, "Job"
        )
        lab.client.must("POST", lab.path("jobs") + "?dryRun=All&fieldValidation=Strict", job)
        pod = put(job["spec"]["template"], ("metadata", "name"), "job")
        return lab.client.call("POST", lab.path("pods") + "?dryRun=All", pod)

    application, patches = blocks(ROOT / "docs/argocd.md", "yaml")
    (parameter,) = load(application)[0]["plugin"]["parameters"]
    lab.kubectl("label", "namespace", lab.namespace, "pod-security.kubernetes.io/enforce=restricted")
    lab.quota(**{"limits.cpu": 1})
    assert "must specify limits.cpu" in str(create(""))
    status, pod = create(f"{parameter['string']}---\n{patches}")
    assert status == 201, pod
    assert {"imagePullSecrets", "tolerations", "nodeSelector"} <= set(pod["spec"])
    assert pod["metadata"]["labels"]["team"] == "serving"
    assert "runAsUser" not in str(pod)
    assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"


def test_only_a_job_whose_pod_cannot_run_meets_its_deadline(lab):
    def start(seconds):
        objects = generate(lab, pair(1, 1))
        of_kind(objects, "Job")[0]["spec"]["activeDeadlineSeconds"] = seconds
        return objects

    assert run_hook(lab, start(300))[0].code == 0
    assert lab.items("jobs")[0]["spec"]["activeDeadlineSeconds"] >= START_SECONDS
    lab.node.runs_job = lambda pod: False
    lab.kubectl("replace", "--force", "-f", "-", stdin=text(*of_kind(start(1), "Job")))
    until(lambda: "did not run in time" in lua.run(lua.JOB_HEALTH, lab.items("jobs")[0])["message"])


def test_a_job_with_another_revision_writes_nothing(lab):
    objects = generate(lab, pair())
    (settings,) = of_kind(objects, "ConfigMap")
    settings["data"]["set.yaml"] = settings["data"]["set.yaml"].replace("model:a", "model:b")
    run_hook(lab, objects)[0].refused("was expected")
    assert lab.items() == lab.items("leases") == []


def test_a_retry_ends_at_once_unless_the_pods_have_recovered(lab):
    sync(lab, pair(1, 1, "a"))
    lab.start(pair(1, 1, "bad"))
    until(lambda: sum("ImagePullBackOff" in str(pod) for pod in lab.items("pods")) == 2, "the pulls to fail")
    broken = generate(lab, pair(1, 1, "bad", progress_deadline="5s"))
    run_hook(lab, broken)[0].refused("no progress for 5s", code=1)
    assert {lua.health(obj) for obj in lab.items()} == {"Degraded"}
    failed = until(lambda: [c for c in lab.items("jobs")[0]["status"]["conditions"] if c["type"] == "Failed"])
    assert "no progress for 5s" in failed[0]["message"]
    assert owners(lab, "jobs") == {"llm-lws-sync"}
    run_hook(lab, broken)[0].refused("failed before", "ImagePullBackOff", code=1)
    lab.node.pullable = lambda image: True
    lab.judge.await_groups("bad", ready=True, prefill=1, decode=1)
    assert run_hook(lab, broken)[0].code == 0


def owners(lab, plural):
    return {
        obj["metadata"]["name"]
        for obj in lab.items(plural)
        if "llm-lws" in str(obj["metadata"].get("ownerReferences"))
    }


@pytest.mark.usefixtures("gang_policy")
def test_what_old_groups_need_is_owned_for_as_long_as_the_pin(lab):
    def version(image, **options):
        mounts = {
            "container": {
                "envFrom": [
                    {"configMapRef": {"name": name}} for name in (f"settings-{image}", f"untracked-{image}")
                ]
            }
        }
        return pair(2, 2, image, each=mounts, strategy="side-by-side", gang="volcano", **options), config_map(
            f"settings-{image}"
        )

    lab.kubectl("create", "configmap", "untracked-a")
    sync(lab, *version("a"))
    old_lws, old_gangs = set(names(lab.items())), set(names(lab.items("podgroups")))
    sync(lab, *version("b", partition=1))
    assert (owners(lab, "leaderworkersets"), owners(lab, "podgroups")) == (old_lws, old_gangs)
    assert owners(lab, "configmaps") == {"settings-a", "llm-lws-state"}
    sync(lab, *version("a"))
    assert (owners(lab, "leaderworkersets"), owners(lab, "podgroups")) == (set(), set())
    assert owners(lab, "configmaps") == {"llm-lws-state"}


@pytest.mark.usefixtures("guard")
@both_strategies
@pytest.mark.long("side-by-side")
def test_the_guard_admits_only_what_follows_the_driver(lab, strategy):
    def bare(dset, *flags):
        return lab.kubectl("apply", *flags, "-f", "-", stdin=text(*of_kind(generate(lab, dset))), check=False)

    sync(lab, pair(2, 2, "a", strategy=strategy))
    new, server_side = pair(2, 2, "b", strategy=strategy), ("--server-side", "--force-conflicts")
    assert "without the kubectl-lws driver" in bare(new).err
    assert "without the kubectl-lws driver" in bare(new, *server_side).err
    assert bare(new, *server_side, "--dry-run=server").code == 0
    sync(lab, pair(2, 2, "b", strategy=strategy, partition=1))
    assert "without the kubectl-lws driver" in bare(new).err
    sync(lab, new)
    assert bare(new, *server_side).code == 0
    assert bare(pair(3, 3, "b", strategy=strategy)).code == 0


def test_install_argocd_merges_into_a_stock_install(lab):
    lab.kubectl("apply", "--server-side", "-f", "-", stdin=text(*stock()))
    patches = lab.lws("install", "argocd", "--image", "mine:1", "-n", lab.namespace).out
    lab.kubectl("apply", "--server-side", "--field-manager", "kubectl-lws", "-f", "-", stdin=patches)
    assert_has_sidecar(lab.kubectl("get", "deployments,configmaps", "-o", "json").json()["items"])
