"""The Kubernetes API on plain dicts, with retries, paging and discovery. Its errors become ours."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import urllib3

from kubectl_lws import keys
from kubectl_lws.cluster.kube.connection import Connection, Unreachable
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.text import shorten

T = TypeVar("T")

_PAGE = 250
_WATCH_SECONDS = 240
# A server that has just come back may refuse requests until it has loaded its RBAC rules.
_WARM_UP_SECONDS = 20
_PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str | None, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (
            f"/{quote(name, safe='')}" if name else ""
        )


LWS = Resource(keys.LWS_API, "leaderworkersets")
SETS = Resource(keys.SET_API, "disaggregatedsets")
PODS = Resource("v1", "pods")
CONFIG_MAPS = Resource("v1", "configmaps")
EVENTS = Resource("v1", "events")
STATEFUL_SETS = Resource("apps/v1", "statefulsets")
LEASES = Resource("coordination.k8s.io/v1", "leases")


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


class ApiError(ClusterError):
    def __init__(self, status: int, message: str) -> None:
        hint = (
            {401: "; log in again", 403: "; check your permissions"}.get(status, "")
            if "denied" not in message
            else ""
        )
        super().__init__(f"{shorten(' '.join(message.split()), 1500)}{hint}")
        self.status = status


class Stale(ApiError):
    """A write was based on something that has changed since. Look again, and plan again."""


class Interrupted(Exception):
    """The user or the system asked the program to stop."""


class Api:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.stop = threading.Event()
        # How long a request is retried. With no server at the start, the first one fails at once.
        self.patience = 15.0
        self.timeout = 60.0
        self.before_write: Callable[[], None] = lambda: None
        self._answered = False
        self._outage = [float("-inf")]
        self._kinds: dict[str, dict[str, Resource]] = {}

    def variant(self, **settings: Any) -> "Api":
        """Another client on the same connection, with its own `patience`, `stop` or `before_write`."""
        other = copy(self)
        vars(other).update(settings)
        return other

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: str
    ) -> Obj:
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        give_up, delay, reloaded = time.monotonic() + self.patience, 0.1, False
        while True:
            if method != "GET":
                self.before_write()
            try:
                response = self.connection.send(method, url, payload, content_type, self.timeout)
            except Unreachable as cause:
                error = ClusterError(
                    f"cannot reach the cluster at {self.connection.host}: "
                    f"{cause}; check --context and the network"
                )
                self._outage[0] = time.monotonic()
                if not self._answered:
                    raise error from None
            else:
                self._answered = True
                result = _decoded(response)
                if response.status < 300 and result is not None:
                    return result
                message = str((result or {}).get("message") or f"{method} {path} got HTTP {response.status}")
                error = (Stale if response.status == 409 else ApiError)(response.status, message)
                if response.status == 401 and not reloaded:
                    reloaded = True
                    self.connection.reload()
                elif not self._is_passing(response.status):
                    raise error
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    delay = max(delay, min(int(asked), 30))
            if time.monotonic() + delay > give_up:
                raise error
            if self.stop.wait(delay):
                raise Interrupted
            delay = min(delay * 2, 5)

    def _is_passing(self, status: int) -> bool:
        warming_up = status in (401, 403) and time.monotonic() - self._outage[0] < _WARM_UP_SECONDS
        return status == 429 or status >= 500 or warming_up

    def get(
        self, resource: Resource, namespace: str, name: str, absent: tuple[int, ...] = (404,)
    ) -> Obj | None:
        try:
            return self.request("GET", resource.path(namespace, name))
        except ApiError as error:
            if error.status in absent:
                return None
            raise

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
        try:
            return [
                {"apiVersion": resource.api_version, "kind": page["kind"].removesuffix("List"), **item}
                for page in self.pages(resource, namespace, **selectors)
                for item in page["items"] or ()
            ]
        except ApiError as error:
            if error.status in absent:
                return []
            raise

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
        self, resource: Resource, namespace: str, name: str, style: str, body: Any, *, dry_run: bool = False
    ) -> Obj:
        options = {**_write_options(dry_run), **({"force": "true"} if style == "apply" else {})}
        return self.request("PATCH", resource.path(namespace, name), body, _PATCH_TYPES[style], **options)

    def delete(
        self, resource: Resource, namespace: str, name: str, uid: str, propagation: str = "Foreground"
    ) -> None:
        options = {"preconditions": {"uid": uid}, "propagationPolicy": propagation}
        try:
            self.request("DELETE", resource.path(namespace, name), options)
        except ApiError as error:
            if error.status != 404:
                raise

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """By discovery; None if the cluster does not serve it."""
        if kind not in self._kinds.get(api_version, {}):
            try:
                listed = self.request("GET", _root(api_version))["resources"]
            except ApiError as error:
                if error.status != 404:
                    raise
                listed = []
            self._kinds[api_version] = {
                entry["kind"]: Resource(api_version, entry["name"], entry["namespaced"])
                for entry in listed
                if "/" not in entry["name"]
            }
        return self._kinds[api_version].get(kind)


def despite_conflicts(attempt: Callable[[], T]) -> T:
    """For an attempt that reads what it needs afresh."""
    for pause in range(12):
        try:
            return attempt()
        except Stale:
            time.sleep(pause * 0.05)
    return attempt()


def _write_options(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": keys.TOOL, "fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}


def _decoded(response: urllib3.BaseHTTPResponse) -> Obj | None:
    try:
        result = json.loads(response.data)
    except ValueError:
        return None
    return result if isinstance(result, dict) else None
