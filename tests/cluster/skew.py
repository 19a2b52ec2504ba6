"""Judges lockstep by its own watch on the LWS. It shares no code with the product."""

from fractions import Fraction

from tests.cluster.client import until
from tests.cluster.judge import image_of, label


class Skew:
    """For one slice, from before an uninterrupted rollout to `image`. `sizes` are by role."""

    def __init__(self, lab, image, **sizes):
        self.lab, self.image, self.sizes = lab, image, sizes
        self.specs, self.seen, self.history = {}, {}, []
        lab.client.watch(lab.path("leaderworkersets"), self._observe, lab.judge.closed)

    def _observe(self, kind, lws):
        spec, name = lws["spec"], lws["metadata"]["name"]
        replicas = 0 if kind == "DELETED" else spec["replicas"]
        is_new = image_of(spec["leaderWorkerTemplate"]["workerTemplate"]) == self.image
        old = (
            min(replicas, spec["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"])
            if is_new
            else replicas
        )
        self.specs[name] = {"role": label(lws, "role"), "old": old, "new": replicas - old}
        progress = {}
        for role, size in self.sizes.items():
            own = [entry for entry in self.specs.values() if entry["role"] == role]
            progress["new", role] = min(1, Fraction(sum(entry["new"] for entry in own), size))
            progress["old", role] = 1 - Fraction(sum(entry["old"] for entry in own), size)
        if (
            len({entry["role"] for entry in self.specs.values()}) == len(self.sizes)
            and [progress] != self.history[-1:]
        ):
            self.history.append(progress)
        self.seen[name] = lws["metadata"]["resourceVersion"]

    def assert_lockstep(self):
        """A step is one write for each role, so a role that advances is compared with where that step
        leaves the others. It may be outside the window only if an Event has said so."""
        until(
            lambda: all(
                self.seen.get(o["metadata"]["name"]) == o["metadata"]["resourceVersion"]
                for o in self.lab.items()
            )
        )
        waived = [event["message"] for event in self.lab.items("events") if event["reason"] == "RuleWaived"]
        window = Fraction(1, min(self.sizes.values()))
        assert len(self.history) > len(self.sizes)
        for index, now in enumerate(self.history[1:], 1):
            step = self.history[index : index + len(self.sizes)]
            for (side, role), share in now.items():
                slowest = min(max(moment[side, other] for moment in step) for other in self.sizes)
                if share > self.history[index - 1][side, role] and share - slowest > window:
                    assert any(f"lockstep rule is waived: {role} " in text for text in waived), (
                        side,
                        role,
                        step,
                    )
