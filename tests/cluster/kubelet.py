"""A fake kubelet. Pods start and stop after delays that a test sets, and a Job's command really runs."""

import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

from tests.cluster.client import path_of
from tests.support import execute


class Node:
    """How the pods of one namespace behave. An image that ends in `bad` never pulls."""

    def __init__(self):
        # Seconds for a pod, or None to keep it waiting. Asked again and again until it is due.
        self.start = lambda pod: 0.1
        self.stop = lambda pod: 0.1
        self.pullable = lambda image: not image.endswith("bad")
        self.jobs = []


class Kubelet:
    def __init__(self, plane):
        self.plane, self.client = plane, plane.client
        self.nodes, self.lock = defaultdict(Node), threading.Lock()
        self.waiting, self.since, self.reported = {}, {}, {}
        self.client.watch(path_of("pods"), self._observe)
        threading.Thread(target=self._work, daemon=True).start()

    def _observe(self, kind, pod):
        metadata = pod["metadata"]
        if kind == "DELETED":
            with self.lock:
                self.waiting.pop(metadata["uid"], None)
        elif "job-name" not in metadata.get("labels", {}):
            self.since.setdefault((metadata["uid"], "deletionTimestamp" in metadata), time.monotonic())
            with self.lock:
                self.waiting[metadata["uid"]] = pod
        elif metadata["uid"] not in self.reported:
            self.reported[metadata["uid"]] = "running"
            threading.Thread(target=self._run_job, args=(pod,), daemon=True).start()

    def _work(self):
        while not self.client.closed.wait(0.03):
            for uid, pod in list(self.waiting.items()):
                if self._tend(pod):
                    with self.lock:
                        if self.waiting.get(uid) is pod:
                            del self.waiting[uid]

    def _tend(self, pod):
        """Returns whether nothing more is to be done until the pod changes."""
        metadata, spec = pod["metadata"], pod["spec"]
        node, path = (
            self.nodes[metadata["namespace"]],
            path_of("pods", metadata["namespace"], metadata["name"]),
        )
        stopping = "deletionTimestamp" in metadata
        delay = node.stop(pod) if stopping else node.start(pod)
        if delay is None or time.monotonic() < self.since[metadata["uid"], stopping] + delay:
            return False
        if stopping:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            return not metadata.get("deletionGracePeriodSeconds") or self.client.call(
                "DELETE", path, options
            )[0] in (200, 404, 409)
        if spec.get("schedulingGates"):
            return True
        container = spec["containers"][0]
        pulled = node.pullable(container["image"])
        true = {c["type"] for c in pod["status"].get("conditions", ()) if c["status"] == "True"}
        ready = pulled and all(gate["conditionType"] in true for gate in spec.get("readinessGates", ()))
        if self.reported.get(metadata["uid"]) != (pulled, ready):
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            conditions = [
                {"type": kind, "status": str(value), "lastTransitionTime": now}
                for kind, value in (("ContainersReady", pulled), ("Ready", ready))
            ]
            state = (
                {"running": {}}
                if pulled
                else {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
            )
            report = {"name": container["name"], "image": container["image"], "ready": pulled, "state": state}
            status = {
                "phase": "Running" if pulled else "Pending",
                "podIP": "127.0.0.1",
                "conditions": conditions,
                "containerStatuses": [report],
            }
            patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
            if (
                self.client.call("PATCH", f"{path}/status", patch, "application/strategic-merge-patch+json")[
                    0
                ]
                != 200
            ):
                return False
            self.reported[metadata["uid"]] = pulled, ready
        return pulled

    def _run_job(self, pod):
        """With its mounts, and with no credentials but its ServiceAccount's token."""
        metadata, spec = pod["metadata"], pod["spec"]
        namespace, container = metadata["namespace"], spec["containers"][0]
        status = f"{path_of('pods', namespace, metadata['name'])}/status"
        self.client.merge(status, {"status": {"phase": "Running"}})
        user = {"token": self.plane.token_of(namespace, spec["serviceAccountName"])}
        kubeconfig = self.plane.write_kubeconfig(f"job-{metadata['uid']}", user, namespace)
        (mount,), (volume,) = container["volumeMounts"], spec["volumes"]
        with tempfile.TemporaryDirectory() as folder:
            files = self.client.must("GET", path_of("configmaps", namespace, volume["configMap"]["name"]))[
                "data"
            ]
            for name, content in files.items():
                Path(folder, name).write_text(content)
            result = execute(
                *(word.replace(mount["mountPath"], folder) for word in container["command"]),
                KUBECONFIG=kubeconfig,
            )
        self.nodes[namespace].jobs.append(result)
        ended = {
            "terminated": {"exitCode": result.code, "message": result.err[-1000:] if result.code else ""}
        }
        report = {"name": container["name"], "image": container["image"], "state": ended}
        self.client.merge(
            status,
            {"status": {"phase": "Failed" if result.code else "Succeeded", "containerStatuses": [report]}},
        )
