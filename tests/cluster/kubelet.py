"""A fake kubelet. Pods start and stop after delays that a test sets, and a Job's command really runs."""

import secrets
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection

from tests.cluster import kubelet_words as words
from tests.cluster.client import path_of, until
from tests.cluster.forked import Forked
from tests.cluster.pod_status import CRASHING, NOT_PULLED, RUNNING, STARTING, STOPPED, Reporter, stamp
from tests.support import Result

# A pod that starts sooner than this is reported once, which saves most tests a write for each pod.
_AT_ONCE = 0.25
_DRIVER_OF = "kubectl-lws/driver-of"


class Node:
    """How the pods of one namespace behave. An image that ends in `bad` never pulls, and one that ends
    in `crash` crashes again and again."""

    def __init__(self):
        # Seconds for a pod, or None to keep it waiting. Asked again and again until it is due.
        self.start = lambda pod: 0.1
        self.stop = lambda pod: 0.1
        self.pullable = lambda image: not image.endswith("bad")
        self.crashes = lambda pod: pod["spec"]["containers"][0]["image"].endswith("crash")
        # Whether a pod waits for a scheduler to bind it.
        self.scheduled = False
        # Whether a Job's pod can start. Asked again and again until it can.
        self.runs_job = lambda pod: True
        # Of Jobs: the results of those that have ended, and every process.
        self.jobs, self.processes = [], []
        # The output files of the drivers that run in Deployments.
        self.logs = []

    def kill_jobs(self):
        self.runs_job = lambda pod: False
        for process in self.processes:
            process.kill()
            process.wait()


