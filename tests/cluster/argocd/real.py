"""The real Argo CD on the tests' control plane, and an Application on it.

ARGOCD_BIN names its binary, and ARGOCD_CRDS the folder of its CRDs (manifests/crds in its source).
A stock application controller serves its metrics on every interface; see docs/testing.md.
"""

import itertools
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3

from kubectl_lws.argocd.setup import customizations
from tests.cluster.client import TROUBLE, path_of, until
from tests.cluster.crds import loose
from tests.cluster.judge import image_of
from tests.cluster.lab import on_node
from tests.cluster.plane import Processes, free_port
from tests.support import ROOT, STRATEGIES, Repo, config_map, environment, execute, load, need, pair, text

needs_argocd = [
    pytest.mark.skipif(
        not os.environ.get("ARGOCD_BIN"), reason="needs ARGOCD_BIN, the path of an Argo CD binary"
    ),
    pytest.mark.xdist_group("argocd"),
]
BOUNDS = {"prefill": (3, 5), "decode": (1, 3)}
EVERY_WAY = [{"strategy": strategy, "server_side": side} for strategy in STRATEGIES for side in (False, True)]
TWO_WAYS = [
    {"strategy": "partition", "server_side": True},
    {"strategy": "side-by-side", "server_side": False},
]


def version(image, strategy, **options):
    return pair(4, 2, image, strategy=strategy, max_surge=1, max_unavailable=1, **options)


def hold_back(lab, *images):
    lab.node.start = lambda pod: None if image_of(pod) in images else 0.1


def await_first(lab, image):
    until(lambda: lab.judge.now.issued["prefill", image], f"a group of {image}")


def assert_only(lab, image):
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only(image, prefill=4, decode=2)


def _loose_crd(kind):
    crd = loose("argoproj.io", "v1alpha1", kind)
    served = crd["spec"]["versions"][0]
    served["schema"]["openAPIV3Schema"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if kind != "ApplicationSet":
        del served["subresources"]
    return crd


def _install(plane):
    if crds := os.environ.get("ARGOCD_CRDS"):
        plane.define(*(load(file.read_text())[0] for file in Path(crds).glob("*-crd.yaml")))
    else:
        plane.define(*map(_loose_crd, ("Application", "AppProject", "ApplicationSet")))
    part_of = {"app.kubernetes.io/part-of": "argocd"}
    project = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    # As in a stock install.
    ignored = {"resource.customizations.ignoreResourceUpdates.all": "jsonPointers: [/status]"}
    objects = (
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}},
        {**config_map(**customizations(), **ignored), "metadata": {"name": "argocd-cm", "labels": part_of}},
        {**config_map(), "metadata": {"name": "argocd-rbac-cm", "labels": part_of}},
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


class ArgoCD:
    def __init__(self, plane, folder, sockets):
        self.plane, self.folder, self.sockets, self.processes = plane, folder, sockets, Processes(folder)
        self.redis, self.repo_server, self.server = (f"127.0.0.1:{free_port()}" for _ in range(3))
        # Argo CD's image has a script of this name, which reports signatures. These commits have none.
        (folder / "git-verify-wrapper.sh").write_text("#!/bin/sh\n")
        (folder / "git-verify-wrapper.sh").chmod(0o755)

    def _start(self, name, *flags, **env):
        self.processes.start(
            *(name, os.environ["ARGOCD_BIN"], *flags),
            **{f"ARGOCD_{kind}_DATA_PATH": self.folder for kind in ("SSH", "TLS", "GPG")},
            ARGOCD_BINARY_NAME=f"argocd-{name}",
            ARGOCD_PLUGINSOCKFILEPATH=self.sockets,
            ARGOCD_GPG_ENABLED="false",
            TMPDIR=self.folder,
            HOME=self.folder,
            PATH=f"{environment()['PATH']}{os.pathsep}{self.folder}",
            **env,
        )

    def _start_in_cluster(self, name, *flags):
        self._start(
            *(name, "--namespace=argocd", f"--kubeconfig={self.plane.kubeconfig}"),
            *("--repo-server-plaintext", *flags),
            ARGOCD_FAKE_IN_CLUSTER="true",
            KUBECONFIG=self.plane.kubeconfig,
        )

    def start(self):
        redis = ("--bind", "127.0.0.1", "--port", self.redis.partition(":")[2], "--save", "")
        self.processes.start("redis", "redis-server", *redis)
        self._start(
            "cmp-server",
            f"--config-dir-path={ROOT / 'argo'}",
            ARGOCD_CMP_WORKDIR=self.folder,
            KUBECTL_LWS_IMAGE="kubectl-lws:test",
        )
        self._start(
            *("repo-server", *_listeners(self.repo_server), f"--redis={self.redis}"),
            *("--disable-tls", "--client-ca-path="),
            ARGOCD_ASK_PASS_SOCK=self.sockets / "ask-pass",
        )
        log = self.folder / "repo-server.log"
        until(lambda: "is listening" in log.read_text(), f"the repo server; see {self.folder}", 60)
        until(lambda: (self.sockets / "kubectl-lws.sock").exists(), f"the plugin; see {self.folder}")
        self._start_in_cluster(
            *("application-controller", f"--redis={self.redis}", f"--repo-server={self.repo_server}"),
            *(f"--metrics-port={free_port()}", "--persist-resource-health"),
        )

    def start_api_server(self):
        if "server" not in self.processes.running:
            self._start_in_cluster(
                *(
                    "server",
                    *_listeners(self.server),
                    f"--redis={self.redis}",
                    "--insecure",
                    "--disable-auth",
                ),
                *(f"--repo-server={self.repo_server}", f"--dex-server=127.0.0.1:{free_port()}"),
            )
            until(lambda: self.call("GET", "/applications") is not None, f"the API server; see {self.folder}")

    def start_applicationset_controller(self):
        self._start_in_cluster(
            *("applicationset-controller", "--enable-progressive-syncs", "--enable-scm-providers=false"),
            *(f"--{name}-addr=127.0.0.1:{free_port()}" for name in ("metrics", "probe", "webhook")),
            f"--argocd-repo-server={self.repo_server}",
        )

    def cli(self, *arguments):
        flags = (f"--server={self.server}", "--plaintext", f"--config={self.folder / 'cli'}")
        execute(
            os.environ["ARGOCD_BIN"],
            *arguments,
            *flags,
            check=True,
            ARGOCD_BINARY_NAME="argocd",
            HOME=self.folder,
        )

    def offered(self, app, kind, name):
        """The actions that the UI would enable."""
        group = "batch" if kind == "Job" else "leaderworkerset.x-k8s.io"
        query = f"group={group}&version=v1&kind={kind}&namespace={app.lab.namespace}&resourceName={name}"
        reply = self.call("GET", f"/applications/{app.name}/resource/actions?{query}") or {}
        return {action["name"] for action in reply.get("actions", ()) if not action.get("disabled")}

    def call(self, method, path, body=None):
        """Through Argo CD's own API server. None unless it succeeds."""
        try:
            reply = urllib3.request(
                method, f"http://{self.server}/api/v1{path}", json=body, retries=False, timeout=60
            )
        except TROUBLE:
            return None
        return reply.json() if reply.status == 200 else None


