"""Why groups are not coming up. Pods with one cause are summed up in one line."""

from typing import NamedTuple

from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState
from kubectl_lws.cluster.state.record import GroupFailures, Record
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.text import count

_MOST = 4
POD_FAILING, UNPLACED = "PodFailing", "GroupUnplaced"


class Finding(NamedTuple):
    # The reason of its Event.
    reason: str
    # Identifies the cause, whichever pods have it and whenever.
    kind: str
    text: str


def causes(snapshot: Snapshot, record: Record, outcome: Outcome) -> list[Finding]:
    """What is wrong with the set. Pods that are starting, or about to be scheduled, are left out."""
    failing = failing_pods(snapshot)
    groups = group_faults(record, snapshot)
    # A blocked rollout's own message already says what is scarce.
    return [
        *failing,
        *groups,
        *stuck_pods(snapshot),
        *([] if outcome.meaning.no_move else room_faults(snapshot)),
    ][:_MOST]


def stuck_pods(snapshot: Snapshot) -> list[Finding]:
    """Pods stuck terminating, except those that LWS keeps on purpose after maxGroupRestarts."""
    groups = [*(g for live in snapshot.lws.values() for g in live.groups.values()), *snapshot.orphaned_groups]
    groups = [group for group in groups if not any(pod.given_up for pod in group.pods)]
    pods = [pod for group in groups if (pod := group.stuck_pod(snapshot.at))]
    if not pods:
        return []
    first, *others = pods
    where = f" on the node {first.placement.node}" if first.placement.node else ""
    text = f"pod {first.name}{where} does not finish terminating{_and_more(others, 'pod')}"
    return [
        Finding(reason="PodStuckTerminating", kind="stuck", text=f"{text}; check its node and its finalizers")
    ]


def failing_pods(snapshot: Snapshot) -> list[Finding]:
    return _of_pods([pod for pod in snapshot.lws_pods if pod.failing])[:_MOST]


def starting_pods(snapshot: Snapshot) -> list[Finding]:
    """What the pods are doing that start without trouble."""
    return _of_pods([p for p in snapshot.lws_pods if p.activity and not (p.trouble or p.terminating)])


def cause_words(findings: list[Finding]) -> str:
    return "; ".join(finding.text for finding in findings)


def pod_faults(snapshot: Snapshot, most: int = _MOST) -> str:
    """All pods that are not Ready, those with a known cause first."""
    lines = [
        finding.text for finding in _of_pods([p for p in snapshot.lws_pods if p.terminating or not p.ready])
    ]
    more = [f"and {count(len(lines) - most, 'other cause')}"] if len(lines) > most else []
    return "; ".join([*lines[:most], *more])


def _of_pods(pods: list[Pod]) -> list[Finding]:
    by_kind: dict[str, list[Pod]] = {}
    for pod in sorted(pods, key=lambda pod: (not pod.failing, not pod.trouble, pod.name)):
        by_kind.setdefault(
            pod.trouble.summary if pod.trouble and not pod.terminating else pod.state, []
        ).append(pod)
    return [
        Finding(
            reason=POD_FAILING, kind=kind, text=f"pod {first.name} {first.state}{_and_more(others, 'pod')}"
        )
        for kind, (first, *others) in by_kind.items()
    ]


def group_faults(record: Record, snapshot: Snapshot) -> list[Finding]:
    """LWS recreates a failed group, so often only the record still has the cause."""
    shown = {pod.trouble.summary for pod in snapshot.lws_pods if pod.failing and pod.trouble}
    by_cause: dict[str, list[GroupFailures]] = {}
    for each in record.failures:
        by_cause.setdefault(each.cause, []).append(each)
    found = []
    for cause, (worst, *others) in by_cause.items():
        text = f"{worst.subject} failed {count(worst.count, 'time')}"
        if cause not in shown:
            text += f", last because {worst.last}{_and_more(others, 'group')}"
        if cause not in shown or worst.count > 1:
            found.append(Finding(reason="GroupFailing", kind=f"{cause} {worst.count}", text=text))
    return found


def room_faults(snapshot: Snapshot) -> list[Finding]:
    memory = snapshot.memory
    states = (
        (PlacementState.STUCK, PlacementState.REFUSED) if memory.refusals_stand else (PlacementState.STUCK,)
    )
    by_cause: dict[str, list[str]] = {}
    for group in (group for group in memory.unplaced if group.state in states):
        by_cause.setdefault(f"{group.state} {group.cause}", []).append(group.detail)
    return [
        Finding(reason=UNPLACED, kind=kind, text=f"no place for {count(len(details), 'group')}: {details[0]}")
        for kind, details in by_cause.items()
    ]


def _and_more(others: list[Pod] | list[GroupFailures], noun: str) -> str:
    return f" (and {count(len(others), f'more {noun}')})" if others else ""
