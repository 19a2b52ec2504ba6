"""Every change to the record, as a pure function from the old record to the new one.

The driver and commands such as `rollout pause` write the record at the same time. After a conflict an edit
runs again on the newer record, so it must check there whatever it depends on.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from enum import StrEnum
from typing import Any

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.state.analysis import clear_failures
from kubectl_lws.cluster.state.record import Budgets, Condition, HistoryEntry, Phase, PodHealth, Record
from kubectl_lws.cluster.state.rejection import reject, rejected_entry, rejecting
from kubectl_lws.cluster.state.steps import place_in_steps
from kubectl_lws.model.mounts import Config
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import amount
from kubectl_lws.objects import Obj

Edit = Callable[[Record], Record]

ABORTED = "it was aborted"


class Steering(StrEnum):
    """What a person can ask of a rollout."""

    PAUSE = "pause"
    RESUME = "resume"
    PROMOTE = "promote"
    PROMOTE_FULLY = "promote-full"
    ABORT = "abort"
    RETRY = "retry"


def rolling_out(dset: DisaggregatedSet) -> str:
    """The message of a rollout that has nothing more lasting to report."""
    return f"rolling out revision {dset.revision}"


def begin(
    record: Record,
    dset: DisaggregatedSet,
    *,
    sizes: dict[str, dict[str, int]],
    targets: dict[str, int],
    has_old_groups: bool,
    untried: Collection[str] = (),
    now: float,
) -> Record:
    """A driver starts on `dset`. If that is the set as last applied, its rollout simply goes on.

    `untried` are its revisions that have no group yet.
    """
    served = {**dict.fromkeys(untried, False), **record.served}
    served = {revision: flag for revision, flag in served.items() if revision in sizes}
    record = _following_load(replace(record, sizes=sizes, served=served), dset, targets)
    last, manifests = record.history[-1] if record.history else None, dset.resolved()
    if last and last.manifests == manifests:
        return record
    place = place_in_steps(record, dset, has_old_groups=has_old_groups)
    # What is known of a revision, such as that it once completed, outlasts this attempt at it.
    entry = next(
        (earlier for earlier in record.history if is_of(earlier, dset)),
        HistoryEntry(number=0, revision=dset.revision, strategy=dset.strategy, manifests=manifests),
    )
    if entry is not last:
        number = last.number + 1 if last else 1
        entry = replace(entry, number=number, time=timestamp(now), first_live=entry.live_since)
        if not record.finished or _rejects_last(record):
            outcome = (
                Phase.FAILED if record.phase == Phase.FAILED or _rejects_last(record) else Phase.SUPERSEDED
            )
            record = replace(_with_outcome(record, outcome, now), paused=False)
    entry = replace(_under_way(entry), outcome=Phase.PROGRESSING, cause="", manifests=manifests)
    return replace(
        record,
        generation=record.generation + 1,
        phase=Phase.PROGRESSING,
        message=rolling_out(dset),
        blocked=False,
        promoted=False,
        budgets=record.budgets if record.budgets and record.budgets.revision == dset.revision else None,
        steps_passed=place.passed,
        pause_since=place.pause_since,
        failure=None,
        history=(*(earlier for earlier in record.history if not is_of(earlier, dset)), entry),
    )


def _following_load(record: Record, dset: DisaggregatedSet, targets: dict[str, int]) -> Record:
    """`targets` are those of the External roles that move. A static role stays if `scale` sized it."""
    scaled = [
        role.name
        for role in dset.roles
        if role.name in record.targets and record.asked.get(role.name, -1) == role.replicas
    ]
    targets = {**{role: record.targets[role] for role in scaled}, **targets}
    return replace(
        record,
        targets=targets,
        asked={role: record.asked.get(role, size) for role, size in targets.items()},
        grown={role: groups for role, groups in record.grown.items() if role in targets},
        thawed={role: size for role, size in record.thawed.items() if role in targets},
    )


def is_of(entry: HistoryEntry, dset: DisaggregatedSet) -> bool:
    return entry.revision == dset.revision and entry.strategy == dset.strategy


def has_completed(record: Record, dset: DisaggregatedSet) -> bool:
    """Whether a rollout to `dset` is a way back."""
    return any(is_of(entry, dset) for entry in record.completed)


def _rejects_last(record: Record) -> bool:
    rejection = record.rejection
    return rejection is not None and record.stable is not record.history[-1]


def _under_way(entry: HistoryEntry) -> HistoryEntry:
    """A later change of a revision that has completed, such as of its size, is no new attempt at it."""
    return entry if entry.completed_as == entry.number else replace(entry, ended="")


def _ended(entry: HistoryEntry, record: Record, outcome: Phase, now: float) -> HistoryEntry:
    checks = {each.check: each for each in record.check_results}
    first = outcome == Phase.COMPLETE and not entry.completed_as
    return replace(
        entry,
        ended=entry.ended or timestamp(now),
        first_live=timestamp(now) if first else entry.first_live,
        checks=tuple(checks.values()) or entry.checks,
    )


def _with_outcome(record: Record, outcome: Phase, now: float) -> Record:
    if not record.history:
        return record
    *earlier, last = record.history
    if outcome in (Phase.PROGRESSING, Phase.PAUSED):
        last = _under_way(last)
    elif outcome != last.outcome and last.completed_as != last.number:
        last = _ended(last, record, outcome, now)
    completed_as = last.number if outcome == Phase.COMPLETE else last.completed_as
    cause = record.rejection.cause if record.rejection and _rejects_last(record) else record.message
    cause = cause if outcome == Phase.FAILED else ""
    last = replace(last, outcome=outcome, completed_as=completed_as, cause=cause)
    return replace(record, history=(*earlier, last))


def set_phase(
    record: Record,
    phase: Phase,
    message: str,
    *,
    now: float = 0,
    blocked: bool = False,
    failure: PodHealth | None = None,
) -> Record:
    """A phase that ends the rollout needs `now`. An earlier failure is remembered for as long as the same
    rollout is merely progressing."""
    if failure and record.failure:
        failure = replace(failure, unknown=record.failure.unknown)
    failure = failure or (record.failure if phase == Phase.PROGRESSING else None)
    record = replace(record, phase=phase, message=message, blocked=blocked, failure=failure)
    record = _with_outcome(record, phase, now)
    if phase == Phase.COMPLETE:
        record = replace(record, analysis=None, check_results=())
    if record.finished:
        record = replace(record, targets={}, asked={}, grown={}, thawed={}, failures=(), pause_since=0.0)
        if record.budgets and record.budgets.revision == record.history[-1].revision:
            record = replace(record, budgets=None)
    return record


def set_conditions(
    record: Record, conditions: tuple[Condition, ...], *, seen: tuple[Condition, ...]
) -> Record:
    """`conditions` were worked out from `seen`. If someone has stored others since, theirs are newer."""
    if record.conditions != seen:
        return record
    by_type = {condition.type: condition for condition in seen}
    for new in conditions:
        by_type[new.type] = replace(by_type.get(new.type, new), status=new.status, since=new.since)
    return replace(record, conditions=tuple(by_type.values()))


def pass_steps(record: Record, *, start: int, end: int) -> Record:
    """The steps from `start` up to `end` are over, unless a `promote` has moved on from `start` meanwhile."""
    return replace(record, steps_passed=end, pause_since=0.0) if record.steps_passed == start else record


def start_pause(record: Record, *, step: int, now: float) -> Record:
    due = record.steps_passed == step and not record.pause_since
    return replace(record, pause_since=now) if due else record


def steer(record: Record, request: Steering, now: float) -> Record:
    """`promote` ends a pause of either kind, and `resume` only one by hand."""
    if request is Steering.ABORT:
        return reject(record, ABORTED, now)
    if request is Steering.RETRY:
        return replace(clear_failures(record), rejection=None, failure=None)
    record = replace(record, paused=request is Steering.PAUSE)
    if request is Steering.PROMOTE_FULLY:
        return replace(record, promoted=True, analysis=None, pause_since=0.0)
    if request is Steering.PROMOTE and record.pause_since:
        return pass_steps(record, start=record.steps_passed, end=record.steps_passed + 1)
    return record


def set_budgets(record: Record, budgets: Budgets | None) -> Record:
    return replace(record, budgets=budgets or record.budgets)


def with_budgets(dset: DisaggregatedSet, budgets: Budgets | None) -> DisaggregatedSet:
    """The set as the planner is to see it. What is stored and rendered keeps the set's own budgets."""
    if not (budgets and budgets.revision == dset.revision):
        return dset
    roles = (
        role._replace(
            max_surge=amount(budgets.surge) if budgets.surge else role.max_surge,
            max_unavailable=amount(budgets.unavailable) if budgets.unavailable else role.max_unavailable,
        )
        for role in dset.roles
    )
    return dset._replace(roles=tuple(roles))


