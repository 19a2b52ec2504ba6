"""Freezes a role's autoscaler during a rollout, since it writes the same `replicas` as the driver.

At a pause or a pin the autoscaler is *thawed*: it may scale up but not down, because the canary has the
highest ordinals and would be removed first. The original values are saved in an annotation on the autoscaler,
so that any later run can restore them.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import Key, known_resource
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.model.autoscalers import HPA, SCALED_OBJECT, bounds, scale_target
from kubectl_lws.model.validation.rules import MAX_REPLICAS
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, put, without

_KEDA_PAUSED = "autoscaling.keda.sh/paused"
_KEDA_BEHAVIOR = ("advanced", "horizontalPodAutoscalerConfig", "behavior")
_OFF = {"selectPolicy": "Disabled"}


@dataclass(frozen=True, kw_only=True)
class _Override:
    """Temporary values for top-level fields of an autoscaler's spec, and for its annotations."""

    spec: Obj = field(default_factory=dict)
    annotations: Obj = field(default_factory=dict)
    # The LWS to point it at. This change is not undone.
    target: str | None = None


def live_autoscalers(api: Api, namespace: str) -> Iterator[Obj]:
    for scaler in (HPA, SCALED_OBJECT):
        items = api.items(known_resource(scaler.api_version, scaler.kind), namespace, (403, 404))
        # An HPA that KEDA owns follows its ScaledObject.
        yield from (obj for obj in items if not controller_of(obj))


class Autoscalers:
    def __init__(self, api: Api, key: Key) -> None:
        self._api, self._key = api, key

    def freeze(self, roles: Mapping[str, str]) -> None:
        """`roles` maps the name of each LWS that is about to move to its role."""
        self._override(roles, lambda obj, role: _frozen(obj))

    def thaw(self, lives: list[LiveLws]) -> None:
        """Allows scaling up only. `lives` are all the LWS of the roles that are paused or pinned."""

        def thawed(obj: Obj, role: str) -> _Override:
            own = [live for live in lives if live.role == role]
            return _scale_up_only(obj, own) if own else _Override()

        self._override({live.name: live.role for live in lives}, thawed)

    def restore(self, targets: Mapping[str, str]) -> None:
        """`targets` has the LWS that each role's autoscaler is to point at from now on."""
        self._override({}, lambda obj, role: _Override(target=targets.get(role)))

    def _override(self, roles: Mapping[str, str], choose: Callable[[Obj, str], _Override]) -> None:
        """Applies `choose` to the autoscalers of the LWS in `roles`, and to any that we changed before."""

        def attempt() -> None:
            for obj in live_autoscalers(self._api, self._key.namespace):
                saved = _saved(obj)
                if saved and saved["set"] != self._key.name:
                    continue
                if role := saved.get("role") or roles.get(scale_target(obj, keys.LWS_KIND) or ""):
                    original = _original(obj, saved)
                    self._write(obj, original, choose(original, role), role)

        self._api.despite_conflicts(attempt)

    def _write(self, live: Obj, original: Obj, override: _Override, role: str) -> None:
        spec = {key: value for key, value in override.spec.items() if value != original["spec"].get(key)}
        saved: Obj = {"set": self._key.name, "role": role}
        if spec:
            saved["spec"] = {key: original["spec"].get(key) for key in spec}
        if override.annotations:
            saved["annotations"] = {key: annotations_of(original).get(key) for key in override.annotations}
        wanted = annotate({**original, "spec": {**original["spec"], **spec}}, override.annotations)
        if override.spec or override.annotations:
            wanted = annotate(wanted, {keys.SUSPENDED: json.dumps(saved)})
        if override.target:
            wanted = put(wanted, ("spec", "scaleTargetRef", "name"), override.target)
        if patch := _difference(live, wanted):
            self._api.patch_if_unchanged(live, patch)


def _saved(obj: Obj) -> Obj:
    try:
        saved = json.loads(annotations_of(obj).get(keys.SUSPENDED, "null"))
    except ValueError:
        return {}
    return saved if dig(saved, "set") and dig(saved, "role") else {}


def _original(obj: Obj, saved: Obj) -> Obj:
    def restored(present: Obj, values: Obj) -> Obj:
        return {key: value for key, value in {**present, **values}.items() if value is not None}

    annotations = restored(without(annotations_of(obj), keys.SUSPENDED), saved.get("annotations", {}))
    obj = put(obj, ("metadata", "annotations"), annotations)
    return {**obj, "spec": restored(obj["spec"], saved.get("spec", {}))}


def _difference(before: Obj, after: Obj) -> Obj:
    """The JSON merge patch that turns `before` into `after`."""
    patch: Obj = {}
    for key in {*before, *after}:
        old, new = before.get(key), after.get(key)
        if old != new:
            patch[key] = _difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return patch


def _frozen(obj: Obj) -> _Override:
    if obj["kind"] != HPA.kind:
        return _Override(annotations={_KEDA_PAUSED: "true"})
    # An HPA cannot be paused, and enforces its bounds even with both directions disabled.
    behavior = {"scaleUp": _OFF, "scaleDown": _OFF}
    return _Override(spec={"minReplicas": 1, "maxReplicas": 2 * MAX_REPLICAS, "behavior": behavior})


def _scale_up_only(obj: Obj, lives: list[LiveLws]) -> _Override:
    """With `side-by-side` it scales the oldest LWS with groups, and its bounds exclude the other LWS."""
    scaled = min(lives, key=lambda live: (not live.replicas, live.created))
    others = sum(live.replicas for live in lives) - scaled.replicas
    fewest, most = (int(str(bound)) - others for bound in bounds(obj))
    # An autoscaler removes surge groups above its maximum, even with scale-down disabled.
    fewest, most = max(fewest, 1), max(most, scaled.replicas, 1)
    if obj["kind"] == HPA.kind:
        spec = put(obj["spec"], ("behavior", "scaleDown", "selectPolicy"), "Disabled")
        fields = {"minReplicas": fewest, "maxReplicas": most, "behavior": spec["behavior"]}
    else:
        spec = put(obj["spec"], (*_KEDA_BEHAVIOR, "scaleDown", "selectPolicy"), "Disabled")
        # KEDA scales to zero or to its idle count by itself, and not through its HPA.
        limits = {"minReplicaCount": fewest, "maxReplicaCount": most, "idleReplicaCount": None}
        fields = {**limits, "advanced": spec["advanced"]}
    return _Override(spec=fields, target=scaled.name)
