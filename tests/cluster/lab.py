"""One test's namespace on the control plane, with the commands that a user would run in it."""

import itertools
import json
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from tests.cluster.client import path_of, until
from tests.cluster.forked import Forked
from tests.cluster.judge import Judge, label
from tests.cluster.nodes import GPU, OWNER, Nodes
from tests.cluster.pod_status import CRASHING, UNREADY, Fault
from tests.cluster.proxy import Proxy
from tests.support import Result, environment, names, of_kind, rendered, text


def on_node(obj):
    """Only a pod with a node terminates gracefully, and without `Lab.nodes` no scheduler gives it one."""
    obj = json.loads(json.dumps(obj))
    for role in obj["spec"]["roles"] if obj["kind"] == "DisaggregatedSet" else ():
        pod = role["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]
        if "schedulingGates" not in pod:
            pod["nodeName"] = "node"
    return obj


class Command:
    """A run of kubectl-lws in the background."""

    def __init__(self, arguments, folder, kubeconfig, source=None):
        """`source` is the folder of another release, to run in place of this one."""
        self.files = [folder / f"{secrets.token_hex(4)}.{name}" for name in ("out", "err")]
        if not source:
            self.process = Forked(arguments, *self.files, KUBECONFIG=kubeconfig)
            return
        command = [sys.executable, "-P", "-m", "kubectl_lws", *map(str, arguments)]
        env = environment(KUBECONFIG=kubeconfig, PYTHONPATH=source)
        with self.files[0].open("w") as out, self.files[1].open("w") as err:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env
            )

    def output(self):
        return [file.read_text() for file in self.files]

    def says(self, words):
        until(
            lambda: words in "".join(self.output()) or self.process.poll() is not None,
            lambda: f"'{words}' in {self.output()}",
        )
        assert words in "".join(self.output())

    def result(self, seconds=180):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        assert self.process.poll() is not None, f"gave up waiting for the command to end: {self.output()}"
        return Result(self.process.returncode, *self.output())

    def succeeds(self, seconds=180):
        result = self.result(seconds)
        assert result.code == 0, result.err
        return result


