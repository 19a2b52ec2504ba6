"""The Kubernetes API on plain dicts, with retries, paging and discovery. Its errors become ours."""

import json
import math
import threading
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar
from urllib.parse import urlencode

import urllib3

from kubectl_lws import keys
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.backoff import Backoff
from kubectl_lws.cluster.kube.connection import Connection, Unreachable
from kubectl_lws.cluster.kube.errors import ApiError, Interrupted, NoAnswer, Stale, ignoring
from kubectl_lws.cluster.kube.resources import Resource, api_root, resource_of
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, dig, name_of, namespace_of, put
from kubectl_lws.text import shorten

T = TypeVar("T")

_PAGE = 250
_WATCH_SECONDS = 240
# A server that has just come back may refuse requests until it has loaded its RBAC rules.
_WARM_UP_SECONDS = 20
# Server-side apply answers a misspelt field with a 500. Only this message tells that from an outage.
_SCHEMA_FAULT = "failed to create typed patch object"
_PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


@dataclass
class _ServerState:
    """Shared by all variants of a client."""

    answered: bool = False
    last_outage: float = -math.inf


class Api:
    def __init__(self, connection: Connection, clock: Clock) -> None:
        self.connection, self.clock = connection, clock
        self.stop = threading.Event()
        # A request is retried for `patience` seconds, or for `time_left()` if that is less. Nothing is
        # retried until the server has answered once, since the address is then more likely to be wrong.
        self.patience = 15.0
        self.time_left: Callable[[], float] = lambda: math.inf
        self.timeout = 60.0
        self.before_write: Callable[[], object] = lambda: None
        # Gets a line that says which request is being retried, and why.
        self.on_retry: Callable[[str], None] = lambda line: None
        self._server = _ServerState()
        self._kinds: dict[str, dict[str, Resource]] = {}

    def variant(self, **settings: Any) -> "Api":
        """Another client on the same connection, with some of the public attributes changed."""
        other = copy(self)
        vars(other).update(settings)
        return other

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: str
    ) -> Obj:
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        backoff, reloaded = Backoff(self.clock, self.patience, self.time_left()), False
        while True:
            if method != "GET":
                self.before_write()
            seconds = backoff.timeout(self.timeout, repeatable=method == "GET" and self._server.answered)
            error: ClusterError
            sent = self.clock.local()
            try:
                response = self.connection.send(method, url, payload, content_type, seconds)
            except Unreachable as unreachable:
                cause, asked = f"cannot reach the cluster at {self.connection.host}: {unreachable}", ""
                error = NoAnswer(f"{cause}; check --context and the network")
                self._server.last_outage = self.clock.monotonic()
                if not self._server.answered:
                    raise error from None
            else:
                self._server.answered = True
                if date := parsedate_tz(response.headers.get("Date")):
                    self.clock.synchronise(mktime_tz(date), sent)
                status, result = response.status, _decoded(response)
                if status < 300 and result is not None:
                    return result
                message = str((result or {}).get("message") or "")
                if status == 401 and not reloaded:
                    reloaded = True
                    self.connection.reload()
                elif not self._is_transient(status) or message.startswith(_SCHEMA_FAULT):
                    # A write with a resourceVersion follows a read, so the object was deleted in between.
                    gone = status == 404 and dig(body, "metadata", "resourceVersion")
                    kind = Stale if status == 409 or gone else ApiError
                    raise kind(status, message or f"{method} {path} got HTTP {status}")
                cause = f"HTTP {status}{f': {message}' if message else ''}"
                asked = response.headers.get("Retry-After", "")
                error = ApiError(status, f"{method} {path} got {cause}")
            if (delay := backoff.next_delay(asked)) is None:
                raise error
            if backoff.noticeable:
                self.on_retry(f"retrying {method} {path}: {shorten(cause, 300)}")
            self.sleep(delay)

    def sleep(self, seconds: float) -> None:
        if self.clock.wait(seconds, until=self.stop):
            raise Interrupted

    def _is_transient(self, status: int) -> bool:
        warming_up = self.clock.monotonic() - self._server.last_outage < _WARM_UP_SECONDS
        return status == 429 or status >= 500 or (status in (401, 403) and warming_up)

    def get(
        self, resource: Resource, namespace: str, name: str, absent: tuple[int, ...] = (404,)
    ) -> Obj | None:
        with ignoring(*absent):
            return self.request("GET", resource.path(namespace, name))
        return None

    def pages(self, resource: Resource, namespace: str | None, **selectors: str) -> Iterator[Obj]:
        query = {"limit": str(_PAGE), **selectors}
        while True:
            page = self.request("GET", resource.path(namespace), **query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def items(
        self, resource: Resource, namespace: str | None, absent: tuple[int, ...] = (), **selectors: str
    ) -> list[Obj]:
        with ignoring(*absent):
            return [
                {"apiVersion": resource.api_version, "kind": page["kind"].removesuffix("List"), **item}
                for page in self.pages(resource, namespace, **selectors)
                for item in page["items"] or ()
            ]
        return []

    def watch(
        self, resource: Resource, namespace: str | None, version: str, **selectors: str
    ) -> urllib3.BaseHTTPResponse:
        query = {
            "watch": "1",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _WATCH_SECONDS,
        }
        url = f"{resource.path(namespace)}?{urlencode({**query, **selectors})}"
        return self.connection.send("GET", url, None, "application/json", _WATCH_SECONDS + 30, stream=True)

    def create(self, resource: Resource, namespace: str, obj: Obj, *, dry_run: bool = False) -> Obj:
        return self.request("POST", resource.path(namespace), obj, **_write_options(dry_run))

    def update(self, resource: Resource, namespace: str, obj: Obj) -> Obj:
        return self.request("PUT", resource.path(namespace, name_of(obj)), obj, **_write_options(False))

    def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        style: str,
        body: Any,
        *,
        dry_run: bool = False,
        subresource: str = "",
    ) -> Obj:
        options = {**_write_options(dry_run), **({"force": "true"} if style == "apply" else {})}
        path = resource.path(namespace, name) + (f"/{subresource}" if subresource else "")
        return self.request("PATCH", path, body, _PATCH_TYPES[style], **options)

    def patch_if_unchanged(self, live: Obj, patch: Obj) -> None:
        """A merge patch that raises `Stale` if the object has changed or gone since `live` was read."""
        patch = put(patch, ("metadata", "resourceVersion"), live["metadata"]["resourceVersion"])
        self.patch(resource_of(live), namespace_of(live), name_of(live), "merge", patch)

    def delete(
        self, resource: Resource, namespace: str, name: str, uid: str, propagation: str = "Foreground"
    ) -> None:
        options = {"preconditions": {"uid": uid}, "propagationPolicy": propagation}
        with ignoring(404):
            self.request("DELETE", resource.path(namespace, name), options)

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """By discovery; None if the cluster does not serve it."""
        if kind not in self._kinds.get(api_version, {}):
            listed = []
            with ignoring(404):
                listed = self.request("GET", api_root(api_version))["resources"]
            self._kinds[api_version] = {
                entry["kind"]: Resource(
                    api_version=api_version, plural=entry["name"], namespaced=entry["namespaced"]
                )
                for entry in listed
                if "/" not in entry["name"]
            }
        return self._kinds[api_version].get(kind)

    def despite_conflicts(self, attempt: Callable[[], T]) -> T:
        """Repeats `attempt` while its write conflicts. It must read what it needs afresh each time."""
        for pause in range(12):
            try:
                return attempt()
            except Stale:
                self.clock.wait(pause * 0.05)
        return attempt()


def _write_options(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": keys.TOOL, "fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}


def _decoded(response: urllib3.BaseHTTPResponse) -> Obj | None:
    try:
        result = json.loads(response.data)
    except ValueError:
        return None
    return result if isinstance(result, dict) else None
