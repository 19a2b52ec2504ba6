"""Forecasts for whole inputs, as `plan` shows them."""

from collections.abc import Mapping

from kubectl_lws.errors import InputError, Problem
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.fleet import Fleet, assumed_fleet
from kubectl_lws.rollout.forecast import Forecast, forecast


def refuse(dset: DisaggregatedSet, faults: list[tuple[str, str]]) -> None:
    if faults:
        place = f"{dset.document.source}:{dset.document.first_line}:1"
        raise InputError(*(Problem(place, f"set {dset.name}", cause, fix) for cause, fix in faults))


def for_old_version(overrides: Mapping[str, str]) -> dict[str, str]:
    """Flags that shape a fleet describe what runs now as well. The rest steer the rollout from it."""
    return {name: text for name, text in overrides.items() if name in ("strategy", "gang", "lockstep")}


def forecasts(sets: list[DisaggregatedSet], before: list[DisaggregatedSet] | None) -> list[Forecast]:
    """Without `before`, every group is assumed to be on an earlier template."""
    earlier = {(dset.namespace, dset.name): dset for dset in before or ()}
    results = []
    for dset in sets:
        if before is None:
            fleet = assumed_fleet(dset, dset, outdated=True)
        elif old := earlier.get((dset.namespace, dset.name)):
            fleet = assumed_fleet(old, dset)
        else:
            fleet = Fleet([], {}, {})
        results.append(forecast(dset, fleet))
        refuse(dset, results[-1].refusals)
    return results
