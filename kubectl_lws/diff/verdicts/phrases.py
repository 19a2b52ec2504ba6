"""The phrases that the verdicts on sets and on plain LWS share."""

from kubectl_lws.rollout.forecast.footprint import Footprint, accelerator_words
from kubectl_lws.text import count

SERVING_STOPS = "serving stops"


def size_words(size: Footprint) -> str:
    return ", ".join(filter(None, (count(size.groups, "group"), accelerator_words(size))))


def cost_words(startups: int, lowest_percent: int, *, down: bool) -> str:
    serving = SERVING_STOPS if down else f"at least {lowest_percent}% keeps serving"
    return f"{count(startups, 'start-up')} in sequence, and {serving}"
