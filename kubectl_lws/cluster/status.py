"""The status of a live set, in the shape of upstream's, counted from its pods."""

import time
from contextlib import suppress
from typing import NamedTuple

from kubectl_lws.cluster.intent import Intent, intent_of
from kubectl_lws.cluster.kube.api import Api, ApiError
from kubectl_lws.cluster.lease import holder
from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.cluster.record import FAILED, PAUSED, PINNED, Record, change_record, timestamp
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, put
from kubectl_lws.text import series

BLOCKED = "blocked: "
_AVAILABLE = "AllRolesReady"


class RoleStatus(NamedTuple):
    name: str
    desired: int
    replicas: int
    ready: int
    updated: int


class Summary(NamedTuple):
    snapshot: Snapshot
    intent: Intent
    roles: list[RoleStatus]
    reason: str
    message: str

    @property
    def available(self) -> bool:
        return self.reason == _AVAILABLE


def summarise(snapshot: Snapshot, record: Record, dset: DisaggregatedSet | None = None) -> Summary:
    intent = intent_of(snapshot, record, dset)
    roles = []
    for name, wish in intent.roles.items():
        lives = [live for live in snapshot.lws.values() if live.member.role == name]
        groups = [
            (live.revision_of(g.leader), g.ready) for live in lives for g in live.groups.values() if g.leader
        ]
        ready, updated = (
            sum(ready for _, ready in groups),
            sum(revision == wish.revision for revision, _ in groups),
        )
        roles.append(RoleStatus(name, wish.replicas * intent.slices, len(groups), ready, updated))
    return Summary(snapshot, intent, roles, *_verdict(snapshot, record, roles))


def _verdict(snapshot: Snapshot, record: Record, roles: list[RoleStatus]) -> tuple[str, str]:
    behind = [role.name for role in roles if not role.desired == role.replicas == role.ready == role.updated]
    if roles and not behind:
        return _AVAILABLE, "every role has its desired groups, all Ready and updated"
    waiting = f"waiting for {series(behind) or 'its LWS'}"
    if snapshot.upstream:
        return "RolloutInProgress", f"{waiting}; the upstream controller runs this set"
    if record.phase in (FAILED, PAUSED, PINNED):
        return f"Rollout{record.phase}", record.message
    if record.message.startswith(BLOCKED):
        return "RolloutBlocked", record.message
    held = [live for live in snapshot.lws.values() if live.partition and not live.released]
    if record.finished and held and all(role.desired == role.ready for role in roles):
        return f"Rollout{PINNED}", "a partition holds groups on an earlier revision"
    return "RolloutInProgress", waiting


def conditions_of(summary: Summary, before: list[Obj], now: float | str) -> list[Obj]:
    """A condition keeps its `lastTransitionTime` until its status flips."""
    conditions = []
    for kind, holds in (("Available", summary.available), ("Progressing", not summary.available)):
        old = next((c for c in before if (c.get("type"), c.get("status")) == (kind, str(holds))), {})
        since = old.get("lastTransitionTime") or (now if isinstance(now, str) else timestamp(now))
        conditions.append({"type": kind, "status": str(holds), "lastTransitionTime": since})
    return conditions


def status_object(api: Api, summary: Summary, record: Record) -> Obj:
    """Also stores a flip that no driver saw, where permitted, so that the next run shows the same time."""
    snapshot, intent = summary.snapshot, summary.intent
    before = dig(snapshot.upstream, "status", "conditions") or record.conditions
    conditions = conditions_of(summary, before, _last_change(summary))
    if snapshot.state and not snapshot.upstream and record.generation and conditions != record.conditions:

        def edit(stored: Record) -> None:
            if stored.conditions == record.conditions:
                stored.conditions = conditions

        with suppress(ApiError):
            change_record(api, snapshot.namespace, snapshot.name, edit)
    details = {
        "reason": summary.reason,
        "message": explanation(summary, record),
        "observedGeneration": intent.generation,
    }
    names = ("name", "desiredReplicas", "replicas", "readyReplicas", "updatedReplicas")
    status = {
        "observedGeneration": intent.generation,
        "roleStatuses": [dict(zip(names, role, strict=True)) for role in summary.roles],
        "conditions": [{**condition, **details} for condition in conditions],
    }
    return {**put(intent.manifest, ("metadata", "generation"), intent.generation), "status": status}


def _last_change(summary: Summary) -> str:
    """From the pods where they tell, so that the time holds still even when it cannot be stored."""
    lives = summary.snapshot.lws.values()
    pods = [pod for live in lives for pod in live.pods]
    if summary.available:
        times = [pod.changed for pod in pods] or [live.member.created for live in lives]
        return max(times, default=timestamp(time.time()))
    return min((pod.changed for pod in pods if not pod.ready), default="") or (
        timestamp(time.time())
        if summary.snapshot.state
        else max((pod.changed for pod in pods), default=timestamp(time.time()))
    )


def pod_faults(snapshot: Snapshot, most: int = 5) -> str:
    """The pods that a wait is about, those with a known cause first."""
    pods = [pod for live in snapshot.lws.values() for pod in live.pods if pod.terminating or not pod.ready]
    pods.sort(key=lambda pod: (not pod.trouble, pod.name))
    more = [f"{len(pods) - most} more pods wait"] if len(pods) > most else []
    return "; ".join([*(f"pod {pod.name} {pod.state}" for pod in pods[:most]), *more])


def explanation(summary: Summary, record: Record) -> str:
    snapshot = summary.snapshot
    parts = [summary.message]
    if summary.reason in ("RolloutInProgress", "RolloutBlocked"):
        unsettled = (live.unsettled for live in snapshot.lws.values() if live.leaders or not live.pods)
        parts += [pod_faults(snapshot) or next(filter(None, unsettled), "")]
    if not (record.finished or record.phase == FAILED or snapshot.upstream or holder(snapshot.lease)):
        parts.append("no driver is running, so run `kubectl lws apply` to go on")
    if loose := [
        pod.name for live in snapshot.lws.values() for pod in live.pods if pod.gang_key and not pod.pod_group
    ]:
        fix = "check the gang policy, and for the kubernetes gang the GenericWorkload gate"
        parts.append(f"{series(sorted(loose), most=3)} joined no PodGroup: {fix}")
    return "; ".join(filter(None, parts))
