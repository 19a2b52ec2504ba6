"""Pods, boiled down, and the groups that they form. LWS's own status cannot gate a step, so this does."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.model.gangs import joined_group
from kubectl_lws.model.mounts import named_configs
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of, namespace_of
from kubectl_lws.text import shorten

_STARTING = ("ContainerCreating", "PodInitializing")


class Pod(NamedTuple):
    name: str
    namespace: str
    uid: str
    set_name: str
    lws: str
    # An ordinal, or with Hash identity a random key.
    group: str
    is_leader: bool
    revision: str
    template_hash: str
    size: int
    ready: bool
    terminating: bool
    # Why it will not get Ready by itself, if that shows.
    trouble: str
    changed: str
    gang_key: str
    pod_group: str | None
    configs: frozenset[tuple[str, str]]

    @property
    def state(self) -> str:
        return (
            "is terminating"
            if self.terminating
            else self.trouble or ("is Ready" if self.ready else "is not Ready yet")
        )


def digest_pod(pod: Obj) -> Pod:
    metadata, labels, status = pod["metadata"], labels_of(pod), pod.get("status") or {}
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    readiness = conditions.get("Ready", {})
    ready = readiness.get("status") == "True" and status.get("phase") not in ("Failed", "Succeeded")
    is_leader = labels.get(keys.WORKER_INDEX) == "0"
    size = annotations_of(pod).get(keys.GROUP_SIZE, "")
    return Pod(
        name=name_of(pod),
        namespace=namespace_of(pod),
        uid=metadata["uid"],
        set_name=labels.get(keys.NAME, ""),
        lws=labels.get(keys.LWS_NAME, ""),
        group=labels.get(keys.GROUP_INDEX) or (name_of(pod).rpartition("-")[2] if is_leader else ""),
        is_leader=is_leader,
        revision=labels.get(keys.REVISION, "unknown"),
        template_hash=labels.get(keys.TEMPLATE_HASH, ""),
        size=int(size) if size.isdecimal() else 0,
        ready=ready,
        terminating="deletionTimestamp" in metadata,
        trouble="" if ready else _trouble(pod["spec"], status, conditions),
        changed=readiness.get("lastTransitionTime") or metadata["creationTimestamp"],
        gang_key=labels.get(keys.GANG_KEY, ""),
        pod_group=joined_group(pod),
        configs=_shared(frozenset(named_configs(pod["spec"]))),
    )


@lru_cache(maxsize=256)
def _shared(configs: frozenset[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    return configs


def _trouble(spec: Obj, status: Obj, conditions: dict[str, Obj]) -> str:
    def explain(state: Obj) -> str:
        return shorten(
            ": ".join(filter(None, (state.get("reason"), " ".join(state.get("message", "").split())))), 200
        )

    if gates := spec.get("schedulingGates"):
        return f"is scheduling-gated by {', '.join(gate['name'] for gate in gates)}"
    if conditions.get("PodScheduled", {}).get("status") == "False":
        return f"is Pending: {explain(conditions['PodScheduled'])}"
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = container.get("state") or {}
        if "waiting" in state and state["waiting"].get("reason") not in _STARTING:
            return f"has {container['name']} in {explain(state['waiting'])}"
        if state.get("terminated", {}).get("exitCode"):
            return (
                f"has {container['name']} exited with {state['terminated']['exitCode']}: "
                f"{explain(state['terminated'])}"
            )
    if status.get("phase") == "Failed":
        return f"failed: {explain(status)}"
    return "is Pending" if status.get("phase") == "Pending" and "PodScheduled" not in conditions else ""


class Group(NamedTuple):
    key: str
    pods: list[Pod]
    # None while it is missing or terminating.
    leader: Pod | None
    ready: bool

    @property
    def state(self) -> str:
        if self.ready:
            return "Ready"
        if self.leader is None:
            return "terminating"
        waiting = sorted(
            (pod for pod in self.pods if pod.terminating or not pod.ready), key=lambda pod: not pod.trouble
        )
        return f"{waiting[0].name} {waiting[0].state}" if waiting else "waiting for its workers"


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
        groups[index] = Group(index, members, leader, ready)
    return groups
