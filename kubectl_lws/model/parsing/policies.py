"""Reads a set's `spec.rolloutStrategy` and `spec.scalingPolicy`."""

from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model import values
from kubectl_lws.model.types import Canary, ScalingPolicy
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import shorten, suggest

SCALE_UP, SCALE_DOWN = "scaleUpDuringRollout", "scaleDownDuringRollout"
_DELAY = "subRoleScaleDelaySeconds"
_TIMINGS = ("Deferred", "Immediate")


def read_canary(spec: Obj, spot: Spot) -> Canary | None:
    """None where it holds nothing back."""
    canary = dig(spec, "rolloutStrategy", "canary") or {}
    percent = canary.get("percent", 100)
    if not 0 <= percent <= 100:
        spot.at("rolloutStrategy", "canary", "percent").error(f"{percent} is no percent", "use 0 to 100")
    return Canary(percent=percent, dimension=canary.get("dimension", "Groups")) if percent < 100 else None


def read_concurrent_slices(spec: Obj, spot: Spot) -> Amount | None:
    """Upstream's place for the field is not certain, so both likely ones are read."""
    found = None
    for path in (("rolloutStrategy", "maxConcurrentSlices"), ("maxConcurrentSlices",)):
        if (value := dig(spec, *path)) is None:
            continue
        if found:
            spot.at(*path).error("maxConcurrentSlices is in rolloutStrategy as well", "keep one")
        try:
            found = values.positive_amount(str(value))
        except ValueError as error:
            spot.at(*path).error(f"'{shorten(str(value))}' is not a valid maxConcurrentSlices", str(error))
    return found


def read_scaling_policy(spec: Obj, spot: Spot) -> ScalingPolicy:
    """Its faults are only warnings, because a release has accepted anything here."""
    policy, spot = spec.get("scalingPolicy", {}), spot.at("scalingPolicy")
    if not isinstance(policy, dict):
        spot.warn("scalingPolicy is no mapping, so it is ignored", f"write {SCALE_UP}: Immediate under it")
        return ScalingPolicy()
    for key, value in policy.items():
        if key == _DELAY:
            if value:
                cause = f"{_DELAY} has no effect, since each autoscaler writes to its pool's own LWS"
                spot.at(key).warn(cause, "remove it, and use the autoscaler's stabilization window")
        elif key not in (SCALE_UP, SCALE_DOWN):
            fix = suggest(key, (SCALE_UP, SCALE_DOWN), f"use {SCALE_UP} or {SCALE_DOWN}")
            spot.at(key).warn(f"unknown field {shorten(key)} is ignored", fix)
        elif value not in _TIMINGS:
            fix = suggest(str(value), _TIMINGS, "use Deferred or Immediate")
            spot.at(key).warn(f"'{shorten(str(value))}' is unknown, so Deferred applies", fix)
    return ScalingPolicy(
        up_at_once=policy.get(SCALE_UP) == "Immediate", down_at_once=policy.get(SCALE_DOWN) == "Immediate"
    )
