"""Tries a set's checks on the revision that runs, so that a mistake shows before any canary has started."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from kubectl_lws.cluster.clock import in_background
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.gates.measure import measure
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.rejection import Attempt, is_refused
from kubectl_lws.errors import Fault
from kubectl_lws.model.checks.check import Check, Grade, Measurement, Subject
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.forecast.obstacles import refuse

# The most that a Prometheus that does not answer holds up a rollout.
_TIMEOUT_SECONDS = 10.0


class CheckRun(NamedTuple):
    dset: DisaggregatedSet
    check: Check
    subject: Subject
    future: Future[Measurement]

    def result(self, api: Api) -> Measurement:
        while not self.future.done():
            api.sleep(0.05)
        return self.future.result()


def running_subject(dset: DisaggregatedSet, snapshot: Snapshot) -> Subject | None:
    """With the revision that runs as both. That is the stable one, or else the one with most Ready pods."""
    roles, stable = {role.name for role in dset.cohorts()[0]}, snapshot.record().stable
    lives = [live for live in snapshot.lws.values() if live.role in roles] or snapshot.lws.values()
    if not (ready := Counter(pod.revision for live in lives for pod in live.pods if pod.ready)):
        return None
    hashes = stable.revision.split(",") if stable else []
    label = dset.revision_label(max(ready, key=lambda name: (name in hashes, ready[name])))
    return Subject(dset.name, dset.namespace, revision=label, stable_revision=label, step="check")


def start_checks(
    api: Api, dset: DisaggregatedSet, checks: Iterable[Check], subject: Subject
) -> list[CheckRun]:
    return [
        CheckRun(dset, check, subject, in_background(api.clock, partial(measure, api, check, subject)))
        for check in checks
    ]


def start_queries(api: Api, dset: DisaggregatedSet, snapshot: Snapshot) -> list[CheckRun]:
    """Only before a rollout that will run checks. One that has begun must get its driver back regardless."""
    record, queries = snapshot.record(), [check for check in dset.options.checks if check.probe.is_query]
    if not queries or is_refused(record, dset, Attempt.BY_HAND):
        return []
    begun = start_of(dset, snapshot, record, snapshot.at, Attempt.BY_HAND)(record)
    is_new = begun.analysis and begun.generation != record.generation
    if not (is_new and (subject := running_subject(dset, snapshot))):
        return []
    brief = (c._replace(endpoint=c.endpoint._replace(timeout=_TIMEOUT_SECONDS)) for c in queries)
    return start_checks(api, dset, brief, subject)


def query_warnings(api: Api, runs: list[CheckRun]) -> Iterator[str]:
    """Refuses a query that cannot be parsed. Anything else may be different for the new revision."""
    for run in runs:
        found, name = run.result(api), run.check.name
        if found.malformed:
            fault = Fault(f"check {name} cannot work, as {found.detail}", "correct its query")
            refuse(run.dset, [fault])
        elif found.grade is Grade.UNKNOWN:
            cause = f"check {name} has no result on the running revision, as {found.detail}"
            yield f"{cause}; if that stays so, the rollout fails at its deadline"
        elif found.grade is Grade.FAILED:
            yield f"check {name} fails even on the running revision: {found.detail}"
