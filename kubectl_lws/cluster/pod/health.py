"""A set's health in Argo CD's words."""

from enum import StrEnum
from typing import NamedTuple

from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import is_rejected
from kubectl_lws.cluster.status.causes import cause_words, failing_pods, group_faults
from kubectl_lws.cluster.status.explain import explanation, rejection_words
from kubectl_lws.cluster.status.summary import StatusReason, Summary
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import joined, series


class Status(StrEnum):
    HEALTHY = "Healthy"
    PROGRESSING = "Progressing"
    SUSPENDED = "Suspended"
    DEGRADED = "Degraded"


class Health(NamedTuple):
    status: Status
    message: str


def while_driven(summary: Summary) -> Health:
    """The health while a driver runs. Never Healthy, since the record may still describe the last rollout."""
    snapshot, record = summary.snapshot, summary.record
    if record.rejection:
        words = rejection_words(record.rejection)
        message = record.message if record.rejection.cause in record.message else words
        return Health(status=Status.DEGRADED, message=message)
    if record.phase == Phase.FAILED:
        return Health(status=Status.DEGRADED, message=record.message)
    status = Status.SUSPENDED if record.phase == Phase.PAUSED else Status.PROGRESSING
    causes = cause_words([*failing_pods(snapshot), *group_faults(record, snapshot)])
    return Health(status=status, message=joined(record.message, causes))


def app_health(summary: Summary, dset: DisaggregatedSet, failure: str, bring_back: str) -> Health:
    """`dset` is the set in git, and `failure` why the last attempt at it failed, if it did."""
    snapshot, record = summary.snapshot, summary.record
    if holder(snapshot.lease, snapshot.at) or is_rejected(record, dset):
        return while_driven(summary)
    if not record.history or record.history[-1].manifests != dset.resolved():
        cause = f"{dset.name} was changed or deleted outside git; {bring_back}"
        return Health(status=Status.DEGRADED, message=failure or cause)
    if record.finished:
        return _fleet_health(summary)
    return Health(status=Status.DEGRADED, message=failure) if failure else while_driven(summary)


def _fleet_health(summary: Summary) -> Health:
    if summary.verdict.reason is StatusReason.DEGRADED:
        return Health(status=Status.DEGRADED, message=explanation(summary, summary.snapshot.at))
    if short := [role for role in summary.roles if role.ready < role.desired]:
        counts = (f"{role.name} has {role.ready} of {role.desired} groups Ready" for role in short)
        return Health(status=Status.PROGRESSING, message=series(list(counts)))
    return Health(status=Status.HEALTHY, message=summary.record.message)
