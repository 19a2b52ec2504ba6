"""An autoscaler writes the same `replicas` as the driver, so it is suspended while its role rolls."""

import json
from collections.abc import Collection, Iterator

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import known_resource, resource_of
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.model.autoscalers import HPA, SCALED_OBJECT, scale_target
from kubectl_lws.model.rules import MAX_REPLICAS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig, name_of

_KEDA_PAUSED = "autoscaling.keda.sh/paused"
_OFF = {"selectPolicy": "Disabled"}


def _autoscalers(api: Api, dset: DisaggregatedSet) -> Iterator[Obj]:
    for scaler in (HPA, SCALED_OBJECT):
        resource = known_resource(scaler.api_version, scaler.kind)
        # An HPA that KEDA owns is suspended through its ScaledObject.
        yield from (obj for obj in api.items(resource, dset.namespace, (403, 404)) if not controller_of(obj))


def _merge(api: Api, dset: DisaggregatedSet, obj: Obj, annotations: Obj, spec: Obj) -> None:
    metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "annotations": annotations}
    api.patch(resource_of(obj), dset.namespace, name_of(obj), "merge", {"metadata": metadata, "spec": spec})


def suspend(api: Api, dset: DisaggregatedSet, roles: dict[str, str]) -> None:
    """`roles` maps the name of each LWS that is about to move to its role. The originals are saved
    on the autoscaler itself, so that any later run can restore it."""

    def attempt() -> None:
        for obj in _autoscalers(api, dset):
            role = roles.get(scale_target(obj, keys.LWS_KIND) or "")
            if role is None or keys.SUSPENDED in annotations_of(obj):
                continue
            saved: Obj = {"set": dset.name, "role": role}
            annotations, spec = {}, {}
            if obj["kind"] == HPA.kind:
                # An HPA has no switch, and enforces its bounds even with both directions disabled.
                spec = {
                    "minReplicas": 1,
                    "maxReplicas": 2 * MAX_REPLICAS,
                    "behavior": {"scaleUp": _OFF, "scaleDown": _OFF},
                }
                saved["spec"] = {field: obj["spec"].get(field) for field in spec}
            else:
                annotations = {_KEDA_PAUSED: "true"}
                saved["annotations"] = {_KEDA_PAUSED: annotations_of(obj).get(_KEDA_PAUSED)}
            _merge(api, dset, obj, {**annotations, keys.SUSPENDED: json.dumps(saved)}, spec)

    api.despite_conflicts(attempt)


def restore(api: Api, dset: DisaggregatedSet, existing: Collection[str]) -> None:
    """Undoes `suspend`, and points each autoscaler at its role's new LWS if that is among `existing`."""
    names = {role.name: dset.lws_name(0, role) for role in dset.roles}

    def attempt() -> None:
        for obj in _autoscalers(api, dset):
            try:
                saved = json.loads(annotations_of(obj).get(keys.SUSPENDED, "null"))
            except ValueError:
                continue
            if dig(saved, "set") == dset.name:
                spec = saved.get("spec", {})
                if names.get(saved["role"]) in existing:
                    spec["scaleTargetRef"] = {"name": names[saved["role"]]}
                _merge(api, dset, obj, {**saved.get("annotations", {}), keys.SUSPENDED: None}, spec)

    api.despite_conflicts(attempt)
