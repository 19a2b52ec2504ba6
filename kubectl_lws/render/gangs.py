"""One PodGroup for each group that can exist, and the marks by which pods find theirs."""

from kubectl_lws import keys
from kubectl_lws.manifests import quantity
from kubectl_lws.model.gangs import PROVIDERS, family, gang_key, leader_goes_first, priority_class
from kubectl_lws.model.resources import group_requests
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, annotate, labels_of, manifest, put

_TEMPLATE = "group"


def bind(template: Obj, dset: DisaggregatedSet, role: Role) -> Obj:
    """All groups share a template, so it carries only what the binding policy needs for the name."""
    provider = family(dset.options.gang)
    if provider is None:
        return template
    if provider == "volcano" and not template["spec"].get("schedulerName"):
        template = put(template, ("spec", "schedulerName"), "volcano")
    labels = {**labels_of(template), keys.GANG: provider, keys.GANG_KEY: gang_key(role)}
    return put(template, ("metadata", "labels"), labels)


def gang_count(dset: DisaggregatedSet, role: Role) -> int:
    provider = PROVIDERS.get(dset.options.gang)
    return role.ordinals() + len(provider.kinds) - 1 if provider else 0


def render_gangs(dset: DisaggregatedSet, slice_index: int, role: Role, ordinals: int = 0) -> list[Obj]:
    """The Workload, if the provider has one, then the PodGroups. `ordinals` asks for at least that many."""
    gang = dset.options.gang
    if gang not in PROVIDERS:
        return []
    lws, key = dset.lws_name(slice_index, role), gang_key(role)
    labels = {**keys.owned_labels(dset.name), keys.ROLE: role.name, keys.SLICE: str(slice_index)}

    def make(kind: str, name: str, spec: Obj) -> Obj:
        obj = {**manifest(PROVIDERS[gang].api_version, kind, name, dset.namespace, labels), "spec": spec}
        return annotate(obj, {keys.SYNC_WAVE: dset.wave}) if dset.wave else obj

    objects = []
    priority = {"priorityClassName": name} if (name := priority_class(role)) else {}
    spec: Obj = {"minMember": role.size}
    if gang == "volcano":
        queue = {"queue": name} if (name := role.annotations.get(keys.VOLCANO_QUEUE, "")) else {}
        spec = {"minMember": 1 if leader_goes_first(role) else role.size, **priority, **queue}
    elif family(gang) == "kubernetes":
        workload = f"{lws}-{key}"
        spec = {"schedulingPolicy": {"gang": {"minCount": role.size}}, **priority}
        objects.append(make("Workload", workload, {"podGroupTemplates": [{"name": _TEMPLATE, **spec}]}))
        if gang == "kubernetes":
            spec["workloadRef"] = {"workloadName": workload, "templateName": _TEMPLATE}
        else:
            spec["podGroupTemplateRef"] = {
                "workload": {"workloadName": workload, "podGroupTemplateName": _TEMPLATE}
            }
    # An empty Volcano PodGroup with minResources holds queue quota, so spare ordinals go without.
    reserving = spec
    if gang == "volcano" and (requests := group_requests(role.spec)):
        reserving = {
            **spec,
            "minResources": {name: quantity.spell(*amount) for name, amount in requests.items()},
        }
    for ordinal in range(max(role.ordinals(), ordinals)):
        objects.append(
            make("PodGroup", f"{lws}-{ordinal}-{key}", reserving if ordinal < role.fewest else spec)
        )
    return objects
