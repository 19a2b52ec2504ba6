"""From one observation to the next targets. It keeps no step counter, so it can resume anywhere."""

from typing import Literal, NamedTuple

from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.availability import complete_revisions, required, usable
from kubectl_lws.rollout.solver import STRICT, Goal, Leeway, furthest
from kubectl_lws.rollout.state import Move, RoleState, State, advance, once_ready, ready, split, total
from kubectl_lws.text import count, series


class Decision(NamedTuple):
    kind: Literal["move", "wait", "done", "blocked"]
    moves: tuple[Move, ...] = ()
    reason: str = ""


def decide(state: State, share: Amount | None = None) -> Decision:
    """The next step towards `share` of each role updated, or towards the pin."""
    goals = goals_for(state, share)
    stay = tuple(Move(0, total(role.new)) for role in state.roles)
    moves = _regrow(state, goals, stay) if share is None else stay
    if moves == stay:
        moves = _forward(state, goals)
    if moves == stay and share is None:
        moves = _trim(state, goals, stay)
    if moves != stay:
        return Decision("move", moves)
    if reached(state, goals):
        return Decision("done")
    starting = [f"{role.name} {n}" for role in state.roles if (n := total(role.new) - ready(role.new))]
    if starting:
        return Decision("wait", reason=f"waiting for new groups to be Ready ({', '.join(starting)})")
    return Decision("blocked", reason=_why_blocked(state))


def goals_for(state: State, share: Amount | None) -> list[Goal]:
    if share is None:
        return [Goal(role.keep, max(0, role.target - role.keep), True) for role in state.roles]
    goals = []
    for role in state.roles:
        new = min(share.up(role.target), max(0, role.target - role.keep))
        initial = max(role.initial.values(), default=0)
        rest = min(role.target - new if role.target else initial, initial - share.up(initial))
        goals.append(Goal(max(role.keep, rest), new, False))
    return goals


def reached(state: State, goals: list[Goal]) -> bool:
    return all(
        ready(role.new) >= goal.new and (not goal.last or (total(role.old), total(role.new)) == goal[:2])
        for role, goal in zip(state.roles, goals, strict=True)
    )


def _forward(state: State, goals: list[Goal]) -> tuple[Move, ...]:
    moves = _through_revisions(state, goals)
    idle = all(move == (0, total(role.new)) for role, move in zip(state.roles, moves, strict=True))
    extra = [
        role.name for role, move in zip(state.roles, moves, strict=True) if _may_bootstrap(state, role, move)
    ]
    if not state.order or not (idle or extra):
        return moves
    # Bend a rule only if waiting would not help, and then at once: waiting first would cost a start-up.
    later = once_ready(advance(state, moves))
    stay = tuple(Move(0, total(role.new)) for role in later.roles)
    if reached(later, goals) or furthest(later, goals) != stay:
        return moves
    bootstrap = Leeway(tuple(extra))
    healthy = all(run.ready for role in later.roles for run in role.old)
    widest = bootstrap._replace(loose=True, wide=healthy)
    over = widest._replace(over=_hiding_useless_groups(later) if healthy else ())
    for leeway in (bootstrap, bootstrap._replace(loose=True), widest, over):
        if furthest(later, goals, leeway) != stay:
            return _through_revisions(state, goals, leeway)
    return moves


def _hiding_useless_groups(state: State) -> tuple[str, ...]:
    """Roles in which reverts have left groups of an incomplete revision below ones that serve."""
    complete = complete_revisions(state)
    return tuple(
        role.name
        for role in state.roles
        if role.old
        and role.old[0].revision in complete
        and any(run.revision not in complete for run in role.old)
    )


def _may_bootstrap(state: State, role: RoleState, move: Move) -> bool:
    """Besides a role with no surge and no new group, two more would otherwise be stuck for good: one whose
    surge an interrupted revision has taken, and one whose budget a broken old group below Ready ones has."""
    if role.surge:
        return len(state.order) > 1 and not move.new
    buried = any(not run.ready for run in role.old[1:]) and role.old[0].ready
    return buried or not move.new


def _through_revisions(state: State, goals: list[Goal], leeway: Leeway = STRICT) -> tuple[Move, ...]:
    """Drain one old revision at a time, going on to the next as soon as one is gone."""
    moves = furthest(state, goals, leeway)
    if len(state.order) > 1 and 0 < len((after := advance(state, moves)).order) < len(state.order):
        more = _through_revisions(after, goals, leeway._replace(wide=False, over=()))
        return tuple(
            Move(first.remove + then.remove, then.new) for first, then in zip(moves, more, strict=True)
        )
    return moves


def _regrow(state: State, goals: list[Goal], stay: tuple[Move, ...]) -> tuple[Move, ...]:
    """A raised pin, or more replicas under one, keeps more old groups than there are."""
    moves = list(stay)
    for index, (role, goal) in enumerate(zip(state.roles, goals, strict=True)):
        if role.keep and role.old and (missing := goal.old - total(role.old)) > 0:
            # At a pin of 100%, the last new group serves until the old ones are back.
            surge = role.surge or (not goal.new and total(role.new) == 1)
            room = role.size + surge - total(role.old) - total(role.new)
            moves[index] = Move(-max(0, min(missing, room)), stay[index].new)
    return tuple(moves)


def _trim(state: State, goals: list[Goal], stay: tuple[Move, ...]) -> tuple[Move, ...]:
    """Drop surplus new groups. In a rollout they serve until the groups that stay are Ready."""
    pairs = list(zip(state.roles, goals, strict=True))
    trimmed = tuple(Move(0, min(total(role.new), goal.new)) for role, goal in pairs)
    if trimmed == stay or not state.rolling:
        return trimmed
    if any(total(role.old) > goal.old for role, goal in pairs):
        return stay
    complete = complete_revisions(state)
    floors = required(state, complete)
    after = advance(state, trimmed)
    left = complete_revisions(after)
    started = all(ready(role.new) == total(role.new) for role in after.roles)
    if started and all(usable(role, left) >= floor for role, floor in zip(after.roles, floors, strict=True)):
        return trimmed
    # Otherwise make only the room that a growing old side needs.
    moves = []
    for (role, goal), floor, (_, new) in zip(pairs, floors, stay, strict=True):
        spare = min(new - max(goal.new, 1), goal.old - total(role.old), usable(role, complete) - floor)
        moves.append(Move(0, new - spare if spare > 0 and ready(split(role.new, spare)[1]) else new))
    return tuple(moves)


def _why_blocked(state: State) -> str:
    broken = [
        f"{count(n, 'old group')} of {role.name}"
        for role in state.roles
        if (n := total(role.old) - ready(role.old))
    ]
    cause = f"with {series(broken)} not Ready, " if broken else ""
    return f"{cause}no move keeps the budgets; raise max-surge or max-unavailable, or change the pin"