def set_thawed(record: Record, sizes: dict[str, int]) -> Record:
    return replace(record, thawed=sizes)


def ask(record: Record, role: str, size: int) -> Record:
    return replace(record, asked={**record.asked, role: size}) if role in record.targets else record


def set_target(record: Record, role: str, size: int, revision: str = "") -> Record:
    """`revision` got the groups that raise the target. A fall lowers every revision's intended size."""
    if role not in record.targets:
        return record
    full = (revision, *record.history[-1].revision.split(","))
    sizes = {
        name: {**roles, role: size if name in full else min(size, roles[role])} if role in roles else roles
        for name, roles in record.sizes.items()
    }
    grown = max(0, record.grown.get(role, 0) + size - record.targets[role])
    return replace(
        record, sizes=sizes, targets={**record.targets, role: size}, grown={**record.grown, role: grown}
    )


def rescale(record: Record, manifests: list[Obj], role: str, before: int) -> Record:
    """`manifests` are the set as last applied, with another size for a static role that had `before`."""
    last = record.history[-1]
    return replace(
        rejecting(record, manifests) if rejected_entry(record) is last else record,
        generation=record.generation + 1,
        targets={role: before, **record.targets},
        history=(*record.history[:-1], replace(last, manifests=manifests)),
    )


def note_sizes(record: Record, sizes: dict[str, int]) -> Record:
    """These roles last had so many groups."""
    last = record.history[-1].revision.split(",")
    noted = {
        name: {role: sizes.get(role, size) for role, size in roles.items()}
        for name, roles in record.sizes.items()
        if name in last
    }
    return replace(record, sizes={**record.sizes, **noted})


def limit_targets(record: Record) -> Record:
    """On the way back, an External role gets no more groups than the stable revision had."""
    sizes = record.rejection.sizes if record.rejection else {}
    targets = {role: min(size, sizes.get(role, size)) for role, size in record.targets.items()}
    return replace(record, targets=targets, asked=targets, grown={})


def note_served(record: Record, revisions: Collection[str]) -> Record:
    return replace(record, served={**record.served, **dict.fromkeys(sorted(revisions), True)})


def keep_configs(record: Record, configs: tuple[Config, ...]) -> Record:
    return replace(record, kept=configs)


def note_input(record: Record, **fields: Any) -> Record:
    return replace(record, input=replace(record.input, **fields))


def begin_again(record: Record, input_hash: str) -> Record:
    """Makes a driver in a Deployment take that input for a new one."""
    begun = "again" if record.input.begun == input_hash else record.input.begun
    return note_input(record, begun=begun, refused="", cause="")
