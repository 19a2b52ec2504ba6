"""`failure-limit`: fails a rollout once one new group has failed that often with no progress in between."""

from dataclasses import replace

from kubectl_lws.cluster.gates.gate import Failure, FailureReason
from kubectl_lws.cluster.gates.incidents import Incident, Incidents
from kubectl_lws.cluster.observe.health import ready_for
from kubectl_lws.cluster.observe.pulls import Pulls
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.analysis import set_failures
from kubectl_lws.cluster.state.record import GroupFailures
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import count

# Trouble that lasts counts again this often.
_AGAIN_SECONDS = 60
# A failed pull that its Events did not confirm is looked into again this often.
_PULL_SECONDS = 10
# A group that has been Ready this long since its last failure is cleared of them all.
_RECOVERED_SECONDS = 600


class FailureLimit:
    def __init__(self, dset: DisaggregatedSet, store: RecordStore, pulls: Pulls) -> None:
        self._limit, self._store, self._pulls = dset.options.failure_limit, store, pulls
        self._incidents = Incidents(dset, pulls)
        self._is_stable = store.record.stable is not None and store.record.stable.revision == dset.revision
        # The most new groups that have been available at once. Only beating it is progress.
        self._best = max((each.available for each in store.record.failures), default=0)
        # By group, when its failed pull was last looked into.
        self._asked: dict[str, float] = {}

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        if not outcome.counts:
            return None
        incidents = self._incidents.since_last(snapshot)
        # Whoever paused the rollout is looking into it, and a rollback would take the pods away.
        if outcome.reason is Reason.PAUSED_BY_HAND:
            return None
        self._best = max(self._best, outcome.counts.ready_new_groups)
        before = {each.group: each for each in self._store.record.failures}
        counts = {
            name: each
            for name, each in before.items()
            if each.available >= self._best and not _has_recovered(each, snapshot)
        }
        failed = [found for incident in incidents if (found := self._count(counts, incident, snapshot))]
        if counts != before:
            self._store.edit(lambda record: set_failures(record, counts.values()))
        if self._limit is None:
            return None
        worst = max(failed, key=lambda each: each.count, default=None)
        if worst and worst.count >= self._limit:
            message = f"the {worst.subject} failed {count(worst.count, 'time')} (failure-limit)"
            return Failure(reason=FailureReason.GROUP, message=f"{message}, last because {worst.last}")
        return self._given_up(snapshot)

    def _given_up(self, snapshot: Snapshot) -> Failure | None:
        """One stable group that LWS has given up must not stop the others from going back."""
        for live in () if self._is_stable else self._incidents.lws_of_release(snapshot):
            for leader in live.pods:
                if leader.given_up and leader.revision == live.revision:
                    pods = live.groups[leader.group].pods
                    last = max(pods, key=lambda pod: pod.crashes)
                    message = f"the group {live.name}-{leader.group} has used up maxGroupRestarts"
                    cause = f", last because {last.last_exit} ({last.detail})" if last.crash else ""
                    return Failure(reason=FailureReason.GROUP, message=message + cause)
        return None

    def _count(
        self, counts: dict[str, GroupFailures], incident: Incident, snapshot: Snapshot
    ) -> GroupFailures | None:
        if incident.name not in counts and (earlier := _predecessor(counts, incident, snapshot)):
            # A successor's trouble is news, however recent the last count was.
            counts[incident.name] = replace(counts.pop(earlier), group=incident.name, at=0)
        entry = counts.get(incident.name, GroupFailures(group=incident.name))
        if incident.lasting and not self._is_due(incident, entry, snapshot):
            return None
        entry = counts[incident.name] = replace(
            entry,
            count=entry.count + incident.failures,
            cause=incident.cause,
            detail=incident.detail,
            at=snapshot.at,
            available=self._best,
        )
        return entry

    def _is_due(self, incident: Incident, entry: GroupFailures, snapshot: Snapshot) -> bool:
        # A watch that has fallen silent would go on showing trouble that is over.
        if abs(snapshot.at - entry.at) < _AGAIN_SECONDS or (entry.at and snapshot.cached):
            return False
        if incident.pull is None:
            return True
        if snapshot.at - self._asked.get(incident.name, 0) < _PULL_SECONDS:
            return False
        self._asked[incident.name] = snapshot.at
        return self._pulls.has_failed_on_its_image(incident.pull)


def _has_recovered(failures: GroupFailures, snapshot: Snapshot) -> bool:
    name, _, key = failures.group.rpartition("-")
    if (live := snapshot.lws.get(name)) is None:
        return False
    # With Hash identity its successor has another name, and is any group that became Ready after the failure.
    groups = (group for group in live.groups.values() if group.ready and (live.hashed or group.key == key))
    since_failure = snapshot.at - failures.at
    return any(_RECOVERED_SECONDS <= ready_for(group, snapshot) <= since_failure for group in groups)


def _predecessor(counts: dict[str, GroupFailures], incident: Incident, snapshot: Snapshot) -> str | None:
    """With Hash identity a group's successor has another name, and inherits a count that is left over."""
    live = snapshot.lws.get(incident.lws)
    if live is None or not live.hashed:
        return None
    present = {f"{live.name}-{group.key}" for group in live.groups.values() if group.leader}
    gone = (name for name in counts if name.rpartition("-")[0] == live.name and name not in present)
    return max(gone, key=lambda name: counts[name].count, default=None)
