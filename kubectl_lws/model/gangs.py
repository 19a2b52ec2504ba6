"""The gang providers, and the rules that a role must keep to use one."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.model.validation.placement import is_exclusive
from kubectl_lws.model.volcano import check_volcano
from kubectl_lws.objects import Obj, annotations_of, dig


class Provider(NamedTuple):
    api_version: str
    # What pod templates carry. Two versions of one API share it, so a cluster upgrade restarts nothing.
    family: str
    # In the order in which they must be created.
    kinds: tuple[str, ...] = ("PodGroup",)


PROVIDERS = {
    "kubernetes": Provider("scheduling.k8s.io/v1beta1", "kubernetes", ("Workload", "PodGroup")),
    "kubernetes-v1alpha2": Provider("scheduling.k8s.io/v1alpha2", "kubernetes", ("Workload", "PodGroup")),
    "volcano": Provider("scheduling.volcano.sh/v1beta1", "volcano"),
    "coscheduling": Provider("scheduling.x-k8s.io/v1alpha1", "coscheduling"),
}
# Where a pod names its PodGroup, by family.
JOIN_PATHS = {
    "kubernetes": ("spec", "schedulingGroup", "podGroupName"),
    "volcano": ("metadata", "annotations", keys.VOLCANO_GROUP),
    "coscheduling": ("metadata", "labels", keys.COSCHEDULING_GROUP),
}
_NATIVE = "LWS 0.11 and later makes PodGroups itself from spec.scheduling: {}, so use that with gang none"


def family(gang: str) -> str | None:
    return PROVIDERS[gang].family if gang in PROVIDERS else None


def joined_group(pod: Obj) -> str | None:
    return next(filter(None, (dig(pod, *path) for path in JOIN_PATHS.values())), None)


def priority_class(role: Role) -> str:
    return str(role.template["workerTemplate"]["spec"].get("priorityClassName", ""))


def gang_key(role: Role) -> str:
    """Names a PodGroup's immutable settings. Frozen: pod templates carry it."""
    return digest({"size": role.size, "priorityClassName": priority_class(role)}, 5)


def leader_goes_first(role: Role) -> bool:
    """Whether LWS makes the workers only once the leader is placed."""
    waits = role.spec.get("startupPolicy") == "LeaderReady" or is_exclusive(role)
    return waits and role.size > 1


def check_gangs(dset: DisaggregatedSet, spot: Spot) -> None:
    if dset.options.gang in PROVIDERS:
        for role in dset.parents:
            _check_role(dset.options.gang, role, spot.at(*role.path))
        for role in dset.roles:
            _check_ordinals(dset, role, spot.at(*role.pool_path))


def _check_role(gang: str, role: Role, spot: Spot) -> None:
    if role.hashed:
        spot.at("spec", "groupIdentity").error(f"gang {gang} cannot name the random groups of Hash", _NATIVE)
    if "scheduling" in role.spec:
        spot.at("spec", "scheduling").error(f"gang {gang} conflicts with spec.scheduling", _NATIVE)
    if gang != "volcano" and leader_goes_first(role):
        cause = "with startupPolicy: LeaderReady or exclusive-topology, workers wait for the leader"
        field = "startupPolicy" if "placementPolicy" not in role.spec else "placementPolicy"
        spot.at("spec", field).error(f"{cause}, so a {gang} gang never starts", "remove it, or use volcano")
    if gang == "volcano":
        check_volcano(role, spot)
    _check_templates(gang, role, spot.at("spec", "leaderWorkerTemplate"))


def _check_ordinals(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    if role.most is None:
        fix = f"add its autoscaler to the input, or the annotation {keys.MAX_REPLICAS} to the role"
        spot.at("scaling").error("an External role with gangs needs a known maximum", fix)
    longest = f"{dset.lws_name(dset.slices - 1, role)}-{max(role.ordinals() - 1, 0)}-{gang_key(role)}"
    if dset.options.gang == "coscheduling" and len(longest) > 63:
        spot.at("name").error(
            f"the PodGroup name {longest} is a label of over 63 characters", "shorten a name"
        )


def _check_templates(gang: str, role: Role, spot: Spot) -> None:
    templates = pod_templates(role.spec)
    for field, template in templates.items():
        for path in JOIN_PATHS.values():
            if dig(template, *path) is not None:
                spot.at(field, *path).error(
                    "the template already names a PodGroup", "remove it, or use gang none"
                )
        if "scheduling.volcano.sh/group-name" in annotations_of(template):
            spot.at(field, "metadata", "annotations").error(
                "the template already names a PodGroup", "remove it"
            )
    scheduler = "volcano" if gang == "volcano" else "default-scheduler"
    for setting, default in (("priorityClassName", ""), ("schedulerName", scheduler)):
        if len({template["spec"].get(setting) or default for template in templates.values()}) > 1:
            cause = f"leader and workers differ in {setting}, so they cannot be one gang"
            spot.at("leaderTemplate", "spec", setting).error(cause, "give both the same")
