"""A set's options, and its other settings that steer the driver. Most of them are in no rendered object."""

from kubectl_lws import keys
from kubectl_lws.diff.fields import ABSENT, FieldChange, field_changes
from kubectl_lws.diff.report import SetReport
from kubectl_lws.model.options import OPTIONS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, path_text, without
from kubectl_lws.text import series


def with_settings(report: SetReport, old: DisaggregatedSet, new: DisaggregatedSet) -> SetReport:
    changes = [*_option_changes(old, new), *field_changes(_others(old), _others(new))]
    report = report._replace(settings=tuple(changes))
    if not changes or report.impact != "none":
        return report
    names = series(path_text(change.path) for change in changes)
    return report._replace(impact="config", summary=f"no pod is touched; changes only {names}")


def _option_changes(old: DisaggregatedSet, new: DisaggregatedSet) -> list[FieldChange]:
    """As written. Another spelling of one value is no change, and nor is a default that is written out."""
    before, after = (annotations_of(dset.resolved()[0]) for dset in (old, new))
    was, now = (dset.options._replace(strategy=dset.strategy)._asdict() for dset in (old, new))
    changes = [
        FieldChange(
            path=(name,),
            old=before.get(keys.PREFIX + name, ABSENT),
            new=after.get(keys.PREFIX + name, ABSENT),
        )
        for name in OPTIONS
        if was[name.replace("-", "_")] != now[name.replace("-", "_")]
    ]
    return [change for change in changes if change.old != change.new]


def _others(dset: DisaggregatedSet) -> Obj:
    data = dset.document.data
    upstream = {k: v for k, v in annotations_of(data).items() if k.startswith(f"{keys.SET_GROUP}/")}
    spec = without(data["spec"], "roles", "slices", "placementPolicy")
    return {**upstream, **{name: value for name, value in spec.items() if value}}
