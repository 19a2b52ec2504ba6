"""What the recorded results of a release's checks say at one stop."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.cluster.state.record import Record, Tally
from kubectl_lws.cluster.state.trials import tally_of
from kubectl_lws.cluster.status.outcome import Notice
from kubectl_lws.model.checks.check import Check, Grade

# A check that got no answer is tried again after this long, even if its interval is longer.
_RETRY_SECONDS = 30


class Standing(NamedTuple):
    check: Check
    tally: Tally

    @property
    def passed(self) -> bool:
        return self.tally.passes >= self.check.passes and self.tally.grade == Grade.PASSED

    @property
    def unanswered(self) -> bool:
        return self.tally.grade == Grade.UNKNOWN

    def is_due(self, now: float) -> bool:
        interval = min(self.check.interval, _RETRY_SECONDS) if self.unanswered else self.check.interval
        # The last driver's clock may have been ahead of ours.
        return abs(now - self.tally.at) >= interval

    @property
    def words(self) -> str:
        check, tally = self.check, self.tally
        where = f"check {check.name} at {tally.stop}"
        if not tally.grade:
            return f"{where} is running"
        if self.unanswered:
            return f"{where} has no result, as {tally.detail}"
        if tally.exhausted:
            return f"{where} failed: {tally.detail}"
        if tally.grade == Grade.FAILED:
            borne = f"{tally.failures} of the {check.failure_limit} failures that it bears"
            return f"{where} has had {borne}: {tally.detail}"
        passes = f" {tally.passes} of {check.passes} times" if tally.passes < check.passes else ""
        return f"{where} passed{passes}: {tally.detail}"


def standings(record: Record, stop: str, checks: Sequence[Check]) -> list[Standing]:
    return [Standing(check=check, tally=tally_of(record, stop, check)) for check in checks]


def news(before: Standing, after: Standing) -> Notice | None:
    """Of one measurement. The hundredth pass in a pause is none."""
    if after.tally.grade == Grade.FAILED:
        return Notice(reason="CheckFailed", message=after.words)
    if after.unanswered:
        return Notice(reason="CheckUnanswered", message=after.words)
    return (
        Notice(reason="CheckPassed", message=after.words, warning=False)
        if after.passed > before.passed
        else None
    )
