"""Says in words what a set is waiting for."""

from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase, Rejection
from kubectl_lws.cluster.status.causes import cause_words, group_faults, pod_faults
from kubectl_lws.cluster.status.summary import StatusReason, Summary
from kubectl_lws.cluster.status.upstream import has_outage
from kubectl_lws.text import command, joined, series


def counts(summary: Summary) -> str:
    return ", ".join(f"{r.name} {r.updated}/{r.desired} updated {r.ready} Ready" for r in summary.roles)


def rejection_words(rejection: Rejection) -> str:
    return f"revision {rejection.revision} was rejected because {rejection.cause}"


def explanation(summary: Summary, now: float) -> str:
    snapshot, record, reason = summary.snapshot, summary.record, summary.verdict.reason
    parts = [summary.verdict.message]
    if summary.drift:
        parts[-1] = "every role has its desired groups, all Ready" if summary.available else parts[-1]
        parts.append(f"{series(summary.drift, most=3)}, which the next apply or sync undoes")
    if reason is StatusReason.IN_PROGRESS and not record.finished:
        # What only the driver knows, such as a check's result or a quota's refusal.
        parts.append(record.message)
    if reason in (StatusReason.IN_PROGRESS, StatusReason.BLOCKED, StatusReason.DEGRADED, StatusReason.PAUSED):
        unsettled = (live.unsettled for live in snapshot.lws.values() if live.leaders or not live.pods)
        parts += [
            pod_faults(snapshot) or next(filter(None, unsettled), ""),
            cause_words(group_faults(record, snapshot)),
        ]
    if has_outage(summary):
        parts.append("this is an outage: no revision has a Ready group of every role")
    if cause := snapshot.record().input.cause:
        parts.append(f"its driver cannot begin the newest input: {cause}")
    if record.rejection and record.rejection.cause not in "".join(parts):
        parts.append(rejection_words(record.rejection))
    if reason is StatusReason.DEGRADED and not all(role.replicas for role in summary.roles):
        parts.append("apply or sync the set to make again what was deleted")
    autoscalers_off = summary.autoscalers_off
    needs_driver = not (record.finished or record.phase == Phase.FAILED or snapshot.upstream)
    if autoscalers_off:
        parts.append(
            f"autoscaling is off, since a driver was killed before it restored {series(autoscalers_off)}"
        )
    if (needs_driver or autoscalers_off) and not holder(snapshot.lease, now):
        verb = "abort" if record.rejection and not record.rejection.settled else "retry"
        go_on = command(f"rollout {verb}", snapshot)
        parts.append(f"no driver is running, so run {go_on} or apply the set to go on")
    if loose := [pod.name for pod in snapshot.lws_pods if pod.gang_key and not pod.pod_group]:
        fix = "check the gang policy, and for the kubernetes gang the GenericWorkload gate"
        parts.append(f"{series(sorted(loose), most=3)} joined no PodGroup: {fix}")
    return joined(*parts)
