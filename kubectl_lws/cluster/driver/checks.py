"""Holds a rollout at a share, at its pin or at its end until the release has passed its checks."""

from kubectl_lws.cluster.driver.actions import Decision, Measure, report
from kubectl_lws.cluster.gates.checks import CheckStatus, check_statuses
from kubectl_lws.cluster.state.record import Analysis, Record
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.model.checks.check import Subject
from kubectl_lws.model.gates import END
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.runs import NEW
from kubectl_lws.rollout.rules.availability import serving


def check_at(
    stop: str,
    dset: DisaggregatedSet,
    record: Record,
    cohorts: list[Cohort],
    now: float,
    *,
    again: bool = False,
) -> Decision:
    """The outcome is COMPLETE once the rollout may go on. With `again`, a passed check is still repeated."""
    analysis = record.analysis
    if not (analysis and dset.options.checks and any(r.new for c in cohorts for r in c.state.roles)):
        return report(Reason.COMPLETE)
    comparable = stop != END and any(_has_served(cohort, analysis) for cohort in cohorts)
    checks = [check for check in dset.options.checks if comparable or not check.compares]
    notices = tuple(
        Notice(reason="CheckSkipped", message=f"check {check.name} is skipped at {stop}: {_GONE}")
        for check in dset.options.checks
        if check not in checks and stop != END
    )
    results = check_statuses(record, stop, checks)
    due = [each.check for each in results if (again or not each.passed) and each.is_due(now)]
    # A canary that was evicted would fail a smoke test through no fault of the release.
    if not any(NEW in serving(cohort.state).revisions for cohort in cohorts):
        return report(Reason.NOT_SERVING, "the checks wait for the new revision to serve again")
    subject = Subject(
        set=dset.name,
        namespace=dset.namespace,
        revision=analysis.revision,
        stable_revision=dset.revision_label(analysis.baseline),
        step=stop,
    )
    actions = [Measure(check=check, subject=subject) for check in due]
    return Decision(actions=actions, outcome=_outcome(results)._replace(notices=notices))


def failed_check(dset: DisaggregatedSet, record: Record) -> Decision | None:
    for stop in {
        results.stop for results in record.check_results if results.exhausted and not record.promoted
    }:
        for each in check_statuses(record, stop, dset.options.checks):
            if each.results.exhausted:
                return report(Reason.CHECK_FAILED, each.words)
    return None


_GONE = "it compares with the stable revision, which no longer serves"


def _has_served(cohort: Cohort, analysis: Analysis) -> bool:
    """Passing trouble in the stable revision must not open a gate."""
    state = cohort.state
    return (
        analysis.baseline in state.order and analysis.baseline in serving(state).revisions | state.protected
    )


def _outcome(results: list[CheckStatus]) -> Outcome:
    if not (open_checks := [each for each in results if not each.passed]):
        return Outcome(reason=Reason.COMPLETE)
    reason = Reason.UNANSWERED if any(each.unanswered for each in open_checks) else Reason.CHECKING
    return Outcome(reason=reason, message="; ".join(each.words for each in open_checks))
