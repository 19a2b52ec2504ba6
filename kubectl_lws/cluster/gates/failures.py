"""`failure-limit`: fails a rollout once one new group has failed that often with no progress in between."""

from dataclasses import replace

from kubectl_lws.cluster.gates.gate import Failure, FailureReason
from kubectl_lws.cluster.gates.incidents import Incident, Incidents
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import GroupFailures
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.state.trials import set_failures
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import count

# Trouble that lasts counts again this often.
_AGAIN_SECONDS = 60


class FailureLimit:
    def __init__(self, dset: DisaggregatedSet, store: RecordStore) -> None:
        self._limit, self._store, self._incidents = dset.options.failure_limit, store, Incidents(dset)
        # The most new groups that have been available at once. Only beating it is progress.
        self._best = max((each.available for each in store.record.failures), default=0)

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        if not outcome.headway:
            return None
        incidents = self._incidents.since_last(snapshot)
        # Whoever paused the rollout is looking into it, and a rollback would take the pods away.
        if outcome.reason is Reason.PAUSED_BY_HAND:
            return None
        self._best = max(self._best, outcome.headway.ready_new_groups)
        before = {each.group: each for each in self._store.record.failures}
        counts = {group: each for group, each in before.items() if each.available >= self._best}
        failed = [found for incident in incidents if (found := self._count(counts, incident, snapshot))]
        if counts != before:
            self._store.edit(lambda record: set_failures(record, counts.values()))
        if self._limit is None:
            return None
        if given_up := next((incident for incident in incidents if incident.final), None):
            return Failure(reason=FailureReason.GROUP, message=f"the group {given_up.name} {given_up.cause}")
        worst = max(failed, key=lambda each: each.count, default=None)
        if worst and worst.count >= self._limit:
            message = f"the group {worst.group} failed {count(worst.count, 'time')} (failure-limit)"
            return Failure(reason=FailureReason.GROUP, message=f"{message}, last because {worst.cause}")
        return None

    def _count(
        self, counts: dict[str, GroupFailures], incident: Incident, snapshot: Snapshot
    ) -> GroupFailures | None:
        if incident.name not in counts and (earlier := _predecessor(counts, incident, snapshot)):
            # A successor's trouble is news, however recent the last count was.
            counts[incident.name] = replace(counts.pop(earlier), group=incident.name, at=0)
        entry = counts.get(incident.name, GroupFailures(group=incident.name))
        if incident.lasting and snapshot.at - entry.at < _AGAIN_SECONDS:
            return None
        entry = counts[incident.name] = replace(
            entry,
            count=entry.count + incident.failures,
            cause=incident.cause,
            at=snapshot.at,
            available=self._best,
        )
        return entry


def _predecessor(counts: dict[str, GroupFailures], incident: Incident, snapshot: Snapshot) -> str | None:
    """With Hash identity a group's successor has another name, and inherits a count that is left over."""
    live = snapshot.lws.get(incident.lws)
    if live is None or not live.hashed:
        return None
    present = {f"{live.name}-{group.key}" for group in live.groups.values() if group.leader}
    gone = (name for name in counts if name.rpartition("-")[0] == live.name and name not in present)
    return max(gone, key=lambda name: counts[name].count, default=None)
