"""Edits of what the gates have found so far, which a restarted driver goes on from."""

from collections.abc import Iterable
from dataclasses import replace

from kubectl_lws.cluster.state.record import Analysis, CheckResults, GroupFailures, Record
from kubectl_lws.model.checks.check import Check, Grade, Measurement

# Only the groups that have failed most can end a rollout, and a ConfigMap is small.
_MOST_GROUPS = 200


def begin_analysis(record: Record, analysis: Analysis | None, *, same_release: bool) -> Record:
    """`analysis` is the one that the fleet calls for now. One that has begun goes on regardless."""
    if same_release:
        return replace(record, analysis=None if record.promoted else record.analysis or analysis)
    return replace(record, analysis=analysis, check_results=(), failures=())


def clear_failures(record: Record) -> Record:
    """For another try at the same release. What it has passed stays passed."""
    passed = tuple(results for results in record.check_results if not results.exhausted)
    return replace(record, check_results=passed, failures=())


def results_of(record: Record, stop: str, check: Check) -> CheckResults:
    blank = CheckResults(stop=stop, check=check.name, digest=check.digest)
    return next(
        (
            results
            for results in record.check_results
            if _is_of(results, blank) and results.digest == check.digest
        ),
        blank,
    )


def _is_of(results: CheckResults, other: CheckResults) -> bool:
    return results.stop == other.stop and results.check == other.check


def add_measurement(record: Record, stop: str, check: Check, found: Measurement, *, at: float) -> Record:
    before = results_of(record, stop, check)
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
    return replace(
        record, check_results=(*(other for other in record.check_results if not _is_of(other, after)), after)
    )


def set_failures(record: Record, failures: Iterable[GroupFailures]) -> Record:
    worst = sorted(failures, key=lambda each: (-each.count, each.group))[:_MOST_GROUPS]
    return replace(record, failures=tuple(worst))
