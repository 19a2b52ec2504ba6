"""What the fake kubelet says of a pod, with the fields and timestamps of a real one."""

import time
from dataclasses import dataclass

from tests.cluster import kubelet_words as words

STARTING, RUNNING, UNREADY = "starting", "running", "unready"
NOT_PULLED, CRASHING, OUT_OF_MEMORY = "not pulled", "crashing", "out of memory"
# Its containers have ended, since the pod was deleted.
STOPPED = "stopped"
_CRASH_LOOP = {
    "waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting failed container"}
}
_RESTARTS_OF_A_BAD_IMAGE = 5
# A pod that served did so for a while, however soon after its start a test disturbs it.
_SERVED_SECONDS = 600


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass(eq=False)
class Fault:
    """It is said to have begun `ago` seconds back, and lasts `seconds` from its report, or for ever."""

    state: str
    seconds: float | None = None
    ago: float = 0
    restarts: int = 0
    reported: float | None = None

    def is_over(self):
        timed = self.seconds is not None and self.reported is not None
        return timed and time.monotonic() >= self.reported + self.seconds


class Reporter:
    """One pod's history, so that a timestamp moves only when its condition does."""

    def __init__(self):
        self.said = self.fault = self.started = self.running_since = self.crashed = None
        self.has_run, self.restarts, self.conditions = False, 0, {}
        self.exit = {"exitCode": 1, "reason": "Error"}

    def report(self, pod, state, fault, send):
        """Calls `send(status)` if there is news. Returns whether the API server is up to date."""
        true = {c["type"] for c in pod["status"].get("conditions", ()) if c["status"] == "True"}
        gates = pod["spec"].get("readinessGates", ())
        ready = state == RUNNING and all(gate["conditionType"] in true for gate in gates)
        if self.said == (state, ready, fault):
            return True
        now = time.time() - (fault.ago if fault else 0)
        self._advance(state, fault, now)
        values = {
            "PodScheduled": True,
            "Initialized": True,
            "ContainersReady": state == RUNNING,
            "Ready": ready,
        }
        for kind, value in values.items():
            backdated = fault and fault.ago and not value
            if backdated or self.conditions.get(kind, {}).get("status") != str(value):
                self.conditions[kind] = {"type": kind, "status": str(value), "lastTransitionTime": stamp(now)}
        status = {
            "phase": "Succeeded" if state == STOPPED else "Running" if self.has_run else "Pending",
            "podIP": "127.0.0.1",
            "startTime": stamp(self.started),
            "conditions": list(self.conditions.values()),
            "containerStatuses": [self._container(pod["spec"]["containers"][0], state)],
        }
        if not send(status):
            return False
        self.said, self.fault = (state, ready, fault), fault
        if fault:
            fault.reported = time.monotonic()
        return True

    def _advance(self, state, fault, now):
        self.started = min(self.started or now, now - (_SERVED_SECONDS if fault and self.has_run else 0))
        if state == CRASHING:
            self.restarts = max(self.restarts, fault.restarts if fault else _RESTARTS_OF_A_BAD_IMAGE)
            self.crashed, self.running_since = now, None
        elif state == OUT_OF_MEMORY:
            self.restarts, self.crashed, self.running_since = max(self.restarts, 1), now, now
            self.exit = {"exitCode": 137, "reason": "OOMKilled"}
        elif state in (RUNNING, UNREADY):
            self.running_since = self.started if fault and not self.crashed else self.running_since or now
        self.has_run |= state not in (STARTING, NOT_PULLED, STOPPED)

    def _container(self, container, state):
        image = container["image"]
        states = {
            STARTING: words.CREATING,
            NOT_PULLED: words.backing_off(image, words.not_found(image)),
            CRASHING: _CRASH_LOOP,
            STOPPED: {"terminated": {"exitCode": 0, "reason": "Completed"}},
        }
        report = {
            "name": container["name"],
            "image": image,
            "ready": state == RUNNING,
            "started": state not in states,
            "restartCount": self.restarts,
            "state": states.get(state) or {"running": {"startedAt": stamp(self.running_since)}},
        }
        if self.crashed:
            report["lastState"] = {"terminated": {**self.exit, "finishedAt": stamp(self.crashed)}}
        return report
