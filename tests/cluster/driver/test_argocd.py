"""The real Argo CD, with auto-sync, prune and self-heal on.

ARGOCD_BIN names its binary, and ARGOCD_CRDS the folder of its CRDs (manifests/crds in its source).
A stock application controller serves its metrics on every interface; see docs/architecture.md.
"""

import itertools
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import ANY

import pytest

from kubectl_lws.argocd.setup import customizations
from tests.cluster.client import path_of, until
from tests.cluster.crds import loose
from tests.cluster.lab import on_node
from tests.cluster.plane import Processes, free_port
from tests.support import ROOT, Repo, both_strategies, config_map, environment, load, names, need, pair, text

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("ARGOCD_BIN"), reason="needs ARGOCD_BIN, the path of an Argo CD binary"
    ),
    pytest.mark.xdist_group("argocd"),
]
both_applies = pytest.mark.parametrize("server_side", [False, True], ids=["client-side", "server-side"])
BOUNDS = {"prefill": (3, 5), "decode": (1, 3)}


def loose_crd(kind):
    crd = loose("argoproj.io", "v1alpha1", kind)
    version = crd["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    del version["subresources"]
    return crd


@pytest.fixture(scope="module")
def argocd(planes, tmp_path_factory):
    need("redis-server", "git", "kustomize")
    plane, folder = planes(bool(os.environ.get("MAX_UNAVAILABLE_GATE"))), tmp_path_factory.mktemp("argocd")
    if crds := os.environ.get("ARGOCD_CRDS"):
        plane.define(*(load(file.read_text())[0] for file in Path(crds).glob("*-crd.yaml")))
    else:
        plane.define(*map(loose_crd, ("Application", "AppProject", "ApplicationSet")))
    part_of = {"app.kubernetes.io/part-of": "argocd"}
    anything = [{"group": "*", "kind": "*"}]
    project = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": anything,
    }
    objects = (
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}},
        {**config_map(**customizations()), "metadata": {"name": "argocd-cm", "labels": part_of}},
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "argocd-secret", "labels": part_of},
            "stringData": {"server.secretkey": "test"},
        },
        {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "AppProject",
            "metadata": {"name": "default"},
            "spec": project,
        },
    )
    plane.kubectl("-n", "argocd", "create", "-f", "-", stdin=text(*objects))
    # A socket's path must be short.
    sockets, processes = Path(tempfile.mkdtemp()), Processes(folder)
    redis, repo_server = free_port(), free_port()
    paths = {f"ARGOCD_{name}_DATA_PATH": folder for name in ("SSH", "TLS", "GPG")}
    common = {
        **paths,
        "ARGOCD_PLUGINSOCKFILEPATH": sockets,
        "ARGOCD_GPG_ENABLED": "false",
        "TMPDIR": folder,
        "HOME": folder,
    }

    # Argo CD's image has a script of this name, which reports signatures. These commits have none.
    (folder / "git-verify-wrapper.sh").write_text("#!/bin/sh\n")
    (folder / "git-verify-wrapper.sh").chmod(0o755)
    common["PATH"] = f"{environment()['PATH']}{os.pathsep}{folder}"

    def start(name, *flags, **env):
        processes.start(
            name, os.environ["ARGOCD_BIN"], *flags, ARGOCD_BINARY_NAME=f"argocd-{name}", **common, **env
        )

    try:
        processes.start("redis", "redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", "")
        start(
            "cmp-server",
            f"--config-dir-path={ROOT / 'argo'}",
            ARGOCD_CMP_WORKDIR=folder,
            KUBECTL_LWS_IMAGE="kubectl-lws:test",
        )
        start(
            *("repo-server", "--address=127.0.0.1", f"--port={repo_server}", "--metrics-address=127.0.0.1"),
            *(
                f"--metrics-port={free_port()}",
                f"--redis=127.0.0.1:{redis}",
                "--disable-tls",
                "--client-ca-path=",
            ),
            ARGOCD_ASK_PASS_SOCK=sockets / "ask-pass",
        )
        until(
            lambda: "is listening" in (folder / "repo-server.log").read_text(),
            f"the repo server; see {folder}",
            60,
        )
        until(lambda: (sockets / "kubectl-lws.sock").exists(), f"the plugin's socket; see {folder}")
        start(
            *("application-controller", "--namespace=argocd", f"--kubeconfig={plane.kubeconfig}"),
            *(
                f"--redis=127.0.0.1:{redis}",
                f"--repo-server=127.0.0.1:{repo_server}",
                "--repo-server-plaintext",
            ),
            *(f"--metrics-port={free_port()}", "--persist-resource-health"),
            ARGOCD_FAKE_IN_CLUSTER="true",
            KUBECONFIG=plane.kubeconfig,
        )
        yield
    finally:
        processes.kill()
        shutil.rmtree(sockets)


