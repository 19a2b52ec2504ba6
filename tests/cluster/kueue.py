"""The real Kueue for one test, with its LeaderWorkerSet integration.

KUEUE_MANAGER names the binary, and KUEUE_CRDS the folder of its CRDs.
"""

import base64
from pathlib import Path

from tests.cluster.client import path_of, until
from tests.cluster.nodes import GPU
from tests.cluster.plane import free_port
from tests.support import load, text

_VERSION = "v1beta2"
_HOME = "kueue-system"
_HOOKED = (
    {"group": "leaderworkerset.x-k8s.io", "kind": "leaderworkerset", "mutated": ["CREATE", "UPDATE"]},
    {"group": "apps", "kind": "statefulset", "mutated": ["CREATE", "UPDATE"]},
    {"group": "", "kind": "pod", "mutated": ["CREATE"]},
)
# For `pair(each=...)` or `role(**...)`: the label that hands a role to Kueue.
QUEUED = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "serving"}}}


class Kueue:
    def __init__(self, lab, binary, crds):
        self.lab, self.client, self.plane, self.port = lab, lab.client, lab.plane, free_port()
        self.bundle = base64.b64encode((self.plane.folder / "tls.crt").read_bytes()).decode()
        if self.client.call("GET", path_of("clusterqueues"))[0] == 404:
            self._install(Path(crds))
        self._start(binary)
        self._hook()

    def queue(self, gpus, *, check=None):
        """Makes or changes the LocalQueue `serving` and its ClusterQueue. `check` names an admission
        check, which stays Pending until the test answers it."""
        name = self.lab.namespace
        quotas = {GPU: gpus, "cpu": 1000, "memory": "10Ti"}
        flavor = {"name": name, "resources": [{"name": key, "nominalQuota": n} for key, n in quotas.items()]}
        spec = {
            "namespaceSelector": {},
            "resourceGroups": [{"coveredResources": list(quotas), "flavors": [flavor]}],
        }
        if check:
            self._apply("AdmissionCheck", check, {"controllerName": "lab/check"})
            active = {"type": "Active", "status": "True", "reason": "Active", "message": ""}
            status = {"conditions": [{**active, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}
            self.client.merge(f"{path_of('admissionchecks', name=check)}/status", {"status": status})
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": check}]}
        self._apply("ResourceFlavor", name, {})
        self._apply("ClusterQueue", name, spec)
        self._apply("LocalQueue", "serving", {"clusterQueue": name})
        self.lab.kubectl("wait", "--for=condition=Active", "localqueue/serving", "--timeout=120s")

    def _apply(self, kind, name, spec):
        obj = {
            "apiVersion": f"kueue.x-k8s.io/{_VERSION}",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }
        self.lab.kubectl("apply", "-f", "-", stdin=text(obj))

    def _install(self, folder):
        crds = [crd for file in sorted(folder.glob("*.yaml")) for crd in load(file.read_text())]
        # With one version nothing is converted, but Kueue starts only once it has put its CA here.
        target = {"url": f"https://127.0.0.1:{self.port}/convert"}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": target}
        for spec in (crd["spec"] for crd in crds):
            spec["versions"] = [{**v, "storage": True} for v in spec["versions"] if v["name"] == _VERSION]
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        self.plane.define(*crds)
        self.client.must("POST", path_of("namespaces"), {"metadata": {"name": _HOME}})
        self.client.must(
            "POST", path_of("secrets", _HOME), {"metadata": {"name": "kueue-webhook-server-cert"}}
        )

    def _start(self, binary):
        """Its own certificate management stays on, as it otherwise wants files under /etc. It serves
        what is in `certDir` all the same."""
        configuration = {
            "apiVersion": f"config.kueue.x-k8s.io/{_VERSION}",
            "kind": "Configuration",
            "namespace": _HOME,
            "webhook": {"host": "127.0.0.1", "port": self.port, "certDir": str(self.plane.folder)},
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "featureGates": {"VisibilityOnDemand": False},
            "integrations": {
                "frameworks": ["pod", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"]
            },
        }
        (self.plane.folder / "kueue.yaml").write_text(text(configuration))
        self.plane.processes.start(
            "kueue", binary, "--config=kueue.yaml", f"--kubeconfig={self.plane.kubeconfig}"
        )
        self.lab.cleanup.callback(self.plane.processes.kill, "kueue")

    def _hook(self):
        """For this test's namespace alone."""
        for kind, verb in (("mutating", "mutate"), ("validating", "validate")):
            path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
            webhooks = [self._webhook(verb, **target) for target in _HOOKED]
            self.client.must("POST", path, {"metadata": {"name": "kueue"}, "webhooks": webhooks})
            self.lab.cleanup.callback(self.client.must, "DELETE", f"{path}/kueue")
        pod = {
            "metadata": {"name": "probe", **QUEUED["metadata"]},
            "spec": {"containers": [{"name": "c", "image": "i"}]},
        }
        probe = ("POST", self.lab.path("pods") + "?dryRun=All", pod)
        until(
            lambda: "schedulingGates" in self.client.call(*probe)[1].get("spec", {}),
            f"Kueue's webhook; see {self.plane.folder}",
        )

    def _webhook(self, verb, group, kind, mutated):
        operations = mutated if verb == "mutate" else ["CREATE", "UPDATE"]
        return {
            "name": f"{kind}.{verb}.kueue.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.lab.namespace}},
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": ["v1"],
                    "operations": operations,
                    "resources": [f"{kind}s"],
                }
            ],
            "clientConfig": {
                "caBundle": self.bundle,
                "url": f"https://127.0.0.1:{self.port}/{verb}-{group.replace('.', '-')}-v1-{kind}",
            },
        }