class Kubelet:
    def __init__(self, plane):
        self.plane, self.client = plane, plane.client
        self.nodes, self.lock = defaultdict(Node), threading.Lock()
        self.waiting, self.since, self.jobs = {}, {}, {}
        self.reporters, self.faults = defaultdict(Reporter), {}
        self.client.watch(path_of("pods"), self._observe)
        threading.Thread(target=self._work, daemon=True).start()

    def inflict(self, pod, fault):
        """Gives a pod a Fault, or with None ends it."""
        with self.lock:
            self.faults[pod["metadata"]["uid"]] = fault
            self.waiting.setdefault(pod["metadata"]["uid"], pod)

    def disturb(self, pod, fault):
        """Likewise, and returns once the API server has been told."""
        uid = pod["metadata"]["uid"]
        self.inflict(pod, fault)
        until(
            lambda: fault.reported if fault else not self.reporters[uid].fault,
            f"the report on {pod['metadata']['name']}",
        )

    def _observe(self, kind, pod):
        metadata = pod["metadata"]
        if metadata["uid"] in self.jobs and (kind == "DELETED" or "deletionTimestamp" in metadata):
            self.jobs[metadata["uid"]].set()
        elif kind == "DELETED":
            with self.lock:
                self.waiting.pop(metadata["uid"], None)
        elif not {"job-name", _DRIVER_OF} & metadata.get("labels", {}).keys():
            with self.lock:
                self.waiting[metadata["uid"]] = pod
        elif metadata["uid"] not in self.jobs:
            deleted = self.jobs[metadata["uid"]] = threading.Event()
            threading.Thread(
                target=self._run_driver if _DRIVER_OF in metadata["labels"] else self._run_job,
                args=(pod, deleted),
                daemon=True,
            ).start()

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
        node, uid = self.nodes[metadata["namespace"]], metadata["uid"]
        if "deletionTimestamp" in metadata:
            if not self._is_due(pod, "stop", node.stop(pod)):
                return False
            return (not self.reporters[uid].has_run or self._report(pod, STOPPED)) and self._remove(pod)
        if spec.get("schedulingGates") or (node.scheduled and not spec.get("nodeName")):
            return True
        fault = self.faults.get(uid)
        if fault and not fault.is_over():
            return self._report(pod, fault.state, fault) and fault.seconds is None
        if not self.reporters[uid].has_run:
            delay = node.start(pod)
            if not self._is_due(pod, "start", delay):
                if delay is None or delay > _AT_ONCE:
                    self._report(pod, STARTING)
                return False
        state = CRASHING if node.crashes(pod) else RUNNING
        if not node.pullable(spec["containers"][0]["image"]):
            state = NOT_PULLED
            if not self.reporters[uid].said or self.reporters[uid].said[0] != NOT_PULLED:
                self._record_failed_pull(pod)
        return self._report(pod, state) and state == RUNNING

    def _record_failed_pull(self, pod):
        image = pod["spec"]["containers"][0]["image"]
        failure = f'Failed to pull image "{image}": {words.not_found(image)}'
        for reason, message in (("Pulling", f'Pulling image "{image}"'), ("Failed", failure)):
            record_event(self.client, pod, "kubelet", reason, message)

    def _is_due(self, pod, step, delay):
        since = self.since.setdefault((pod["metadata"]["uid"], step), time.monotonic())
        return delay is not None and time.monotonic() >= since + delay

    def _remove(self, pod):
        metadata = pod["metadata"]
        # With no grace left and no finalizer, the API server died halfway through the deletion.
        if not metadata.get("deletionGracePeriodSeconds") and metadata.get("finalizers"):
            return True
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        status, _ = self.client.call("DELETE", _path(pod), options)
        return status in (200, 404, 409)

    def _report(self, pod, state, fault=None):
        def send(status):
            patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
            kind = "application/strategic-merge-patch+json"
            code, _ = self.client.call("PATCH", f"{_path(pod)}/status", patch, kind)
            return code in (200, 404)

        return self.reporters[pod["metadata"]["uid"]].report(pod, state, fault, send)

    def _credentials(self, pod):
        namespace = pod["metadata"]["namespace"]
        user = {"token": self.plane.token_of(namespace, pod["spec"]["serviceAccountName"])}
        return self.plane.write_kubeconfig(f"pod-{pod['metadata']['uid']}", user, namespace)

    def _folder(self, pod):
        folder = self.plane.folder / f"{pod['metadata']['namespace']}-{pod['metadata']['name']}"
        folder.mkdir()
        return folder

    def _run_driver(self, pod, deleted):
        """The pod of a driver's Deployment, on a loopback address of its own, with its readiness probe."""
        metadata, container = pod["metadata"], pod["spec"]["containers"][0]
        node, folder = self.nodes[metadata["namespace"]], self._folder(pod)
        address = ".".join(["127", *(str(1 + secrets.randbelow(250)) for _ in range(3))])
        fields = {f"metadata.annotations['{key}']": value for key, value in metadata["annotations"].items()}
        fields |= {
            "metadata.name": metadata["name"],
            "metadata.uid": metadata["uid"],
            "status.podIP": address,
        }
        env = {each["name"]: fields[each["valueFrom"]["fieldRef"]["fieldPath"]] for each in container["env"]}
        while not node.runs_job(pod):
            if deleted.wait(0.1) or self.client.closed.is_set():
                return
        env["KUBECONFIG"], was_ready = self._credentials(pod), None
        process = Forked(
            container["command"][1:], folder / "out", folder / "err", ignores_sigterm=True, **env
        )
        node.processes.append(process)
        node.logs.append(folder / "err")
        while process.poll() is None and not self.client.closed.is_set() and not deleted.wait(0.1):
            if (ready := _probe(address, container["readinessProbe"]["httpGet"]["port"])) != was_ready:
                was_ready, condition = (
                    ready,
                    {"type": "Ready", "status": str(ready), "lastTransitionTime": stamp(time.time())},
                )
                self.client.merge(
                    f"{_path(pod)}/status", {"status": {"phase": "Running", "conditions": [condition]}}
                )
        process.terminate()

    def _run_job(self, pod, deleted):
        """With its mounts, and with no credentials but its ServiceAccount's token."""
        metadata, spec = pod["metadata"], pod["spec"]
        namespace, container = metadata["namespace"], spec["containers"][0]
        node, status = self.nodes[namespace], f"{_path(pod)}/status"
        (mount,), (volume,) = container["volumeMounts"], spec["volumes"]
        while not node.runs_job(pod):
            if deleted.wait(0.1) or self.client.closed.is_set():
                return
        found, files = self.client.call("GET", path_of("configmaps", namespace, volume["configMap"]["name"]))
        if found != 200:
            return
        ready = {"type": "Ready", "status": "True"}
        self.client.merge(status, {"status": {"phase": "Running", "conditions": [ready]}})
        kubeconfig, folder = self._credentials(pod), self._folder(pod)
        for name, content in files["data"].items():
            (folder / name).write_text(content)
        program, *arguments = (word.replace(mount["mountPath"], str(folder)) for word in container["command"])
        assert program == "kubectl-lws"
        # A container's first process gets SIGTERM only while it has a handler. That matters to a driver that
        # fails its own Job, since the Job controller then stops the pod while the driver is on its way out.
        process = Forked(
            arguments, folder / "out", folder / "err", ignores_sigterm=True, KUBECONFIG=kubeconfig
        )
        node.processes.append(process)
        while process.poll() is None and not self.client.closed.is_set() and not deleted.wait(0.05):
            pass
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(spec["terminationGracePeriodSeconds"])
        process.kill()
        result = Result(process.wait(), (folder / "out").read_text(), (folder / "err").read_text())
        node.jobs.append(result)
        ended = {
            "terminated": {"exitCode": result.code, "message": result.err[-1000:] if result.code else ""}
        }
        report = {"name": container["name"], "image": container["image"], "state": ended}
        phase = "Failed" if result.code else "Succeeded"
        self.client.merge(status, {"status": {"phase": phase, "containerStatuses": [report]}})


def _probe(address, port):
    with closing(HTTPConnection(address, port, timeout=5)) as connection, suppress(OSError):
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    return False


def record_event(client, pod, source, reason, message):
    metadata = pod["metadata"]
    event = {
        "metadata": {"name": f"{metadata['name']}.{time.time_ns():x}"},
        "involvedObject": {"kind": "Pod", **{key: metadata[key] for key in ("name", "namespace", "uid")}},
        "reason": reason,
        "message": message,
        "source": {"component": source},
        "lastTimestamp": stamp(time.time()),
    }
    client.call("POST", path_of("events", metadata["namespace"]), event)


def _path(pod):
    return path_of("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
