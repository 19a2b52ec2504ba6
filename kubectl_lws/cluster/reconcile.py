"""One pass of the driver: from a snapshot to the next writes, or to the reason for waiting."""

import time
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster import ownership
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.journal import Journal
from kubectl_lws.cluster.mover import Mover, lives_of
from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.cluster.record import COMPLETE, PAUSED, PINNED, PROGRESSING, Record, timestamp
from kubectl_lws.cluster.status import BLOCKED
from kubectl_lws.cluster.steering import REQUESTS
from kubectl_lws.model.values import Amount, Pause
from kubectl_lws.objects import Obj, annotations_of
from kubectl_lws.rollout.batches import due_step, takes_steps
from kubectl_lws.rollout.cohorts import Cohort, cohorts_of
from kubectl_lws.rollout.planner import decide
from kubectl_lws.rollout.state import ready, total
from kubectl_lws.text import count


class Outcome(NamedTuple):
    phase: str
    reason: str = ""
    # Whether to look again at once, and whether that is because groups were issued.
    wrote: bool = False
    moved: bool = False
    # A pause in the set's own steps, which never counts against the deadline.
    planned: bool = False
    # Figures that only progress raises: new groups Ready, and less of what has to go.
    score: tuple[int, ...] = ()


_AGAIN = Outcome(PROGRESSING, wrote=True)


