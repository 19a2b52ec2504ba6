"""Says in words what a set is waiting for."""

from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.summary import StatusReason, Summary
from kubectl_lws.text import series


def counts(summary: Summary) -> str:
    return ", ".join(f"{r.name} {r.updated}/{r.desired} updated {r.ready} Ready" for r in summary.roles)


def pod_faults(snapshot: Snapshot, most: int = 5) -> str:
    """The pods that are not Ready, those with a known cause first."""
    pods = [pod for pod in snapshot.lws_pods if pod.terminating or not pod.ready]
    pods.sort(key=lambda pod: (not pod.trouble, pod.name))
    more = [f"{len(pods) - most} more pods wait"] if len(pods) > most else []
    return "; ".join([*(f"pod {pod.name} {pod.state}" for pod in pods[:most]), *more])


def explanation(summary: Summary, now: float) -> str:
    snapshot, record = summary.snapshot, summary.record
    parts = [summary.verdict.message]
    if summary.verdict.reason in (StatusReason.IN_PROGRESS, StatusReason.BLOCKED):
        unsettled = (live.unsettled for live in snapshot.lws.values() if live.leaders or not live.pods)
        parts += [pod_faults(snapshot) or next(filter(None, unsettled), "")]
    needs_driver = not (record.finished or record.phase == Phase.FAILED or snapshot.upstream)
    if needs_driver and not holder(snapshot.lease, now):
        parts.append("no driver is running, so run `kubectl lws apply` to go on")
    if loose := [pod.name for pod in snapshot.lws_pods if pod.gang_key and not pod.pod_group]:
        fix = "check the gang policy, and for the kubernetes gang the GenericWorkload gate"
        parts.append(f"{series(sorted(loose), most=3)} joined no PodGroup: {fix}")
    return "; ".join(filter(None, parts))
