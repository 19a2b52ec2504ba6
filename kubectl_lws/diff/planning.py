"""The forecasts for `plan`, with the refusals and warnings that `diff` gives for the same change."""

from collections.abc import Mapping

from kubectl_lws.diff.pairs import pairs_of
from kubectl_lws.diff.report import object_changes
from kubectl_lws.diff.takeover import is_takeover, takeover_fault
from kubectl_lws.diff.verdicts.autoscaling import assumptions
from kubectl_lws.diff.verdicts.phrases import growth_words
from kubectl_lws.diff.verdicts.sets import fleet_growth
from kubectl_lws.diff.verdicts.updates import updates_of
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import identity
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.obstacles import refuse
from kubectl_lws.rollout.groups.fleet import NO_FLEET, assumed_fleet


def for_old_version(overrides: Mapping[str, str]) -> dict[str, str]:
    """Flags that shape a fleet describe what runs now as well. The rest steer the rollout from it."""
    return {name: text for name, text in overrides.items() if name in ("strategy", "gang", "lockstep")}


def plans(rendering: Rendering, start: Rendering | None) -> list[Forecast]:
    sets, before = rendering.sets, [*start.sets, *_taken_over(start, rendering)] if start else None
    earlier = {identity(dset.document.data, dset.namespace): dset for dset in before or ()}
    results = []
    for plan in forecasts(sets, before):
        new = plan.dset
        old = earlier.get(identity(new.document.data, new.namespace))
        warnings = assumptions(old, new)
        if old:
            fleet = assumed_fleet(old, new)
            updates = updates_of(object_changes(render_set(old), render_set(new)), fleet)
            refuse(new, updates.refusals)
            warnings += updates.warnings
            if growth := fleet_growth(new, fleet):
                warnings.insert(0, f"{growth_words(growth)}, and any spare ones come on top of that")
        results.append(plan._replace(warnings=[*plan.warnings, *warnings]))
    return results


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


def _taken_over(start: Rendering, rendering: Rendering) -> list[DisaggregatedSet]:
    """The sets that were imported from `start`. Their pods run already, so they count as old sets too."""
    sets = []
    for old, new, _ in pairs_of({"": start}, {"": rendering}):
        if old and new and new.dset and is_takeover(old.dset, new.dset):
            fault = takeover_fault(
                old.dset, new.dset, object_changes(old.objects, new.objects, new.dset.namespace)
            )
            refuse(new.dset, [fault] if fault else [])
            sets.append(new.dset)
    return sets
