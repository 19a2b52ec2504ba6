"""A set's conditions, and its `status` in the shape that the upstream controller gives it."""

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.state.codec import decode_condition, encode_condition
from kubectl_lws.cluster.state.record import Condition
from kubectl_lws.cluster.status.explain import explanation
from kubectl_lws.cluster.status.pace import Pace
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.status.upstream import (
    MINIMUM_AVAILABLE,
    has_outage,
    minimum_available,
    status_fields,
)
from kubectl_lws.objects import Obj, dig, put

_REJECTION = ("revision", "cause", "time")


def conditions_of(summary: Summary, flipped_at: str) -> tuple[Condition, ...]:
    """A condition keeps its `lastTransitionTime` until its status flips, and then gets `flipped_at`."""
    upstream = dig(summary.snapshot.upstream, "status", "conditions")
    before = tuple(map(decode_condition, upstream)) if upstream else summary.record.conditions

    def condition(kind: str, holds: bool) -> Condition:
        since = next((old.since for old in before if old.type == kind and old.status == str(holds)), "")
        return Condition(type=kind, status=str(holds), since=since or flipped_at)

    return (
        condition("Available", summary.available),
        condition("Progressing", not summary.available),
        condition(MINIMUM_AVAILABLE, minimum_available(summary).holds),
    )


def last_flip(summary: Summary, now: float) -> str:
    """When a condition changed while no driver was running. It uses the pods' timestamps where it can, so
    that a user who may not write the record still gets the same time on each run."""
    snapshot = summary.snapshot
    pods = snapshot.lws_pods
    if summary.available:
        times = [pod.changed for pod in pods] or [live.created for live in snapshot.lws.values()]
        return max(times, default=timestamp(now))
    if unready := [pod.changed for pod in pods if not pod.ready]:
        return min(unready)
    return timestamp(now) if snapshot.state else max((pod.changed for pod in pods), default=timestamp(now))


def status_object(summary: Summary, conditions: tuple[Condition, ...], now: float, pace: Pace | None) -> Obj:
    generation, rejection = summary.desired.generation, summary.record.rejection
    details = {
        "reason": summary.verdict.reason.value,
        "message": explanation(summary, now),
        "observedGeneration": generation,
    }
    minimum = minimum_available(summary)
    own = {MINIMUM_AVAILABLE: {"reason": minimum.reason, "message": minimum.message}}
    status = {
        "observedGeneration": generation,
        **status_fields(summary),
        **({"rollout": pace.json()} if pace else {}),
        **({"rejection": {name: getattr(rejection, name) for name in _REJECTION}} if rejection else {}),
        **({"drift": list(summary.drift)} if summary.drift else {}),
        **({"outage": True} if has_outage(summary) else {}),
        "conditions": [
            {**encode_condition(each), **details, **own.get(each.type, {})} for each in conditions
        ],
    }
    return {**put(summary.desired.manifest, ("metadata", "generation"), generation), "status": status}
