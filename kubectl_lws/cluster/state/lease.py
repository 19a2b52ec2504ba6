"""One driver for a set at a time. The newer one takes over without waiting, and the older one stops for good.

The Lease's times are by the API server's clock, so drivers on different machines can compare them.
"""

import os
import secrets
import socket
from datetime import UTC, datetime

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of, timestamp
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LEASES, Key
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, annotations_of, dig, manifest, owned_by, put, without
from kubectl_lws.text import command

LEASE_SECONDS = 30
# A reply that took longer than this may have waited while the process was suspended.
PROMPT_SECONDS = 5.0


class Superseded(ClusterError):
    """This command has lost the set's Lease, so it must write nothing more."""


class SetDeleted(Superseded):
    """It has lost it to `kubectl lws delete`, or to whoever deleted the Lease."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"its Lease {keys.base_name(name)} was deleted, as `kubectl lws delete` does, "
            "so this command stopped; run it again if the set is to stay"
        )


def _micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _time_of(lease: Obj | None, field: str) -> float:
    stamp = dig(lease, "spec", field)
    return seconds_of(stamp) if stamp else 0


def holder(lease: Obj | None, now: float) -> str | None:
    """The driver that is running now, if any."""
    name: str | None = dig(lease, "spec", "holderIdentity")
    return name if name and _time_of(lease, "renewTime") > now - LEASE_SECONDS else None


class Lease:
    """One for each command and set. It is taken once, and kept through a rollback."""

    def __init__(self, api: Api, key: Key, started: float) -> None:
        """`started` is when the command began, by the local clock."""
        # A driver replaces this with its own client, which retries for longer.
        self.api = api
        self._key, self._started = key, started
        self._name = keys.base_name(key.name)
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self.held, self._renewed = False, 0.0
        self._owner: Obj | None = None
        # While the progress deadline is near, when it ends. Only the driver knows, and `status` shows it.
        self.deadline, self._told_deadline = 0.0, False

    def acquire(self, owner: Obj | None = None) -> bool:
        """Returns whether another driver held it. `owner` becomes the Lease's owner reference."""
        self._owner = owner

        def attempt() -> bool:
            lease, clock = self._read(), self.api.clock
            other = dig(lease, "spec", "holderIdentity")
            # The command that started later wins, even if it got here first and has ended since.
            later = _time_of(lease, "acquireTime") > self._started + clock.offset
            # Earlier releases wrote their own machine's time, which may be ahead.
            credible = _time_of(lease, "renewTime") < clock.now() + PROMPT_SECONDS
            if other != self._identity and later and credible:
                raise self._superseded(lease)
            self._write(lease, self._identity)
            return bool(other)

        return self.api.despite_conflicts(attempt)

    def check(self) -> Obj:
        """Raises if the Lease was taken or deleted. It guards every write, so it never asks a cache."""
        asked = self.api.clock.local()
        lease = self._read()
        if self.api.clock.local() - asked > PROMPT_SECONDS:
            lease = self._read()
        if lease is None:
            raise SetDeleted(self._key.name)
        if dig(lease, "spec", "holderIdentity") != self._identity:
            raise self._superseded(lease)
        return lease

    def keep(self, seen: Obj | None) -> None:
        """Renews the Lease when that is due. `seen` is the Lease as the watch last showed it."""
        is_news = self._told_deadline != bool(self.deadline)
        if is_news or abs(self.api.clock.local() - self._renewed) > LEASE_SECONDS / 3:
            self.api.despite_conflicts(lambda: self._write(self.check(), self._identity))
        elif dig(seen, "spec", "holderIdentity") != self._identity:
            self.check()

    def release(self) -> None:
        if self.held:
            self.api.despite_conflicts(lambda: self._write(self.check(), ""))

    def _read(self) -> Obj | None:
        return self.api.get(LEASES, self._key.namespace, self._name)

    def _write(self, lease: Obj | None, identity: str) -> None:
        clock, namespace = self.api.clock, self._key.namespace
        spec = {
            "holderIdentity": identity,
            "leaseDurationSeconds": LEASE_SECONDS,
            "acquireTime": _micro_time(self._started + clock.offset),
            "renewTime": _micro_time(clock.now()),
        }
        labels = keys.owned_labels(self._key.name)
        wanted = {
            **(lease or manifest(LEASES.api_version, "Lease", self._name, namespace, labels)),
            "spec": spec,
        }
        near = {keys.DEADLINE: timestamp(self.deadline)} if self.deadline and identity else {}
        notes = {**without(annotations_of(wanted), keys.DEADLINE), **near}
        wanted = put(wanted, ("metadata", "annotations"), notes)
        (self.api.update if lease else self.api.create)(LEASES, namespace, owned_by(wanted, self._owner))
        self.held, self._renewed, self._told_deadline = bool(identity), clock.local(), bool(near)

    def _superseded(self, lease: Obj | None) -> Superseded:
        other = dig(lease, "spec", "holderIdentity")
        return Superseded(
            f"a newer apply{f' ({other})' if other else ''} took over, "
            f"so this one stopped; follow it with {command('status', self._key)}"
        )
