"""Asks the planner for the next moves, and says what comes of each cohort's answer."""

from functools import cached_property

from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    DeleteLws,
    RememberShortages,
    move,
    report,
    write,
)
from kubectl_lws.cluster.driver.hold import restore
from kubectl_lws.cluster.driver.pre_pull import PullsForMoves
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.resize import resize
from kubectl_lws.cluster.driver.shortage import KnownRoom, dead_end, known_room, what_is_short
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import PlacementState
from kubectl_lws.cluster.status.outcome import Notice, Outcome, Reason
from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.planner.decide import Limits, decide
from kubectl_lws.rollout.planner.decision import (
    BLOCKED_FIX,
    CohortDecision,
    Verdict,
    blocked_cause,
    waiting_words,
)
from kubectl_lws.rollout.planner.waves import takes_steps
from kubectl_lws.rollout.rules.waivers import describe

_WAITS = {
    Verdict.STARTING: Reason.STARTING,
    Verdict.PLACING: Reason.PLACING,
    Verdict.PULLING: Reason.PULLING,
    Verdict.QUEUED: Reason.QUEUED,
    Verdict.YIELDING: Reason.QUEUED,
}


def advance(wanted: RenderedSet, snapshot: Snapshot, cohorts: list[Cohort], share: Amount | None) -> Decision:
    """Moves every cohort towards `share` of its groups updated, or with None towards its pin or its end.
    The outcome is COMPLETE once all are there."""
    known, options, turn = known_room(snapshot, cohorts), wanted.dset.options, snapshot.memory.turn
    waits = [settling(cohort, snapshot) or _placing(cohort, snapshot) for cohort in cohorts]
    if any(cohort.state.rolling for cohort in cohorts):
        # Where room is tight, a move made on half an answer can take what another group needs.
        if known.in_doubt:
            detail = f" ({what_is_short(known.refusals)})" if known.refusals else ""
            return report(Reason.PLACING, waiting_words(cohorts[0].state, Verdict.PLACING) + detail)
        if (known.shortages or options.spare_gpus is not None) and (wait := next(filter(None, waits), None)):
            return wait
    limits = Limits(
        concurrent_slices=options.max_concurrent_slices,
        spare_gpus=None if options.spare_gpus is None else max(0, options.spare_gpus - turn.spare_taken),
        shortages=known.shortages,
        is_news=not set(known.shortages) <= set(snapshot.memory.shortages),
        live=True,
        yielding=turn.yielding,
    )
    pulls = PullsForMoves(wanted, snapshot, cohorts, share, limits)
    plans = pulls.postpone(decide(cohorts, share, limits))
    follower = _Follower(wanted, snapshot, cohorts, known)
    decisions = [
        wait or follower.follow(cohort, plan, last=not (share and takes_steps(cohort.state)))
        for cohort, plan, wait in zip(cohorts, plans, waits, strict=True)
    ]
    outcome = max((each.outcome for each in decisions), key=lambda outcome: outcome.meaning.rank)
    actions = [action for each in decisions for action in each.actions]
    notices = tuple(notice for each in decisions for notice in each.outcome.notices)
    shortages = known.shortages
    if outcome.reason is Reason.SHORT_OF_ROOM and shortages and not known.refusals:
        # Nothing is refused any more, so the cluster has grown since.
        shortages, outcome = (), write([]).outcome
    if shortages != snapshot.memory.shortages:
        actions.insert(0, RememberShortages(shortages=shortages))
    return pulls.around(Decision(actions=actions, outcome=outcome._replace(notices=notices)))


def settling(cohort: Cohort, snapshot: Snapshot) -> Decision | None:
    """The wait for the controllers, while the cohort's pods do not yet reflect its LWS's specs."""
    for slice_role in cohort.slice_roles:
        for name in (slice_role.name, *(member.name for member in slice_role.draining)):
            if (live := snapshot.lws.get(name)) is None:
                continue
            if live.unsettled:
                return report(Reason.TERMINATING if live.deleted else Reason.SETTLING, live.unsettled)
            if any(pod.uid in snapshot.written.recreated and not pod.terminating for pod in live.pods):
                return report(Reason.SETTLING, f"waiting for a group of {name} to start terminating")
    return None


