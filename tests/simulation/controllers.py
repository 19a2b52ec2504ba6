"""What the LWS controller, the StatefulSet controller, the scheduler and the garbage collector do, for groups
with ordinals. It shares no code with the product."""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.simulation.pods import LWS, PULLS_FOR, Image, Pod, PullPod
from tests.simulation.server import Server, stamp

GPU = "nvidia.com/gpu"


class Template(NamedTuple):
    hash: str
    pod: dict
    size: int
    image: str
    gpus: int
    max_restarts: int | None
    recreates: bool


def template_of(lws):
    group = lws["spec"]["leaderWorkerTemplate"]
    pod = group["workerTemplate"]
    container = pod["spec"]["containers"][0]
    return Template(
        hash=hashlib.sha256(json.dumps(group, sort_keys=True).encode()).hexdigest()[:10],
        pod=pod,
        size=group.get("size", 1),
        image=container["image"],
        gpus=int(container.get("resources", {}).get("limits", {}).get(GPU, 0)),
        max_restarts=group.get("maxGroupRestarts"),
        recreates=group.get("restartPolicy") != "None",
    )


def rolling_of(lws):
    return lws["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]


@dataclass
class Node:
    name: str
    gpus: int
    images: set = field(default_factory=set)
    # Added to each pull, and to its clock.
    pull_delay: float = 0
    skew: float = 0


@dataclass
class LeaderSet:
    """The StatefulSet of an LWS's leaders."""

    update: Template
    current: Template
    replicas: int
    partition: int = 0
    generation: int = 0
    deleted: bool = False
    published: tuple = ()
    restarts: Counter = field(default_factory=Counter)


class Cluster:
    def __init__(self, timeline, nodes, lag=lambda: 0.05):
        """`nodes` has each node's GPUs. `lag` gives the seconds until the controllers next act."""
        self.timeline, self.server, self.lag = timeline, Server(timeline), lag
        self.nodes = [Node(f"node-{index}", gpus) for index, gpus in enumerate(nodes)]
        self.images, self.pods, self.leader_sets = defaultdict(Image), {}, {}
        self._due, self.controllers_down = False, False
        # Every pod of `pre-pull` that there has been, by UID.
        self.pulls = {}
        # The Ready leaders that a command deleted in the foreground, which stops their workers first.
        self.cut_off = []
        self.server.on_change, self.server.delete["pods"] = self._changed, self._delete_pod
        self.server.delete["leaderworkersets"] = self._delete_lws

    @property
    def lws(self):
        return self.server.objects["leaderworkersets"]

    @property
    def leaders(self):
        return [pod for pod in self.pods.values() if pod.leader is pod]

    def add_node(self, gpus):
        self.nodes.append(Node(f"node-{len(self.nodes)}", gpus))
        self.reconcile_soon()

    def reconcile_soon(self):
        if not self._due:
            self._due = True
            self.timeline.after(self.lag(), self._reconcile)

    def _changed(self, plural, obj):
        if PULLS_FOR not in obj["metadata"].get("labels", ()):
            if plural in ("pods", "leaderworkersets"):
                self.reconcile_soon()
        elif (uid := obj["metadata"]["uid"]) not in self.pulls:
            pod = self.pulls[uid] = PullPod(self, obj)
            [node] = (node for node in self.nodes if node.name == obj["spec"]["nodeName"])
            self.timeline.after(self.lag(), lambda: pod.bind(node))

    def _delete_pod(self, name, propagation):
        pod = self.pods.get(name) or self.pulls[self.server.objects["pods"][name]["metadata"]["uid"]]
        if propagation == "Foreground":
            self._note_cut_off([pod])
        pod.delete(foreground=propagation == "Foreground")

    def _note_cut_off(self, pods):
        self.cut_off += [pod.name for pod in pods if pod.workers and pod.ready and not pod.stopped]

    def _delete_lws(self, name, propagation):
        if leaders := self.leader_sets.get(name):
            leaders.deleted = True
        if propagation == "Foreground":
            self._note_cut_off(pod for pod in self.leaders if pod.lws == name)
            obj = self.lws[name]
            metadata = {**obj["metadata"], "deletionTimestamp": stamp(self.timeline.now)}
            self.server.store("leaderworkersets", {**obj, "metadata": metadata})
        else:
            self._forget(name)

    def _forget(self, name):
        self.leader_sets.pop(name, None)
        self.server.remove("leaderworkersets", name)
        self.server.remove("statefulsets", name)

    def _reconcile(self):
        self._due = False
        if self.controllers_down:
            return
        self._collect()
        for name, obj in list(self.lws.items()):
            if "deletionTimestamp" not in obj["metadata"]:
                self._follow_lws(name, obj)
            elif not any(pod.lws == name for pod in self.pods.values()):
                self._forget(name)
        for name, leaders in self.leader_sets.items():
            if not leaders.deleted:
                self._keep_leaders(name, leaders)
        for leader in self.leaders:
            self._keep_group(leader)
        self._schedule()

    def _collect(self):
        for pod in sorted(self.pods.values(), key=lambda pod: pod.leader is pod):
            leader, owner = pod.leader, self.leader_sets.get(pod.lws)
            if owner is None or owner.deleted:
                leader.given_up = False
                leader.delete(foreground=owner is not None)
            if pod is not leader and (leader.gone or (leader.deadline and leader.foreground)):
                pod.delete()
            waits = pod.foreground and any(not worker.gone for worker in pod.workers)
            if pod.stopped and not (pod.stuck or leader.given_up or waits):
                pod.gone = True
                del self.pods[pod.name]
                self.server.remove("pods", pod.name)

    def _follow_lws(self, name, obj):
        replicas, generation, rolling = (
            obj["spec"]["replicas"],
            obj["metadata"]["generation"],
            rolling_of(obj),
        )
        if (leaders := self.leader_sets.get(name)) is None:
            leaders = self.leader_sets[name] = LeaderSet(template_of(obj), template_of(obj), replicas)
        template = leaders.update if leaders.generation == generation else template_of(obj)
        if template.hash != leaders.update.hash:
            partition = min(replicas, leaders.replicas)
        elif leaders.replicas != replicas:
            partition = min(leaders.partition, replicas)
            self.reconcile_soon()
        else:
            partition = self._lowest_partition(name, leaders, rolling["maxUnavailable"] + rolling["maxSurge"])
        leaders.update, leaders.replicas, leaders.generation = template, replicas, generation
        leaders.partition = max(partition, rolling["partition"])
        if obj.get("status", {}).get("observedGeneration") != generation:
            self.server.store("leaderworkersets", {**obj, "status": {"observedGeneration": generation}})

    def _lowest_partition(self, name, leaders, step):
        """LWS releases at most `step` groups below the finished ones at the top, less those that are down."""
        pods = [self.pods.get(f"{name}-{ordinal}") for ordinal in range(leaders.replicas)]
        ready = [bool(pod and pod.serves) for pod in pods]
        updated = [bool(pod and pod.template.hash == leaders.update.hash) for pod in pods]
        top = next((n for n in range(len(pods), 0, -1) if not (ready[n - 1] and updated[n - 1])), 0)
        lowest = max(0, top - step)
        partition = lowest + ready[:lowest].count(False)
        for ordinal in range(min(partition, len(pods) - 1), lowest - 1, -1):
            if ready[ordinal] and not updated[ordinal]:
                break
            partition = ordinal
        return min(partition, leaders.partition)

    def _keep_leaders(self, name, leaders):
        for pod in self.leaders:
            if pod.lws == name and (pod.ordinal >= leaders.replicas or pod.failure):
                pod.delete()
        pods = []
        for ordinal in range(leaders.replicas):
            template = leaders.update if ordinal >= leaders.partition else leaders.current
            pods.append(self.pods.get(f"{name}-{ordinal}") or self._create(name, ordinal, 0, template))
        # Without MaxUnavailableStatefulSet, one at a time from the top, and never past an unready pod.
        for pod in reversed(pods[leaders.partition :]):
            if pod.template.hash != leaders.update.hash:
                pod.delete()
            if pod.deadline or not pod.ready:
                break
        if all(pod.ready and not pod.deadline and pod.template.hash == leaders.update.hash for pod in pods):
            leaders.current = leaders.update
        self._publish(name, leaders)

    def _publish(self, name, leaders):
        state = (leaders.update.hash, leaders.current.hash, leaders.replicas, leaders.partition)
        if state == leaders.published:
            return
        leaders.published = state
        labels = {
            **leaders.update.pod["metadata"]["labels"],
            LWS + "template-revision-hash": leaders.update.hash,
        }
        spec = {
            "replicas": leaders.replicas,
            "updateStrategy": {"rollingUpdate": {"partition": leaders.partition}},
            "template": {"metadata": {"labels": labels}},
        }
        before = self.server.objects["statefulsets"].get(name)
        status = {
            "observedGeneration": before["metadata"]["generation"] + (before["spec"] != spec)
            if before
            else 1,
            "currentRevision": leaders.current.hash,
            "updateRevision": leaders.update.hash,
        }
        metadata = {"name": name, "labels": {LWS + "name": name}}
        self.server.store("statefulsets", {"metadata": metadata, "spec": spec, "status": status})

    def _create(self, lws, ordinal, index, template, leader=None):
        pod = Pod(self, lws, ordinal, index, template, leader)
        self.pods[pod.name] = pod
        return pod

    def _keep_group(self, leader):
        leaders = self.leader_sets.get(leader.lws)
        if leader.given_up:
            released = leaders.update.hash != leader.template.hash and leader.ordinal >= leaders.partition
            if released or leader.ordinal >= leaders.replicas:
                leader.given_up = False
                leader.publish()
        if leader.deadline:
            return
        restarted = leader.template.recreates and any(pod.restarts for pod in leader.group)
        if restarted or any(pod.deadline or pod.failure for pod in leader.group):
            leaders.restarts[leader.template.hash, leader.ordinal] += 1
            most = leader.template.max_restarts
            leader.given_up = (
                most is not None and leaders.restarts[leader.template.hash, leader.ordinal] > most
            )
            leader.delete(foreground=True)
            return
        # The workers of the leader before this one must go first.
        names = [f"{leader.name}-{index}" for index in range(1, leader.template.size)]
        if not leader.workers and not any(name in self.pods for name in names):
            leader.workers = [
                self._create(leader.lws, leader.ordinal, index, leader.template, leader)
                for index in range(1, leader.template.size)
            ]

    def _schedule(self):
        if not (pending := [pod for pod in self.pods.values() if not pod.node and not pod.deadline]):
            return
        free = {node.name: node.gpus for node in self.nodes}
        for pod in self.pods.values():
            if pod.node and not (pod.stopped and not pod.stuck):
                free[pod.node.name] -= pod.template.gpus
        for pod in pending:
            node = max(self.nodes, key=lambda node: free[node.name])
            if free[node.name] >= pod.template.gpus:
                free[node.name] -= pod.template.gpus
                pod.bind(node)
            elif not pod.unschedulable:
                nodes = len(self.nodes)
                pod.unschedulable = f"0/{nodes} nodes are available: {nodes} Insufficient {GPU}."
                pod.publish()
