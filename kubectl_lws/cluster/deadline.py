"""Decides when a rollout that is waiting has failed."""

import time

from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.cluster.reconcile import Outcome
from kubectl_lws.cluster.record import PAUSED
from kubectl_lws.text import duration


def pod_health(snapshot: Snapshot) -> dict[str, int]:
    pods = [pod for live in snapshot.lws.values() for pod in live.pods]
    return {
        "readyPods": sum(pod.ready for pod in pods),
        "troubledPods": sum(bool(pod.trouble) for pod in pods),
    }


class Deadline:
    def __init__(self, seconds: float, failure: dict[str, int], *, in_hook: bool) -> None:
        """`failure` is the pods' health when this same rollout last failed, if it did."""
        self._seconds, self._in_hook = seconds, in_hook
        # Argo CD retries a failed sync, and a revert waits for every retry.
        self._failure = failure if in_hook else {}
        self._progressed = time.monotonic()
        # The highest figures since the last move, so that a flapping pod is no progress.
        self._best: tuple[int, ...] = ()

    def verdict(self, snapshot: Snapshot, outcome: Outcome) -> str | None:
        """Takes in one pass, and returns the cause if the rollout should fail now."""
        best = tuple(map(max, self._best, outcome.score)) or self._best or outcome.score
        # Under Argo CD a pause by hand holds up every later commit, so there the clock keeps running.
        resting = outcome.planned or (outcome.phase == PAUSED and not self._in_hook)
        if outcome.moved or resting or best != self._best:
            self._progressed = time.monotonic()
        self._best = () if outcome.moved else best
        if outcome.moved or resting:
            self._failure = {}
        if self._failure and outcome.score and not outcome.wrote:
            then, now, self._failure = self._failure, pod_health(snapshot), {}
            if now["readyPods"] <= then.get("readyPods", 0) and now["troubledPods"] >= then.get(
                "troubledPods", 0
            ):
                return "this rollout failed before, and its pods have not recovered"
        if time.monotonic() - self._progressed > self._seconds:
            return f"no progress for {duration(self._seconds)}"
        return None