class Reconciler:
    def __init__(self, rendered: list[Obj], mover: Mover, journal: Journal) -> None:
        self.dset, self.mover, self.journal, self.writer = mover.dset, mover, journal, mover.writer
        self.gangs = [obj for obj in rendered if obj["kind"] != keys.LWS_KIND]

    def run(self, snapshot: Snapshot) -> Outcome:
        if self._take_requests(snapshot):
            return _AGAIN
        cohorts = cohorts_of(self.dset, fleet_of(self.dset, snapshot, self.journal.record))
        roles = [role for cohort in cohorts for role in cohort.state.roles]
        score = (
            sum(ready(role.new) for role in roles),
            -sum(total(role.old) for role in roles),
            -len(snapshot.pods),
        )
        return self._step(snapshot, cohorts)._replace(score=score)

    def _step(self, snapshot: Snapshot, cohorts: list[Cohort]) -> Outcome:
        if any([self.mover.release(cohort, snapshot) for cohort in cohorts]):  # noqa: C419 (all must run)
            return _AGAIN
        if self.journal.record.paused:
            return Outcome(PAUSED, f"paused; go on with `kubectl lws rollout resume {self.dset.name}`")
        if any([self.mover.adopt(cohort, snapshot) for cohort in cohorts]):  # noqa: C419 (all must run)
            return _AGAIN
        unsettled = [
            next(filter(None, (live.unsettled for live in lives_of(c, snapshot))), None) for c in cohorts
        ]
        passed = self.journal.record.steps_passed
        index, step = due_step(self.dset.options.steps, passed, [cohort.state for cohort in cohorts])
        if index != passed:
            # A batch is done only once every LWS has observed its generation.
            if reason := next(filter(None, unsettled), None):
                return Outcome(PROGRESSING, reason)
            self._pass_steps(passed, index)
            return _AGAIN
        if isinstance(step, Pause):
            return self._pause(index, step)
        outcomes = [
            Outcome(PROGRESSING, reason) if reason else self._advance(cohort, step, snapshot)
            for cohort, reason in zip(cohorts, unsettled, strict=True)
        ]
        if busy := [outcome for outcome in outcomes if outcome.phase == PROGRESSING]:
            return max(
                busy,
                key=lambda outcome: (outcome.moved, outcome.wrote, not outcome.reason.startswith(BLOCKED)),
            )
        return self._finish(snapshot, cohorts)

    def _take_requests(self, snapshot: Snapshot) -> bool:
        """Argo CD's actions can edit only the LWS that they are run on, so they leave a note there."""
        for live in snapshot.lws.values():
            if (request := annotations_of(live.obj).get(keys.REQUEST)) is not None:
                if request in REQUESTS:
                    self.journal.change(REQUESTS[request])
                self.writer.patch(live, None, {keys.REQUEST: None})
                return True
        return False

    def _pass_steps(self, passed: int, index: int) -> None:
        def edit(record: Record) -> None:
            if record.steps_passed == passed:
                record.steps_passed, record.pause_since = index, 0.0

        self.journal.change(edit)

    def _pause(self, index: int, pause: Pause) -> Outcome:
        since = self.journal.record.pause_since
        if not since:
            self.journal.change(lambda record: setattr(record, "pause_since", time.time()))
            return _AGAIN
        promote = f"`kubectl lws rollout promote {self.dset.name}`"
        if pause.seconds is None:
            return Outcome(PAUSED, f"paused at step {index + 1} until {promote}", planned=True)
        if time.time() < since + pause.seconds:
            return Outcome(
                PAUSED,
                f"paused at step {index + 1} until {timestamp(since + pause.seconds)} or {promote}",
                planned=True,
            )
        self._pass_steps(index, index + 1)
        return _AGAIN._replace(moved=True)

    def _advance(self, cohort: Cohort, share: Amount | None, snapshot: Snapshot) -> Outcome:
        share = share if takes_steps(cohort.state) else None
        decision = decide(cohort.state, share)
        if decision.kind == "move":
            self.mover.move(cohort, decision.moves, snapshot)
            return _AGAIN._replace(moved=True)
        self.mover.drop_drained(cohort, snapshot)
        if (
            share is None
            and (decision.kind == "done" or not cohort.state.rolling)
            and self.mover.restore(cohort, snapshot)
        ):
            return _AGAIN
        if decision.kind == "done":
            return Outcome(COMPLETE)
        where = f"slice {cohort.slice}: " if self.dset.slices > 1 else ""
        return Outcome(PROGRESSING, f"{BLOCKED * (decision.kind == 'blocked')}{where}{decision.reason}")

    def _finish(self, snapshot: Snapshot, cohorts: list[Cohort]) -> Outcome:
        """Last of all, remove what the set no longer has, and wait for whatever is on its way out."""
        kept = {lane.name for cohort in cohorts for lane in cohort.lanes}
        kept |= {
            m.name
            for c in cohorts
            for lane in c.lanes
            for m in lane.draining
            if m.groups or m.revision in c.state.order
        }
        leaving = [live for live in snapshot.lws.values() if live.name not in kept]
        for live in leaving:
            self.writer.delete(live)
        if surplus := sum(
            len(live.groups if live in leaving else live.surplus) for live in snapshot.lws.values()
        ):
            return Outcome(PROGRESSING, f"waiting for {count(surplus, 'removed group')} to terminate")
        if leaving:
            return Outcome(PROGRESSING, f"waiting for {leaving[0].name} to be deleted")
        # Workers can outlive their LWS, and their PodGroup must outlive them.
        gone = [pod for pod in snapshot.pods if pod.lws and pod.lws not in snapshot.lws]
        if stray := [pod for pod in gone if self.mover.gangs.has(pod.pod_group)]:
            return Outcome(PROGRESSING, f"waiting for the pod {stray[0].name} of a deleted LWS to terminate")
        held = sum(total(role.old) for cohort in cohorts for role in cohort.state.roles)
        self.mover.gangs.prune(snapshot, self.gangs, pinned=bool(held))
        self._keep_configs(snapshot, pinned=bool(held))
        if held:
            cause = (
                f"revision {self.dset.revision} is pinned, with {count(held, 'group')} left on an older one"
            )
            return Outcome(PINNED, f"{cause}; lower or remove the partition to go on")
        return Outcome(COMPLETE, f"revision {self.dset.revision} is rolled out")

    def _keep_configs(self, snapshot: Snapshot, *, pinned: bool) -> None:
        api, owner, before = self.writer.api, self.writer.owner, self.journal.record.kept
        if pinned and not owner:
            return
        needed = ownership.configs_of_old_groups(self.dset, snapshot) if pinned else []
        ownership.own_configs(api, self.dset, [config for config in before if config not in needed], None)
        if needed != before:
            self.journal.change(lambda record: setattr(record, "kept", needed))
        ownership.own_configs(api, self.dset, needed, owner)
