"""Why Kueue keeps a pod behind its scheduling gate. Only the group's Workload has the reason."""

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.evidence import Evidence
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.unplaced import (
    ANSWER_SECONDS,
    Diagnosis,
    Scarcity,
    helped,
    refused,
    stuck,
    waiting,
)
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import series

ADMISSION_GATE = "kueue.x-k8s.io/admission"
# Kueue removes this gate by itself after admission.
TOPOLOGY_GATE = "kueue.x-k8s.io/topology"
# Reasons of the QuotaReserved condition that more quota would not fix.
_NOT_ABOUT_QUOTA = ("Inadmissible", "Misconfigured", "Suspended", "NoMatchingFlavor")


def of_kueue(pod: Pod, evidence: Evidence, now: float) -> Diagnosis:
    name, queue = pod.placement.workload, pod.placement.queue
    overdue = now - seconds_of(pod.placement.created) > ANSWER_SECONDS
    if workload := evidence.workloads.get(name):
        return _of_workload(workload, overdue=overdue)
    if overdue and (not name or name in evidence.workloads):
        return stuck(f"{pod.name} is scheduling-gated by {ADMISSION_GATE}, and Kueue has no Workload for it")
    if overdue and evidence.workloads_hidden:
        return refused(Scarcity.QUEUE, f"the Kueue queue {queue} has not admitted it")
    return waiting("Kueue has not answered yet")


def _of_workload(workload: Obj, *, overdue: bool) -> Diagnosis:
    queue, status = f"the Kueue queue {dig(workload, 'spec', 'queueName')}", workload.get("status") or {}
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    reserved = conditions.get("QuotaReserved", {})
    reason, message = reserved.get("reason"), reserved.get("message", "")
    if dig(workload, "spec", "active") is False:
        return stuck(f"Kueue's Workload {workload['metadata']['name']} is deactivated")
    if reserved.get("status") == "True":
        checks = [
            check["name"] for check in status.get("admissionChecks") or () if check["state"] == "Pending"
        ]
        if checks and conditions.get("Admitted", {}).get("status") != "True":
            return helped(Scarcity.QUEUE, f"{queue} waits for the admission check {series(checks)}")
        return waiting(f"{queue} has room for it")
    if reason in _NOT_ABOUT_QUOTA:
        return stuck(f"{queue} cannot admit it: {message}")
    if reason == "WaitingForPreemptedWorkloads" or "Pending the preemption" in message:
        return helped(Scarcity.QUEUE, f"{queue} is preempting other workloads for it")
    if reason in ("WaitingForPodsReady", "Waiting"):
        return waiting(f"{queue} admits it once other workloads are Ready")
    if reserved and reason != "PendingEvaluation":
        return refused(Scarcity.QUEUE, f"{queue} has no room: {message}")
    # Under StrictFIFO, Kueue does not look at a Workload until those ahead of it are admitted.
    return (
        refused(Scarcity.QUEUE, f"{queue} has not admitted it")
        if overdue
        else waiting("Kueue has not answered yet")
    )
