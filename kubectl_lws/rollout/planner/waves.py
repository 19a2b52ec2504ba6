"""Which slices roll now. Slices are whole copies, so the others serve while one is down."""

from collections.abc import Sequence

from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.rollout.groups.state import CohortState
from kubectl_lws.rollout.moves.choices import batch_is_over
from kubectl_lws.rollout.rules.availability import serving
from kubectl_lws.rollout.rules.goals import goals_for


def wave_size(cohorts: Sequence[Cohort], option: Amount | None) -> int | None:
    """How many slices may roll at once, or None for all. `option` is `max-concurrent-slices`."""
    slices = cohorts[-1].slice + 1
    if option:
        size = max(1, option.down(slices))
    else:
        size = 1 if slices > 1 and any(cohort.may_stop_serving for cohort in cohorts) else slices
    return size if size < slices else None


def shares_of(cohorts: Sequence[Cohort], share: Amount | None, size: int | None) -> list[Amount | None]:
    """Each cohort's part of a batch, None for all of it. In waves a share is of the whole set, and fills the
    slices in order: 25% of eight slices is the first two. A count is of the first slice alone."""
    if share is None:
        return [None] * len(cohorts)
    slices = cohorts[-1].slice + 1
    shares: list[Amount | None] = []
    for cohort in cohorts:
        percent = max(0, share.value * slices - 100 * cohort.slice) if size else share.value
        whole = not takes_steps(cohort.state) or (size and percent >= 100)
        if share.percent:
            shares.append(None if whole else Amount(value=percent, percent=True))
        else:
            own = Amount(value=0) if cohort.slice else share
            shares.append(own if takes_steps(cohort.state) else None)
    return shares


def takes_steps(state: CohortState) -> bool:
    """Steps apply until the rollout ends or rests at its pin, even after its last old group has gone."""
    at_pin = any(role.keep for role in state.roles) and all(
        not role.leaving and role.new >= role.target - role.keep for role in state.roles
    )
    return state.stepped and state.rolling and not at_pin


def queued(cohorts: Sequence[Cohort], shares: Sequence[Amount | None], option: Amount | None) -> set[int]:
    """The slices that wait for their turn. Those that have begun or are down go first, added ones last."""
    if (size := wave_size(cohorts, option)) is None:
        return set()
    unfinished = [
        cohort
        for cohort, share in zip(cohorts, shares, strict=True)
        if cohort.state.rolling and not batch_is_over(cohort.state, goals_for(cohort.state, share))
    ]
    unfinished.sort(key=lambda c: (c.state.added, not has_begun(c.state), _may_serve(c.state), c.slice))
    later = set(list(dict.fromkeys(cohort.slice for cohort in unfinished))[size:])
    # The default wave only keeps slices serving, so one that has nothing to lose need not wait.
    return later if option else later.intersection(c.slice for c in unfinished if _may_serve(c.state))


def _may_serve(state: CohortState) -> bool:
    return bool(serving(state).revisions or state.protected.intersection(state.order))


def has_begun(state: CohortState) -> bool:
    return any(role.new or role.old < role.baseline for role in state.roles)
