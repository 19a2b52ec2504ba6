"""What the recorded results of a release's checks say at one stop."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.cluster.state.analysis import results_of
from kubectl_lws.cluster.state.record import CheckResults, Record
from kubectl_lws.cluster.status.outcome import Notice
from kubectl_lws.model.checks.check import Check, Grade

# A check that got no answer is tried again after this long, even if its interval is longer.
_RETRY_SECONDS = 30


class CheckStatus(NamedTuple):
    check: Check
    results: CheckResults

    @property
    def passed(self) -> bool:
        return self.results.passes >= self.check.passes and self.results.grade == Grade.PASSED

    @property
    def unanswered(self) -> bool:
        return self.results.grade == Grade.UNKNOWN

    def is_due(self, now: float) -> bool:
        interval = min(self.check.interval, _RETRY_SECONDS) if self.unanswered else self.check.interval
        # The last driver's clock may have been ahead of ours.
        return abs(now - self.results.at) >= interval

    @property
    def words(self) -> str:
        check, results = self.check, self.results
        where = f"check {check.name} at {results.stop}"
        if not results.grade:
            return f"{where} is running"
        if self.unanswered:
            return f"{where} has no result, as {results.detail}"
        if results.exhausted:
            return f"{where} failed: {results.detail}"
        if results.grade == Grade.FAILED:
            allowed = f"{results.failures} of {check.failure_limit} allowed failures"
            return f"{where} has had {allowed}: {results.detail}"
        passes = f" {results.passes} of {check.passes} times" if results.passes < check.passes else ""
        return f"{where} passed{passes}: {results.detail}"


def check_statuses(record: Record, stop: str, checks: Sequence[Check]) -> list[CheckStatus]:
    return [CheckStatus(check=check, results=results_of(record, stop, check)) for check in checks]


def notice_of(before: CheckStatus, after: CheckStatus) -> Notice | None:
    """The notice for one measurement. None for a pass, unless it is the one that completes the check."""
    if after.results.grade == Grade.FAILED:
        return Notice(reason="CheckFailed", message=after.words)
    if after.unanswered:
        return Notice(reason="CheckUnanswered", message=after.words)
    return (
        Notice(reason="CheckPassed", message=after.words, warning=False)
        if after.passed > before.passed
        else None
    )
