"""Argo CD's annotations with `driver=background`. The sync ends before the rollout does, so Argo CD must
neither apply what the driver moves, nor prune what old groups need."""

import json
from functools import reduce

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, name_of, without
from kubectl_lws.render.core import Item, Rendering
from kubectl_lws.render.protection import (
    NO_PRUNE,
    is_never_pruned,
    listed,
    protect,
    protections,
    with_sync_options,
)
from kubectl_lws.render.waves import wave_of

_IGNORE_EXTRANEOUS = "IgnoreExtraneous"


def tracked_names(dset: DisaggregatedSet) -> list[str]:
    """The LWS that Argo CD may track, and so prune.

    Those of a side-by-side set leave the render with every release, while they still serve. They get owner
    references instead, unless the set tells Argo CD not to prune them.
    """
    if dset.strategy == SIDE_BY_SIDE and NO_PRUNE not in protections(protect({}, dset)):
        return []
    return dset.lws_names


def skipped(obj: Obj) -> Obj:
    """Argo CD shows the object, and leaves it to the driver."""
    return annotate(obj, {keys.HOOK: "Skip"})


def kept_config(item: Item, sets: list[DisaggregatedSet], rendering: Rendering) -> Obj:
    """A ConfigMap or Secret that `sets` mount. Argo CD never prunes it, and the driver deletes it once it
    has left git and no group can need it."""
    obj = with_sync_options(reduce(protect, sets, with_users(item, sets, rendering)), NO_PRUNE)
    options = dict.fromkeys([*listed(obj, keys.COMPARE_OPTIONS), _IGNORE_EXTRANEOUS])
    return annotate(obj, {keys.COMPARE_OPTIONS: ",".join(options)})


def with_users(item: Item, sets: list[DisaggregatedSet], rendering: Rendering) -> Obj:
    """Tells the drivers that they may delete a config, unless its own annotations say to keep it."""
    if protections(item.obj) or is_never_pruned(item.obj):
        return item.obj
    private = {keys.ONLY_FOR: sets[0].name} if len(sets) == 1 and _is_private(item, rendering) else {}
    return annotate(item.obj, {keys.USED_BY: ",".join(sorted(dset.name for dset in sets)), **private})


def _is_private(item: Item, rendering: Rendering) -> bool:
    """Whether it may be deleted with its set: git has its content, and no other object names it."""
    name = json.dumps(name_of(item.obj))
    others = (other.obj for other in rendering.items if other.dset is None and other is not item)
    has_content = any(item.obj.get(field) for field in ("data", "binaryData", "stringData"))
    return has_content and not any(name in json.dumps(without(obj, "metadata")) for obj in others)


def last_wave(rendering: Rendering) -> int:
    """The sync wave for the Job. Argo CD waits for the health of every wave but the last."""
    others = (wave_of(item.obj) for item in rendering.items if item.dset is None)
    return max([*others, *(int(dset.wave or 0) for dset in rendering.sets)], default=0)


def check_order(rendering: Rendering, findings: Findings) -> None:
    """Warns of waves and hooks that expect the sync to wait for the rollout."""
    wave = last_wave(rendering)
    for dset in rendering.sets:
        if dset.wave and int(dset.wave) < wave:
            findings.at(dset.document).at("metadata", "annotations", keys.SYNC_WAVE).warn(
                f"with driver=background the rollout starts in the last wave, {wave}, so none waits for it",
                "move what must wait to another Application",
            )
    for item in rendering.items if rendering.sets else ():
        for key, words in ((keys.HOOK, {"PostSync"}), ("helm.sh/hook", {"post-install", "post-upgrade"})):
            if words.intersection(listed(item.obj, key)):
                findings.at(item.document).at("metadata", "annotations", key).warn(
                    "this hook makes each sync wait for the rollout, and a revert for that sync",
                    f"use {keys.PREFIX}checks in its place",
                )
