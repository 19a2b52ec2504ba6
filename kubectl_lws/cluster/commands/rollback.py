"""A set from the history, at today's size: for `rollout undo`, a rollback and a restart."""

from kubectl_lws import keys
from kubectl_lws.cluster.observe.fleet import external_targets
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.state.record import Budgets, HistoryEntry, Rejection
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.options import DROPPED, OPTIONS, TODAYS
from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.types import group_size
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, put, without
from kubectl_lws.render.core import Rendering

_ROLLING = ("spec", *keys.ROLLING)
_STRATEGY = ("spec", "rolloutStrategy")
_ANNOTATIONS = ("metadata", "annotations")
_PACING = ("rolloutStrategy", "maxConcurrentSlices", "scalingPolicy")


def _options(on_rollback: str) -> list[str]:
    return [keys.PREFIX + name for name, option in OPTIONS.items() if option.on_rollback == on_rollback]


def rollback_set(snapshot: Snapshot, entry: HistoryEntry, *, todays_budgets: bool = False) -> Rendering:
    """The set of `entry`, with no pin, steps or gates.

    A rollback takes today's budgets: they say what the cluster has room for now, and how much may be down.
    """
    manifest, *autoscalers = resized(snapshot, entry)
    if todays_budgets:
        manifest = _budgeted_like(manifest, snapshot.record().history[-1].set_manifest)
    manifest = put(manifest, ("spec", "roles"), list(map(_unpinned, manifest["spec"]["roles"])))
    if strategy := dig(manifest, *_STRATEGY):
        manifest = put(manifest, _STRATEGY, without(strategy, "canary"))
    annotations = without(annotations_of(manifest), *_options(DROPPED))
    # Even `undo` tells those who listen today.
    today = annotations_of(snapshot.record().history[-1].set_manifest)
    annotations = _with_fields(annotations, today, f"{keys.PREFIX}notify")
    return rendering_of(snapshot.namespace, entry, [put(manifest, _ANNOTATIONS, annotations), *autoscalers])


def budgets_for(rendering: Rendering, entry: HistoryEntry, flags: dict[str, str]) -> Budgets | None:
    """`rendering` is the way back to `entry`. Raises unless the flags would be valid options of that set."""
    if not flags:
        return None
    [dset] = rendering.sets
    manifest, *autoscalers = dset.resolved()
    options = {keys.PREFIX + name: text for name, text in flags.items()}
    rendering_of(dset.namespace, entry, [annotate(manifest, options), *autoscalers])
    surge, unavailable = (flags.get(name, "").strip() for name in ("max-surge", "max-unavailable"))
    return Budgets(revision=dset.revision, surge=surge, unavailable=unavailable)


def at_stable_sizes(snapshot: Snapshot, rendering: Rendering, rejection: Rejection) -> Rendering | None:
    """The way back at the sizes that the stable revision had, or None unless today's are larger somewhere."""
    [dset], record = rendering.sets, snapshot.record()
    targets = external_targets(dset, snapshot, record)
    today = {role.name: role.replicas or targets.get(role.name, 0) for role in dset.roles}
    grown = any(size > rejection.sizes.get(name, size) for name, size in today.items())
    if not (record.stable and rejection.slices and (grown or dset.slices > rejection.slices)):
        return None
    manifest, *autoscalers = dset.resolved()
    spec = {
        **manifest["spec"],
        "roles": [_sized_like(r, r, rejection.sizes) for r in manifest["spec"]["roles"]],
    }
    if dset.slices != rejection.slices:
        spec["slices"] = rejection.slices
    return rendering_of(snapshot.namespace, record.stable, [{**manifest, "spec": spec}, *autoscalers])


