"""The rules that a role must keep to use a gang provider."""

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.gangs import JOIN_PATHS, gang_key, leader_goes_first
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.model.volcano import volcano_settings
from kubectl_lws.objects import annotations_of, dig, labels_of
from kubectl_lws.text import shorten

_NATIVE = "LWS 0.11 and later makes PodGroups itself from spec.scheduling: {}, so use that with gang none"


def check_gangs(dset: DisaggregatedSet, spot: Spot) -> None:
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
        _check_volcano(role, spot)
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


def _check_volcano(role: Role, spot: Spot) -> None:
    chosen = volcano_settings(role.spec, role.annotations)
    labelled = [(role.labels, spot.at("metadata", "labels"))]
    for field, template in pod_templates(role.spec).items():
        where = spot.at("spec", "leaderWorkerTemplate", field, "metadata")
        labelled.append((labels_of(template), where.at("labels")))
        for key, value in annotations_of(template).items():
            if chosen.get(key, value) != value:
                cause = f"a group has one PodGroup, which takes '{shorten(chosen[key])}' instead"
                where.at("annotations", key).warn(cause, "give the role and its templates the same value")
    for labels, where in labelled:
        for key in (keys.VOLCANO_QUEUE, f"{keys.VOLCANO_PREFIX}queue-name"):
            if labels.get(key) and labels[key] != chosen.get(keys.VOLCANO_QUEUE):
                fix = f"write the annotation {keys.VOLCANO_QUEUE} on the role"
                where.at(key).warn("a label does not choose the PodGroup's queue", fix)
