"""An API server in memory, for one namespace, and a command's connection to it."""

import itertools
import json
import time
from collections import defaultdict
from email.utils import formatdate
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl

import jsonpatch
from greenlet import GreenletExit

from kubectl_lws.cluster.kube.connection import NoResponse, Unreachable

NAMESPACE = "test"
SCALERS = "disaggregatedsetrolescalers"
_KINDS = {
    "leaderworkersets": "LeaderWorkerSet",
    "statefulsets": "StatefulSet",
    "pods": "Pod",
    "configmaps": "ConfigMap",
    "leases": "Lease",
    "events": "Event",
    "secrets": "Secret",
    "roles": "Role",
    "rolebindings": "RoleBinding",
    "horizontalpodautoscalers": "HorizontalPodAutoscaler",
    SCALERS: "DisaggregatedSetRoleScaler",
}
_LATENCY = 0.002


@lru_cache(maxsize=64)
def _stamp(second):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def stamp(seconds):
    return _stamp(int(seconds))


@lru_cache(maxsize=64)
def _date(second):
    return formatdate(second, usegmt=True)


class Refused(Exception):
    """With a status and a message."""


class Call(NamedTuple):
    method: str
    plural: str
    name: str
    query: dict


@lru_cache(maxsize=4096)
def _parse(method, url):
    path, _, query = url.partition("?")
    plural, _, name = path.partition(f"/namespaces/{NAMESPACE}/")[2].partition("/")
    return Call(method, plural or path.rpartition("/")[2], name, dict(parse_qsl(query)))


def _field(obj, path):
    if path == "source":
        path = "source.component"
    for key in path.split("."):
        obj = (obj or {}).get(key)
    return obj


def _selects(query, obj):
    labels = obj["metadata"].get("labels", {})
    for kind, get in (("labelSelector", labels.get), ("fieldSelector", lambda path: _field(obj, path))):
        for term in query[kind].split(",") if kind in query else ():
            key, equals, value = term.partition("=")
            if equals:
                holds = (get(key.rstrip("!")) == value) != key.endswith("!")
            else:
                holds = (get(key.lstrip("!")) is None) == key.startswith("!")
            if not holds:
                return False
    return True


