"""Changes a role's autoscaler for the length of a rollout, and changes it back.

It is *redirected* to a role scaler, or without one *frozen*. Where it scales an LWS that has a canary, it is
*thawed*: it may scale up but not down, because the canary has the highest ordinals and would go first. The
original values are saved in an annotation on the autoscaler, so that any later run can restore them.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import Key, known_resource
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.model.autoscalers import (
    HPA,
    KEDA_PAUSED,
    KEDA_PAUSED_REPLICAS,
    SCALED_OBJECT,
    at_role_scaler,
    bound_fields,
    bounds,
    scale_target,
)
from kubectl_lws.model.validation.rules import MAX_REPLICAS
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, name_of, put, with_changes, without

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


def last_sizes(api: Api, namespace: str, roles: Mapping[str, str]) -> dict[str, int]:
    """By role, the size that its HPA last chose. `roles` maps the name of each LWS to its role."""
    return {
        role: size
        for obj in api.items(known_resource(*HPA), namespace, (403, 404))
        if (role := roles.get(scale_target(obj, keys.LWS_KIND) or ""))
        if (size := dig(obj, "status", "desiredReplicas"))
    }


def is_off(obj: Obj) -> bool:
    """Whether the autoscaler can add no group unless a driver runs."""
    saved = _saved(obj)
    frozen = dig(
        obj, "spec", "behavior", "scaleUp", "selectPolicy"
    ) == "Disabled" or KEDA_PAUSED in saved.get("annotations", ())
    return bool(saved) and (frozen or bool(scale_target(obj, keys.SCALER_KIND)))


class Autoscalers:
    """Each method takes the set's LWS whose autoscalers it concerns."""

    def __init__(self, api: Api, key: Key, wanted: Sequence[Obj] = ()) -> None:
        """`wanted` are the autoscalers in the input."""
        self._api, self._key, self._wanted = api, key, wanted

    def by_role(self, lives: Sequence[LiveLws]) -> dict[str, list[Obj]]:
        """The autoscalers of `lives`, and any of the set's that we changed before."""
        roles, found = {live.name: live.role for live in lives}, dict[str, list[Obj]]()
        for obj in live_autoscalers(self._api, self._key.namespace):
            saved = _saved(obj)
            role = saved.get("role") or roles.get(scale_target(obj, keys.LWS_KIND) or "")
            if role and saved.get("set", self._key.name) == self._key.name:
                found.setdefault(role, []).append(obj)
        return found

    def redirect(self, lives: Sequence[LiveLws]) -> None:
        def redirected(obj: Obj, role: str) -> _Override:
            spec = at_role_scaler(obj, keys.scaler_name(self._key.name, role))["spec"]
            return _Override(spec={"scaleTargetRef": spec["scaleTargetRef"]})

        self._override(lives, redirected)

    def freeze(self, lives: Sequence[LiveLws]) -> None:
        self._override(lives, lambda obj, role: _frozen(obj))

    def thaw(self, lives: Sequence[LiveLws]) -> None:
        """Allows scaling up only."""

        def thawed(obj: Obj, role: str) -> _Override:
            own = [live for live in lives if live.role == role]
            return _scale_up_only(obj, own) if own else _Override()

        self._override(lives, thawed)

    def restore(self, lives: Sequence[LiveLws]) -> None:
        def restored(obj: Obj, role: str) -> _Override:
            own = [live for live in lives if live.role == role]
            return _Override(target=scaled_lws(own).name if own else None)

        self._override((), restored)

    def _override(self, lives: Sequence[LiveLws], choose: Callable[[Obj, str], _Override]) -> None:
        def attempt() -> None:
            for role, objects in self.by_role(lives).items():
                for obj in objects:
                    original = _raised(original_of(obj), self._wanted)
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


def original_of(obj: Obj) -> Obj:
    saved = _saved(obj)
    annotations = with_changes(without(annotations_of(obj), keys.SUSPENDED), saved.get("annotations", {}))
    obj = put(obj, ("metadata", "annotations"), annotations)
    return {**obj, "spec": with_changes(obj["spec"], saved.get("spec", {}))}


def _raised(obj: Obj, wanted: Sequence[Obj]) -> Obj:
    """The input's autoscalers are applied after the rollout. A higher bound, or a pause, cannot wait."""
    for each in (each for each in wanted if (each["kind"], name_of(each)) == (obj["kind"], name_of(obj))):
        pairs = zip(bound_fields(obj), bounds(obj), bounds(each), strict=True)
        higher = {name: new for name, old, new in pairs if isinstance(new, int) and new > int(str(old))}
        pauses = {k: v for k, v in annotations_of(each).items() if k in (KEDA_PAUSED, KEDA_PAUSED_REPLICAS)}
        obj = annotate({**obj, "spec": {**obj["spec"], **higher}}, pauses)
    return obj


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
        return _Override(annotations={KEDA_PAUSED: "true"})
    # An HPA cannot be paused, and enforces its bounds even with both directions disabled.
    behavior = {"scaleUp": _OFF, "scaleDown": _OFF}
    return _Override(spec={"minReplicas": 1, "maxReplicas": 2 * MAX_REPLICAS, "behavior": behavior})


def scaled_lws(lives: Sequence[LiveLws]) -> LiveLws:
    """Of a role's LWS, the one that gets more groups while no driver runs: the oldest that has any."""
    return min(lives, key=lambda live: (not live.replicas, live.created))


def _scale_up_only(obj: Obj, lives: list[LiveLws]) -> _Override:
    """Its bounds exclude the groups of the role's other LWS."""
    scaled = scaled_lws(lives)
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
