"""Reads the Events, Workloads and queues that explain why groups have no node.

It polls only while there are such groups, so a rollout with enough room costs no request and no watch.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ignoring
from kubectl_lws.cluster.kube.resources import EVENTS, Resource, known_resource
from kubectl_lws.cluster.observe import kueue, volcano
from kubectl_lws.cluster.observe.evidence import Evidence, digest_events
from kubectl_lws.cluster.observe.incomplete import incomplete_groups
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.objects import Obj, dig, name_of

T = TypeVar("T")

# Most groups get nodes within a second, so wait that long before the first read. Then poll fast for 30 s,
# since schedulers and autoscalers answer either soon or much later.
_SETTLE_SECONDS, _FAST_POLL_SECONDS = 1, 30
_FAST_INTERVAL, _SLOW_INTERVAL = 1.5, 10
_TIMEOUT_SECONDS = 10.0
_VOLCANO = PROVIDERS["volcano"].api_version
_QUEUES = Resource(api_version=_VOLCANO, plural="queues", namespaced=False)
_KUEUE_VERSIONS = ("v1beta2", "v1beta1")
_FAILED_CREATES = "reason=FailedCreate"
_SCALE_UPS = "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler,source!=volcano"
_GANG_REFUSALS = "involvedObject.kind=PodGroup,reason=Unschedulable,type=Normal"
# For each permission, what we miss without it.
_EFFECTS = {
    "list events": "a full ResourceQuota and a node scale-up go unnoticed",
    f"get workloads.{keys.KUEUE_GROUP}": "a pending admission check looks like a full queue",
    "list podgroups.scheduling.volcano.sh": "Volcano's queue cannot be named",
    "get queues.scheduling.volcano.sh": "a full cluster can look like a Volcano queue at its limit",
}


class _Queries(NamedTuple):
    # Field selectors for Events.
    events: set[str]
    workloads: set[str]
    pod_groups: set[str]
    # The groups and pods that need explaining.
    subjects: set[str]


class EvidenceReader:
    def __init__(self, api: Api, warn: Callable[[str], None]) -> None:
        """One for each set. `warn` is called once for each missing permission."""
        # A rollout goes on without evidence, so it must not wait long for any.
        self._api, self._warn = api.variant(patience=0.0, timeout=_TIMEOUT_SECONDS), warn
        self._warn_once = cache(warn)
        self._failing = False
        self._evidence, self._subjects = Evidence(), set[str]()
        self._fast_since = self._due = 0.0

    def follow(self, snapshot: Snapshot) -> Snapshot:
        """Adds evidence to the snapshot, reading it again when that is due. Call it on every pass."""
        queries, now = _queries(snapshot, self._api.clock.now()), self._api.clock.monotonic()
        if not queries.subjects:
            self._evidence = Evidence()
        elif not queries.subjects <= self._subjects:
            soon = now + _SETTLE_SECONDS
            self._fast_since, self._due = now, min(self._due, soon) if self._subjects else soon
        self._subjects = queries.subjects
        if queries.subjects and now >= self._due:
            self._evidence = self._read(snapshot, queries)
            interval = _FAST_INTERVAL if now - self._fast_since < _FAST_POLL_SECONDS else _SLOW_INTERVAL
            self._due = self._api.clock.monotonic() + interval
        return replace(snapshot, evidence=self._evidence)

    def _read(self, snapshot: Snapshot, queries: _Queries) -> Evidence:
        """Falls back to the previous evidence if a request fails."""
        try:
            evidence, self._failing = self._fetch(snapshot, queries), False
        except ClusterError as error:
            if not self._failing:
                self._warn(f"cannot find out why some groups have no node: {error}")
            evidence, self._failing = self._evidence, True
        return evidence

    def _fetch(self, snapshot: Snapshot, queries: _Queries) -> Evidence:
        api, namespace = self._api, snapshot.namespace

        def events() -> list[Obj]:
            return [
                obj for wanted in queries.events for obj in api.items(EVENTS, namespace, fieldSelector=wanted)
            ]

        def workloads() -> dict[str, Obj | None]:
            versions = _KUEUE_VERSIONS if queries.workloads else ()
            served = (api.resource(f"{keys.KUEUE_GROUP}/{version}", "Workload") for version in versions)
            resource = next(filter(None, served), None)
            return {
                name: api.get(resource, namespace, name) if resource else None for name in queries.workloads
            }

        def pod_groups() -> dict[str, Obj]:
            resource = known_resource(_VOLCANO, "PodGroup")
            listed = api.items(resource, namespace, (404,)) if queries.pod_groups else []
            return {name_of(obj): obj for obj in listed if name_of(obj) in queries.pod_groups}

        def queues() -> dict[str, Obj | None]:
            names = {name for group in groups.values() if (name := dig(group, "spec", "queue"))}
            return {name: api.get(_QUEUES, "", name) for name in names}

        groups = self._if_allowed("list podgroups.scheduling.volcano.sh", pod_groups) or {}
        found = self._if_allowed(f"get workloads.{keys.KUEUE_GROUP}", workloads)
        return Evidence(
            events=digest_events(self._if_allowed("list events", events) or []),
            workloads=found or {},
            workloads_hidden=found is None,
            pod_groups=groups,
            queues=self._if_allowed("get queues.scheduling.volcano.sh", queues) or {},
        )

    def _if_allowed(self, permission: str, read: Callable[[], T]) -> T | None:
        with ignoring(403):
            return read()
        self._warn_once(f"no permission to {permission}, so {_EFFECTS[permission]}")
        return None


def _queries(snapshot: Snapshot, now: float) -> _Queries:
    queries = _Queries(events=set(), workloads=set(), pod_groups=set(), subjects=set())
    for incomplete in incomplete_groups(snapshot, now):
        if incomplete.missing and not incomplete.deferred:
            queries.events.add(_FAILED_CREATES)
            queries.subjects.add(f"{incomplete.live.name}/{incomplete.group}")
        for pod in incomplete.pending:
            placement = pod.placement
            if kueue.ADMISSION_GATE in placement.gates and placement.workload:
                queries.workloads.add(placement.workload)
            elif volcano.QUEUE_GATE in placement.gates and pod.pod_group:
                queries.pod_groups.add(pod.pod_group)
            elif placement.reason == "Unschedulable":
                queries.events.add(_SCALE_UPS)
                if volcano.has_gang_message(pod) and pod.pod_group:
                    queries.events.add(_GANG_REFUSALS)
                    queries.pod_groups.add(pod.pod_group)
            else:
                continue
            queries.subjects.add(pod.uid)
    return queries
