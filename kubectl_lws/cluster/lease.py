"""One driver for a set at a time. The newer one takes over without waiting, and the older one stops."""

import os
import secrets
import socket
import time
from datetime import UTC, datetime

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import LEASES, Api, despite_conflicts
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, dig, manifest, put

_DURATION = 30


class Superseded(ClusterError):
    """Another driver has the set now, so this one must write nothing more."""


def _micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def holder(lease: Obj | None) -> str | None:
    """The driver that is running now, if any."""
    renewed = dig(lease, "spec", "renewTime") or ""
    name: str | None = dig(lease, "spec", "holderIdentity")
    return name if name and renewed > _micro_time(time.time() - _DURATION) else None


class Lease:
    def __init__(self, api: Api, namespace: str, set_name: str, started: float) -> None:
        self._api, self._namespace, self._set = api, namespace, set_name
        self._name, self._started = keys.base_name(set_name), _micro_time(started)
        self._identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._renewed = 0.0
        self.owner: Obj | None = None

    def acquire(self) -> None:
        def attempt() -> None:
            lease = self._api.get(LEASES, self._namespace, self._name)
            # Of two that start together, the slower to get here is not the newer for that.
            if (
                holder(lease) not in (None, self._identity)
                and (dig(lease, "spec", "acquireTime") or "") > self._started
            ):
                raise self._superseded(lease)
            self._write(lease, self._identity)

        despite_conflicts(attempt)

    def check(self) -> Obj | None:
        """Asks the server, never a cache, since it runs before every write."""
        lease = self._api.get(LEASES, self._namespace, self._name)
        if lease and dig(lease, "spec", "holderIdentity") != self._identity:
            raise self._superseded(lease)
        return lease

    def keep(self, seen: Obj | None) -> None:
        if time.monotonic() - self._renewed > _DURATION / 3:
            despite_conflicts(lambda: self._write(self.check(), self._identity))
        elif dig(seen, "spec", "holderIdentity") != self._identity:
            self.check()

    def use(self, api: Api) -> None:
        self._api = api

    def release(self) -> None:
        despite_conflicts(lambda: self._write(self.check(), ""))

    def _write(self, lease: Obj | None, identity: str) -> None:
        times = {"acquireTime": self._started, "renewTime": _micro_time(time.time())}
        base = lease or manifest(
            LEASES.api_version, "Lease", self._name, self._namespace, keys.owned_labels(self._set)
        )
        wanted = {**base, "spec": {"holderIdentity": identity, "leaseDurationSeconds": _DURATION, **times}}
        if self.owner:
            wanted = put(wanted, ("metadata", "ownerReferences"), [self.owner])
        (self._api.update if lease else self._api.create)(LEASES, self._namespace, wanted)
        self._renewed = time.monotonic()

    def _superseded(self, lease: Obj | None) -> Superseded:
        other = dig(lease, "spec", "holderIdentity")
        return Superseded(
            f"a newer apply{f' ({other})' if other else ''} took over, "
            f"so this one stopped; follow it with `kubectl lws status {self._set}`"
        )
