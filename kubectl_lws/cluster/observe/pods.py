"""What we keep of each pod, and the groups that pods form.

Readiness is counted from pods because an LWS's own status counts terminating groups as Ready.
"""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.containers import (
    Crash,
    activity_of,
    current_container,
    last_crash,
    statuses_of,
)
from kubectl_lws.cluster.observe.placement import Placement, digest_placement
from kubectl_lws.cluster.observe.trouble import (
    Trouble,
    TroubleKind,
    crashes_of,
    eviction_of,
    has_created,
    is_disrupted,
    trouble_of,
)
from kubectl_lws.model.gangs import joined_group
from kubectl_lws.model.mounts import Config, named_configs
from kubectl_lws.model.resources import pod_accelerators
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, name_of, namespace_of

# The revision of a pod that has no label for one.
UNLABELLED = "unknown"
_BUDGET_EXHAUSTED = f"{keys.LWS_PREFIX}group-restart-budget-exhausted"
# A pod that is still there this long after its grace period has ended is stuck, as on a lost node.
_OVERDUE_SECONDS = 30
# Identifies one unbroken period in which a group is Ready: each pod's UID, and when it became Ready.
Readiness = frozenset[tuple[str, str]]


class Pod(NamedTuple):
    name: str
    namespace: str
    uid: str
    lws: str
    # An ordinal, or with Hash identity a random key.
    group: str
    is_leader: bool
    revision: str
    template_hash: str
    size: int
    ready: bool
    # For a terminating pod, when its grace period ends.
    deadline: str
    trouble: Trouble | None
    # When it last became Ready or stopped being so.
    changed: str
    # When its containers' status was last written, by the API server's clock and not the node's.
    reported: str
    # `status.startTime`, or the creation time until there is one.
    started: str
    restarts: int
    crash_looping: bool
    # The highest crash count among its containers, and the most recent crash.
    crashes: int
    crash: Crash | None
    # While it is not Ready, what it is doing.
    activity: str
    # The container whose log is shown by default.
    container: str
    images: str
    # Whether it was evicted or preempted, or lost its node.
    disrupted: bool
    # Why its kubelet has evicted it, if it has.
    eviction: str
    # Whether it has a node, and all its images.
    created_containers: bool
    # Its group has used up maxGroupRestarts, so LWS no longer recreates it.
    given_up: bool
    gpus: int
    # The label `controller-revision-hash`, which its StatefulSet sets.
    controller_revision: str
    gang_key: str
    pod_group: str | None
    configs: frozenset[Config]
    placement: Placement

    @property
    def terminating(self) -> bool:
        return bool(self.deadline)

    def is_overdue(self, now: float) -> bool:
        return self.terminating and now > seconds_of(self.deadline) + _OVERDUE_SECONDS

    @property
    def failing(self) -> bool:
        """Whether the pod itself is at fault, as opposed to waiting for a node."""
        waits = (TroubleKind.GATED, TroubleKind.UNSCHEDULABLE, TroubleKind.PENDING)
        return not self.terminating and self.trouble is not None and self.trouble.kind not in waits

    @property
    def state(self) -> str:
        if self.terminating:
            return "is terminating"
        if self.trouble:
            return self.trouble.text
        return "is Ready" if self.ready else self.activity or "is not Ready yet"

    @property
    def last_exit(self) -> str:
        return self.crash.words if self.crash else ""

    @property
    def detail(self) -> str:
        """What is stored of a pod that has failed, since LWS is about to delete it."""
        node = f" on the node {self.placement.node}" if self.placement.node else ""
        message = f": {self.crash.message}" if self.crash and self.crash.message else ""
        return f"pod {self.name}{node}{message}"


