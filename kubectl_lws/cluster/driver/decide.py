"""One pass of the driver as a pure function: from what is there to what to do next."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    DeleteLws,
    PatchLws,
    RecordRequest,
    RecordServed,
    report,
    write,
    writes_lws,
)
from kubectl_lws.cluster.driver.checks import check_at, failed_check
from kubectl_lws.cluster.driver.finish import finish
from kubectl_lws.cluster.driver.hold import hold
from kubectl_lws.cluster.driver.outside_changes import outside_changes
from kubectl_lws.cluster.driver.partition import remove_surplus, replace_released
from kubectl_lws.cluster.driver.prefill_first import prefill_first
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.scaling import Scaling
from kubectl_lws.cluster.driver.steps import follow_steps
from kubectl_lws.cluster.gates.awaited import awaited
from kubectl_lws.cluster.observe.fleet import awaits_min_ready, fleet_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.edits import Steering
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import GroupCounts, Reason
from kubectl_lws.cluster.write.lws import LwsChange
from kubectl_lws.model.gates import END, pin_name
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotations_of
from kubectl_lws.rollout.groups.cohorts import Cohort, cohorts_of
from kubectl_lws.text import command, count, duration


def decide(wanted: RenderedSet, snapshot: Snapshot, record: Record, now: float) -> Decision:
    """`now` is in Unix seconds."""
    if requested := _take_request(snapshot):
        return write(requested)
    if record.rejection and not wanted.rejection:
        return report(Reason.ABORTED, record.rejection.cause)
    if failed := failed_check(wanted.dset, record):
        return failed
    if changed := outside_changes(wanted, snapshot, record):
        return changed
    fleet = fleet_of(wanted.dset, snapshot, record)
    cohorts = cohorts_of(wanted.dset, fleet)
    scaling = Scaling(wanted, snapshot, record, cohorts)
    if following := scaling.follow_load():
        return following
    # This only completes earlier moves, so it goes on during a pause as well.
    replacing = [
        action for cohort in cohorts for action in replace_released(wanted.dset, cohort, snapshot, record)
    ]
    replacing += remove_surplus(snapshot)
    replacing += [
        DeleteLws(live=live) for live in snapshot.lws.values() if live.deleted and live.stuck_pods(now)
    ]
    if writes_lws(replacing):
        decision = write(replacing)
    else:
        decision = _roll(wanted, snapshot, record, cohorts, now).after(replacing)
    decision = prefill_first(_with_min_ready_words(wanted.dset, snapshot, decision), snapshot)
    decision = scaling.around(decision)
    if proven := {revision for revision in fleet.complete if not record.served.get(revision)}:
        decision = decision.after([RecordServed(revisions=frozenset(proven))])
    waits = awaited(wanted.dset, snapshot, record, decision.outcome.reason)
    return decision._replace(
        outcome=decision.outcome._replace(counts=_counts(snapshot, cohorts), awaited=waits)
    )


def _roll(
    wanted: RenderedSet, snapshot: Snapshot, record: Record, cohorts: list[Cohort], now: float
) -> Decision:
    dset = wanted.dset
    if record.paused:
        return report(Reason.PAUSED_BY_HAND, f"paused; go on with {command('rollout resume', dset)}")
    holding = [action for cohort in cohorts for action in hold(wanted, cohort, snapshot)]
    if writes_lws(holding):
        return write(holding)
    stepping = follow_steps(wanted, snapshot, record, cohorts, now).after(holding)
    if not stepping.outcome.finished:
        return stepping
    pinned = any(cohort.state.order for cohort in cohorts)
    checking = check_at(pin_name(dset) if pinned else END, dset, record, cohorts, now).following(stepping)
    return (
        finish(wanted, snapshot, record, cohorts).following(checking)
        if checking.outcome.finished
        else checking
    )


def _with_min_ready_words(dset: DisaggregatedSet, snapshot: Snapshot, decision: Decision) -> Decision:
    """To the planner such groups are starting, which would puzzle whoever sees them Ready."""
    if decision.outcome.reason is not Reason.STARTING or not dset.options.min_ready:
        return decision
    slots = ((live, slot) for live in snapshot.lws.values() for slot in live.slots)
    if not (groups := sum(awaits_min_ready(live, slot, dset, snapshot) for live, slot in slots)):
        return decision
    message = f"waiting for {count(groups, 'new group')} to stay Ready for {duration(dset.options.min_ready)}"
    return decision._replace(outcome=decision.outcome._replace(reason=Reason.MIN_READY, message=message))


def _counts(snapshot: Snapshot, cohorts: list[Cohort]) -> GroupCounts:
    roles = [role for cohort in cohorts for role in cohort.state.roles]
    return GroupCounts(
        ready_new_groups=sum(role.new_ready for role in roles),
        old_groups=sum(role.old for role in roles),
        pods=len(snapshot.pods),
        pulls=len(snapshot.pre_pulls.over),
    )


def _take_request(snapshot: Snapshot) -> list[Action]:
    """An Argo CD action can edit only the LWS that it is run on, so it leaves its request there as an
    annotation. Any driver obeys it, hook or not."""
    for live in snapshot.lws.values():
        if (word := annotations_of(live.obj).get(keys.REQUEST)) is not None:
            known = [RecordRequest(request=request) for request in Steering if request == word]
            return [*known, PatchLws(live=live, change=LwsChange(annotations={keys.REQUEST: None}))]
    return []
