"""Reads the evidence on groups that have no node.

It polls, and only while there are such groups, so a rollout with room costs no request and no watch.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import EVENTS, Resource, known_resource
from kubectl_lws.cluster.observe import kueue, volcano
from kubectl_lws.cluster.observe.evidence import Evidence, digest_events
from kubectl_lws.cluster.observe.gaps import gaps
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.objects import Obj, dig, name_of

T = TypeVar("T")

# Most groups are placed within the first of these. Answers come soon after a request, or much later.
_SETTLE_SECONDS, _EAGER_SECONDS = 1, 30
_EAGER_INTERVAL, _CALM_INTERVAL = 1.5, 10
_TIMEOUT_SECONDS = 10.0
_VOLCANO = PROVIDERS["volcano"].api_version
_QUEUES = Resource(api_version=_VOLCANO, plural="queues", namespaced=False)
_KUEUE_VERSIONS = ("v1beta2", "v1beta1")
_FAILED_CREATES = "reason=FailedCreate"
_SCALE_UPS = "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler,source!=volcano"
_GANG_REFUSALS = "involvedObject.kind=PodGroup,reason=Unschedulable,type=Normal"
# What goes unseen without each permission.
_LOST = {
    "list events": "a full ResourceQuota and a node scale-up go unnoticed",
    f"get workloads.{keys.KUEUE_GROUP}": "a pending admission check looks like a full queue",
    "list podgroups.scheduling.volcano.sh": "Volcano's queue cannot be named",
    "get queues.scheduling.volcano.sh": "a full cluster can look like a Volcano queue at its limit",
}


class _Questions(NamedTuple):
    # Field selectors.
    events: frozenset[str] = frozenset()
    workloads: frozenset[str] = frozenset()
    pod_groups: frozenset[str] = frozenset()
    # The groups and pods that these are about.
    subjects: frozenset[str] = frozenset()


class EvidenceReader:
    def __init__(self, api: Api, warn: Callable[[str], None]) -> None:
        """One for each set. `warn` hears once of each permission that is lacking."""
        # A rollout goes on without evidence, so it must not wait long for any.
        self._api, self._warn = api.variant(patience=0.0, timeout=_TIMEOUT_SECONDS), warn
        self._denied: set[str] = set()
        self._failing = False
        self._evidence, self._subjects = Evidence(), frozenset[str]()
        self._news = self._due = 0.0

    def follow(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot with recent evidence. For every pass of a loop."""
        questions, now = _questions(snapshot, self._api.clock.now()), self._api.clock.monotonic()
        if not questions.subjects:
            self._evidence = Evidence()
        elif not questions.subjects <= self._subjects:
            soon = now + _SETTLE_SECONDS
            self._news, self._due = now, min(self._due, soon) if self._subjects else soon
        self._subjects = questions.subjects
        if questions.subjects and now >= self._due:
            self._evidence = self._read(snapshot, questions)
            interval = _EAGER_INTERVAL if now - self._news < _EAGER_SECONDS else _CALM_INTERVAL
            self._due = self._api.clock.monotonic() + interval
        return replace(snapshot, evidence=self._evidence)

    def _read(self, snapshot: Snapshot, questions: _Questions) -> Evidence:
        """Fresh evidence, or the last if the server fails."""
        try:
            evidence, self._failing = self._ask(snapshot, questions), False
        except ClusterError as error:
            if not self._failing:
                self._warn(f"cannot find out why some groups have no node: {error}")
            evidence, self._failing = self._evidence, True
        return evidence

    def _ask(self, snapshot: Snapshot, questions: _Questions) -> Evidence:
        api, namespace = self._api, snapshot.namespace

        def events() -> list[Obj]:
            return [
                obj
                for wanted in questions.events
                for obj in api.items(EVENTS, namespace, fieldSelector=wanted)
            ]

        def workloads() -> dict[str, Obj | None]:
            versions = _KUEUE_VERSIONS if questions.workloads else ()
            served = (api.resource(f"{keys.KUEUE_GROUP}/{version}", "Workload") for version in versions)
            resource = next(filter(None, served), None)
            return {
                name: api.get(resource, namespace, name) if resource else None for name in questions.workloads
            }

        def pod_groups() -> dict[str, Obj]:
            resource = known_resource(_VOLCANO, "PodGroup")
            listed = api.items(resource, namespace, (404,)) if questions.pod_groups else []
            return {name_of(obj): obj for obj in listed if name_of(obj) in questions.pod_groups}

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
        try:
            return read()
        except ApiError as error:
            if error.status != 403:
                raise
        if permission not in self._denied:
            self._denied.add(permission)
            self._warn(f"no permission to {permission}, so {_LOST[permission]}")
        return None


def _questions(snapshot: Snapshot, now: float) -> _Questions:
    events, workloads, pod_groups, subjects = set(), set(), set(), set()
    for gap in gaps(snapshot, now):
        if gap.missing and not gap.deferred:
            events.add(_FAILED_CREATES)
            subjects.add(f"{gap.live.name}/{gap.group}")
        for pod in gap.pending:
            placement = pod.placement
            if kueue.ADMISSION_GATE in placement.gates and placement.workload:
                workloads.add(placement.workload)
            elif volcano.QUEUE_GATE in placement.gates and pod.pod_group:
                pod_groups.add(pod.pod_group)
            elif placement.reason == "Unschedulable":
                events.add(_SCALE_UPS)
                if volcano.speaks_of_gang(pod) and pod.pod_group:
                    events.add(_GANG_REFUSALS)
                    pod_groups.add(pod.pod_group)
            else:
                continue
            subjects.add(pod.uid)
    return _Questions(
        events=frozenset(events),
        workloads=frozenset(workloads),
        pod_groups=frozenset(pod_groups),
        subjects=frozenset(subjects),
    )