class Lab:
    def __init__(self, plane, folder):
        self.plane, self.client, self.folder = plane, plane.client, folder
        self.namespace = f"test-{secrets.token_hex(4)}"
        # Its pods fit only its own nodes.
        selector = {"scheduler.alpha.kubernetes.io/node-selector": f"{OWNER}={self.namespace}"}
        metadata = {"name": self.namespace, "annotations": selector}
        self.client.must("POST", path_of("namespaces"), {"metadata": metadata})
        self.kubeconfig = plane.write_kubeconfig(self.namespace, {"token": plane.token}, self.namespace)
        self.node, self.judge = plane.kubelet.nodes[self.namespace], Judge(self.client, self.namespace)
        self.commands, self.proxies, self.numbers = [], [], itertools.count()
        self.nodes = Nodes(self)
        self.cleanup = ExitStack()

    def close(self):
        self.judge.closed.set()
        self.node.kill_jobs()
        for command in self.commands:
            command.process.kill()
            command.process.wait()
        for proxy in self.proxies:
            proxy.shutdown()
            proxy.server_close()
        self.cleanup.close()

    def sleep(self, seconds):
        time.sleep(seconds)

    def quota(self, gpus=None, **hard):
        """Makes or changes the ResourceQuota `gpus`, and waits until it is enforced."""
        hard = {**hard, **({} if gpus is None else {f"requests.{GPU}": gpus})}
        hard = {key: str(value) for key, value in hard.items()}
        quota = {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "gpus"},
            "spec": {"hard": hard},
        }
        self.kubectl("apply", "-f", "-", stdin=text(quota))

        def counted():
            live = self.get("resourcequotas", "gpus")
            return live["status"].get("hard") == live["spec"]["hard"] and "used" in live["status"]

        until(counted, "the quota controller")

    def unready(self, pod, seconds=None, ago=0):
        """The pod's probe fails for `seconds`, or until `recover`. `ago` backdates the start of that."""
        self.plane.kubelet.disturb(self.get("pods", pod), Fault(UNREADY, seconds=seconds, ago=ago))

    def crash(self, pod, seconds=None, ago=0, restarts=1):
        """Likewise, in CrashLoopBackOff. The real LWS answers a restart by its `restartPolicy`."""
        fault = Fault(CRASHING, seconds=seconds, ago=ago, restarts=restarts)
        self.plane.kubelet.disturb(self.get("pods", pod), fault)

    def recover(self, pod):
        self.plane.kubelet.disturb(self.get("pods", pod), None)

    def evict(self, leader):
        """The whole group, by the Eviction API, as a node drain does."""
        pods = self.items("pods")
        (first,) = (pod for pod in pods if pod["metadata"]["name"] == leader)
        for pod in pods:
            if all(label(pod, key) == label(first, key) for key in ("name", "group-index")):
                self.evict_pod(pod)

    def evict_pod(self, pod):
        metadata = pod["metadata"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": metadata["name"]},
            "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
        }
        status, body = self.client.call("POST", f"{self.path('pods', metadata['name'])}/eviction", eviction)
        # It may have gone meanwhile, as a worker does with its leader.
        assert status in (201, 404, 409), body

    def placed(self, objects):
        return objects if self.node.scheduled else map(on_node, objects)

    def proxy(self):
        self.proxies.append(Proxy(self.plane, self.namespace))
        return self.proxies[-1]

    def file(self, *objects):
        path = self.folder / f"input-{next(self.numbers)}.yaml"
        path.write_text(text(*self.placed(objects)))
        return path

    def spawn(self, *arguments, kubeconfig=None, source=None):
        self.commands.append(Command(arguments, self.folder, kubeconfig or self.kubeconfig, source))
        return self.commands[-1]

    def lws(self, *arguments, kubeconfig=None):
        command = Command(arguments, self.folder, kubeconfig or self.kubeconfig)
        self.cleanup.callback(command.process.kill)
        return command.result(600)

    def start(self, *objects, kubeconfig=None, source=None):
        return self.spawn("apply", "-f", self.file(*objects), kubeconfig=kubeconfig, source=source)

    def apply(self, *objects):
        return self.start(*objects).succeeds()

    def given(self, *objects):
        """The state that a test starts from. The judge counts from here."""
        self.apply(*objects)
        self.judge.start()

    def status(self, name="llm"):
        return self.lws("status", name, "-o", "json").json()["status"]

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl("-n", self.namespace, *arguments, **options)

    def render(self, *objects):
        return rendered(*self.placed(objects), namespace=self.namespace)

    def path(self, plural, name=None):
        return path_of(plural, self.namespace, name)

    def items(self, plural="leaderworkersets"):
        return self.client.must("GET", self.path(plural))["items"]

    def get(self, plural, name):
        return self.client.must("GET", self.path(plural, name))

    def merge(self, plural, name, patch):
        self.client.must("PATCH", self.path(plural, name), patch, "application/merge-patch+json")

    def delete(self, plural, name):
        self.client.must("DELETE", self.path(plural, name))

    def scale(self, lws, replicas):
        self.kubectl("scale", "leaderworkersets", lws, f"--replicas={replicas}")

    def event_reasons(self):
        return {event["reason"] for event in self.items("events")}

    def generations(self):
        return {obj["metadata"]["name"]: obj["metadata"]["generation"] for obj in self.items()}

    def assert_rendered(self, *objects):
        """The cluster holds the render and nothing else."""
        wanted = self.render(*objects)
        live = {obj["metadata"]["name"]: obj for obj in self.items()}
        assert sorted(live) == sorted(names(of_kind(wanted)))
        for obj in of_kind(wanted):
            found = live[obj["metadata"]["name"]]
            assert_contains(found, obj)
            assert "ownerReferences" not in found["metadata"]
            assert "disaggregatedset.x-k8s.io/initial-replicas" not in found["metadata"]["annotations"]
        volcano = [obj for obj in of_kind(wanted, "PodGroup") if "volcano" in obj["apiVersion"]]
        assert sorted(names(self.items("podgroups"))) == sorted(names(volcano))


def assert_contains(live, wanted, path=""):
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert key in live, f"{path}.{key} is gone"
            assert_contains(live[key], value, f"{path}.{key}")
    elif isinstance(wanted, list):
        for index, (found, item) in enumerate(zip(live, wanted, strict=True)):
            assert_contains(found, item, f"{path}[{index}]")
    else:
        assert (live, type(live)) == (wanted, type(wanted)), path
