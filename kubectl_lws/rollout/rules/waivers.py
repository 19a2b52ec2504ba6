"""Measures which rules a step breaks, so that each is reported."""

from collections.abc import Iterable, Iterator, Sequence

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import ready, split, total
from kubectl_lws.rollout.groups.state import STAY, CohortState, Moves
from kubectl_lws.rollout.rules.goals import Goal
from kubectl_lws.rollout.rules.pace import new_caps, old_window
from kubectl_lws.rollout.rules.relaxations import Rule, Waiver
from kubectl_lws.text import count

_WORDS = {
    Rule.SURGE: "{role} gets {groups} beyond its maxSurge",
    Rule.LOCKSTEP: "{role} runs {groups} ahead of the lockstep window",
    Rule.WHOLE_REVISIONS: "an old revision loses {role} before its other roles",
    Rule.DRAIN_ORDER: "{role} loses {groups} of a second old revision before the first has gone",
    Rule.NO_UNDO: "{role} takes {groups} back to make way",
}


def describe(waiver: Waiver) -> str:
    what = _WORDS[waiver.rule].format(role=waiver.role, groups=count(waiver.amount, "group"))
    return f"the {waiver.rule} rule is waived: {what}, as the rollout could not finish otherwise"


def largest(waivers: Iterable[Waiver]) -> tuple[Waiver, ...]:
    """One for each rule and role."""
    amounts: dict[Waiver, int] = {}
    for waiver in waivers:
        kind = waiver._replace(amount=0)
        amounts[kind] = max(amounts.get(kind, 0), waiver.amount)
    return tuple(kind._replace(amount=amount) for kind, amount in amounts.items())


def measure(
    before: CohortState, moves: Moves, after: CohortState, goals: Sequence[Goal]
) -> tuple[Waiver, ...]:
    if not moves:
        return ()
    found = [*_surge(before, after), *_new_side(before, after), *_old_side(before, after)]
    for was, goal in zip(before.roles, goals, strict=True):
        move = moves.get(was.name, STAY)
        # A surplus would go anyway, and a group over the ceiling has to.
        surplus = max(0, was.new - goal.new, was.old + was.new - was.ceiling)
        undone = ready(split(split(was.top_new, move.withdraw).first, surplus).rest)
        if before.consolidating:
            undone += move.regrow + was.recreated(move.remove)
        found.append(Waiver(rule=Rule.NO_UNDO, role=was.name, amount=undone))
    return largest(waiver for waiver in found if waiver.amount > 0)


def _surge(before: CohortState, after: CohortState) -> Iterator[Waiver]:
    for was, role in zip(before.roles, after.roles, strict=True):
        if role.old + role.new > was.old + was.new:
            yield Waiver(rule=Rule.SURGE, role=role.name, amount=role.old + role.new - was.ceiling)


def _new_side(before: CohortState, after: CohortState) -> Iterator[Waiver]:
    caps = new_caps(before, [role.new for role in after.roles])
    for was, role, cap in zip(before.roles, after.roles, caps, strict=True):
        if after.order and cap is not None and role.new > was.new:
            yield Waiver(rule=Rule.LOCKSTEP, role=role.name, amount=min(role.new, role.target) - cap)


def _old_side(before: CohortState, after: CohortState) -> Iterator[Waiver]:
    out_of_turn = False
    for revision in after.order:
        left = [_groups(role, revision) for role in after.roles]
        gone = [role.initial(revision) - n for role, n in zip(after.roles, left, strict=True)]
        caps = old_window(after, revision).caps(gone)
        for index, was in enumerate(before.roles):
            if (removed := _groups(was, revision) - left[index]) <= 0:
                continue
            if (cap := caps[index]) is not None:
                yield Waiver(rule=Rule.LOCKSTEP, role=was.name, amount=gone[index] - cap)
            if not left[index]:
                yield Waiver(rule=Rule.WHOLE_REVISIONS, role=was.name, amount=1)
            if out_of_turn:
                yield Waiver(rule=Rule.DRAIN_ORDER, role=was.name, amount=removed)
        out_of_turn |= any(run.revision == revision for role in after.roles for run in role.leaving)


def _groups(role: RoleState, revision: str) -> int:
    return total(run for run in role.runs if run.revision == revision)
