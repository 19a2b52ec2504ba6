"""A local copy of some objects, kept current by a watch. Any number of threads can read it."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import urllib3

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import Key, Resource, key_of
from kubectl_lws.objects import Obj

T = TypeVar("T")

# Of one topic. A reader that falls further behind misses the oldest.
_MOST_DEPARTED = 512
# A watch that has missed a change and has said nothing for this long is taken for dead.
_SILENT_SECONDS = 5


@dataclass(frozen=True, kw_only=True, slots=True)
class _Cached(Generic[T]):
    version: int
    topic: Key
    value: T


def _version_of(obj: Obj) -> int:
    return int(obj["metadata"]["resourceVersion"])


class Informer(Generic[T]):
    def __init__(
        self,
        api: Api,
        resource: Resource,
        namespace: str | None,
        selectors: dict[str, str],
        *,
        digest: Callable[[Obj], T],
        topic: Callable[[Obj], Key],
        optional: bool = False,
        keeps_departed: bool = False,
    ) -> None:
        """Lists at once. `digest` keeps what is needed of an object, and `topic` says which readers it
        concerns. If `optional`, a kind that is not served or not permitted counts as empty."""
        self._api, self._resource, self._namespace, self._selectors = api, resource, namespace, selectors
        self._digest, self._topic = digest, topic
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._entries: dict[Key, _Cached[T]] = {}
        self._by_topic: dict[Key, dict[Key, T]] = {}
        self._departed: dict[Key, deque[T]] | None = {} if keeps_departed else None
        self._readers: dict[Key | None, list[threading.Event]] = {}
        self._version, self._heard = "", api.clock.local()
        # By topic, the version at which `refresh` listed it. The watch's earlier events are out of date.
        self._refreshed: dict[Key, int] = {}
        self._reconnecting = False
        self._response: urllib3.BaseHTTPResponse | None = None
        # Why the copy cannot be trusted just now, if it cannot.
        self.trouble: str | None = None
        try:
            self._list()
        except ApiError as error:
            if not (optional and error.status in (403, 404)):
                raise

    def get(self, key: Key) -> T | None:
        with self._lock:
            return entry.value if (entry := self._entries.get(key)) else None

    def of(self, topic: Key) -> list[T]:
        with self._lock:
            return list(self._by_topic.get(topic, {}).values())

    def departed(self, topic: Key) -> list[T]:
        """The last state of the objects that were deleted most recently."""
        with self._lock:
            return list((self._departed or {}).get(topic, ()))

    def topics(self) -> list[Key]:
        with self._lock:
            return list(self._by_topic)

    def notify(self, changed: threading.Event, topic: Key | None) -> None:
        """Sets `changed` at every change to an object of `topic`, or with None to any."""
        with self._lock:
            self._readers.setdefault(topic, []).append(changed)

    def note(self, obj: Obj) -> None:
        """Takes in an object that we have just read or written, ahead of the watch."""
        with self._lock:
            if _version_of(obj) > int(self._version or 0):
                self._store(key_of(obj), self._entry(obj))

    def refresh(self, api: Api, topic: Key, selectors: dict[str, str]) -> bool:
        """Lists the objects of `topic` ahead of the watch. Returns whether the watch seems to be dead."""
        listed, version = self._listed(api, topic.namespace, selectors)
        with self._lock:
            if int(version) <= int(self._version or 0):
                return False
            self._refreshed[topic] = int(version)
            before = {key: self._entries[key].version for key in self._by_topic.get(topic, ())}
            for key, known in before.items():
                if key not in listed and known <= int(version):
                    self._drop(key)
            for key, entry in listed.items():
                self._store(key, entry)
        missed = before != {key: entry.version for key, entry in listed.items()}
        return missed and self._api.clock.local() - self._heard > _SILENT_SECONDS

    def reconnect(self) -> None:
        """Opens the watch again. It goes on from its last event, so none is lost."""
        self._reconnecting, self._heard = True, self._api.clock.local()
        self._hang_up()

    def start(self) -> None:
        if self._version:
            # The thread does its own retrying, and says so through `trouble`.
            self._api = self._api.variant(stop=self._closed, patience=0)
            self._api.clock.start_thread(self._run)

    def close(self) -> None:
        self._closed.set()
        self._hang_up()

    def _hang_up(self) -> None:
        if response := self._response:
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    def _entry(self, obj: Obj) -> _Cached[T]:
        return _Cached(version=_version_of(obj), topic=self._topic(obj), value=self._digest(obj))

    def _store(self, key: Key, entry: _Cached[T]) -> None:
        present = self._entries.get(key)
        if present is None or present.version < entry.version:
            if present and present.topic != entry.topic:
                self._drop(key)
            self._entries[key] = entry
            self._by_topic.setdefault(entry.topic, {})[key] = entry.value

    def _drop(self, key: Key) -> None:
        topic = self._entries.pop(key).topic
        del self._by_topic[topic][key]
        if not self._by_topic[topic]:
            del self._by_topic[topic]

    def _wake(self, topics: Iterable[Key | None]) -> None:
        for topic in topics:
            for changed in self._readers.get(topic, ()):
                changed.set()

    def _listed(
        self, api: Api, namespace: str | None, selectors: dict[str, str]
    ) -> tuple[dict[Key, _Cached[T]], str]:
        listed, version = {}, ""
        for page in api.pages(self._resource, namespace, **selectors):
            version = page["metadata"]["resourceVersion"]
            listed.update({key_of(obj): self._entry(obj) for obj in page["items"] or ()})
        return listed, version

    def _list(self) -> None:
        listed, version = self._listed(self._api, self._namespace, self._selectors)
        with self._lock:
            noted = {key: entry for key, entry in self._entries.items() if entry.version > int(version)}
            self._entries, self._by_topic, self._refreshed, self._version = {}, {}, {}, version
            for key, entry in {**listed, **noted}.items():
                self._store(key, entry)

    def _run(self) -> None:
        failures = 0
        while not self._closed.is_set():
            try:
                if self.trouble:
                    self._list()
                self._watch()
                failures = 0
                self._api.clock.wait(0.1, until=self._closed)
            except Exception as error:
                if self._reconnecting:
                    continue
                # Whatever it was, a thread that died in silence would leave a stale copy trusted.
                self.trouble = f"retrying the watch on {self._resource.plural}, which broke: {error}"
                self._api.clock.wait(min(0.1 * 2**failures, 3), until=self._closed)
                failures = min(failures + 1, 5)

    def _watch(self) -> None:
        self._reconnecting = False
        response = self._response = self._api.watch(
            self._resource, self._namespace, self._version, **self._selectors
        )
        try:
            if response.status != 200:
                raise ApiError(response.status, f"HTTP {response.status}")
            if self.trouble:
                self.trouble = None
                with self._lock:
                    self._wake(self._readers)
            pending = b""
            while not self._closed.is_set() and (chunk := response.read1(2**16)):
                *lines, pending = (pending + chunk).split(b"\n")
                self._handle([json.loads(line) for line in lines if line])
        finally:
            self._response = None
            response.close()

    def _handle(self, events: list[Obj]) -> None:
        """All under one lock: with hundreds of readers, queueing for it at each event is slow."""
        self._heard = self._api.clock.local()
        with self._lock:
            for event in events:
                obj = event["object"]
                if event["type"] == "ERROR":
                    raise ApiError(obj.get("code", 500), obj.get("message", "it expired"))
                self._version = obj["metadata"]["resourceVersion"]
                if event["type"] == "BOOKMARK":
                    continue
                key, entry = key_of(obj), self._entry(obj)
                if event["type"] == "DELETED":
                    if key in self._entries and self._entries[key].version <= entry.version:
                        self._drop(key)
                    if self._departed is not None:
                        self._departed.setdefault(entry.topic, deque(maxlen=_MOST_DEPARTED)).append(
                            entry.value
                        )
                elif entry.version > self._refreshed.get(entry.topic, 0):
                    self._store(key, entry)
                self._wake((entry.topic, None))
