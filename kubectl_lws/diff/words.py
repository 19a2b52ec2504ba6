"""The phrases that the verdicts on sets and on plain LWS share."""

from collections.abc import Iterable

from kubectl_lws.errors import Fault
from kubectl_lws.rollout.forecast.footprint import Footprint, accelerator_words
from kubectl_lws.text import count

SERVING_STOPS = "serving stops"


def size_words(size: Footprint) -> str:
    return ", ".join(filter(None, (count(size.groups, "group"), accelerator_words(size))))


def refusal_words(refusals: Iterable[Fault]) -> str:
    """Each fix is said once, after all the causes that it cures."""
    causes: dict[str, list[str]] = {}
    for fault in refusals:
        causes.setdefault(fault.fix, []).append(fault.cause)
    return ". ".join("; ".join([*found, fix]) for fix, found in causes.items())


def cost_words(startups: int, lowest_percent: int, *, down: bool) -> str:
    serving = SERVING_STOPS if down else f"at least {lowest_percent}% keeps serving"
    return f"{count(startups, 'start-up')} in sequence, and {serving}"
