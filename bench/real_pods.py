"""A namespace on the cluster of BENCH_KUBECONFIG, where sets of `engine.py` really run.

BENCH_IMAGE is any image with `python` on its PATH.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from tests.cluster.client import until
from tests.cluster.judge import LWS, SET, label
from tests.support import config_map, environment, execute, gpus, make_set, role, text

_LABELS = {"LWS": f"{LWS}name", "GROUP": f"{LWS}group-index", "REVISION": f"{SET}revision"}
_WORKER = "import signal; signal.signal(signal.SIGTERM, lambda *_: None); signal.pause()"


def setting(name):
    return os.environ.get(name) or sys.exit(f"set {name}; see docs/performance.md")


def engines(
    sizes, release, *, image=None, size=1, each_gpus=(0, 0), container=None, pod=None, spec=None, **options
):
    """The set `llm`, with so many prefill and decode groups."""
    image = image or setting("BENCH_IMAGE")
    fields = {name: {"fieldPath": f"metadata.labels['{key}']"} for name, key in _LABELS.items()}
    engine = {
        "command": ["python", "/bench/engine.py"],
        "env": [
            {"name": "RELEASE", "value": release},
            *({"name": name, "valueFrom": {"fieldRef": field}} for name, field in fields.items()),
        ],
        "volumeMounts": [{"name": "engine", "mountPath": "/bench"}],
        "readinessProbe": {"httpGet": {"port": 8000}, "periodSeconds": 1, "timeoutSeconds": 10},
        **(container or {}),
    }
    pod = {"volumes": [{"name": "engine", "configMap": {"name": "engine"}}], **(pod or {})}
    worker = {"name": "worker", "image": image, "command": ["python", "-Sc", _WORKER]}
    roles = []
    for name, groups, number in zip(("prefill", "decode"), sizes, each_gpus, strict=True):
        server = {**engine, **gpus(number)} if number else engine
        roles.append(role(name, groups, image, size, container=server, pod=pod, spec=spec))
        group = roles[-1]["spec"]["leaderWorkerTemplate"]
        group["workerTemplate"]["metadata"] = {"labels": {"llm-d.ai/role": name}}
        if size > 1:
            group["leaderTemplate"] = group["workerTemplate"]
            group["workerTemplate"] = {"spec": {"containers": [worker]}}
    return make_set(*roles, **options)


def _is_ready(pod):
    ready = any((c["type"], c["status"]) == ("Ready", "True") for c in pod["status"].get("conditions", ()))
    return ready and "deletionTimestamp" not in pod["metadata"]


class Namespace:
    def __enter__(self):
        self.name, self.kubeconfig = f"bench-{secrets.token_hex(3)}", setting("BENCH_KUBECONFIG")
        self.run("kubectl", "create", "namespace", self.name)
        engine = config_map("engine", **{"engine.py": Path(__file__).with_name("engine.py").read_text()})
        self.run("kubectl", "apply", "-f", "-", stdin=text(engine))
        # The pods of the LWS by UID, and after each change the time and the number of Ready leaders.
        self.pods, self.history = {}, []
        query = f"watch=1&resourceVersion=0&timeoutSeconds=7200&labelSelector={LWS}name"
        path = f"/api/v1/namespaces/{self.name}/pods?{query}"
        self._watch = self.spawn("kubectl", "get", "--raw", path, stdout=subprocess.PIPE)
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._watch.kill()
        self.run("kubectl", "delete", "namespace", self.name)

    def _follow(self):
        for line in self._watch.stdout:
            event = json.loads(line)
            pods = {**self.pods, (uid := event["object"]["metadata"]["uid"]): event["object"]}
            if event["type"] == "DELETED":
                del pods[uid]
            self.pods = pods
            leaders = (pod for pod in pods.values() if label(pod, "worker-index") == "0")
            self.history.append((time.monotonic(), sum(map(_is_ready, leaders))))

    def run(self, *command, stdin=""):
        return execute(*command, "-n", self.name, stdin=stdin, check=True, KUBECONFIG=self.kubeconfig)

    def spawn(self, *command, **options):
        # The router takes its own name from its pod's.
        variables = environment(KUBECONFIG=self.kubeconfig, POD_NAME="router-0-0")
        return subprocess.Popen(command, env=variables, **options)

    def apply(self, dset, program="kubectl-lws"):
        self.run(program, "apply", "-f", "-", stdin=text(dset))

    def await_only(self, release, sizes):
        """Until the set has these groups, all Ready, and no other pod."""

        def done():
            pods = self.pods.values()
            leaders = [pod for pod in pods if label(pod, "worker-index") == "0"]
            releases = Counter(
                variable["value"]
                for pod in leaders
                for variable in pod["spec"]["containers"][0]["env"]
                if variable["name"] == "RELEASE"
            )
            return releases == {release: sum(sizes)} and all(map(_is_ready, pods))

        until(done, f"the release {release}", 1200)

    def has_worker(self, lws, group, revision):
        return any(
            (label(pod, "name"), label(pod, "group-index"), label(pod, "revision")) == (lws, group, revision)
            for pod in self.pods.values()
            if label(pod, "worker-index") != "0" and "deletionTimestamp" not in pod["metadata"]
        )
