"""One LeaderWorkerSet for a slice and a role. Its pod templates are frozen once released."""

from kubectl_lws import keys
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.model.validation.rules import MAX_REPLICAS
from kubectl_lws.objects import Obj, dig, labels_of, manifest, put, without
from kubectl_lws.render.protection import protect


def render_lws(dset: DisaggregatedSet, slice_index: int, role: Role) -> Obj:
    name, labels = dset.lws_name(slice_index, role), dset.pod_labels(slice_index, role)
    imported = dset.imported
    was_plain = imported is not None and imported.plain and name in imported.names.values()
    # One more label in a running template would restart its pods.
    to_label = {} if was_plain and dset.is_as_imported(role) else pod_templates(role.spec)
    group = dict(role.template)
    for field, template in to_label.items():
        template = put(template, ("metadata", "labels"), {**labels_of(template), **labels})
        group[field] = _with_gang_labels(_with_placement(template, dset, slice_index), dset, role)
    spec = {
        **without(role.spec, "replicas"),
        "leaderWorkerTemplate": group,
        "rolloutStrategy": _strategy(dset, slice_index, role),
    }
    if role.replicas is not None:
        spec["replicas"] = role.replicas - (
            dset.pinned(slice_index, role, role.replicas) if dset.strategy == SIDE_BY_SIDE else 0
        )
    ours = {**labels, **role.identity_labels, keys.SLICE: str(slice_index), keys.MANAGED_BY: keys.TOOL}
    lws = manifest(keys.LWS_API, keys.LWS_KIND, name, dset.namespace, {**role.labels, **ours})
    annotations = {**({keys.SYNC_WAVE: dset.wave} if dset.wave else {}), **role.annotations}
    if imported and was_plain:
        annotations[keys.IMPORTED_REVISION] = imported.revision
    if annotations:
        lws["metadata"]["annotations"] = annotations
    return protect({**lws, "spec": spec}, dset)


def at_full_size(lws: Obj, role: Role) -> Obj:
    """A side-by-side canary renders only its own groups. With no old revision, the LWS needs them all."""
    return lws if role.replicas is None else put(lws, ("spec", "replicas"), role.replicas)


def _strategy(dset: DisaggregatedSet, slice_index: int, role: Role) -> Obj:
    surge: int | str
    unavailable: int | str
    if role.replicas is None:
        # Only the driver knows the size that a canary splits, so a plain apply must release no group.
        partition = MAX_REPLICAS if dset.canary and role.lockstep else role.pin.value
        surge, unavailable = _external_budget(role)
    else:
        partition = 0 if dset.strategy == SIDE_BY_SIDE else dset.pinned(slice_index, role, role.replicas)
        surge, unavailable = role.budget(role.replicas)
    if partition:
        # LWS would keep its surge groups for as long as the pin lasts.
        surge, unavailable = 0, unavailable if isinstance(unavailable, int) and unavailable else 1
    written = dig(role.spec, "rolloutStrategy") or {}
    rolling = {"partition": partition, "maxSurge": surge, "maxUnavailable": unavailable}
    rolling = {**written.get("rollingUpdateConfiguration", {}), **rolling}
    return {**written, "type": "RollingUpdate", "rollingUpdateConfiguration": rolling}


def _external_budget(role: Role) -> tuple[int | str, int | str]:
    """Percents stay percents, unless LWS would refuse them for rounding to two zeros at a small size."""
    surge, unavailable = role.budget(2)
    kept_surge = str(role.max_surge) if role.max_surge and role.max_surge.percent and surge else surge
    given = role.max_unavailable
    if not (given and given.percent and given.value):
        return kept_surge, unavailable
    return kept_surge, str(given) if surge or given.value == 100 else 1


def _with_placement(template: Obj, dset: DisaggregatedSet, slice_index: int) -> Obj:
    """Adds the affinity that the upstream controller writes for the set's `placementPolicy`."""
    if dset.placement is None:
        return template
    this_set, any_slice = _match(keys.NAME, "In", dset.name), _match(keys.SLICE, "Exists")
    other_slice = _match(keys.SLICE, "NotIn", str(slice_index))
    together = [[this_set, _match(keys.SLICE, "In", str(slice_index))]]
    apart = [[this_set, any_slice, other_slice] if slice_index == 0 else [this_set, other_slice]]
    if dset.placement.type == "ExclusiveTopology":
        apart.append([_match(keys.NAME, "Exists"), _match(keys.NAME, "NotIn", dset.name), any_slice])
    for kind, selectors in (("podAffinity", together), ("podAntiAffinity", apart)):
        path = ("spec", "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution")
        terms = [
            {"labelSelector": {"matchExpressions": s}, "topologyKey": dset.placement.topology}
            for s in selectors
        ]
        template = put(template, path, [*(dig(template, *path) or ()), *terms])
    return template


def _match(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def _with_gang_labels(template: Obj, dset: DisaggregatedSet, role: Role) -> Obj:
    """All groups share a template, so it cannot name a PodGroup. The gang policy does, from these labels."""
    if dset.gang_family is None:
        return template
    from kubectl_lws.model.gangs import gang_key

    if dset.gang_family == "volcano" and not template["spec"].get("schedulerName"):
        template = put(template, ("spec", "schedulerName"), "volcano")
    labels = {**labels_of(template), keys.GANG: dset.gang_family, keys.GANG_KEY: gang_key(role)}
    return put(template, ("metadata", "labels"), labels)