def _merged(obj, patch):
    if not (isinstance(obj, dict) and isinstance(patch, dict)):
        return patch
    merged = {**obj, **{key: _merged(obj.get(key, {}), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


def _manager(name, **fields):
    """Of all fields, only `replicas` has managers here."""
    return {"manager": name, "fieldsV1": {"f:spec": {"f:replicas": {}}}, **fields}


def _with_managers(obj, entries):
    return _merged(obj, {"metadata": {"managedFields": entries}})


class Server:
    """Stored objects are never changed in place."""

    def __init__(self, timeline):
        self.timeline, self.version, self._uids = timeline, 1, itertools.count()
        self.objects = {plural: {} for plural in _KINDS}
        self.watches, self._log = defaultdict(list), defaultdict(list)
        # The controllers' part: `delete[plural](name, propagation)`, and a call after each change.
        self.delete, self.on_change = {}, lambda plural, obj: None
        # Answers a check that goes through the proxy: with a status, and the seconds that it takes.
        self.service = lambda body: (200, 0)
        # Pairs of a verb and a resource that no Role allows.
        self.forbidden = set()
        # Gives a pod's log, from its name and the query.
        self.log = lambda name, query: ""

    def store(self, plural, obj):
        self.version += 1
        name = obj["metadata"]["name"]
        before = self.objects[plural].get(name)
        kept = (
            before["metadata"]
            if before
            else {"uid": self.uid(), "creationTimestamp": stamp(self.timeline.now)}
        )
        metadata = {
            "uid": kept["uid"],
            "creationTimestamp": kept["creationTimestamp"],
            **obj["metadata"],
            "namespace": NAMESPACE,
            "resourceVersion": str(self.version),
            "generation": kept.get("generation", 0) + (not before or before.get("spec") != obj.get("spec")),
        }
        stored = self.objects[plural][name] = {**obj, "metadata": metadata}
        self._announce(plural, "MODIFIED" if before else "ADDED", stored)
        return stored

    def scale(self, plural, name, replicas, manager="kubectl"):
        obj = _merged(self.objects[plural][name], {"spec": {"replicas": replicas}})
        return self.store(plural, _with_managers(obj, [_manager(manager, subresource="scale")]))

    def remove(self, plural, name):
        if obj := self.objects[plural].pop(name, None):
            self.version += 1
            self._announce(
                plural, "DELETED", _merged(obj, {"metadata": {"resourceVersion": str(self.version)}})
            )

    def uid(self):
        return f"uid-{next(self._uids)}"

    def _announce(self, plural, kind, obj):
        self._log[plural].append((self.version, kind, obj))
        for watch in self.watches[plural]:
            watch.offer(kind, obj)
        if plural != "leases":
            self.timeline.news()
        self.on_change(plural, obj)

    def watch(self, call, process):
        watch, since = Watch(self, call, process), int(call.query["resourceVersion"])
        missed = itertools.takewhile(lambda entry: entry[0] > since, reversed(self._log[call.plural]))
        for _, kind, obj in reversed(list(missed)):
            watch.offer(kind, obj)
        self.watches[call.plural].append(watch)
        return watch

    def handle(self, call, body, content_type):
        if call.plural == "selfsubjectaccessreviews":
            asked = body["spec"]["resourceAttributes"]
            return {"status": {"allowed": (asked["verb"], asked["resource"]) not in self.forbidden}}
        if call.plural in ("v1", "v2"):
            return {"resources": [{"name": p, "kind": k, "namespaced": True} for p, k in _KINDS.items()]}
        if call.plural not in _KINDS:
            raise Refused(404, "the server could not find the requested resource")
        if call.method == "GET" and ("get" if call.name else "list", call.plural) in self.forbidden:
            raise Refused(403, f"{call.plural} is forbidden")
        if call.method == "GET" and not call.name:
            items = [obj for obj in self.objects[call.plural].values() if _selects(call.query, obj)]
            metadata = {"resourceVersion": str(self.version)}
            return {"kind": f"{_KINDS[call.plural]}List", "metadata": metadata, "items": items}
        name, _, subresource = call.name.partition("/")
        if subresource == "scale":
            return self.scale(call.plural, name, body["spec"]["replicas"], call.query["fieldManager"])
        present = self.objects[call.plural].get(name or body["metadata"]["name"])
        if call.method == "POST" and present:
            raise Refused(409, "it already exists")
        if call.method != "POST" and not present and "apply" not in content_type:
            raise Refused(404, f'{call.plural} "{call.name}" not found')
        if call.method == "GET":
            return present
        if call.method == "DELETE":
            return self._delete(call, present, body)
        return self._write(call, present, body, content_type)

    def _delete(self, call, present, options):
        if options["preconditions"]["uid"] != present["metadata"]["uid"]:
            raise Refused(409, "Precondition failed")
        if delete := self.delete.get(call.plural):
            delete(call.name, options["propagationPolicy"])
        else:
            self.remove(call.plural, call.name)
        return {}

    def _write(self, call, present, body, content_type):
        if "json-patch" in content_type:
            try:
                obj = jsonpatch.apply_patch(json.loads(json.dumps(present)), body, in_place=True)
            except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as error:
                raise Refused(422, str(error)) from None
        else:
            obj = _merged(present or {}, body) if call.method == "PATCH" else body
        if call.plural == "leaderworkersets":
            writer = _manager(call.query.get("fieldManager", "kubectl-edit"))
            if not present or present["spec"].get("replicas") != obj["spec"].get("replicas"):
                obj = _with_managers(obj, [writer])
            elif "apply" in content_type:
                obj = _with_managers(obj, [*present["metadata"].get("managedFields", ()), writer])
        if present and obj["metadata"]["resourceVersion"] != present["metadata"]["resourceVersion"]:
            raise Refused(409, "the object has been modified")
        if sum(len(value.encode()) for value in obj.get("data", {}).values()) > 2**20:
            raise Refused(422, "Too long: may not be more than 1048576 bytes")
        return obj if "dryRun" in call.query else self.store(call.plural, obj)


class Watch:
    status = 200

    def __init__(self, server, call, process):
        self._server, self._call, self._process = server, call, process
        self._lines, self._hung_up, self.silent = [], False, False
        self._ends = server.timeline.now + int(call.query["timeoutSeconds"])

    def offer(self, kind, obj):
        if not self.silent and self._server.timeline.now < self._ends and _selects(self._call.query, obj):
            self._lines.append(json.dumps({"type": kind, "object": obj}).encode() + b"\n")

    def read1(self, size):
        timeline = self._server.timeline
        for limit in (self._ends, self._ends + 30):
            self._process.block(max(0, limit - timeline.now), lambda: self._lines or self._hung_up)
            if self._hung_up:
                raise OSError("Connection broken")
            if self._lines or not self.silent:
                chunk, self._lines = b"".join(self._lines), []
                return chunk
        raise OSError("Read timed out")

    def shutdown(self):
        self._hung_up = True

    def close(self):
        if self in (watches := self._server.watches[self._call.plural]):
            watches.remove(self)


class Reply:
    def __init__(self, status, body, now):
        self.status, self.data, self.headers = status, json.dumps(body).encode(), {"Date": _date(int(now))}

    def read1(self, size):
        chunk, self.data = self.data, b""
        return chunk

    def close(self):
        pass


class Link:
    """Stands in for `Connection`."""

    host, namespace = "the simulated cluster", NAMESPACE

    def __init__(self, server, process, around_write):
        """`around_write(process, call)` is a context manager, for the judge."""
        self._server, self._process, self._around_write = server, process, around_write
        self._watches, self._silent_until, self.calls = [], 0, []
        # Each gets a `Call`. `before` may return a status to answer with, and `after` one to hide the reply.
        self.before = self.after = lambda call: None

    def announce_first_write(self):
        pass

    def reload(self):
        pass

    def silence_watches(self, *plurals):
        """The open ones deliver nothing more, and do not end either."""
        for plural, watch in self._watches:
            watch.silent |= not plurals or plural in plurals

    def go_silent(self, seconds):
        """As when a VPN drops: nothing is answered, and nothing is refused."""
        self._silent_until = self._server.timeline.now + seconds
        self.silence_watches()

    def close(self):
        for _, watch in self._watches:
            watch.close()

    def send(self, method, path, body, content_type, seconds, *, stream=False, headers=None):
        call, process, timeline = _parse(method, path), self._process, self._server.timeline
        if not process.alive:
            raise GreenletExit
        if timeline.now < self._silent_until:
            process.block(seconds if call.plural == "services" else min(seconds, 10))
            raise (NoResponse if call.plural == "services" else Unreachable)("timed out")
        self.calls.append(call)
        if status := self.before(call):
            reply = Reply(status, {"kind": "Status", "message": "injected"}, timeline.now)
        elif call.plural == "services":
            reply = self._proxy(json.loads(body), seconds)
        elif call.name.endswith("/log"):
            reply = self._log(call)
        elif stream:
            reply = self._server.watch(call, process)
            self._watches = [*self._watches[-12:], (call.plural, reply)]
        else:
            reply = self._answer(call, body and json.loads(body), content_type)
            if status := self.after(call):
                reply = Reply(status, {"message": "injected"}, timeline.now)
        process.block(_LATENCY)
        return reply

    def _answer(self, call, body, content_type):
        now = self._server.timeline.now
        try:
            if call.method == "GET" or "dryRun" in call.query:
                return Reply(200, self._server.handle(call, body, content_type), now)
            with self._around_write(self._process, call):
                return Reply(200, self._server.handle(call, body, content_type), now)
        except Refused as refusal:
            status, message = refusal.args
            return Reply(status, {"message": message}, now)

    def _log(self, call):
        reply = Reply(200, {}, self._server.timeline.now)
        try:
            if ("get", "pods/log") in self._server.forbidden:
                raise Refused(403, "pods/log is forbidden")
            reply.data = self._server.log(call.name.removesuffix("/log"), call.query).encode()
        except Refused as refusal:
            return Reply(refusal.args[0], {"message": refusal.args[1]}, self._server.timeline.now)
        return reply

    def _proxy(self, body, seconds):
        timeline = self._server.timeline
        status, takes = self._server.service(body)
        timeline.punctual += 1
        try:
            self._process.block(min(takes, seconds))
        finally:
            timeline.punctual -= 1
            timeline.news()
        if takes > seconds:
            raise NoResponse("timed out")
        return Reply(status() if callable(status) else status, {}, timeline.now)
