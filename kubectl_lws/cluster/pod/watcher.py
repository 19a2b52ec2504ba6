"""The watcher, which stays in the cluster once a rollout has ended.

It keeps the set's health up to date on its host. It runs the driver again when the host needs that, as when a
rollout has lost its driver.
"""

from collections.abc import Callable
from typing import Protocol

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.pod.health import Health, Status, app_health
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of

# The shortest and the longest wait between two looks at the set.
_LEAST_SECONDS, _MOST_SECONDS = 1, 5
# How long to wait before retrying a driver that could not start.
_RETRY_SECONDS = 60


class Host(Protocol):
    """The object that the watcher runs for: Argo CD's Job, or a Deployment."""

    # How a person gets the set back to the host's input.
    bring_back: str
    # How often the owner references are checked while nothing happens.
    owners_seconds: float

    @property
    def failure(self) -> str:
        """Why the rollout before the watcher failed, if it did."""

    def needs_driver(self, snapshot: Snapshot) -> bool: ...

    def exists(self) -> bool: ...

    def take_retry(self) -> bool:
        """Whether somebody has asked for a retry since the last call."""

    def drive(self, attempt: Attempt) -> None: ...

    def keep_owners(self) -> None: ...

    def report(self, health: Health, snapshot: Snapshot) -> None: ...


def has_request(snapshot: Snapshot) -> bool:
    return any(keys.REQUEST in annotations_of(live.obj) for live in snapshot.lws.values())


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
            self._next_owners, self._owners_phase = now + host.owners_seconds, record.phase
            host.keep_owners()
        failure = host.failure if self._failure is None else self._failure
        health = app_health(summarise(snapshot, record), self._dset, failure, host.bring_back)
        if health.status is Status.HEALTHY:
            self._failure = ""
        host.report(health, snapshot)
        if health != self._shown:
            self._shown = health
            self._say(f"{self._dset.name}: {health.status}: {health.message}")

    def _needs_driver(self) -> bool:
        return self._host.needs_driver(self._observer.snapshot())

    def _drive(self, attempt: Attempt) -> None:
        self._failure = ""
        try:
            self._host.drive(attempt)
        except (ClusterError, InputError) as error:
            self._failure = str(error)
            self._say(f"error: {error}")
        self._next_owners = 0.0
        if not self._api.stop.is_set():
            self._observer.refresh()
            self._observer.changed.set()
            if self._needs_driver():
                self._next_drive = self._api.clock.monotonic() + _RETRY_SECONDS
