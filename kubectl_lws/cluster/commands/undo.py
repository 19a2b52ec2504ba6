"""`rollout undo`: an earlier set, at the size that the set has today."""

from kubectl_lws import keys
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Entry
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.objects import Obj, annotations_of, dig, put, without
from kubectl_lws.render.core import Rendering, render

_ROLLING = ("spec", *keys.ROLLING)
_ANNOTATIONS = ("metadata", "annotations")


def way_back(snapshot: Snapshot, entry: Entry) -> Rendering:
    """The set of `entry`, without a pin or steps, which would stop it half way.

    Whatever says how large it is comes from today's set: the slices, and each role's replicas or autoscaler.
    Only a role that today's set lacks keeps the size that it had.
    """
    record = snapshot.record()
    today, manifest = record.history[-1], entry.set_manifest
    sized = {role["name"]: role for role in today.set_manifest["spec"]["roles"]}
    live = _live_replicas(snapshot, sized) if record.finished else {}
    roles, autoscalers = [], []
    for role in map(_unpinned, manifest["spec"]["roles"]):
        name = role["name"]
        roles.append(_sized_like(role, sized[name], live.get(name)) if name in sized else role)
        candidates = today.autoscalers if name in sized else entry.autoscalers
        target = f"{snapshot.name}-{name}"
        autoscalers += [obj for obj in candidates if scale_target(obj, keys.SCALER_KIND) == target]
    spec = _with_field({**manifest["spec"], "roles": roles}, today.set_manifest["spec"], "slices")
    annotations = without(annotations_of(manifest), f"{keys.PREFIX}partition", f"{keys.PREFIX}steps")
    objects = [put({**manifest, "spec": spec}, _ANNOTATIONS, annotations), *autoscalers]
    documents = [Document(data=obj, source=f"<history entry {entry.number}>") for obj in objects]
    return render(documents, Findings(), {}, snapshot.namespace, driven=True)


def _live_replicas(snapshot: Snapshot, roles: dict[str, Obj]) -> dict[str, int]:
    """Someone may have scaled an LWS since the last apply. During a rollout its replicas tell nothing."""
    replicas = {}
    for name in roles:
        own = [live for live in snapshot.lws.values() if live.role == name and not live.deleted]
        if own and all(live.initial is None for live in own):
            replicas[name] = max(live.replicas for live in own)
    return replicas


def _unpinned(role: Obj) -> Obj:
    return put(role, _ROLLING, without(rolling, "partition")) if (rolling := dig(role, *_ROLLING)) else role


def _sized_like(role: Obj, today: Obj, live_replicas: int | None) -> Obj:
    spec = _with_field(role["spec"], today["spec"], "replicas")
    if live_replicas is not None and dig(today, "scaling", "mode") != "External":
        spec["replicas"] = live_replicas
    annotations = _with_field(annotations_of(role), annotations_of(today), keys.MAX_REPLICAS)
    if annotations != annotations_of(role):
        role = put(role, _ANNOTATIONS, annotations)
    return _with_field({**role, "spec": spec}, today, "scaling")


def _with_field(obj: Obj, source: Obj, name: str) -> Obj:
    """`obj` with the field `name` as `source` has it, or lacks it."""
    return {**obj, name: source[name]} if name in source else without(obj, name)
