"""One test's fake nodes, on which the real kube-scheduler places its pods."""

import itertools

from tests.cluster.client import path_of
from tests.cluster.kubelet import record_event

GPU = "nvidia.com/gpu"
# The label that ties a node to one namespace.
OWNER = "lab/namespace"


class Nodes:
    def __init__(self, lab):
        self.lab, self.client = lab, lab.client
        self.names, self.numbers = [], itertools.count()

    def add(self, *gpus, labels=None):
        """A node for each number of GPUs. From now on only bound pods start. Returns the names."""
        if not self.lab.node.scheduled:
            self._start_scheduler()
        return [self._register(number, labels or {}) for number in gpus]

    def remove(self, name):
        """The node vanishes, and its pods go without a grace period, as the pod garbage collector has it."""
        self.names.remove(name)
        self.client.must("DELETE", path_of("nodes", name=name))
        for pod in self.lab.items("pods"):
            if pod["spec"].get("nodeName") == name:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                self.client.call("DELETE", self.lab.path("pods", pod["metadata"]["name"]), options)

    def decline_scale_up(self):
        """Says of each pod without a node what cluster-autoscaler does when it can add none."""
        for pod in self.lab.items("pods"):
            if "nodeName" not in pod["spec"]:
                message = "pod didn't trigger scale-up: 1 max node group size reached"
                record_event(self.client, pod, "cluster-autoscaler", "NotTriggerScaleUp", message)

    def _register(self, gpus, labels):
        name = f"{self.lab.namespace}-{next(self.numbers)}"
        room = {"cpu": "1000", "memory": "10Ti", "ephemeral-storage": "10Ti", "pods": "250", GPU: str(gpus)}
        node = {
            "metadata": {
                "name": name,
                "labels": {**labels, "kubernetes.io/hostname": name, OWNER: self.lab.namespace},
            },
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }
        self.client.must("POST", path_of("nodes"), node)
        self.names.append(name)
        return name

    def _start_scheduler(self):
        """For this test alone, as it would mark the unbound pods of the others as unschedulable."""
        plane, process = self.lab.plane, f"scheduler-{self.lab.namespace}"
        self.lab.node.scheduled = True
        plane.processes.start(
            *(process, "kube-scheduler", f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false"),
            *("--bind-address=127.0.0.1", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"),
        )
        self.lab.cleanup.callback(self._unregister)
        self.lab.cleanup.callback(plane.processes.kill, process)

    def _unregister(self):
        for name in self.names:
            self.client.must("DELETE", path_of("nodes", name=name))