def digest_pod(pod: Obj) -> Pod:
    metadata, labels, status = pod["metadata"], labels_of(pod), pod.get("status") or {}
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    readiness = conditions.get("Ready", {})
    ready = readiness.get("status") == "True" and status.get("phase") not in ("Failed", "Succeeded")
    is_leader = labels.get(keys.WORKER_INDEX) == "0"
    size = annotations_of(pod).get(keys.GROUP_SIZE, "")
    containers = statuses_of(pod)
    terminating = "deletionTimestamp" in metadata
    changed = readiness.get("lastTransitionTime") or metadata["creationTimestamp"]
    return Pod(
        name=name_of(pod),
        namespace=namespace_of(pod),
        uid=metadata["uid"],
        lws=labels.get(keys.LWS_NAME, ""),
        group=labels.get(keys.GROUP_INDEX) or (name_of(pod).rpartition("-")[2] if is_leader else ""),
        is_leader=is_leader,
        revision=labels.get(keys.REVISION, UNLABELLED),
        template_hash=labels.get(keys.TEMPLATE_HASH, ""),
        size=int(size) if size.isdecimal() else 0,
        ready=ready,
        deadline=metadata.get("deletionTimestamp", ""),
        trouble=None if ready else trouble_of(pod["spec"], status, conditions, containers),
        changed=changed,
        reported=_reported(metadata) or changed,
        started=status.get("startTime") or metadata["creationTimestamp"],
        restarts=sum(container.get("restartCount", 0) for container in containers),
        crash_looping=any(dig(c, "state", "waiting", "reason") == "CrashLoopBackOff" for c in containers),
        crashes=max((crashes_of(c, terminating=terminating) for c in containers), default=0),
        crash=last_crash(containers, terminating=terminating),
        activity="" if ready else activity_of(pod, conditions),
        container=current_container(pod),
        images=sys.intern(",".join(each.get("image", "") for each in pod["spec"].get("containers", ()))),
        disrupted=is_disrupted(status, conditions),
        eviction=eviction_of(status),
        created_containers=bool(containers) and all(map(has_created, containers)),
        given_up=annotations_of(pod).get(_BUDGET_EXHAUSTED) == "true",
        gpus=sum(pod_accelerators(pod["spec"]).values()),
        controller_revision=labels.get(keys.CONTROLLER_REVISION, ""),
        gang_key=labels.get(keys.GANG_KEY, ""),
        pod_group=joined_group(pod),
        configs=_shared(frozenset(named_configs(pod["spec"]))),
        placement=digest_placement(pod),
    )


def _reported(metadata: Obj) -> str:
    writers = metadata.get("managedFields") or ()
    times = (
        w.get("time", "") for w in writers if "f:containerStatuses" in (dig(w, "fieldsV1", "f:status") or ())
    )
    return max(times, default="")


@lru_cache(maxsize=256)
def _shared(configs: frozenset[Config]) -> frozenset[Config]:
    """Thousands of pods name the same ones, so keep one copy."""
    return configs


class Group(NamedTuple):
    key: str
    pods: list[Pod]
    # None while it is missing or terminating.
    leader: Pod | None
    ready: bool

    @property
    def readiness(self) -> Readiness:
        return frozenset((pod.uid, pod.changed) for pod in self.pods)

    def stuck_pod(self, now: float) -> Pod | None:
        """The pod that keeps this group from finishing its termination, if any does."""
        terminating = [pod for pod in self.pods if pod.terminating]
        if not terminating or not all(pod.is_overdue(now) for pod in terminating):
            return None
        # A leader waits for its workers, so prefer a worker as the cause.
        return min(terminating, key=lambda pod: pod.is_leader)

    @property
    def waiting_for(self) -> Pod | None:
        """The pod that best explains why the group is not Ready."""
        waiting = (pod for pod in self.pods if pod.terminating or not pod.ready)
        return min(waiting, key=lambda pod: not pod.trouble, default=None)


def form_groups(pods: Iterable[Pod], default_size: int) -> dict[str, Group]:
    """A group is Ready when it has its full size, all of one template, Ready and not terminating."""
    by_index: dict[str, list[Pod]] = {}
    for pod in pods:
        by_index.setdefault(pod.group, []).append(pod)
    groups = {}
    for index, members in by_index.items():
        leader = next((pod for pod in members if pod.is_leader and not pod.terminating), None)
        ready = (
            leader is not None
            and len(members) >= (leader.size or default_size)
            and all(pod.ready and not pod.terminating and pod.revision == leader.revision for pod in members)
        )
        groups[index] = Group(key=index, pods=members, leader=leader, ready=ready)
    return groups
