"""Argo CD's annotations with `driver=hook`. The LWS are applied in the wave after the hook, and nothing that
pods need is pruned before it ends."""

import json
from functools import reduce

from kubectl_lws import keys
from kubectl_lws.model.mounts import configs_of_set
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, name_of, namespace_of
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.protection import protect, with_sync_options

PRUNE_LAST = "PruneLast=true"
# A client-side apply copies an object into its annotations, which may hold 256 KiB in all.
_CLIENT_SIDE_BYTES = 200_000

# By namespace, kind and name: the sets whose templates name that ConfigMap or Secret.
ConfigUsers = dict[tuple[str, str, str], list[DisaggregatedSet]]


def config_users(rendering: Rendering) -> ConfigUsers:
    users: ConfigUsers = {}
    for dset in rendering.sets:
        for kind, name in configs_of_set(dset):
            users.setdefault((dset.namespace, kind, name), []).append(dset)
    return users


def users_of(obj: Obj, users: ConfigUsers, namespace: str) -> list[DisaggregatedSet]:
    sets = users.get((namespace_of(obj) or namespace, obj["kind"], name_of(obj)), [])
    return sets if obj["apiVersion"] == "v1" else []


def mark_own(obj: Obj, dset: DisaggregatedSet) -> Obj:
    """Sets the wave and the prune order of an object that a set rendered or retargeted."""
    if obj["kind"] in ("PodGroup", "Workload"):
        return with_sync_options(obj, PRUNE_LAST)
    wave = int(dset.wave or 0) + 1
    obj = annotate(obj, {keys.SYNC_WAVE: str(max(wave, wave_of(obj, wave)))})
    return fit_for_apply(with_sync_options(obj, PRUNE_LAST)) if obj["kind"] == keys.LWS_KIND else obj


def mark_config(obj: Obj, sets: list[DisaggregatedSet]) -> Obj:
    """Marks a ConfigMap or Secret that `sets` mount. It gets their protections, as their pods need it."""
    obj = with_sync_options(reduce(protect, sets, obj), PRUNE_LAST)
    return annotate(obj, {keys.USED_BY: ",".join(sorted(dset.name for dset in sets))})


def wave_of(obj: Obj, default: int = 0) -> int:
    try:
        return int(annotations_of(obj)[keys.SYNC_WAVE])
    except (KeyError, TypeError, ValueError):
        return default


def fit_for_apply(obj: Obj) -> Obj:
    """Has Argo CD use server-side apply for an object that is too large for the other kind."""
    text = json.dumps(obj)
    # Go spells each of these in six characters.
    size = len(text) + 5 * sum(map(text.count, "<>&"))
    return with_sync_options(obj, "ServerSideApply=true") if size > _CLIENT_SIDE_BYTES else obj
