"""A local copy of some objects, kept current by a watch."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import urllib3

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import Key, Resource, key_of
from kubectl_lws.objects import Obj

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, slots=True)
class _Entry(Generic[T]):
    version: int
    value: T


class Informer(Generic[T]):
    def __init__(
        self,
        api: Api,
        resource: Resource,
        namespace: str | None,
        digest: Callable[[Obj], T],
        selectors: dict[str, str],
        *,
        optional: bool = False,
    ) -> None:
        """Lists at once. `digest` keeps what is needed of an object. If `optional`, a kind that is not
        served or not permitted counts as empty."""
        self._closed = threading.Event()
        self._api, self._resource, self._namespace = api, resource, namespace
        self._digest, self._selectors = digest, selectors
        self._lock = threading.Lock()
        self._entries: dict[Key, _Entry[T]] = {}
        self._version = ""
        self._response: urllib3.BaseHTTPResponse | None = None
        # Why the copy cannot be trusted just now, if it cannot.
        self.trouble: str | None = None
        try:
            self._list()
        except ApiError as error:
            if not (optional and error.status in (403, 404)):
                raise

    def values(self) -> list[T]:
        with self._lock:
            return [entry.value for entry in self._entries.values()]

    def note(self, obj: Obj) -> None:
        """Take in the answer to our own write, so that the next plan does not wait for the watch."""
        with self._lock:
            if int(obj["metadata"]["resourceVersion"]) > int(self._version or 0):
                self._store(obj)

    def follow(self, changed: threading.Event) -> None:
        if self._version:
            self._api = self._api.variant(stop=self._closed)
            threading.Thread(target=self._run, args=(changed,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if response := self._response:
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    def _store(self, obj: Obj) -> None:
        key, version = key_of(obj), int(obj["metadata"]["resourceVersion"])
        if key not in self._entries or self._entries[key].version < version:
            self._entries[key] = _Entry(version=version, value=self._digest(obj))

    def _list(self) -> None:
        entries, version = {}, ""
        for page in self._api.pages(self._resource, self._namespace, **self._selectors):
            version = page["metadata"]["resourceVersion"]
            for obj in page["items"] or ():
                entries[key_of(obj)] = _Entry(
                    version=int(obj["metadata"]["resourceVersion"]), value=self._digest(obj)
                )
        with self._lock:
            noted = {key: entry for key, entry in self._entries.items() if entry.version > int(version)}
            self._entries, self._version = {**entries, **noted}, version

    def _run(self, changed: threading.Event) -> None:
        failures = 0
        while not self._closed.is_set():
            try:
                if self.trouble:
                    self._list()
                self._watch(changed)
                failures = 0
                self._closed.wait(0.1)
            except Exception as error:
                # Whatever it was, a thread that died in silence would leave a stale copy trusted.
                self.trouble = f"the watch on {self._resource.plural} broke: {error}"
                self._closed.wait(min(0.1 * 2**failures, 3))
                failures = min(failures + 1, 5)

    def _watch(self, changed: threading.Event) -> None:
        response = self._response = self._api.watch(
            self._resource, self._namespace, self._version, **self._selectors
        )
        try:
            if response.status != 200:
                raise ApiError(response.status, f"HTTP {response.status}")
            self.trouble = None
            changed.set()
            pending = b""
            while not self._closed.is_set() and (chunk := response.read1(2**16)):
                *lines, pending = (pending + chunk).split(b"\n")
                for line in filter(None, lines):
                    self._handle(json.loads(line))
                changed.set()
        finally:
            self._response = None
            response.close()

    def _handle(self, event: Obj) -> None:
        obj = event["object"]
        if event["type"] == "ERROR":
            raise ApiError(obj.get("code", 500), obj.get("message", "it expired"))
        with self._lock:
            self._version = obj["metadata"]["resourceVersion"]
            key = key_of(obj)
            if event["type"] in ("ADDED", "MODIFIED"):
                self._store(obj)
            elif (
                event["type"] == "DELETED"
                and key in self._entries
                and self._entries[key].version <= int(self._version)
            ):
                del self._entries[key]
