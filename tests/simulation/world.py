"""A simulated cluster, with the commands that a user would run against it. The set is always `llm`."""

import json
from collections import Counter

from tests.simulation.controllers import Cluster
from tests.simulation.judge import Judge
from tests.simulation.pods import SET, Image
from tests.simulation.server import Link, Refused
from tests.simulation.timeline import Process, Timeline, simulated_machine
from tests.support import parsed

MINUTE, HOUR = 60, 3600
# A webhook check, which the simulated service answers as each `Image` says.
CHECKS = json.dumps([{"name": "smoke", "http": {"service": "test/gateway:80", "path": "/"}}])


class World:
    def __init__(self, nodes=(10_000,), **options):
        self.timeline = Timeline()
        self.cluster = Cluster(self.timeline, nodes, **options)
        self.server, self.judge = self.cluster.server, Judge(self.cluster)
        self.server.service, self.server.log = self._answer_check, self._answer_log
        # Gets each new command's `Process`, for faults that hit them all.
        self.on_spawn = lambda process: None
        self._machine = simulated_machine()

    def __enter__(self):
        self._machine.start()
        return self

    def __exit__(self, *exception):
        for process in self.timeline.running:
            process.kill()
        self._machine.stop()

    def image(self, name, **behaviour):
        self.cluster.images[name] = Image(**behaviour)

    def _answer_check(self, body):
        failing = self.cluster.images[self.judge.images[body["revision"]]].fails_checks
        return 500 if failing is True or body["step"] in failing else 200, 0.2

    def _answer_log(self, name, query):
        if name not in self.cluster.pods:
            raise Refused(404, f'pods "{name}" not found')
        return self.cluster.pods[name].log(query)

    def spawn(self, *arguments, stdin="", skew=0):
        def connect(process):
            return Link(self.server, process, self.judge.around_write)

        process = Process(self.timeline, connect, list(arguments), stdin, skew)
        self.on_spawn(process)
        return process

    def lws(self, *arguments):
        return self.spawn(*arguments).result()

    def start(self, dset, *others, skew=0):
        image = dset["spec"]["roles"][0]["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"][
            "containers"
        ][0]
        self.judge.images[parsed(dset, *others).revision] = image["image"]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [dset, *others]})
        return self.spawn("apply", "-f", "-", stdin=text, skew=skew)

    def apply(self, dset, *others):
        return self.start(dset, *others).succeeds()

    def given(self, dset, *others, floors=None):
        """The state that a test starts from, a while after its rollout. `floors` are by role."""
        self.apply(dset, *others)
        self.wait(20 * MINUTE)
        slices = range(dset["spec"].get("slices", 1))
        self.judge.floors = {(index, role): n for index in slices for role, n in (floors or {}).items()}

    def wait(self, seconds):
        self.timeline.run(seconds)

    def until(self, condition, seconds=12 * HOUR):
        assert self.timeline.run(seconds, condition), [
            process.output() for process in self.timeline.processes
        ]

    def pod(self, name):
        return self.cluster.pods[name]

    def leaders(self, image):
        return [pod for pod in self.cluster.leaders if pod.image == image and not pod.deadline]

    def pulling(self):
        """The pods of `pre-pull` that are there now."""
        return [pod for pod in self.cluster.pulls.values() if not pod.gone]

    def serving(self):
        """Ready groups, by image and role."""
        return Counter((pod.image, pod.labels[SET + "role"]) for pod in self.cluster.leaders if pod.serves)

    def assert_only(self, image, **groups):
        alive = [pod for pod in self.cluster.leaders if not pod.deadline]
        assert self.serving() == {(image, role): n for role, n in groups.items()}
        assert len(alive) == sum(groups.values())

    def record(self):
        return json.loads(self.server.objects["configmaps"]["llm-lws-state"]["data"]["state"])

    def delete_record(self):
        self.server.remove("configmaps", "llm-lws-state")

    def event_reasons(self):
        return {event["reason"] for event in self.server.objects["events"].values()}