class App:
    def __init__(self, lab, server_side, plugin=True):
        self.lab, self.repo = lab, Repo(lab.folder / "repo")
        self.path = path_of("applications", "argocd", lab.namespace)
        (self.manifest,) = load((ROOT / "argo/application.yaml").read_text())
        self.manifest["metadata"]["name"] = lab.namespace
        spec = self.manifest["spec"]
        spec["source"]["repoURL"], spec["destination"]["namespace"] = self.repo.path.as_uri(), lab.namespace
        spec["syncPolicy"]["syncOptions"].append(f"ServerSideApply={str(server_side).lower()}")
        spec["syncPolicy"]["retry"]["backoff"]["duration"] = "1s"
        if not plugin:
            del spec["source"]["plugin"]

    def commit(self, *objects, **files):
        self.revision = self.repo.commit(
            {
                "llm/all.yaml": [config_map("other"), *map(on_node, objects)],
                **{f"llm/{k}": v for k, v in files.items()},
            }
        )
        if self.refresh() == 404:
            self.lab.client.must("POST", path_of("applications", "argocd"), self.manifest)

    def refresh(self):
        return self.lab.client.merge(
            self.path, {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}
        )[0]

    def commit_invalid(self):
        self.commit(pair(partition="half"))
        until(lambda: "is not a valid partition" in str(self.status().get("conditions")), "the error")

    def sync(self):
        options = self.manifest["spec"]["syncPolicy"]["syncOptions"]
        self.lab.client.merge(
            self.path,
            {"operation": {"sync": {"revision": self.revision, "prune": True, "syncOptions": options}}},
        )

    def status(self):
        app = self.lab.client.must("GET", self.path)
        return {**app.get("status", {}), "busy": bool(app.get("operation"))}

    def wait(self, phase, sync, health):
        def state():
            status = self.status()
            operation = status.get("operationState", {})
            current = operation.get("syncResult", {}).get("revision") == self.revision and not status["busy"]
            return (
                current,
                operation.get("phase"),
                status.get("sync", {}).get("status"),
                status.get("health", {}).get("status"),
            )

        def arrived():
            # After a failed comparison Argo CD may overlook a commit until it next polls.
            if not state()[0] and next(polls) % 100 == 0:
                self.refresh()
            return state() == (True, phase, sync, health)

        polls = itertools.count(1)
        until(arrived, lambda: f"{state()} in {self.status()}")

    def settles(self, *objects, **files):
        self.commit(*objects, **files)
        self.wait("Succeeded", "Synced", "Healthy")


@pytest.fixture
def app(argocd, lab, server_side):
    app = App(lab, server_side)
    yield app
    lab.client.call("DELETE", app.path)


def version(image, strategy, **options):
    return pair(4, 2, image, strategy=strategy, max_surge=1, max_unavailable=1, **options)