def resized(snapshot: Snapshot, entry: HistoryEntry) -> list[Obj]:
    """Whatever says how large it is comes from today's set: the slices, and each role's replicas, pools or
    autoscaler.

    Twice the groups at half the GPUs are no growth. So a role whose groups have changed keeps the replicas
    that it had, as does one that today's set lacks, and the set then keeps its slices.
    """
    record = snapshot.record()
    today, manifest = record.history[-1], entry.set_manifest
    sized = today.roles
    changed = {
        name for name, role in entry.roles.items() if name in sized and _shape(role) != _shape(sized[name])
    }
    live = _live_replicas(snapshot) if record.finished else {}
    roles, autoscalers = [], []
    for name, role in entry.roles.items():
        alike = name in sized and ("subRoles" in role) == ("subRoles" in sized[name])
        # An autoscaler that is in charge today stays so.
        alike = alike and (name not in changed or dig(sized[name], "scaling", "mode") == "External")
        roles.append(_sized_like(role, sized[name], live) if alike else role)
        pools = [f"{name}-{pool['name']}" for pool in roles[-1].get("subRoles") or ()]
        targets = {f"{snapshot.name}-{each}" for each in pools or [name]}
        candidates = today.autoscalers if alike else entry.autoscalers
        autoscalers += [obj for obj in candidates if scale_target(obj, keys.SCALER_KIND) in targets]
    spec = {**manifest["spec"], "roles": roles}
    if not changed:
        spec = _with_fields(spec, today.set_manifest["spec"], "slices")
    return [{**manifest, "spec": spec}, *autoscalers]


def _shape(role: Obj) -> tuple[int, dict[str, int] | None]:
    return group_size(role["spec"]), accelerators(role["spec"])


def _live_replicas(snapshot: Snapshot) -> dict[str, int]:
    """Someone may have scaled an LWS since the last apply. During a rollout its replicas tell nothing."""
    lives = [live for live in snapshot.lws.values() if not live.deleted]
    rolling = {live.role for live in lives if live.initial is not None}
    return {
        live.role: live.replicas
        for live in sorted(lives, key=lambda live: live.replicas)
        if live.role not in rolling
    }


def _unpinned(role: Obj) -> Obj:
    return put(role, _ROLLING, without(rolling, "partition")) if (rolling := dig(role, *_ROLLING)) else role


def _sized_like(role: Obj, today: Obj, live: dict[str, int]) -> Obj:
    def at_live_size(obj: Obj, name: str, scaling: Obj) -> Obj:
        static = dig(scaling, "scaling", "mode") != "External"
        return {**obj, "replicas": live[name]} if static and name in live else obj

    spec = at_live_size(_with_fields(role["spec"], today["spec"], "replicas"), role["name"], today)
    annotations = _with_fields(annotations_of(role), annotations_of(today), keys.MAX_REPLICAS)
    if annotations != annotations_of(role):
        role = put(role, _ANNOTATIONS, annotations)
    if pools := today.get("subRoles"):
        role = {**role, "subRoles": [at_live_size(p, f"{role['name']}-{p['name']}", p) for p in pools]}
    return _with_fields({**role, "spec": spec}, today, "scaling")


def _budgeted_like(manifest: Obj, today: Obj) -> Obj:
    manifest = put(
        manifest,
        _ANNOTATIONS,
        _with_fields(annotations_of(manifest), annotations_of(today), *_options(TODAYS)),
    )
    present = {role["name"]: role["spec"] for role in today["spec"]["roles"]}
    roles = [
        {**role, "spec": _with_fields(role["spec"], present[role["name"]], "rolloutStrategy")}
        if role["name"] in present
        else role
        for role in manifest["spec"]["roles"]
    ]
    return {
        **manifest,
        "spec": _with_fields({**manifest["spec"], "roles": roles}, today["spec"], *_PACING),
    }


def _with_fields(obj: Obj, source: Obj, *names: str) -> Obj:
    """`obj` with these fields as `source` has them, or lacks them."""
    absent = [name for name in names if name not in source]
    return {**without(obj, *absent), **{name: source[name] for name in names if name in source}}
