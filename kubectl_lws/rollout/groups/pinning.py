"""Decides which old groups are removed, which a pin keeps, and which are recreated on the oldest revision.

The oldest revision is the one that drains last. It is usually the last one that completed.
"""

from collections.abc import Iterator

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Run, Runs, Treatment, merged, split, total
from kubectl_lws.rollout.groups.state import CohortState


def pinned(state: CohortState) -> CohortState:
    """Each role keeps its last `pin` old groups, unless that leaves a revision without one of its roles.

    With 4 prefill and 2 decode groups, a second canary at 50% would keep prefill groups of a and b, and a
    decode group of a. No decode could pair with that b, so it gives way to a second a.
    """
    if not (state.consolidating or any(role.pin for role in state.roles)):
        return state
    roles = [_keeping_the_last(role) for role in state.roles]
    oldest = next(_whole(state), None)
    kept = [{run.revision for run in role.old_runs if run.treatment is Treatment.KEEP} for role in roles]
    incomplete = {
        revision
        for revision in set[str]().union(*kept) - {oldest}
        if any(role.initial(revision) and revision not in own for role, own in zip(roles, kept, strict=True))
    }
    return state._replace(
        roles=tuple(_without(role, incomplete, oldest) for role in roles), consolidating=False
    )


def consolidating(state: CohortState) -> CohortState | None:
    """The state in which all old groups are to end on the revision that most roles can get more of."""
    growing = {name: sum(_can_grow(role, name) for role in state.roles) for name in _whole(state)}
    oldest = max(filter(growing.get, growing), key=growing.__getitem__, default=None)
    if not oldest or len(state.order) < 2:
        return None
    roles = []
    for role in state.roles:
        present = total(run for run in role.runs if run.revision == oldest)
        # In place a group is down while it goes back. If none may be, one more has to serve meanwhile.
        extra = not role.unavailable and not role.draining
        keep = role.initial(oldest) and max(present, role.baseline + extra)
        wide = _keeping_the_last(role._replace(pin=keep))
        roles.append(_without(wide, set(state.order) - {oldest}, oldest)._replace(pin=role.pin))
    return state._replace(roles=tuple(roles), consolidating=True)


def _whole(state: CohortState) -> Iterator[str]:
    """The old revisions that have a group of each of their roles, the one that drains last at the front."""

    def is_whole(name: str) -> bool:
        return all(any(run.revision == name for run in r.runs) for r in state.roles if r.initial(name))

    return filter(is_whole, reversed(state.order))


def _can_grow(role: RoleState, oldest: str | None) -> bool:
    return role.old_source is not None and role.old_source.revision == oldest


def _treated(runs: Runs, treatment: Treatment) -> Runs:
    return tuple(run if run.revision == NEW else run._replace(treatment=treatment) for run in runs)


def _keeping_the_last(role: RoleState) -> RoleState:
    """In place those are the ordinals below the pin, whatever new groups lie among them."""

    def keeping(runs: Runs, groups: int) -> Runs:
        parts = split(runs, max(0, total(runs) - groups))
        return merged((*_treated(parts.first, Treatment.REMOVE), *_treated(parts.rest, Treatment.KEEP)))

    return role.with_groups(
        keeping(role.current, 0 if role.draining else role.pin), keeping(role.draining, role.pin)
    )


def _without(role: RoleState, incomplete: set[str], oldest: str | None) -> RoleState:
    grows = _can_grow(role, oldest)
    in_place = role.old_source is not None and role.old_source.lws == IN_PLACE

    def settle(runs: Runs) -> Runs:
        result: list[Run] = []
        for run in runs:
            if run.revision in incomplete and run.treatment is Treatment.KEEP:
                below_kept = any(
                    above.treatment is Treatment.KEEP and above.lws == run.lws for above in result
                )
                recreated = grows and in_place and run.lws == IN_PLACE
                run = run._replace(
                    treatment=Treatment.RECREATE
                    if recreated
                    else Treatment.KEEP
                    if below_kept
                    else Treatment.REMOVE
                )
            result.append(run)
        return merged(result)

    role = role.with_groups(settle(role.current), settle(role.draining))
    staying = total(run for run in role.old_runs if run.treatment is not Treatment.REMOVE)
    # A partition can add old groups only below every new one.
    return role._replace(keep=role.pin if grows and not (in_place and role.new) else staying)
