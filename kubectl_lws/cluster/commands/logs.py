"""`logs`: the logs of a set's pods, once or as they come."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from kubectl_lws.cluster.clock import in_background
from kubectl_lws.cluster.commands.status import no_such_set
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.logs import log_lines
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.errors import ClusterError, bad_input
from kubectl_lws.text import command, series, suggest

# Each is an open connection, through the API server to a node.
_MOST_FOLLOWED = 100
# A log that ends or stays silent is opened again, where it left off.
_SILENCE_SECONDS, _REOPEN_SECONDS = 300, 2


class Selection:
    def __init__(
        self, snapshot: Snapshot, *, role: str | None, group: str | None, revision: str | None, workers: bool
    ) -> None:
        if not snapshot.exists:
            raise no_such_set(snapshot.name, f"the namespace {snapshot.namespace}")
        roles = sorted({name for live in snapshot.lws.values() for name in live.role_names})
        if role is not None and role not in roles:
            raise bad_input(
                "--role",
                f"{snapshot.name} has no role {role}",
                suggest(role, roles, f"use {series(roles, 'or')}"),
            )
        numbered = {str(entry.number): entry.revision for entry in snapshot.record().history}
        self._revisions = numbered.get(revision, revision).split(",") if revision else None
        named = next((pod for pod in snapshot.lws_pods if pod.name == group), None)
        self._lws, self._group = named and named.lws, named.group if named else group
        self._role, self._workers = role, workers
        # With Hash identity a recreated group has another name. So any that is new may be the successor.
        self._others = {
            live.name: live.groups.keys() - {self._group}
            for live in snapshot.lws.values()
            if live.hashed and self._group in live.groups
        }

    def pods(self, snapshot: Snapshot) -> list[Pod]:
        lives = (live for live in snapshot.lws.values() if self._role in (None, *live.role_names))
        found = (pod for live in lives for pod in live.pods if self._has(live, pod))
        return sorted(found, key=lambda pod: (pod.lws, len(pod.group), pod.name))

    def _has(self, live: LiveLws, pod: Pod) -> bool:
        succeeds = live.name in self._others and pod.group not in self._others[live.name]
        return (
            (pod.is_leader or self._workers)
            and self._lws in (None, live.name)
            and (self._group in (None, pod.group) or succeeds)
            and (self._revisions is None or pod.revision in self._revisions)
        )


@dataclass
class _Stream:
    """Of one container, through its restarts."""

    pod: Pod
    # Whether the container was there at the start, so that --tail applies.
    old: bool
    reading: Future[None] | None = None
    opened: float = 0
    # The kubelet's timestamp of the last line that was printed.
    stamp: str = ""
    note: str = ""


class Logs:
    def __init__(
        self,
        api: Api,
        selection: Selection,
        container: str | None,
        tail: int,
        show: Callable[[str], None],
        say: Callable[[str], None],
    ) -> None:
        self._api, self._selection, self._container = api, selection, container
        self._show, self._say = show, say
        self._tail = {"tailLines": str(tail)} if tail >= 0 else {}

    def print_once(self, snapshot: Snapshot, *, previous: bool) -> None:
        if not (pods := self._selection.pods(snapshot)):
            raise ClusterError(f"no pod matches; see {command('status', snapshot)}")
        if previous and not (pods := [pod for pod in pods if pod.restarts]):
            cause = "none of these pods has restarted: LWS replaces the pods of a group that crashes"
            raise ClusterError(f"{cause}; catch the next crash with {command('logs', snapshot, '-f')}")
        failures = 0
        for pod in pods:
            container = self._container or (pod.crash.container if previous and pod.crash else pod.container)
            try:
                for line in self._lines(pod, container, previous=str(previous).lower(), **self._tail):
                    self._show(f"[{pod.name}] {line}")
            except (ApiError, NoAnswer) as error:
                failures += 1
                self._say(_unread(pod, error))
        if failures == len(pods):
            raise ClusterError("no log could be read")

    def follow(self, observer: Observer) -> NoReturn:
        clock, streams = self._api.clock, dict[tuple[str, str], _Stream]()
        old = {pod.uid for pod in self._selection.pods(observer.snapshot())}
        if not old:
            self._say("No pod matches yet; waiting for one.")
        with observer.watches:
            while True:
                observer.changed.clear()
                if trouble := observer.trouble:
                    self._api.on_retry(trouble)
                pods = self._selection.pods(observer.snapshot())
                if len(pods) > _MOST_FOLLOWED:
                    raise ClusterError(
                        f"-f follows {_MOST_FOLLOWED} pods, not {len(pods)}; add --role or --group"
                    )
                before, streams = streams, {}
                for pod in pods:
                    key = (pod.uid, self._container or pod.container)
                    streams[key] = before.get(key) or _Stream(pod, old=pod.uid in old)
                    self._keep_open(streams[key], pod, key[1])
                alive = {pod.uid for pod in pods}
                for pod in (stream.pod for stream in before.values() if stream.pod.uid not in alive):
                    self._say(f"pod {pod.name} is gone{f', after {pod.last_exit}' if pod.crash else ''}")
                clock.wait(0.05)
                clock.wait(_REOPEN_SECONDS, until=observer.changed)

    def _keep_open(self, stream: _Stream, pod: Pod, container: str) -> None:
        stream.old &= pod.restarts == stream.pod.restarts
        clock, changed, stream.pod = self._api.clock, pod != stream.pod, pod
        if stream.reading:
            if not stream.reading.done():
                return
            stream.reading.result()
            if not changed and clock.monotonic() - stream.opened < _REOPEN_SECONDS:
                return
        stream.opened = clock.monotonic()
        stream.reading = in_background(clock, partial(self._read, stream, container))

    def _read(self, stream: _Stream, container: str) -> None:
        pod, last = stream.pod, stream.stamp
        start = {"sinceTime": last} if last else self._tail if stream.old else {}
        try:
            if not pod.placement.placed:
                raise ApiError(400, "it has no node")
            for line in self._lines(pod, container, follow="true", timestamps="true", **start):
                stamp, _, text = line.partition(" ")
                # The server takes only whole seconds, so it sends some lines again.
                if stamp > last and stamp[:1].isdigit():
                    stream.stamp = stamp
                    self._show(f"[{pod.name}] {text}")
        except (ApiError, NoAnswer) as error:
            # Of the states that a starting pod goes through, the first will do.
            is_news = pod.failing or pod.created_containers or not stream.note
            if (
                is_news
                and not (stream.stamp or pod.terminating)
                and (note := _unread(pod, error)) != stream.note
            ):
                stream.note = note
                self._say(note)

    def _lines(self, pod: Pod, container: str, **query: str) -> Iterator[str]:
        seconds = _SILENCE_SECONDS if "follow" in query else self._api.timeout
        try:
            yield from log_lines(
                self._api, Key(pod.namespace, pod.name), seconds, container=container, **query
            )
        except ApiError as error:
            # These are the same for every pod, now and later.
            if error.status == 403 or "is not valid for pod" in str(error):
                raise ClusterError(str(error)) from None
            if error.status == 401:
                self._api.connection.reload()
            raise


def _unread(pod: Pod, error: ClusterError) -> str:
    not_started = isinstance(error, ApiError) and error.status == 400 and not pod.created_containers
    return f"pod {pod.name} {pod.state}" if not_started else f"warning: pod {pod.name}: {error}"
