"""Updates of a running LWS that Kueue refuses, or that restart pods although the revision stays.

The rules for Kueue are those of its LeaderWorkerSet webhook, in `ValidateUpdate` and `SpecShape`.
"""

from collections.abc import Iterator
from typing import Any

from kubectl_lws import keys
from kubectl_lws.errors import Fault
from kubectl_lws.model.parsing.schema import TYPES
from kubectl_lws.model.revision.fields import ANNOTATIONS, SPEC_FIELDS, without_defaults
from kubectl_lws.model.types import group_size, pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, name_of
from kubectl_lws.text import series, shorten

_PRIORITY = f"{keys.KUEUE_GROUP}/priority-class"
_GATED_BY = f"{keys.KUEUE_GROUP}/admission-gated-by"
_FIXED_IN_POD = (
    *("nodeSelector", "affinity", "tolerations", "runtimeClassName", "priority"),
    *("topologySpreadConstraints", "overhead", "resourceClaims"),
)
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
        cause = f"Kueue copies {_PRIORITY} into the pod templates of {role}, which restarts its pods"
        return [Fault(cause=f"{cause} outside the budgets", fix=f"{_NEW_RESTART}, so that they are rolled")]
    return []


def same_revision(old: Obj, new: Obj) -> bool:
    return labels_of(old).get(keys.REVISION) == labels_of(new).get(keys.REVISION)


def kueue_refuses(old: Obj, new: Obj, *, running: bool = True) -> list[str]:
    """The changes that its webhook turns down, in words."""
    before, after = labels_of(old), labels_of(new)
    if not (before.get(keys.KUEUE_QUEUE) or after.get(keys.KUEUE_QUEUE)):
        return []
    refused = []
    queue = after.get(keys.KUEUE_QUEUE)
    if queue != before.get(keys.KUEUE_QUEUE) and (running or not queue):
        refused.append("the queue")
    had, has = bool(before.get(_PRIORITY)), bool(after.get(_PRIORITY))
    if had != has and (running or had):
        refused.append("whether there is a priority class")
    if _gates(new) - _gates(old):
        refused.append("the admission gates")
    return refused + (_reshaped(old["spec"], new["spec"]) if queue else [])


def kueue_restarts(old: Obj, new: Obj) -> bool:
    """Whether its webhook will give the pod templates another priority class."""
    labels = labels_of(new)
    return keys.KUEUE_QUEUE in labels and labels.get(_PRIORITY) != labels_of(old).get(_PRIORITY)


def update_warnings(old: Obj, new: Obj) -> list[str]:
    """The warnings about an update that `update_refusals` allows."""
    warnings = []
    if same_revision(old, new) and (fields := unknown_changes(old, new)):
        warnings.append(
            f"this version does not know {series(fields)}, so LWS may restart groups for the change, "
            f"outside lockstep. To roll them in lockstep, {_NEW_RESTART} as well"
        )
    if keys.KUEUE_QUEUE in labels_of(new) and _implied_requests(old) != _implied_requests(new):
        warnings.append(
            f"Kueue accepts the new limits of {labels_of(new).get(keys.ROLE) or name_of(new)}, but goes on "
            "counting the old ones against its quota. With side-by-side, it counts the new ones"
        )
    return warnings


def _implied_requests(lws: Obj) -> list[Obj]:
    """A limit is also the request where there is none, which Kueue's webhook overlooks."""
    pods = (template.get("spec", {}) for template in pod_templates(lws["spec"]).values())
    containers = (
        each for pod in pods for each in (*pod.get("initContainers", ()), *pod.get("containers", ()))
    )
    return [{**(dig(each, "resources", "limits") or {}), **(_requests(each) or {})} for each in containers]


def _gates(lws: Obj) -> set[str]:
    return {gate.strip() for gate in (annotations_of(lws).get(_GATED_BY) or "").split(",")} - {""}


def _reshaped(old: Obj, new: Obj) -> list[str]:
    found = ["size"] if group_size(old) != group_size(new) else []
    before, after = pod_templates(old), pod_templates(new)
    if before.keys() != after.keys():
        found.append("whether there is a leaderTemplate")
    for field in (field for field in after if field in before):
        was, now = (without_defaults(side[field].get("spec", {}), "spec") for side in (before, after))
        found += _reshaped_pod(was, now)
    return list(dict.fromkeys(found))


def _reshaped_pod(old: Obj, new: Obj) -> Iterator[str]:
    yield from (field for field in _FIXED_IN_POD if old.get(field) != new.get(field))
    if _requests(old) != _requests(new):
        yield "requests"
    for field in ("initContainers", "containers"):
        before, after = old.get(field, ()), new.get(field, ())
        if len(before) != len(after):
            yield f"the number of {field}"
            continue
        for was, now in zip(before, after, strict=True):
            if _requests(was) != _requests(now):
                yield "requests"
            if was.get("ports") != now.get("ports"):
                yield "ports"


def _requests(holder: Obj) -> Any:
    return dig(holder, "resources", "requests")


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
