"""Decides the fate of each old group: which ones a pin keeps, and which go back to the baseline.

The baseline is the revision that drains last, as a rule the one that was last rolled out.
"""

from collections.abc import Iterator

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Fate, Run, Runs, merged, split, total
from kubectl_lws.rollout.groups.state import State


def pinned(state: State) -> State:
    """Each role keeps its last `pin` old groups, unless that leaves a revision without one of its roles.

    With 4 prefill and 2 decode groups, a second canary at 50% would keep prefill groups of a and b, and a
    decode group of a. No decode could pair with that b, so it gives way to a second a.
    """
    if not (state.retreating or any(role.pin for role in state.roles)):
        return state
    roles = [_keeping_the_last(role) for role in state.roles]
    baseline = next(_whole(state), None)
    kept = [{run.revision for run in role.old_runs if run.fate is Fate.KEEP} for role in roles]
    strays = {
        revision
        for revision in set[str]().union(*kept) - {baseline}
        if any(role.initial(revision) and revision not in own for role, own in zip(roles, kept, strict=True))
    }
    return state._replace(roles=tuple(_without(role, strays, baseline) for role in roles), retreating=False)


def retreating(state: State) -> State | None:
    """The state in which all old groups are to end on the revision that most roles can get more of."""
    growing = {name: sum(_can_grow(role, name) for role in state.roles) for name in _whole(state)}
    baseline = max(filter(growing.get, growing), key=growing.__getitem__, default=None)
    if not baseline or len(state.order) < 2:
        return None
    roles = []
    for role in state.roles:
        present = total(run for run in role.runs if run.revision == baseline)
        # In place a group is down while it goes back. If none may be, one more has to serve meanwhile.
        cover = not role.unavailable and not role.draining
        keep = role.initial(baseline) and max(present, role.baseline + cover)
        wide = _keeping_the_last(role._replace(pin=keep))
        roles.append(_without(wide, set(state.order) - {baseline}, baseline)._replace(pin=role.pin))
    return state._replace(roles=tuple(roles), retreating=True)


def _whole(state: State) -> Iterator[str]:
    """The old revisions that have a group of each of their roles, the one that drains last at the front."""

    def is_whole(name: str) -> bool:
        return all(any(run.revision == name for run in r.runs) for r in state.roles if r.initial(name))

    return filter(is_whole, reversed(state.order))


def _can_grow(role: RoleState, baseline: str | None) -> bool:
    return role.fallback is not None and role.fallback.revision == baseline


def _fated(runs: Runs, fate: Fate) -> Runs:
    return tuple(run if run.revision == NEW else run._replace(fate=fate) for run in runs)


def _keeping_the_last(role: RoleState) -> RoleState:
    """In place those are the ordinals below the pin, whatever new groups lie among them."""

    def keeping(runs: Runs, groups: int) -> Runs:
        parts = split(runs, max(0, total(runs) - groups))
        return merged((*_fated(parts.first, Fate.LEAVE), *_fated(parts.rest, Fate.KEEP)))

    return role.holding(
        keeping(role.current, 0 if role.draining else role.pin), keeping(role.draining, role.pin)
    )


def _without(role: RoleState, strays: set[str], baseline: str | None) -> RoleState:
    grows = _can_grow(role, baseline)
    in_place = role.fallback is not None and role.fallback.lws == IN_PLACE

    def settle(runs: Runs) -> Runs:
        result: list[Run] = []
        for run in runs:
            if run.revision in strays and run.fate is Fate.KEEP:
                buried = any(above.fate is Fate.KEEP and above.lws == run.lws for above in result)
                recalled = grows and in_place and run.lws == IN_PLACE
                run = run._replace(fate=Fate.RECALL if recalled else Fate.KEEP if buried else Fate.LEAVE)
            result.append(run)
        return merged(result)

    role = role.holding(settle(role.current), settle(role.draining))
    staying = total(run for run in role.old_runs if run.fate is not Fate.LEAVE)
    # A partition can add old groups only below every new one.
    return role._replace(keep=role.pin if grows and not (in_place and role.new) else staying)
