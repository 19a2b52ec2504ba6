"""The HPA controller, on a metric that says how many groups a role needs. It has no stabilization window, so
it flaps more than the real one."""

from tests.simulation.server import SCALERS

_SYNC_SECONDS, _TOLERANCE = 15, 0.1


class Autoscaler:
    def __init__(self, world, name="llm-prefill", load=2):
        self.server, self.timeline, self.name, self.load = world.server, world.timeline, name, load
        self.timeline.after(_SYNC_SECONDS, self._sync)

    @property
    def hpa(self):
        return self.server.objects["horizontalpodautoscalers"].get(self.name)

    def _target(self):
        reference = self.hpa["spec"]["scaleTargetRef"]
        plural = "leaderworkersets" if reference["kind"] == "LeaderWorkerSet" else SCALERS
        return plural, self.server.objects[plural].get(reference["name"])

    def _disabled(self, direction):
        return self.hpa["spec"].get("behavior", {}).get(direction, {}).get("selectPolicy") == "Disabled"

    @property
    def works(self):
        """Whether it can add groups with no driver."""
        plural, target = self._target()
        return plural == "leaderworkersets" and bool(target) and not self._disabled("scaleUp")

    def _sync(self):
        self.timeline.after(_SYNC_SECONDS, self._sync)
        plural, target = self._target() if self.hpa else (None, None)
        if not target or not (size := target["spec"]["replicas"]):
            return
        seen = target.get("status", {}).get("replicas", size)
        wanted = seen if seen and abs(self.load / seen - 1) <= _TOLERANCE else self.load
        wanted = size if self._disabled("scaleUp" if wanted > size else "scaleDown") else wanted
        wanted = max(self.hpa["spec"]["minReplicas"], min(self.hpa["spec"]["maxReplicas"], wanted))
        if wanted != size:
            self.server.scale(plural, target["metadata"]["name"], wanted, "kube-controller-manager")
        if self.hpa.get("status") != (status := {"desiredReplicas": wanted}):
            self.server.store("horizontalpodautoscalers", {**self.hpa, "status": status})
