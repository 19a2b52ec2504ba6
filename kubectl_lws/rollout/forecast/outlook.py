"""Forecasts for whole inputs, as `plan` shows them."""

from collections.abc import Mapping

from kubectl_lws.errors import Fault, InputError, Problem
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import identity
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet


def refuse(dset: DisaggregatedSet, faults: list[Fault]) -> None:
    if faults:
        place = f"{dset.document.source}:{dset.document.first_line}:1"
        raise InputError(
            *(Problem(place=place, path=f"set {dset.name}", cause=f.cause, fix=f.fix) for f in faults)
        )


def for_old_version(overrides: Mapping[str, str]) -> dict[str, str]:
    """Flags that shape a fleet describe what runs now as well. The rest steer the rollout from it."""
    return {name: text for name, text in overrides.items() if name in ("strategy", "gang", "lockstep")}


def forecasts(sets: list[DisaggregatedSet], before: list[DisaggregatedSet] | None) -> list[Forecast]:
    """Without `before`, every group is assumed to be on an earlier template."""
    earlier = {identity(dset.document.data, dset.namespace): dset for dset in before or ()}
    results = []
    for dset in sets:
        if before is None:
            fleet = assumed_fleet(dset, dset, outdated=True)
        elif old := earlier.get(identity(dset.document.data, dset.namespace)):
            fleet = assumed_fleet(old, dset)
        else:
            fleet = NO_FLEET
        results.append(forecast(dset, fleet))
        refuse(dset, results[-1].refusals)
    return results
