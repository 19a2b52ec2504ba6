"""How far a rollout has come, and how long the rest should take."""

from contextlib import suppress
from statistics import median
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of, timestamp
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.edits import with_budgets
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Amount, Pause
from kubectl_lws.objects import Obj, annotations_of, dig
from kubectl_lws.rollout.forecast.costs import rounds_of
from kubectl_lws.rollout.forecast.gates import gates_of
from kubectl_lws.rollout.groups.fleet import assumed_fleet
from kubectl_lws.text import duration


class Pace(NamedTuple):
    """Times are in Unix seconds, and 0 where they are not known."""

    # Among the set's `steps`, or without those, among the start-ups in sequence.
    step: int
    steps: int
    began: float
    # By the start-ups that were measured, and without the pauses that only a person ends.
    end: float = 0
    awaits_person: bool = False
    # If the groups that are starting have taken longer than the measured start-up, that one's seconds.
    exceeded: float = 0
    deadline: float = 0

    def words(self, now: float) -> str:
        parts = [f"step {self.step} of {self.steps}"]
        if self.began:
            parts.append(f"{_roughly(now - self.began)} so far")
        if self.exceeded:
            parts.append(f"this start-up takes longer than the usual {_roughly(self.exceeded)}")
        elif self.end >= now + 1:
            besides = " besides the wait for promote" if self.awaits_person else ""
            parts.append(f"about {_roughly(self.end - now)} left{besides}")
        if self.deadline:
            parts.append(f"deadline in {_roughly(self.deadline - now)}")
        return ", ".join(parts)

    def json(self) -> Obj:
        times = {"startTime": self.began, "estimatedEndTime": self.end, "deadline": self.deadline}
        return {"step": self.step, "steps": self.steps, **{k: timestamp(at) for k, at in times.items() if at}}


def _roughly(seconds: float) -> str:
    return duration(round(seconds / 60) * 60 if seconds >= 120 else max(seconds, 0))


def pace_of(summary: Summary, *, driven: bool) -> Pace | None:
    """None unless a rollout is under way. One that is not `driven` has neither an end nor a deadline."""
    snapshot, record, dset = summary.snapshot, summary.record, summary.desired.dset
    if not (dset and record.history) or record.finished or record.phase == Phase.FAILED:
        return None
    dset, last = with_budgets(dset, record.budgets), record.history[-1]
    # A later change of a revision that has completed, such as of its size, has no entry of its own.
    is_adjustment = last.completed_as == last.number
    steps, fleet = dset.options.steps, fleet_of(dset, snapshot, record)
    ahead = dset.options._replace(
        steps=steps[record.steps_passed :], checks=dset.options.checks if record.analysis else ()
    )
    rounds = rounds_of(dset._replace(options=ahead), fleet)
    gates = gates_of(ahead, rounds)
    if steps:
        total = len(steps) + (steps[-1] != Amount(100, percent=True))
        step = min(record.steps_passed + 1, total)
    else:
        replaces = len(record.history) > 1 and not is_adjustment
        whole = rounds_of(dset, assumed_fleet(dset, dset, outdated=True))[1:] if replaces else []
        total = max(sum(each.starts for each in whole), gates.startups + rounds[0].starts, 1)
        step = max(total - gates.startups, 1)
    began = dig(snapshot.lease, "spec", "acquireTime") if is_adjustment else last.time
    pace = Pace(step, total, seconds_of(began) if began else 0, deadline=near_deadline(snapshot) * driven)
    usual = _startup(snapshot, dset)
    failing = record.failures or any(pod.failing for pod in snapshot.lws_pods)
    if usual is None or failing or record.blocked or record.paused or not driven:
        return pace
    current = _last_start(snapshot, dset) + usual + ahead.min_ready - snapshot.at if rounds[0].starts else 0
    if current < -max(usual / 4, 30):
        return pace._replace(exceeded=usual)
    pause = ahead.steps[0] if record.pause_since and ahead.steps else None
    paused = min(snapshot.at - record.pause_since, pause.seconds or 0) if isinstance(pause, Pause) else 0
    return pace._replace(
        end=snapshot.at + max(current, 0) + gates.startups * usual + gates.seconds - paused,
        awaits_person=any(Pause(None) in each.pauses for each in rounds),
    )


def near_deadline(snapshot: Snapshot) -> float:
    with suppress(ValueError):
        deadline = seconds_of(annotations_of(snapshot.lease or {}).get(keys.DEADLINE, ""))
        return deadline if deadline > snapshot.at else 0
    return 0


def _last_start(snapshot: Snapshot, dset: DisaggregatedSet) -> float:
    """When the youngest new group was created. One whose predecessor is still stopping is about to be."""
    revisions, times = {role.revision for role in dset.roles}, []
    for live in snapshot.lws.values():
        for slot in (slot for slot in live.slots if slot.revision in revisions):
            created = [pod.placement.created for pod in live.pods_of(slot) if not pod.terminating]
            times.append(seconds_of(max(created)) if created else snapshot.at)
    return max(times, default=snapshot.at)


def _startup(snapshot: Snapshot, dset: DisaggregatedSet) -> float | None:
    """The slowest role's median start-up: of its new groups, or until one is Ready, of its old ones."""
    medians = []
    for role in dset.roles:
        old, new = list[float](), list[float]()
        for live in snapshot.lws.values():
            for group in live.groups.values() if live.role == role.name else ():
                took = max(seconds_of(pod.changed) - seconds_of(pod.started) for pod in group.pods)
                # A pod that has since failed a probe shows only when it recovered.
                if group.ready and took <= dset.options.progress_deadline:
                    (new if group.pods[0].revision == role.revision else old).append(took)
        medians += [median(new or old)] if new or old else []
    return max(medians, default=None)
