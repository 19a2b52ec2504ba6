"""Which updates of an LWS Kueue refuses, by the rules of its webhook's `ValidateUpdate` and `SpecShape`."""

from collections.abc import Iterator
from typing import Any

from kubectl_lws import keys
from kubectl_lws.model.revision.fields import without_defaults
from kubectl_lws.model.types import containers_of, group_size, pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of

PRIORITY_CLASS = f"{keys.KUEUE_GROUP}/priority-class"
_GATED_BY = f"{keys.KUEUE_GROUP}/admission-gated-by"
_FIXED_IN_POD = (
    *("nodeSelector", "affinity", "tolerations", "runtimeClassName", "priority"),
    *("topologySpreadConstraints", "overhead", "resourceClaims"),
)


def kueue_refuses(old: Obj, new: Obj, *, running: bool = True) -> list[str]:
    """The changes that its webhook turns down, in words."""
    before, after = labels_of(old), labels_of(new)
    if not (before.get(keys.KUEUE_QUEUE) or after.get(keys.KUEUE_QUEUE)):
        return []
    refused = []
    queue = after.get(keys.KUEUE_QUEUE)
    if queue != before.get(keys.KUEUE_QUEUE) and (running or not queue):
        refused.append("the queue")
    had, has = bool(before.get(PRIORITY_CLASS)), bool(after.get(PRIORITY_CLASS))
    if had != has and (running or had):
        refused.append("whether there is a priority class")
    if _admission_gates(new) - _admission_gates(old):
        refused.append("the admission gates")
    return refused + (_refused_in_group(old["spec"], new["spec"]) if queue else [])


def kueue_restarts(old: Obj, new: Obj) -> bool:
    """Whether its webhook will give the pod templates another priority class."""
    labels = labels_of(new)
    return keys.KUEUE_QUEUE in labels and labels.get(PRIORITY_CLASS) != labels_of(old).get(PRIORITY_CLASS)


def implied_requests(lws: Obj) -> list[Obj]:
    """A limit is also the request where there is none, which Kueue's webhook overlooks."""
    pods = (template.get("spec", {}) for template in pod_templates(lws["spec"]).values())
    containers = (each for pod in pods for _, each in containers_of(pod))
    return [{**(dig(each, "resources", "limits") or {}), **(_requests(each) or {})} for each in containers]


def _admission_gates(lws: Obj) -> set[str]:
    return {gate.strip() for gate in (annotations_of(lws).get(_GATED_BY) or "").split(",")} - {""}


def _refused_in_group(old: Obj, new: Obj) -> list[str]:
    found = ["size"] if group_size(old) != group_size(new) else []
    before, after = pod_templates(old), pod_templates(new)
    if before.keys() != after.keys():
        found.append("whether there is a leaderTemplate")
    for field in (field for field in after if field in before):
        was, now = (without_defaults(side[field].get("spec", {}), "spec") for side in (before, after))
        found += _refused_in_pod(was, now)
    return list(dict.fromkeys(found))


def _refused_in_pod(old: Obj, new: Obj) -> Iterator[str]:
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
