"""The counts in upstream's `status`: roles with their pools, the groups that can serve, and the canary."""

from collections import Counter
from typing import NamedTuple

from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.status.summary import RoleStatus, StatusReason, Summary
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import series

MINIMUM_AVAILABLE = "MinimumReplicasAvailable"


class Minimum(NamedTuple):
    """The condition `MinimumReplicasAvailable`."""

    holds: bool
    reason: str
    message: str


def status_fields(summary: Summary) -> Obj:
    canary = _canary(summary)
    return {"roleStatuses": _role_statuses(summary), **({"canary": canary} if canary else {})}


def minimum_available(summary: Summary) -> Minimum:
    available, desired = _available(summary), summary.desired
    floors = {name: role.floor * desired.slices for name, role in desired.roles.items()}
    if below := [f"{name} ({available[name]}/{n})" for name, n in floors.items() if available[name] < n]:
        message = f"fewer groups can serve than maxUnavailable allows: {series(below)}"
        return Minimum(holds=False, reason="MinimumReplicasUnavailable", message=message)
    return Minimum(holds=True, reason=MINIMUM_AVAILABLE, message="every role is within its maxUnavailable")


def has_outage(summary: Summary) -> bool:
    """Whether a set that has served can serve no request now."""
    if not (summary.record.stable or summary.verdict.reason is StatusReason.DEGRADED):
        return False
    available, roles = _available(summary), summary.desired.roles
    wanted = {role.parent for role in roles.values() if role.replicas}
    serving = {roles[name].parent if name in roles else name for name in +available}
    # In a rollout, the old revision may serve with other roles than the set now has.
    return bool(wanted - serving) and (summary.record.finished or not serving)


def _available(summary: Summary) -> Counter[str]:
    """By role, the Ready groups whose revision has a Ready group of each of its roles in that slice."""
    by_slice: dict[int, list[LiveLws]] = {}
    for live in summary.snapshot.lws.values():
        by_slice.setdefault(live.slice, []).append(live)
    available: Counter[str] = Counter()

    def parent(name: str) -> str:
        known = summary.desired.roles.get(name)
        return known.parent if known else name

    for lives in by_slice.values():
        ready: dict[str, Counter[str]] = {}
        for live in lives:
            ready.setdefault(live.revision, Counter())[live.role] += 0
            for group in live.groups.values():
                if group.leader:
                    ready.setdefault(group.leader.revision, Counter())[live.role] += group.ready
        for revision, groups in ready.items():
            serving = {parent(role) for role in +groups}
            if all(parent(role) in serving for role in _roles_of(summary, revision) or groups):
                available += groups
    return available


def _roles_of(summary: Summary, revision: str) -> list[str]:
    """The roles that the revision should have. Empty if neither the set nor the record knows it."""
    roles = summary.desired.roles
    sizes = {name: role.replicas for name, role in roles.items() if role.revision == revision}
    return [name for name, size in (sizes or summary.record.sizes.get(revision, {})).items() if size]


def _role_statuses(summary: Summary) -> list[Obj]:
    available, desired = _available(summary), summary.desired

    def counts(role: RoleStatus) -> dict[str, int]:
        return {
            "desiredReplicas": role.desired,
            "minAvailableReplicas": desired.roles[role.name].floor * desired.slices,
            "replicas": role.replicas,
            "readyReplicas": role.ready,
            "availableReplicas": available[role.name],
            "updatedReplicas": role.updated,
        }

    statuses: dict[str, Obj] = {}
    for role in summary.roles:
        wanted, own = desired.roles[role.name], counts(role)
        status = statuses.setdefault(wanted.parent, {"name": wanted.parent})
        status.update({field: status.get(field, 0) + number for field, number in own.items()})
        if wanted.pool:
            status.setdefault("subRoleStatuses", []).append({"name": wanted.pool, **own})
    # The upstream controller keeps a role's pools in one LWS, and only it knows each group's pool.
    for theirs in dig(summary.snapshot.upstream, "status", "roleStatuses") or ():
        if theirs.get("name") in statuses and "subRoleStatuses" in theirs:
            statuses[theirs["name"]]["subRoleStatuses"] = theirs["subRoleStatuses"]
    return list(statuses.values())


def _canary(summary: Summary) -> Obj | None:
    """`status.canary`, or None once no group has an older revision."""
    snapshot, canary = summary.snapshot, summary.desired.canary
    if snapshot.upstream:
        theirs: Obj | None = dig(snapshot.upstream, "status", "canary")
        return theirs
    current = dict.fromkeys(role.revision for role in summary.desired.roles.values())
    running = {pod.revision for pod in snapshot.lws_pods if not pod.terminating}
    if canary is None or not (baselines := sorted(running.difference(current))):
        return None
    all_ready = all(role.desired == role.replicas == role.ready for role in summary.roles)
    return {
        "percent": canary.percent,
        "dimension": canary.dimension,
        "targetRevision": ",".join(current),
        "baselineRevisions": baselines,
        "settled": all_ready and summary.verdict.reason is StatusReason.PINNED,
    }
