"""Updates of a running LWS that must be refused, or may restart pods although the revision stays."""

from collections.abc import Iterator

from kubectl_lws import keys
from kubectl_lws.errors import Fault
from kubectl_lws.model.parsing.schema import TYPES
from kubectl_lws.model.revision.fields import ANNOTATIONS, SPEC_FIELDS
from kubectl_lws.model.revision.kueue import PRIORITY_CLASS, implied_requests, kueue_refuses, kueue_restarts
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of
from kubectl_lws.text import series, shorten

_NEW_RESTART = f"give {keys.PREFIX}restart a new value"


def update_refusals(old: Obj, new: Obj, *, running: bool = True) -> list[Fault]:
    """Why an LWS that we rendered must not become `new` in place. `running` is false with no Ready group."""
    role = labels_of(new).get(keys.ROLE) or name_of(new)
    if refused := kueue_refuses(old, new, running=running):
        fix = "set the strategy to side-by-side"
        if same_revision(old, new):
            fix += f" and {_NEW_RESTART}"
        cause = f"Kueue refuses an in-place change of {series(refused)} in {role}"
        return [Fault(cause=cause, fix=f"{fix}, which makes new LWS")]
    if running and same_revision(old, new) and kueue_restarts(old, new):
        cause = f"Kueue copies {PRIORITY_CLASS} into the pod templates of {role}, which restarts its pods"
        return [Fault(cause=f"{cause} outside the budgets", fix=f"{_NEW_RESTART}, so that they are rolled")]
    return []


def same_revision(old: Obj, new: Obj) -> bool:
    return labels_of(old).get(keys.REVISION) == labels_of(new).get(keys.REVISION)


def update_warnings(old: Obj, new: Obj) -> list[str]:
    """The warnings about an update that `update_refusals` allows."""
    warnings = []
    if same_revision(old, new) and (fields := unknown_changes(old, new)):
        warnings.append(
            f"this version does not know {series(fields)}, so LWS may restart groups for the change, "
            f"outside lockstep. To roll them in lockstep, {_NEW_RESTART} as well"
        )
    if keys.KUEUE_QUEUE in labels_of(new) and implied_requests(old) != implied_requests(new):
        warnings.append(
            f"Kueue accepts the new limits of {labels_of(new).get(keys.ROLE) or name_of(new)}, but goes on "
            "counting the old ones against its quota. With side-by-side, it counts the new ones"
        )
    return warnings


def unknown_changes(old: Obj, new: Obj) -> list[str]:
    """The changed fields, and annotations for LWS, of which we cannot say whether they restart pods."""
    found = list(_unknown(old["spec"], new["spec"], "RoleSpec", "spec"))
    before, after = annotations_of(old), annotations_of(new)
    for key in sorted({*before, *after} - ANNOTATIONS.keys()):
        if key.startswith(keys.LWS_PREFIX) and before.get(key) != after.get(key):
            found.append(f"annotation {key}")
    return list(map(shorten, found))


def _unknown(old: Obj, new: Obj, kind: str, path: str) -> Iterator[str]:
    for name in sorted({*old, *new}):
        before, after, inner = old.get(name), new.get(name), TYPES[kind].get(name)
        field = SPEC_FIELDS.get(name) if kind == "RoleSpec" else None
        only_inside = field and field.by_presence and None not in (before, after)
        if before == after or (field and field.restarts and not only_inside):
            continue
        if inner is None or only_inside:
            yield f"{path}.{name}"
        elif inner in TYPES:
            yield from _unknown(before or {}, after or {}, inner, f"{path}.{name}")
