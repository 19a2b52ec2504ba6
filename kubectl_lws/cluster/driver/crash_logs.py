"""Catches the last lines of a new container that has crashed, before LWS deletes its pod.

A log can hold secrets. So it goes to the driver's own output, and never into an outcome or an error, which
are stored and sent on.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.gates.gate import FailureReason
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.logs import log_lines
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import shorten

# How many lines are shown at the first crash of each kind, and when the rollout fails.
_FIRST_LINES, _LINES = 3, 10
_WIDTH = 400
_TIMEOUT_SECONDS = 3
# The driver waits for each read. So after one that got no answer, it tries none for this long.
_REST_SECONDS = 60


class _Quote(NamedTuple):
    title: str
    lines: list[str]


class CrashLogs:
    def __init__(
        self, api: Api, dset: DisaggregatedSet, say: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._api, self._say, self._warn_once = api, say, cache(warn)
        self._revisions = {role.revision for role in dset.roles}
        # By pod UID, its crashes and restarts when it was last looked at. None before the first pass.
        self._seen: dict[str, tuple[int, int]] | None = None
        # By LWS and the words of the crash. The most recent comes last.
        self._quotes: dict[tuple[str, str], _Quote] = {}
        self._resting_until = 0.0

    def follow(self, snapshot: Snapshot) -> None:
        pods = {
            p.uid: p
            for p in (*snapshot.lws_pods, *snapshot.departed)
            if p.crash and p.revision in self._revisions
        }
        before, self._seen = self._seen, {uid: (pod.crashes, pod.restarts) for uid, pod in pods.items()}
        # A pod that had recovered before this driver began is no part of the rollout.
        fresh = (p for p in pods.values() if (before or {}).get(p.uid) != self._seen[p.uid] and not p.ready)
        gone = {pod.uid for pod in snapshot.departed}
        # Hundreds of pods may crash at once. One of each kind is enough, and the pass must go on.
        left = countdown(self._api.clock, _TIMEOUT_SECONDS)
        for kind, pod in {(pod.lws, pod.last_exit): pod for pod in fresh}.items():
            lines = [] if pod.uid in gone or left() < 0 else self._read(pod)
            if lines := lines or (pod.crash.log.splitlines() if pod.crash else []):
                is_first = all(words != pod.last_exit for _, words in self._quotes)
                self._quotes.pop(kind, None)
                self._quotes[kind] = _Quote(f"{pod.last_exit} in pod {pod.name}", lines)
                if is_first:
                    self._show(self._quotes[kind], _FIRST_LINES)

    def explain(self, reason: FailureReason, message: str, snapshot: Snapshot) -> None:
        """Shows the log that goes with a failure: of a crash, or else of a pod that never became Ready."""
        if reason not in (FailureReason.GROUP, FailureReason.DEADLINE):
            return
        named = [quote for (lws, words), quote in self._quotes.items() if lws in message and words in message]
        if quotes := named or [*self._quotes.values()]:
            self._show(quotes[-1], _LINES)
            return
        new = (pod for pod in snapshot.lws_pods if pod.revision in self._revisions and not pod.terminating)
        stuck = (pod for pod in new if not pod.ready and not pod.trouble and pod.placement.placed)
        pod = min(stuck, key=lambda pod: not pod.is_leader, default=None)
        if pod and (lines := self._read(pod)):
            self._show(_Quote(f"pod {pod.name} {pod.state}", lines), _LINES)

    def _show(self, quote: _Quote, most: int) -> None:
        self._say(f"{quote.title}. Its log ends with:")
        for line in quote.lines[-most:]:
            self._say(f"| {shorten(line, _WIDTH)}")

    def _read(self, pod: Pod) -> list[str]:
        """The kubelet may have restarted the container by now, and its log is then the previous one."""
        key, clock = Key(pod.namespace, pod.name), self._api.clock
        query = {"container": pod.crash.container if pod.crash else pod.container, "tailLines": str(_LINES)}
        for previous in ("true",) if pod.restarts else ("true", "false"):
            if clock.monotonic() < self._resting_until:
                break
            try:
                lines = log_lines(self._api, key, _TIMEOUT_SECONDS, previous=previous, **query)
                return [line for line in lines if line]
            except NoAnswer:
                self._resting_until = clock.monotonic() + _REST_SECONDS
                self._warn_once("the log of a failing pod cannot be shown, since its node does not answer")
            except ApiError as error:
                if error.status == 403:
                    self._warn_once("no permission to get pods/log, so a failing pod's log cannot be shown")
        return []
