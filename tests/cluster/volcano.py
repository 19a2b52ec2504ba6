"""The real Volcano scheduler for one test, without Volcano's controllers and webhooks.

VOLCANO_SCHEDULER names the binary, and VOLCANO_CRDS the folder of its CRDs.
"""

from pathlib import Path

from tests.cluster.client import path_of, until
from tests.cluster.nodes import GPU
from tests.support import load

_KINDS = ("Queue", "Numatopology", "HyperNode", "NodeShard")


class Volcano:
    def __init__(self, lab, binary, crds):
        self.client, plane = lab.client, lab.plane
        if self.client.call("GET", path_of("queues"))[0] == 404:
            found = (crd for file in sorted(Path(crds).glob("*.yaml")) for crd in load(file.read_text()))
            plane.define(*(crd for crd in found if crd["spec"]["names"]["kind"] in _KINDS))
        # Earlier tests' PodGroups would be charged to this one's queue.
        for group in self.client.must("GET", path_of("podgroups"))["items"]:
            self.client.call(
                "DELETE", path_of("podgroups", group["metadata"]["namespace"], group["metadata"]["name"])
            )
        self.queue("root")
        self.queue()
        # It has no TCP listener with these off. Its socket for the log level goes into the test's folder.
        plane.processes.start(
            *("volcano", binary, f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false"),
            *("--enable-healthz=false", "--enable-metrics=false", "--enable-pprof=false"),
            *("--cache-dumper=false", "--logtostderr"),
            DEBUG_SOCKET_DIR="volcano-sockets",
        )
        lab.cleanup.callback(plane.processes.kill, "volcano")

    def queue(self, name="default", gpus=None):
        """Makes or changes a queue, with a limit of `gpus` or with none."""
        path, capability = path_of("queues", name=name), None if gpus is None else {GPU: str(gpus)}
        queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}}
        self.client.call("POST", path_of("queues"), {**queue, "spec": {"weight": 1}})
        until(
            lambda: self.client.merge(path, {"spec": {"capability": capability}})[0] == 200,
            f"the queue {name}",
        )
        # The queue controller's part.
        until(lambda: self.client.merge(f"{path}/status", {"status": {"state": "Open"}})[0] == 200)
