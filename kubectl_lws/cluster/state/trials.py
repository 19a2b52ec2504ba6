"""Edits of what the gates have found so far, which a restarted driver goes on from."""

from collections.abc import Iterable
from dataclasses import replace

from kubectl_lws.cluster.state.record import GroupFailures, Record, Tally, Trial
from kubectl_lws.model.checks.check import Check, Grade, Measurement

# Only the groups that have failed most can end a rollout, and a ConfigMap is small.
_MOST_GROUPS = 200


def begin_trial(record: Record, trial: Trial | None, *, same_release: bool) -> Record:
    """`trial` is the one that the fleet calls for now. One that has begun goes on, even with no old group."""
    if same_release:
        return replace(record, trial=record.trial or trial)
    return replace(record, trial=trial, tallies=(), failures=())


def clear_failures(record: Record) -> Record:
    """For another try at the same release. What it has passed stays passed."""
    passed = tuple(tally for tally in record.tallies if not tally.exhausted)
    return replace(record, tallies=passed, failures=())


def tally_of(record: Record, stop: str, check: Check) -> Tally:
    blank = Tally(stop=stop, check=check.name, digest=check.digest)
    return next(
        (tally for tally in record.tallies if _is_of(tally, blank) and tally.digest == check.digest), blank
    )


def _is_of(tally: Tally, other: Tally) -> bool:
    return tally.stop == other.stop and tally.check == other.check


def add_measurement(record: Record, stop: str, check: Check, found: Measurement, *, at: float) -> Record:
    before = tally_of(record, stop, check)
    # A write whose answer was lost is made again.
    if before.at == at:
        return record
    failures = before.failures + (found.grade is Grade.FAILED)
    after = replace(
        before,
        passes=before.passes + (found.grade is Grade.PASSED),
        failures=failures,
        exhausted=failures > check.failure_limit,
        grade=found.grade,
        detail=found.detail,
        at=at,
    )
    return replace(record, tallies=(*(other for other in record.tallies if not _is_of(other, after)), after))


def set_failures(record: Record, failures: Iterable[GroupFailures]) -> Record:
    worst = sorted(failures, key=lambda each: (-each.count, each.group))[:_MOST_GROUPS]
    return replace(record, failures=tuple(worst))