def _placing(cohort: Cohort, snapshot: Snapshot) -> Decision | None:
    """No more old groups go while a new one may be about to be refused. A group whose predecessor is still
    terminating is not waited for, since that can take many minutes."""
    waiting = [entry for entry in snapshot.memory.unplaced if entry.state is PlacementState.WAITING]
    for live in (
        snapshot.lws[slice_role.name]
        for slice_role in cohort.slice_roles
        if slice_role.current and cohort.state.order
    ):
        new = {slot.group for slot in live.slots if slot.revision == live.revision} if waiting else set()
        for entry in (entry for entry in waiting if entry.lws == live.name and entry.group in new):
            group = live.groups.get(entry.group)
            if not (group and any(pod.terminating for pod in group.pods)):
                return report(
                    Reason.PLACING, f"{waiting_words(cohort.state, Verdict.PLACING)} ({entry.detail})"
                )
    return None


class _Follower:
    def __init__(
        self, wanted: RenderedSet, snapshot: Snapshot, cohorts: list[Cohort], known: KnownRoom
    ) -> None:
        self.wanted, self.snapshot, self.cohorts, self.known = wanted, snapshot, cohorts, known

    def follow(self, cohort: Cohort, plan: CohortDecision, *, last: bool) -> Decision:
        """`last` says that the plan is for the last batch."""
        where = f"slice {cohort.slice}: " if self.wanted.dset.slices > 1 else ""
        if plan.verdict is Verdict.MOVE:
            moving = move(resize(self.wanted, self.snapshot, cohort, plan))
            notices = tuple(Notice(reason="RuleWaived", message=describe(waiver)) for waiver in plan.waivers)
            return moving.noting(notices)
        drained = _delete_drained(cohort, self.snapshot)
        at_end = last and (plan.verdict is Verdict.DONE or not cohort.state.rolling)
        if at_end and (restoring := restore(self.wanted, cohort, self.snapshot)):
            return write(restoring).after(drained)
        return self._wait(cohort, plan.verdict, where).after(drained)

    def _wait(self, cohort: Cohort, verdict: Verdict, where: str) -> Decision:
        turn, known = self.snapshot.memory.turn, self.known
        if verdict is Verdict.DONE:
            return report(Reason.COMPLETE)
        if verdict is Verdict.BLOCKED:
            return report(Reason.BLOCKED, f"blocked: {where}{blocked_cause(cohort.state)}; {BLOCKED_FIX}")
        if verdict is not Verdict.SHORT:
            return report(_WAITS[verdict], where + waiting_words(cohort.state, verdict))
        if turn.yielding or (turn.spare_taken and not known.refusals):
            return report(Reason.YIELDING, waiting_words(cohort.state, Verdict.YIELDING))
        if known.in_doubt:
            return report(Reason.PLACING, waiting_words(cohort.state, Verdict.PLACING))
        short = Outcome(
            reason=Reason.SHORT_OF_ROOM, message=self._dead_end, may_get_nodes=known.may_get_nodes
        )
        return Decision(actions=[], outcome=short)

    @cached_property
    def _dead_end(self) -> str:
        return dead_end(self.wanted.dset, self.cohorts, self.known)


def _delete_drained(cohort: Cohort, snapshot: Snapshot) -> list[Action]:
    """An old revision's LWS go once none of them has a group left."""
    draining = (
        snapshot.lws[member.name] for slice_role in cohort.slice_roles for member in slice_role.draining
    )
    return [
        DeleteLws(live=live)
        for live in draining
        if live.revision not in cohort.state.order and not live.replicas and not live.pods
    ]
