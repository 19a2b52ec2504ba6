"""Warns of settings that are valid, and that would do nothing here, or not what they do upstream."""

import re

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.parsing.schema import SCALE_DOWN, SCALE_UP
from kubectl_lws.model.types import DisaggregatedSet, Role, containers_of, pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of
from kubectl_lws.text import shorten

# What LWS, Kueue and Volcano read on an LWS or its pods.
_FOR_ROLES = (
    keys.LWS_PREFIX,
    f"{keys.KUEUE_GROUP}/",
    keys.VOLCANO_PREFIX,
    f"scheduling.{keys.VOLCANO_PREFIX}",
)
# The upstream controller's own notes, which `kubectl get -o yaml` shows.
_BOOKKEEPING = (f"{keys.SET_GROUP}/revision-hash-version", f"{keys.SET_GROUP}/max-unavailable")
_VARIABLE = r"\bDISAGGREGATEDSET_(NAME|ROLE|SLICE|REVISION)\b"


def check_ignored(dset: DisaggregatedSet, spot: Spot) -> None:
    spec = dset.document.data["spec"]
    _check_set_metadata(dset, spot.at("metadata"))
    _check_scaling_policy(dset, spec, spot.at("spec", "scalingPolicy"))
    if not dset.placement and dig(spec, "placementPolicy", "topology"):
        where = spot.at("spec", "placementPolicy", "topology")
        where.warn("without a type this places nothing", "add type: ExclusiveSlice or ExclusiveTopology")
    for entry, role in zip(spec["roles"], dset.parents, strict=True):
        where = spot.at(*role.path)
        for field in ("name", "namespace", "finalizers"):
            if dig(entry, "metadata", field):
                cause = f"only a role's labels and annotations reach its LWS, and not its {field}"
                where.at("metadata", field).warn(cause, "remove it")
        _check_compute_domain(role.annotations, where.at("metadata", "annotations"))
        _check_variables(role, where.at("spec", "leaderWorkerTemplate"))


def _check_set_metadata(dset: DisaggregatedSet, spot: Spot) -> None:
    labels, annotations = labels_of(dset.document.data), annotations_of(dset.document.data)
    for key in labels:
        if key.startswith(_FOR_ROLES) and any(key not in role.labels for role in dset.roles):
            result = ", so Kueue will not queue it" if key == keys.KUEUE_QUEUE else ""
            spot.at("labels", key).warn(
                f"a label on the set reaches no LWS{result}", "move it to each role's metadata.labels"
            )
    for key in annotations:
        if key.startswith(_FOR_ROLES) and any(key not in role.annotations for role in dset.roles):
            spot.at("annotations", key).warn(
                "an annotation on the set reaches no LWS and no PodGroup",
                "move it to each role's metadata.annotations",
            )
        elif key.startswith(f"{keys.SET_GROUP}/") and key not in (keys.COMPUTE_DOMAIN, *_BOOKKEEPING):
            cause = f"{shorten(key)} is for the upstream controller, and has no effect here"
            spot.at("annotations", key).warn(cause, "remove it")
    _check_compute_domain(annotations, spot.at("annotations"))


def _check_compute_domain(annotations: dict[str, str], spot: Spot) -> None:
    if annotations.get(keys.COMPUTE_DOMAIN) not in (None, "disabled"):
        spot.at(keys.COMPUTE_DOMAIN).warn(
            "no ComputeDomain and no claim for one is made, so these pods get no multi-node NVLink from it",
            "add a ComputeDomain to the input, and name its claim template in the pods' resourceClaims",
        )


def _check_scaling_policy(dset: DisaggregatedSet, spec: Obj, spot: Spot) -> None:
    for field in (SCALE_UP, SCALE_DOWN):
        timing = dig(spec, "scalingPolicy", field)
        if timing == "Deferred" and dset.canary:
            cause = (
                "Deferred does not hold a change of replicas back until the canary ends, as it does upstream"
            )
            spot.at(field).warn(cause, "remove it, and change the replicas after the canary")


def _check_variables(role: Role, spot: Spot) -> None:
    for field, template in pod_templates(role.spec).items():
        for path, container in containers_of(template["spec"]):
            # Any of its text can use one: the command, another variable, a probe, a subPathExpr.
            if "DISAGGREGATEDSET_" in (text := repr(container)):
                _check_defined(container, text, spot.at(field, "spec", *path))


def _check_defined(container: Obj, text: str, spot: Spot) -> None:
    defined = {variable.get("name") for variable in container.get("env", ())}
    for suffix in dict.fromkeys(re.findall(_VARIABLE, text)):
        if (name := f"DISAGGREGATEDSET_{suffix}") not in defined:
            spot.warn(
                f"{name} is used but not defined, and only the upstream controller's pods are sure to get it",
                f"add it to env, with the fieldPath metadata.labels['{keys.SET_GROUP}/{suffix.lower()}']",
            )
