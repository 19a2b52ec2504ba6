"""The forecasts for `plan`, with what only the rendered objects tell, so that it agrees with `diff`."""

from kubectl_lws.diff.autoscaling import assumptions
from kubectl_lws.diff.impact import object_changes
from kubectl_lws.diff.updates import updates_of
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import identity
from kubectl_lws.render.core import render_set
from kubectl_lws.rollout.forecast.costs import Forecast
from kubectl_lws.rollout.forecast.outlook import forecasts, refuse
from kubectl_lws.rollout.groups.fleet import assumed_fleet


def plans(sets: list[DisaggregatedSet], before: list[DisaggregatedSet] | None) -> list[Forecast]:
    earlier = {identity(dset.document.data, dset.namespace): dset for dset in before or ()}
    results = []
    for plan in forecasts(sets, before):
        new = plan.dset
        old = earlier.get(identity(new.document.data, new.namespace))
        warnings = assumptions(old, new)
        if old:
            updates = updates_of(object_changes(render_set(old), render_set(new)), assumed_fleet(old, new))
            refuse(new, updates.refusals)
            warnings += updates.warnings
        results.append(plan._replace(warnings=[*plan.warnings, *warnings]))
    return results
