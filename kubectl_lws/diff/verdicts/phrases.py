"""The phrases that the verdicts on sets and on plain LWS share."""

from collections.abc import Iterable

from kubectl_lws.diff.report import Growth
from kubectl_lws.model.advice.draining import cutoffs
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.forecast.footprint import Footprint, accelerator_noun
from kubectl_lws.text import count, series

SERVING_STOPS = "serving stops"
OLD_INVALID = "the old version was invalid, so what runs now is unknown; check with diff --live"


def cost_words(startups: int, lowest_percent: int, *, down: bool) -> str:
    serving = SERVING_STOPS if down else f"at least {lowest_percent}% keeps serving"
    return f"{count(startups, 'start-up')} in sequence, and {serving}"


def growth_of(before: Footprint, after: Footprint) -> Growth | None:
    had, has = before.accelerators, after.accelerators
    if had is None or has is None or all(number <= had.get(name, 0) for name, number in has.items()):
        return None
    return Growth(before=had, after=has)


def growth_words(growth: Growth) -> str:
    had, has = growth
    if len({*had, *has}) == 1:
        noun = accelerator_noun(Footprint(groups=0, pods=0, accelerators=has))
        return f"the fleet grows from {sum(had.values()):,} to {count(sum(has.values()), noun)}"
    grown = (f"from {had.get(name, 0):,} to {n:,} {name}" for name, n in has.items() if n > had.get(name, 0))
    return f"the fleet grows {series(grown)}"


def cutoff_warnings(stopped: Iterable[tuple[str, Obj]], new_specs: Iterable[Obj]) -> list[str]:
    """`stopped` has the name and the old LWS spec of each role that loses groups."""
    roles: dict[str, dict[str, None]] = {}
    for name, spec in stopped:
        for remark in cutoffs(spec):
            roles.setdefault(remark.cause, {})[name] = None
    if not roles:
        return []
    caveat = "" if any(map(cutoffs, new_specs)) else ". The new template helps only from the next rollout on"
    return [
        f"requests will be cut off: in the old pods of {series(names)}, {cause}{caveat}"
        for cause, names in roles.items()
    ]
