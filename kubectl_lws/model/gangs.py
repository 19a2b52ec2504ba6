"""The gang providers, and what a role's PodGroups depend on."""

from kubectl_lws import keys
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import Role
from kubectl_lws.objects import Obj, dig


class Provider(NamedTuple):
    api_version: str
    # The same as `DisaggregatedSet.gang_family`.
    family: str
    # In the order in which they must be created.
    kinds: tuple[str, ...] = ("PodGroup",)


PROVIDERS = {
    "kubernetes": Provider("scheduling.k8s.io/v1beta1", "kubernetes", ("Workload", "PodGroup")),
    "kubernetes-v1alpha2": Provider("scheduling.k8s.io/v1alpha2", "kubernetes", ("Workload", "PodGroup")),
    "volcano": Provider("scheduling.volcano.sh/v1beta1", "volcano"),
    "coscheduling": Provider("scheduling.x-k8s.io/v1alpha1", "coscheduling"),
}
# Where a pod names its PodGroup, by the set's `gang_family`.
JOIN_PATHS = {
    "kubernetes": ("spec", "schedulingGroup", "podGroupName"),
    "volcano": ("metadata", "annotations", keys.VOLCANO_GROUP),
    "coscheduling": ("metadata", "labels", keys.COSCHEDULING_GROUP),
}


def joined_group(pod: Obj) -> str | None:
    return next(filter(None, (dig(pod, *path) for path in JOIN_PATHS.values())), None)


def priority_class(role: Role) -> str:
    return str(role.template["workerTemplate"]["spec"].get("priorityClassName", ""))


def gang_key(role: Role) -> str:
    """A hash of a PodGroup's immutable settings. It must never change, since pod templates carry it."""
    return digest({"size": role.size, "priorityClassName": priority_class(role)}, 5)


def leader_goes_first(role: Role) -> bool:
    """Whether LWS makes the workers only once the leader is placed."""
    waits = role.spec.get("startupPolicy") == "LeaderReady" or role.exclusive
    return waits and role.size > 1
