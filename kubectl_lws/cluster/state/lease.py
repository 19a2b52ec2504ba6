"""One driver for a set at a time. The newer one takes over without waiting, and the older one stops."""

import os
import secrets
import socket
from datetime import UTC, datetime

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LEASES
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, dig, manifest, put

_DURATION = 30


class Superseded(ClusterError):
    """Another driver has the set now, so this one must write nothing more."""


def _micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def holder(lease: Obj | None, now: float) -> str | None:
    """The driver that is running now, if any."""
    renewed = dig(lease, "spec", "renewTime") or ""
    name: str | None = dig(lease, "spec", "holderIdentity")
    return name if name and renewed > _micro_time(now - _DURATION) else None


class Lease:
    def __init__(self, api: Api, namespace: str, set_name: str, started: float, owner: Obj | None) -> None:
        """`started` is when the command began. `owner` becomes the Lease's owner reference."""
        self._api, self._namespace, self._set = api, namespace, set_name
        self._name, self._started = keys.base_name(set_name), _micro_time(started)
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._held, self._renewed = False, 0.0
        self._owner = owner

    def acquire(self) -> bool:
        """Returns whether it was taken from another driver, which may have been writing until now."""

        def attempt() -> bool:
            lease = self._api.get(LEASES, self._namespace, self._name)
            # The command that started later wins, even if it got here first.
            if (
                holder(lease, self._api.clock.now()) not in (None, self._identity)
                and (dig(lease, "spec", "acquireTime") or "") > self._started
            ):
                raise self._superseded(lease)
            self._write(lease, self._identity)
            return bool(dig(lease, "spec", "holderIdentity"))

        return self._api.despite_conflicts(attempt)

    def check(self) -> Obj | None:
        """Raises if another driver has taken over. It guards every write, so it never asks a cache."""
        lease = self._api.get(LEASES, self._namespace, self._name)
        if lease and dig(lease, "spec", "holderIdentity") != self._identity:
            raise self._superseded(lease)
        return lease

    def keep(self, seen: Obj | None) -> None:
        """Renews the Lease when that is due. `seen` is the Lease as the watch last showed it."""
        if self._api.clock.monotonic() - self._renewed > _DURATION / 3:
            self._api.despite_conflicts(lambda: self._write(self.check(), self._identity))
        elif dig(seen, "spec", "holderIdentity") != self._identity:
            self.check()

    def release(self) -> None:
        if self._held:
            self._api.despite_conflicts(lambda: self._write(self.check(), ""))

    def _write(self, lease: Obj | None, identity: str) -> None:
        times = {"acquireTime": self._started, "renewTime": _micro_time(self._api.clock.now())}
        base = lease or manifest(
            LEASES.api_version, "Lease", self._name, self._namespace, keys.owned_labels(self._set)
        )
        wanted = {**base, "spec": {"holderIdentity": identity, "leaseDurationSeconds": _DURATION, **times}}
        if self._owner:
            wanted = put(wanted, ("metadata", "ownerReferences"), [self._owner])
        (self._api.update if lease else self._api.create)(LEASES, self._namespace, wanted)
        self._held, self._renewed = bool(identity), self._api.clock.monotonic()

    def _superseded(self, lease: Obj | None) -> Superseded:
        other = dig(lease, "spec", "holderIdentity")
        return Superseded(
            f"a newer apply{f' ({other})' if other else ''} took over, "
            f"so this one stopped; follow it with `kubectl lws status {self._set}`"
        )
