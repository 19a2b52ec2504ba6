"""Judges every write of every command by what the pods really are. It shares no code with the product."""

import json
from collections import Counter, defaultdict
from contextlib import contextmanager

from tests.simulation.controllers import rolling_of, template_of
from tests.simulation.pods import SET

# A pod may fail, or a Lease change hands, between a driver's last look and its write.
_RACE_SECONDS = 6
_RECORD = "llm-lws-state"


class Judge:
    def __init__(self, cluster):
        self.cluster, self.violations = cluster, []
        # By slice and role: how many usable groups no command may go below. Tests fill this in.
        self.floors = {}
        # The image of each revision that was applied, and the commands that have held and lost the Lease.
        self.images, self._holder, self._lost = {}, None, {}
        self.rejected, self.completed = {}, set()

    @contextmanager
    def around_write(self, process, call):
        removes = call.plural in ("leaderworkersets", "pods") and call.method != "POST"
        # Releasing a group counts as removing it, and so does deleting it afterwards.
        doomed = self._doomed if call.plural == "leaderworkersets" else self._terminating
        before = doomed() if removes else None
        yield
        now = self.cluster.timeline.now
        if call.plural == "leases":
            self._follow_lease(process)
        elif call.plural == "configmaps":
            self._follow_record()
        if (
            call.plural in ("leaderworkersets", "pods", "configmaps")
            and now - self._lost.get(process, now) > _RACE_SECONDS
        ):
            self.violations.append(f"{process.arguments} wrote {call.plural} after it had lost its Lease")
        if removes and "delete" not in process.arguments and (after := doomed()) - before:
            shortfalls = [self._shortfalls(before, after, grace) for grace in (0, _RACE_SECONDS)]
            if all(shortfalls):
                self.violations.append(
                    f"{call.method} {call.name} at {now:.0f} left too few groups: {shortfalls[0]}"
                )
            if images := self._only_prefill(after) - self._only_prefill(before):
                self.violations.append(
                    f"{call.method} {call.name} at {now:.0f} left only prefill of {images}"
                )

    def _terminating(self):
        return {pod for pod in self.cluster.leaders if pod.deadline and not pod.disrupted}

    def _doomed(self):
        doomed, templates = self._terminating(), {}
        for pod in self.cluster.leaders:
            lws = self.cluster.lws.get(pod.lws)
            if not lws or "deletionTimestamp" in lws["metadata"] or pod.ordinal >= lws["spec"]["replicas"]:
                doomed.add(pod)
            elif pod.ordinal >= rolling_of(lws)["partition"]:
                templates[pod.lws] = templates.get(pod.lws) or template_of(lws)
                if templates[pod.lws].hash != pod.template.hash:
                    doomed.add(pod)
        return doomed

    def _only_prefill(self, doomed):
        """The images whose requests the router would refuse, although another could serve them. It sends to a
        leader until that terminates."""
        now, roles = self.cluster.timeline.now, defaultdict(set)
        for pod in self.cluster.leaders:
            if pod.labels[SET + "role"] == "prefill":
                if pod.ready and not pod.deadline:
                    roles[pod.image].add("prefill")
            elif (pod.ready and pod not in doomed) or now - pod.lost_readiness < _RACE_SECONDS:
                roles[pod.image].add("decode")
        serves = {"prefill", "decode"} in roles.values()
        return {image for image, present in roles.items() if serves and present == {"prefill"}}

    def _shortfalls(self, doomed_before, doomed_after, grace):
        before, after = (self.usable(doomed, grace) for doomed in (doomed_before, doomed_after))
        return {key: after[key] for key, floor in self.floors.items() if after[key] < min(floor, before[key])}

    def usable(self, doomed=(), grace=0):
        """By slice and role: the Ready groups of the revisions that have one of every role. A group that is
        about to die by itself is of no use."""
        now, ready = self.cluster.timeline.now, Counter()
        for leader in self.cluster.leaders:
            group = leader.group
            lately = all(pod.ready or now - pod.lost_readiness < grace for pod in group) and any(
                now - pod.lost_readiness < grace for pod in group
            )
            if (leader.serves or lately) and leader not in doomed and leader.behaviour.dies_after is None:
                ready[int(leader.labels[SET + "slice"]), leader.labels[SET + "role"], leader.image] += 1
        usable, roles = Counter(), {role for _, role in self.floors}
        for (index, role, image), groups in ready.items():
            if all(ready[index, other, image] for other in roles):
                usable[index, role] += groups
        return usable

    def _follow_lease(self, process):
        lease = self.cluster.server.objects["leases"].get("llm-lws")
        if self._holder not in (None, process):
            self._lost.setdefault(self._holder, self.cluster.timeline.now)
        if process in self._lost:
            self.violations.append(f"{process.arguments} took the Lease back")
        self._holder = process if lease and lease["spec"]["holderIdentity"] else None

    def _follow_record(self):
        if not (stored := self.cluster.server.objects["configmaps"].get(_RECORD)):
            return
        record = json.loads(stored["data"]["state"])
        if rejection := record.get("rejection"):
            self.rejected[self.images[rejection["revision"]]] = rejection["cause"]
        self.completed.update(self.images[e["revision"]] for e in record["history"] if e.get("completedAs"))

    def assert_no_fault(self):
        assert not self.violations, self.violations
        assert not self.cluster.cut_off, f"{self.cluster.cut_off} lost their workers before they had drained"
        images = self.cluster.images
        for image, cause in self.rejected.items():
            assert images[image].is_bad or "aborted" in cause, f"{image} is good, and was rejected: {cause}"
        assert not [image for image in self.completed if images[image].is_bad], "a bad release has completed"
