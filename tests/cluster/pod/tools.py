"""The tools that apply a render: plain kubectl, the real Helm 3 and 4, and an imitation of Flux."""

import json
import os

from tests.cluster import flux
from tests.cluster.client import path_of, until
from tests.support import ROOT, execute, load, need, text

DRIVER = ("--driver", "deployment", "--image", "kubectl-lws:test")


def driver_pod(lab):
    pods = [pod for pod in lab.items("pods") if "kubectl-lws/driver-of" in pod["metadata"]["labels"]]
    return pods[0] if len(pods) == 1 else None


def is_ready(lab):
    deployment = lab.get("deployments", "llm-lws")
    status = deployment.get("status", {})
    counts = [status.get(field) for field in ("replicas", "updatedReplicas", "readyReplicas")]
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == [1, 1, 1]


def log(lab):
    return lab.node.logs[-1].read_text() if lab.node.logs else ""


def await_ready(lab):
    until(lambda: is_ready(lab), lambda: f"the driver's pod to be Ready: {log(lab)}")


def says(lab, words):
    until(lambda: words in log(lab), lambda: f"'{words}' in {log(lab)}")


def restart_pod(lab):
    started = len(lab.node.logs)
    lab.delete("pods", driver_pod(lab)["metadata"]["name"])
    until(lambda: len(lab.node.logs) > started, "a new pod")


def render(lab, *objects, flags=DRIVER):
    result = lab.lws("render", "-f", lab.file(*objects), *flags)
    assert result.code == 0, result.err
    return result.out


class Flux:
    """It applies, and then prunes what has left its inventory, has its labels and does not say otherwise."""

    def __init__(self, lab):
        self.lab, self.inventory = lab, set()

    def apply(self, *objects, flags=DRIVER):
        wanted = load(render(self.lab, *objects, flags=flags)) if objects else []
        flux.reconcile(self.lab, wanted)
        listed = {(f"{obj['kind'].lower()}s", obj["metadata"]["name"]) for obj in wanted}
        for plural, name in self.inventory - listed:
            path = path_of(plural, self.lab.namespace, name)
            metadata = self.lab.client.call("GET", path)[1].get("metadata", {})
            pruned = metadata.get("annotations", {}).get("kustomize.toolkit.fluxcd.io/prune") != "disabled"
            if pruned and "kustomize.toolkit.fluxcd.io/name" in metadata.get("labels", {}):
                self.lab.client.must("DELETE", path, {"propagationPolicy": "Background"})
        self.inventory = listed


class Helm:
    def __init__(self, lab, major):
        self.lab, self.major, self.chart = lab, major, lab.folder / "chart"
        self.program = os.environ.get("HELM3", "helm3") if major == 3 else "helm"
        need(self.program)
        (self.chart / "templates").mkdir(parents=True)
        (self.chart / "Chart.yaml").write_text(
            json.dumps({"apiVersion": "v2", "name": "llm", "version": "1.0.0"})
        )

    def run(self, *arguments, check=True):
        lab = self.lab
        homes = dict.fromkeys(("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "KUBECACHEDIR"), lab.folder)
        return execute(
            self.program,
            *arguments,
            check=check,
            KUBECONFIG=lab.kubeconfig,
            HELM_PLUGINS=ROOT / "plugins" if self.major == 4 else lab.folder / "none",
            **homes,
        )

    def roll_back(self, revision, *flags):
        """Helm 3's first try stops at an object that it has kept, and no longer lists."""
        if self.major == 3:
            assert "with the name" in self.run("rollback", "llm", str(revision), *flags, check=False).err
        self.run("rollback", "llm", str(revision), *flags)

    def apply(self, *objects, flags=DRIVER, more=(), check=True):
        (self.chart / "templates" / "all.yaml").write_text(text(*self.lab.placed(objects)))
        renderer = ROOT / "plugins/helm/post-render" if self.major == 3 else "kubectl-lws"
        arguments = (f"--post-renderer-args={flag}" for flag in flags)
        return self.run(
            "upgrade",
            "--install",
            "llm",
            self.chart,
            "--post-renderer",
            renderer,
            *arguments,
            *more,
            check=check,
        )
