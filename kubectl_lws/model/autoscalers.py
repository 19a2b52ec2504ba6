"""Recognises the HPAs and KEDA ScaledObjects that drive External roles."""

from collections.abc import Iterable

from kubectl_lws import keys
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.objects import Obj, annotations_of, api_group, dig, namespace_of, put


class AutoscalerKind(NamedTuple):
    api_version: str
    kind: str


HPA = AutoscalerKind(api_version="autoscaling/v2", kind="HorizontalPodAutoscaler")
SCALED_OBJECT = AutoscalerKind(api_version="keda.sh/v1alpha1", kind="ScaledObject")
_KINDS = {(version.partition("/")[0], kind) for version, kind in (HPA, SCALED_OBJECT)}
_KEDA_MAXIMUM = 100
KEDA_PAUSED = "autoscaling.keda.sh/paused"
KEDA_PAUSED_REPLICAS = f"{KEDA_PAUSED}-replicas"


# By the kind, namespace and name of the object that they scale.
Autoscalers = dict[tuple[str, str, str], list[Document]]


def scale_target(obj: Obj, kind: str) -> str | None:
    """The name of the `kind` of object that `obj` scales, if it is an autoscaler of one."""
    if (api_group(obj), obj["kind"]) not in _KINDS or dig(obj, "spec", "scaleTargetRef", "kind") != kind:
        return None
    return str(dig(obj, "spec", "scaleTargetRef", "name"))


def index_autoscalers(documents: Iterable[Document], namespace: str) -> Autoscalers:
    index: Autoscalers = {}
    for document in documents:
        for kind in (keys.SCALER_KIND, keys.LWS_KIND):
            if name := scale_target(document.data, kind):
                target = kind, namespace_of(document.data) or namespace, name
                index.setdefault(target, []).append(document)
    return index


def bound_fields(obj: Obj) -> tuple[str, str]:
    return (
        ("minReplicas", "maxReplicas") if obj["kind"] == HPA.kind else ("minReplicaCount", "maxReplicaCount")
    )


def bounds(obj: Obj) -> tuple[object, object]:
    """An autoscaler's minimum and maximum as written, with its API's defaults."""
    spec = {key: value for key, value in obj["spec"].items() if value is not None}
    (least, most), is_hpa = bound_fields(obj), obj["kind"] == HPA.kind
    return spec.get(least, 1 if is_hpa else 0), spec.get(most, None if is_hpa else _KEDA_MAXIMUM)


def sees_whole_load(obj: Obj) -> bool:
    """Whether it divides one number for the whole role by a group's share, whichever LWS it scales."""
    if obj["kind"] == HPA.kind:
        targets = (
            dig(m, kind, "target", "type")
            for m in obj["spec"].get("metrics") or ()
            for kind in ("external", "object")
        )
    else:
        triggers = (
            each for each in obj["spec"].get("triggers") or () if each.get("type") not in ("cpu", "memory")
        )
        targets = (each.get("metricType", "AverageValue") for each in triggers)
    return "AverageValue" in targets


def paused_replicas(obj: Obj) -> int | None:
    """The size at which a ScaledObject's annotation holds its target, whatever its bounds are."""
    text = str(annotations_of(obj).get(KEDA_PAUSED_REPLICAS))
    return int(text) if obj["kind"] == SCALED_OBJECT.kind and text.isdecimal() and len(text) < 5 else None


def retarget(obj: Obj, lws_name: str) -> Obj:
    return _pointed(obj, {"apiVersion": keys.LWS_API, "kind": keys.LWS_KIND, "name": lws_name})


def at_role_scaler(obj: Obj, name: str) -> Obj:
    """Points an autoscaler at the role scaler `name`, even if it names an imported role's LWS."""
    if scale_target(obj, keys.SCALER_KIND):
        return obj
    return _pointed(obj, {"apiVersion": keys.SET_API, "kind": keys.SCALER_KIND, "name": name})


def _pointed(obj: Obj, target: Obj) -> Obj:
    return put(obj, ("spec", "scaleTargetRef"), {**obj["spec"]["scaleTargetRef"], **target})
