"""The watcher, which stays in the cluster once a rollout has ended.

It keeps the set's health up to date on its host. It runs the driver again when an action asks for that, or
when a rollout of its own input has lost its driver.
"""

from collections.abc import Callable
from typing import Protocol

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.pod.health import Health, Status, app_health
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import Attempt, is_rejected
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of

# The shortest and the longest wait between two looks at the set.
_LEAST_SECONDS, _MOST_SECONDS = 1, 5
# How often the owner references are checked, in case someone has deleted an owner.
_OWNERS_SECONDS = 300
# How long to wait before retrying a driver that could not start.
_RETRY_SECONDS = 60


class Host(Protocol):
    """The object that the watcher runs for, such as Argo CD's Job."""

    @property
    def failure(self) -> str:
        """Why the rollout before the watcher failed, if it did."""

    @property
    def never_began(self) -> bool:
        """Whether every driver so far has failed before its first write."""

    def exists(self) -> bool: ...

    def take_retry(self) -> bool:
        """Whether somebody has asked for a retry since the last call."""

    def drive(self, attempt: Attempt) -> None: ...

    def keep_owners(self) -> None: ...

    def report(self, health: Health) -> None: ...


class Watcher:
    def __init__(self, api: Api, dset: DisaggregatedSet, host: Host, say: Callable[[str], None]) -> None:
        self._api, self._dset, self._host, self._say = api, dset, host, say
        self._observer = Observer(api, dset.namespace, dset.name)
        # Why the last attempt failed. None until the watcher knows better than `host.failure`.
        self._failure: str | None = None
        self._shown: Health | None = None
        self._next_drive = self._next_owners = 0.0
        self._owners_phase = ""

    def watch(self) -> None:
        """Returns when it is told to stop, or its host has gone."""
        api, changed = self._api, self._observer.changed
        with self._observer.watches:
            while not api.stop.is_set() and self._host.exists():
                changed.clear()
                if not self._observer.trouble:
                    self._look()
                api.clock.wait(_LEAST_SECONDS, until=api.stop)
                for _ in range(_MOST_SECONDS):
                    if api.stop.is_set() or api.clock.wait(1, until=changed):
                        break

    def _look(self) -> None:
        host, now = self._host, self._api.clock.monotonic()
        if host.take_retry():
            self._drive(Attempt.RETRY)
            return
        if self._needs_driver() and now >= self._next_drive:
            self._observer.refresh()
            if self._needs_driver():
                self._drive(Attempt.AUTOMATIC)
                return
        snapshot = self._observer.snapshot()
        record = snapshot.record()
        if now >= self._next_owners or record.phase != self._owners_phase:
            self._next_owners, self._owners_phase = now + _OWNERS_SECONDS, record.phase
            host.keep_owners()
        failure = host.failure if self._failure is None else self._failure
        health = app_health(summarise(snapshot, record), self._dset, failure)
        if health.status is Status.HEALTHY:
            self._failure = ""
        host.report(health)
        if health != self._shown:
            self._shown = health
            self._say(f"{self._dset.name}: {health.status}: {health.message}")

    def _needs_driver(self) -> bool:
        snapshot = self._observer.snapshot()
        record = snapshot.record()
        requested = any(keys.REQUEST in annotations_of(live.obj) for live in snapshot.lws.values())
        # A rollout that a person started with another input is not ours to finish or to undo.
        ours = bool(record.history) and record.history[-1].manifests == self._dset.resolved()
        under_way = ours and not record.finished and record.phase != Phase.FAILED
        going_back = record.rejection and not record.rejection.settled and is_rejected(record, self._dset)
        due = requested or under_way or going_back or self._host.never_began
        return bool(due) and not holder(snapshot.lease, snapshot.at)

    def _drive(self, attempt: Attempt) -> None:
        self._failure = ""
        try:
            self._host.drive(attempt)
        except (ClusterError, InputError) as error:
            self._failure = str(error)
            self._say(f"error: {error}")
        if not self._api.stop.is_set():
            self._observer.refresh()
            self._observer.changed.set()
            if self._needs_driver():
                self._next_drive = self._api.clock.monotonic() + _RETRY_SECONDS