@both_applies
@both_strategies
def test_a_first_sync_an_image_commit_and_a_second_sync(lab, app, strategy):
    app.settles(version("a", strategy))
    lab.judge.start()
    app.settles(version("b", strategy))
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only("b", prefill=4, decode=2)
    lab.assert_rendered(version("b", strategy))

    lab.judge.start()
    runs, generations = len(lab.node.jobs), lab.generations()
    app.sync()
    until(lambda: len(lab.node.jobs) > runs, "the second sync")
    app.wait("Succeeded", "Synced", "Healthy")
    assert (lab.judge.started(), lab.generations()) == ([], generations)


@pytest.mark.usefixtures("gang_policy")
@both_applies
@both_strategies
def test_a_pin_holds_and_keeps_what_old_groups_need(lab, app, strategy):
    def built(image, **options):
        mounts = {"container": {"envFrom": [{"configMapRef": {"name": f"settings-{image}"}}]}}
        return version(image, strategy, each=mounts, gang="volcano", **options), config_map(
            f"settings-{image}"
        )

    files = {"kustomization.yaml": "resources: [all.yaml]\n"}
    app.settles(*built("a"), **files)
    lab.judge.start()
    app.settles(*built("b", partition="50%"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    assert "settings-a" in names(lab.items("configmaps"))
    named = {
        pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
        for pod in list(lab.judge.pods.values())
    }
    assert named <= set(names(lab.items("podgroups")))
    app.settles(*built("b"))
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(*built("b"))
    until(lambda: "settings-a" not in names(lab.items("configmaps")), "the old settings to be pruned")


@both_applies
@both_strategies
def test_a_broken_image_fails_the_sync_and_a_revert_recovers(lab, app, strategy):
    app.settles(version("a", strategy))
    lab.judge.start()
    app.commit(version("bad", strategy, progress_deadline="4s"))
    app.wait("Failed", "OutOfSync", "Degraded")
    assert "ImagePullBackOff" in str(app.status()["operationState"])
    assert "ImagePullBackOff" in str([resource.get("health") for resource in app.status()["resources"]])
    app.settles(version("a", strategy))
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("a", strategy))


@both_applies
def test_an_invalid_manifest_prunes_nothing_and_deleting_the_set_prunes_all(lab, app):
    app.settles(version("a", "side-by-side"))
    app.settles(version("b", "side-by-side", partition="50%"))
    app.commit(version("bad", "side-by-side", progress_deadline="2s"))
    app.wait("Failed", "OutOfSync", "Degraded")
    generations = lab.generations()
    app.commit_invalid()
    assert lab.generations() == generations

    app.settles()
    for plural in ("leaderworkersets", "leases", "roles", "rolebindings", "jobs", "pods"):
        until(lambda plural=plural: not lab.items(plural), f"the {plural} to go")
    assert names(lab.items("configmaps")) == ["other"]


@pytest.mark.usefixtures("guard")
@both_applies
@both_strategies
def test_the_guard_stops_the_self_heal_that_follows_an_error(lab, app, strategy):
    """Argo CD takes the first commit after a failed comparison for drift, and heals it without hooks."""
    app.settles(version("a", strategy))
    lab.judge.start()
    app.commit_invalid()
    app.commit(version("b", strategy))
    app.wait("Failed", "OutOfSync", ANY)
    assert "without the kubectl-lws driver" in app.status()["operationState"]["message"]
    assert not lab.judge.started()
    lab.judge.assert_only("a", prefill=4, decode=2)
    app.sync()
    app.wait("Succeeded", "Synced", "Healthy")
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("b", strategy))


@pytest.mark.usefixtures("argocd")
def test_an_app_without_a_plugin_section_is_ours_only_with_the_marker(lab):
    app = App(lab, False, plugin=False)
    app.settles(pair(0, 0, name="upstream"))
    assert (app.status()["sourceType"], names(lab.items("disaggregatedsets"))) == ("Directory", ["upstream"])
    app.settles(pair(1, 1), **{".kubectl-lws": ""})
    assert (app.status()["sourceType"], lab.items("disaggregatedsets")) == ("Plugin", [])
    lab.client.call("DELETE", app.path)
