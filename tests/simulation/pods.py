"""A pod, and what its kubelet does with it and says of it."""

from dataclasses import dataclass

from tests.cluster import kubelet_words as words
from tests.simulation.server import Refused, stamp

SET, LWS = "disaggregatedset.x-k8s.io/", "leaderworkerset.sigs.k8s.io/"
PULLS_FOR = "kubectl-lws/pulls-for"
# vLLM's leader waits this long for its workers.
_PATIENCE = 300


@dataclass
class Image:
    """How the pods of one image behave. Times are in seconds."""

    start: float = 600
    stop: float = 20
    # On a node that does not have it yet.
    pull: float = 0
    missing: bool = False
    # The registry answers 429 for this long after the first pull begins.
    refused_for: float = 0
    crashes: bool = False
    dies_after: float | None = None
    # The steps at which a check of it fails, or True for all.
    fails_checks: bool | tuple = ()
    first_pull: float | None = None
    # What a container prints as it crashes, and what it writes to its termination log.
    last_lines: tuple = ()
    termination_message: str = ""

    @property
    def is_bad(self):
        return self.missing or self.crashes or self.dies_after is not None or bool(self.fails_checks)


class Pod:
    def __init__(self, cluster, lws, ordinal, index, template, leader=None):
        """`template` is a `Template`. `index` is 0 for a leader."""
        self.cluster, self.timeline, self.lws, self.ordinal = cluster, cluster.timeline, lws, ordinal
        self.template, self.leader, self.workers = template, leader or self, []
        self.name = f"{lws}-{ordinal}-{index}" if index else f"{lws}-{ordinal}"
        self.spec, self.image = template.pod["spec"], template.image
        self.labels = {
            **template.pod["metadata"]["labels"],
            LWS + "name": lws,
            LWS + "group-index": str(ordinal),
            LWS + "worker-index": str(index),
            LWS + "template-revision-hash": template.hash,
            "controller-revision-hash": template.hash,
        }
        self.behaviour, self.uid = cluster.images[self.image], cluster.server.uid()
        self.node = self.unschedulable = self.state = self.last_state = self.failure = None
        self.ready = self.containers_ready = self.disrupted = self.given_up = False
        self.restarts, self.changed, self.started, self.lost_readiness = 0, 0, 0, 0
        # While terminating: when its grace ends, whether it waits for its workers, and whether it hangs.
        self.deadline, self.foreground, self.stuck = None, False, False
        self.stopped = self.gone = False
        # For each run of its container, the times and the lines that it has printed.
        self._run, self.logs = 0, []
        self.publish()

    @property
    def group(self):
        return [self.leader, *self.leader.workers]

    @property
    def serves(self):
        """For a leader: whether its group is whole and Ready."""
        return len(self.group) == self.template.size and all(p.ready and not p.deadline for p in self.group)

    def _later(self, seconds, step):
        """Unless the container has ended or the pod was deleted by then."""
        run = self._run
        self.timeline.after(seconds, lambda: run == self._run and not self.gone and step())

    def bind(self, node):
        self.node, self.unschedulable, self.state = node, None, words.CREATING
        self.started = self.changed = self.timeline.now
        self.publish()
        self._pull(10)

    def _pull(self, backoff):
        behaviour, now = self.behaviour, self.timeline.now
        if self.image in self.node.images:
            return self._later(1, self._start)
        self.event("Pulling", f'Pulling image "{self.image}"')
        behaviour.first_pull = behaviour.first_pull or now
        if behaviour.missing or now < behaviour.first_pull + behaviour.refused_for:
            error = (words.not_found if behaviour.missing else words.too_many_requests)(self.image)
            self.event("Failed", f'Failed to pull image "{self.image}": {error}')
            # It goes on saying this all through the next attempt.
            self.state = words.backing_off(self.image, error)
            self.publish()
            return self._later(backoff, lambda: self._pull(min(2 * backoff, 300)))

        def pulled():
            self.node.images.add(self.image)
            self.event("Pulled", f'Successfully pulled image "{self.image}"')
            self._start()

        return self._later(behaviour.pull + self.node.pull_delay + 1, pulled)

    def _start(self):
        self.state = {"running": {"startedAt": stamp(self.timeline.now)}}
        self.logs.append([(self.timeline.now, f"loading {self.image}")])
        self.publish()
        self._later(self.behaviour.start, self.crash if self.behaviour.crashes else self._come_up)
        if self.leader is self and self.template.size > 1:
            self._later(_PATIENCE, self._give_up_on_workers)

    def _give_up_on_workers(self):
        if len(self.group) < self.template.size or any(
            "running" not in (p.state or ()) for p in self.workers
        ):
            self.crash()

    def _come_up(self):
        self.set_ready(True)
        if self.behaviour.dies_after is not None:
            self._later(self.behaviour.dies_after, self.crash)

    def set_ready(self, ready):
        if self.ready and not ready:
            self.lost_readiness = self.timeline.now
        if ready != self.ready:
            self.changed = self.timeline.now
        self.ready = self.containers_ready = ready
        self.publish()

    def flap(self, seconds):
        if self.ready and not self.deadline:
            self.set_ready(False)
            self._later(seconds, lambda: self.set_ready(True))

    def crash(self):
        self._run += 1
        self.state = words.exited(1, stamp(self.timeline.now))
        last_lines, message = self.behaviour.last_lines, self.behaviour.termination_message
        for lines in self.logs[-1:]:
            lines += [(self.timeline.now + n / 1e6, line) for n, line in enumerate(last_lines, 1)]
        if self.spec["containers"][0].get("terminationMessagePolicy") == "FallbackToLogsOnError":
            message = message or "\n".join(last_lines)
        self.state["terminated"].update({"message": message} if message else {})
        self.set_ready(False)

        def restart():
            self.restarts, self.last_state = self.restarts + 1, self.state
            self._start()

        self._later(1, restart)

    def log(self, query):
        """A followed log ends at once here, as a real one may at any time."""
        runs = self.logs[:-1] if query.get("previous") == "true" else self.logs
        if not runs:
            raise Refused(400, f'container "server" in pod "{self.name}" is waiting to start')
        lines = [(f"{stamp(at)[:-1]}{f'{at % 1:.9f}'[1:]}Z", line) for at, line in runs[-1]]
        lines = lines[max(0, len(lines) - int(query.get("tailLines", len(lines)))) :]
        stamped = "timestamps" in query
        return "".join(f"{at} {line}\n" if stamped else f"{line}\n" for at, line in lines)

    def evict(self):
        """By the Eviction API, as in a node drain."""
        self.disrupted = True
        self.lost_readiness = self.timeline.now if self.ready else self.lost_readiness
        self.delete()

    def exceed_empty_dir(self):
        self._run += 1
        self.failure, self.state = words.EMPTY_DIR, words.exited(143, stamp(self.timeline.now))
        self.set_ready(False)

    def lose_node(self, seconds):
        """The control plane turns Ready off, and deletes it after five minutes. It goes after `seconds`."""
        self._run += 1
        self.lost_readiness = self.changed = self.timeline.now
        self.ready, self.stuck = False, True
        self.publish()
        self.timeline.after(min(300, seconds), lambda: self.gone or self.evict())
        self.timeline.after(seconds, self.unstick)

    def unstick(self):
        self.stuck = False
        self.cluster.reconcile_soon()

    def delete(self, *, foreground=False):
        if self.deadline or self.gone:
            return
        self._run += 1
        self.deadline, self.foreground = self.timeline.now + 30, foreground
        self.publish()

        def stop():
            self.stopped = True
            self.cluster.reconcile_soon()

        self.timeline.after(self.behaviour.stop if self.node and not self.failure else 0, stop)

    def event(self, reason, message, source="kubelet"):
        server = self.cluster.server
        event = {
            "metadata": {"name": f"{self.name}.{server.version:08x}"},
            "involvedObject": {"kind": "Pod", "name": self.name, "uid": self.uid},
            "reason": reason,
            "message": message,
            "source": {"component": source},
            "lastTimestamp": stamp(self.timeline.now),
        }
        server.store("events", event)

    def publish(self):
        if self.gone:
            return
        metadata = {"name": self.name, "uid": self.uid, "labels": self.labels}
        metadata["annotations"] = {LWS + "size": str(self.template.size)}
        if self.given_up and self.leader is self:
            metadata["annotations"][LWS + "group-restart-budget-exhausted"] = "true"
        if self.deadline:
            metadata["deletionTimestamp"] = stamp(self.deadline)
        spec, status = self.spec, {"phase": "Pending"}
        if self.node:
            spec, status = {**spec, "nodeName": self.node.name}, self._status()
            fields = {"f:status": {"f:containerStatuses": {}}}
            metadata["managedFields"] = [
                {"manager": "kubelet", "time": stamp(self.timeline.now), "fieldsV1": fields}
            ]
        elif self.unschedulable:
            refusal = {"reason": "Unschedulable", "message": self.unschedulable}
            status["conditions"] = [{"type": "PodScheduled", "status": "False", **refusal}]
        self.cluster.server.store("pods", {"metadata": metadata, "spec": spec, "status": status})

    def _status(self):
        skew = self.node.skew
        container = {
            "name": "server",
            "state": self.state,
            "restartCount": self.restarts,
            "ready": self.ready,
        }
        conditions = [
            {"type": "PodScheduled", "status": "True"},
            {"type": "PodReadyToStartContainers", "status": "True"},
            {"type": "ContainersReady", "status": str(self.containers_ready)},
            {"type": "Ready", "status": str(self.ready), "lastTransitionTime": stamp(self.changed + skew)},
        ]
        if self.disrupted:
            conditions.append({"type": "DisruptionTarget", "status": "True"})
        return {
            "phase": "Pending" if "waiting" in self.state else "Running",
            "startTime": stamp(self.started + skew),
            "conditions": conditions,
            "containerStatuses": [{**container, "lastState": self.last_state or {}}],
            **(self.failure or {}),
        }


class PullPod(Pod):
    """One that a driver has made itself, on a node of its choice. Its command does not exist."""

    def __init__(self, cluster, obj):
        self.cluster, self.timeline, self.obj = cluster, cluster.timeline, obj
        self.name, self.uid = obj["metadata"]["name"], obj["metadata"]["uid"]
        [self.image] = (container["image"] for container in obj["spec"]["containers"])
        self.behaviour, self.gone, self._run = cluster.images[self.image], False, 0

    def _start(self):
        self.state = words.NO_COMMAND
        self.publish()

    def delete(self, *, foreground=False):
        self.gone = True
        self.cluster.server.remove("pods", self.name)

    def publish(self):
        if not self.gone:
            status = {"containerStatuses": [{"name": "server", "state": self.state}]}
            self.cluster.server.store("pods", {**self.obj, "status": status})