def _listeners(address):
    host, _, port = address.partition(":")
    return f"--address={host}", f"--port={port}", f"--metrics-address={host}", f"--metrics-port={free_port()}"


@contextmanager
def running_argocd(planes, folder):
    need("redis-server", "git", "kustomize")
    plane = planes(bool(os.environ.get("MAX_UNAVAILABLE_GATE")))
    _install(plane)
    # A socket's path must be short.
    argocd = ArgoCD(plane, folder, Path(tempfile.mkdtemp()))
    try:
        argocd.start()
        yield argocd
    finally:
        argocd.processes.kill()
        shutil.rmtree(argocd.sockets)


class App:
    """argo/application.yaml, on a repository of its own."""

    def __init__(self, lab, server_side, plugin=True, **parameters):
        self.lab, self.repo, self.name = lab, Repo(lab.folder / "repo"), lab.namespace
        self.path = path_of("applications", "argocd", self.name)
        (self.manifest,) = load((ROOT / "argo/application.yaml").read_text())
        self.manifest["metadata"]["name"] = self.name
        spec = self.manifest["spec"]
        spec["source"]["repoURL"], spec["destination"]["namespace"] = self.repo.path.as_uri(), lab.namespace
        spec["syncPolicy"]["syncOptions"].append(f"ServerSideApply={str(server_side).lower()}")
        spec["syncPolicy"]["retry"]["backoff"]["duration"] = "1s"
        self.configure(**parameters)
        if not plugin:
            del spec["source"]["plugin"]

    @property
    def in_background(self):
        return {"name": "driver", "string": "background"} in self.manifest["spec"]["source"]["plugin"][
            "parameters"
        ]

    def configure(self, **parameters):
        """None removes a parameter."""
        plugin = self.manifest["spec"]["source"]["plugin"]
        given = {entry["name"]: entry["string"] for entry in plugin["parameters"]}
        given |= {name.replace("_", "-"): value for name, value in parameters.items()}
        plugin["parameters"] = [{"name": name, "string": value} for name, value in given.items() if value]
        self.lab.client.merge(self.path, {"spec": self.manifest["spec"]})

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

    def delete(self):
        """With all that it has deployed."""
        self.lab.client.merge(
            self.path, {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}
        )
        self.lab.client.must("DELETE", self.path)
        until(lambda: self.lab.client.call("GET", self.path)[0] == 404, "the Application to go")

    def status(self):
        app = self.lab.client.must("GET", self.path)
        return {**app.get("status", {}), "busy": bool(app.get("operation"))}

    def messages(self):
        """Of the resources' health."""
        return str([resource.get("health") for resource in self.status().get("resources", ())])

    def wait(self, phase, sync, health):
        def state():
            status = self.status()
            operation = status.get("operationState", {})
            result, wanted = (
                operation.get("syncResult", {}),
                self.manifest["spec"]["source"].get("plugin", {}),
            )
            compared = status.get("sync", {}).get("comparedTo", {}).get("source", {})
            current = result.get("revision") == self.revision and not status["busy"]
            for source in (result.get("source", {}), compared):
                current &= source.get("plugin", {}).get("parameters", []) == wanted.get("parameters", [])
            return (
                current and status["sync"].get("revision") == self.revision,
                operation.get("phase"),
                status.get("sync", {}).get("status"),
                status.get("health", {}).get("status"),
            )

        def arrived():
            assert not [job.err for job in self.lab.node.jobs if "Traceback" in job.err]
            # After a failed comparison Argo CD may overlook a commit until it next polls.
            if not (now := state())[0] and next(polls) % 50 == 0:
                self.refresh()
            return now == (True, phase, sync, health) or self.lab.client.closed.wait(0.2)

        polls = itertools.count(1)
        until(arrived, lambda: f"{(phase, sync, health)}, not {state()} in {self.status()}", 240)

    def becomes(self, health, *words):
        self.wait("Succeeded", "Synced", health)
        until(lambda: all(word in self.messages() for word in words), lambda: f"{words} in {self.messages()}")

    def settles(self, *objects, **files):
        self.commit(*objects, **files)
        self.becomes("Healthy")
