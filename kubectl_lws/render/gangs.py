"""One PodGroup for each group that can exist."""

from kubectl_lws import keys
from kubectl_lws.manifests import quantity
from kubectl_lws.model.gangs import PROVIDERS, gang_key, leader_goes_first, priority_class
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.resources import group_requests
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.model.volcano import pod_group_annotations, queue_of
from kubectl_lws.objects import Obj, annotate, annotations_of, manifest, without
from kubectl_lws.render.protection import protect

_TEMPLATE = "group"


def render_gangs(dset: DisaggregatedSet, slice_index: int, role: Role, ordinals: int = 0) -> list[Obj]:
    """The Workload, if the provider has one, then the PodGroups. `ordinals` asks for at least that many."""
    gang = dset.options.gang
    if gang not in PROVIDERS:
        return []
    lws, key = dset.lws_name(slice_index, role), gang_key(role)
    labels = {**keys.owned_labels(dset.name), **role.identity_labels, keys.SLICE: str(slice_index)}
    annotations = pod_group_annotations(role.spec, role.annotations) if gang == "volcano" else {}
    annotations |= {keys.SYNC_WAVE: dset.wave} if dset.wave else {}
    # Once for all of them, since a role can have thousands.
    annotations = annotations_of(protect(annotate({}, annotations), dset))

    def make(kind: str, name: str, spec: Obj) -> Obj:
        obj = {**manifest(PROVIDERS[gang].api_version, kind, name, dset.namespace, labels), "spec": spec}
        return annotate(obj, annotations) if annotations else obj

    objects = []
    priority = {"priorityClassName": name} if (name := priority_class(role)) else {}
    spec: Obj = {"minMember": role.size}
    if gang == "volcano":
        queue = {"queue": name} if (name := queue_of(role.spec, role.annotations)) else {}
        spec = {"minMember": 1 if leader_goes_first(role) else role.size, **priority, **queue}
    elif dset.gang_family == "kubernetes":
        workload = f"{lws}-{key}"
        spec = {"schedulingPolicy": {"gang": {"minCount": role.size}}, **priority}
        objects.append(make("Workload", workload, {"podGroupTemplates": [{"name": _TEMPLATE, **spec}]}))
        if gang == "kubernetes":
            spec["workloadRef"] = {"workloadName": workload, "templateName": _TEMPLATE}
        else:
            spec["podGroupTemplateRef"] = {
                "workload": {"workloadName": workload, "podGroupTemplateName": _TEMPLATE}
            }
    reserving = with_min_resources(spec, min_resources(role.spec) if gang == "volcano" else None)
    running = _running_ordinals(dset, slice_index, role)
    for ordinal in range(max(role.ordinals(), ordinals)):
        objects.append(make("PodGroup", f"{lws}-{ordinal}-{key}", reserving if ordinal in running else spec))
    return objects


def _running_ordinals(dset: DisaggregatedSet, slice_index: int, role: Role) -> range:
    """The groups that are sure to run the rendered template. Only their PodGroups get `minResources`,
    since Volcano charges that to the queue even for a PodGroup without pods."""
    pinned = dset.pinned(slice_index, role, role.fewest)
    return range(role.fewest - pinned) if dset.strategy == SIDE_BY_SIDE else range(pinned, role.fewest)


def min_resources(lws_spec: Obj) -> Obj | None:
    return {name: quantity.spell(*amount) for name, amount in group_requests(lws_spec).items()} or None


def with_min_resources(spec: Obj, amounts: Obj | None) -> Obj:
    return {**spec, "minResources": amounts} if amounts else without(spec, "minResources")


def unreserved(obj: Obj) -> Obj:
    """A rendered object, without its `minResources` if it is a PodGroup."""
    return {**obj, "spec": with_min_resources(obj["spec"], None)} if obj["kind"] == "PodGroup" else obj
