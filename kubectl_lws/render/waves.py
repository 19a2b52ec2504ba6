"""Argo CD's annotations: the LWS wait for the hook, and nothing that pods need is pruned before it ends."""

from kubectl_lws import keys
from kubectl_lws.model.mounts import named_configs
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, name_of, namespace_of
from kubectl_lws.render.core import Rendering

_PRUNE_LAST = "PruneLast=true"

# By namespace, kind and name: the sets whose templates name that ConfigMap or Secret.
ConfigUsers = dict[tuple[str, str, str], list[str]]


def config_users(rendering: Rendering) -> ConfigUsers:
    users: ConfigUsers = {}
    for dset in rendering.sets:
        for kind, name in named_configs([role.template for role in dset.roles]):
            users.setdefault((dset.namespace, kind, name), []).append(dset.name)
    return users


def mark_own(obj: Obj, dset: DisaggregatedSet) -> Obj:
    """For an object that a set rendered or retargeted."""
    if obj["kind"] in ("PodGroup", "Workload"):
        return _prune_last(obj)
    wave = max(int(dset.wave or 0) + 1, _wave(obj))
    obj = annotate(obj, {keys.SYNC_WAVE: str(wave)})
    return _prune_last(obj) if obj["kind"] == keys.LWS_KIND else obj


def mark_other(obj: Obj, users: ConfigUsers, namespace: str) -> Obj:
    sets = users.get((namespace_of(obj) or namespace, obj["kind"], name_of(obj)))
    if not sets or obj["apiVersion"] != "v1":
        return obj
    return annotate(_prune_last(obj), {keys.USED_BY: ",".join(sorted(sets))})


def _wave(obj: Obj) -> int:
    try:
        return int(annotations_of(obj)[keys.SYNC_WAVE])
    except (KeyError, TypeError, ValueError):
        return -(2**31)


def _prune_last(obj: Obj) -> Obj:
    written = (option.strip() for option in (annotations_of(obj).get(keys.SYNC_OPTIONS) or "").split(","))
    options = [option for option in written if option and not option.startswith("PruneLast=")]
    return annotate(obj, {keys.SYNC_OPTIONS: ",".join([*options, _PRUNE_LAST])})
