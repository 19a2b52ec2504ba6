"""A `Lab` on the simulation's cluster and clock, for tests that check only what the driver decides.

It has one namespace with room for everything, no kubectl, and no proxy. Both judges watch every test.
"""

import itertools
from collections import defaultdict
from contextlib import ExitStack
from unittest.mock import patch

from tests.cluster import client
from tests.cluster.judge import Judge
from tests.cluster.lab import Lab
from tests.simulation import controllers
from tests.simulation.pods import Image, Pod
from tests.simulation.server import NAMESPACE, Call, Refused
from tests.simulation.world import MINUTE, World


class Client(client.Client):
    def __init__(self, server):
        self.server, self.handlers = server, defaultdict(list)
        to_controllers = server.on_change

        def on_change(plural, obj):
            to_controllers(plural, obj)
            for handle in self.handlers[plural]:
                handle("MODIFIED" if obj["metadata"]["name"] in server.objects[plural] else "DELETED", obj)

        server.on_change = on_change

    def call(self, method, path, body=None, content_type="application/json"):
        plural, _, name = path.partition(f"/namespaces/{NAMESPACE}/")[2].partition("/")
        if plural == "podgroups" and method == "GET":
            return 200, {"items": []}
        if method == "DELETE" and (present := self.server.objects[plural].get(name)):
            uid = present["metadata"]["uid"]
            body = {"preconditions": {"uid": uid}, "propagationPolicy": "Background", **(body or {})}
        try:
            return 200, self.server.handle(Call(method, plural, name, {}), body, content_type)
        except Refused as refusal:
            return refusal.args

    def watch(self, path, handle, stop=None):
        self.handlers[path.rpartition("/")[2]].append(handle)
        for obj in self.must("GET", path)["items"]:
            handle("MODIFIED", obj)


class Node:
    """As the fake kubelet's, with only the start to set."""

    __slots__ = ("start",)

    def __init__(self):
        self.start = lambda pod: 0.1


class Images(dict):
    def __missing__(self, name):
        return self.setdefault(name, Image(start=0, stop=0.1, missing=name.endswith("bad")))


def pods_on(node):
    class PodOnNode(Pod):
        def _come_up(self, waited=0):
            delay = node.start(self.cluster.server.objects["pods"][self.name])
            if delay is not None and waited >= delay:
                super()._come_up()
            else:
                self._later(0.1, lambda: self._come_up(waited + 0.1))

    return PodOnNode


class Command:
    """With the methods of the real one. It is its own `process`."""

    def __init__(self, simulated):
        self.process, self.output, self.result = self, simulated.output, lambda: simulated.result(180)
        self.kill, self.send_signal = simulated.kill, simulated.signal
        self.says, self.poll = lambda words: simulated.says(words, 120), lambda: simulated.code

    def succeeds(self):
        result = self.result()
        assert result.code == 0, result.err
        return result


class SimulatedLab(Lab):
    def __init__(self, folder):
        self.folder, self.namespace, self.numbers = folder, NAMESPACE, itertools.count()
        self.cleanup, self.node = ExitStack(), Node()
        self.world = self.cleanup.enter_context(World())
        self.world.cluster.images = Images()
        self.cleanup.enter_context(patch.object(controllers, "Pod", pods_on(self.node)))
        self.cleanup.enter_context(patch.object(client, "clock", self))
        self.client = Client(self.world.server)
        self.judge = Judge(self.client, self.namespace)

    def close(self):
        self.cleanup.close()
        self.world.judge.assert_no_fault()

    def monotonic(self):
        return self.world.timeline.now

    def sleep(self, seconds):
        self.world.wait(seconds)

    def placed(self, objects):
        return objects

    def spawn(self, *arguments):
        return Command(self.world.spawn(*map(str, arguments)))

    def lws(self, *arguments):
        return self.spawn(*arguments).result()

    def start(self, *objects):
        return Command(self.world.start(*objects))

    def given(self, *objects):
        self.apply(*objects)
        self.sleep(20 * MINUTE)
        self.judge.start()

    def items(self, plural="leaderworkersets"):
        return sorted(super().items(plural), key=lambda obj: obj["metadata"]["name"])

    def unready(self, pod, ago=0):
        self.world.pod(pod).set_ready(False)
        self.world.pod(pod).changed -= ago
        self.world.pod(pod).publish()

    def recover(self, pod):
        self.world.pod(pod).set_ready(True)

    def evict_pod(self, pod):
        self.world.pod(pod["metadata"]["name"]).evict()

    def scale(self, lws, replicas):
        self.world.server.scale("leaderworkersets", lws, replicas)
