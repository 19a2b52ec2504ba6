"""Checks a role's `spec.placementPolicy`, which LWS 1.1 reads in place of the topology annotations.

An earlier release passed any value through, so its faults are only warnings.
"""

from typing import Any

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import EXCLUSIVE_TYPES, DisaggregatedSet, Role
from kubectl_lws.model.validation.names import is_key
from kubectl_lws.objects import dig
from kubectl_lws.text import shorten, suggest

_FIELDS = ("type", "topology", "enforcement")


def check_placement(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    policy, spot = role.spec["placementPolicy"], spot.at("spec", "placementPolicy")
    _check_level(dset, policy, role.annotations.get(keys.EXCLUSIVE_TOPOLOGY), spot, (*_FIELDS, "subGroup"))
    if (inner := dig(policy, "subGroup")) is None:
        return
    annotation = role.annotations.get(keys.SUBGROUP_EXCLUSIVE_TOPOLOGY)
    _check_level(dset, inner, annotation, spot.at("subGroup"), _FIELDS)
    if dig(inner, "type") in EXCLUSIVE_TYPES and "subGroupPolicy" not in role.template:
        spot.at("subGroup").warn("a placement of subgroups needs subGroupSize", "add a subGroupPolicy")


def _check_level(
    dset: DisaggregatedSet, policy: Any, annotation: str | None, spot: Spot, fields: tuple[str, ...]
) -> None:
    if not isinstance(policy, dict):
        spot.warn("LWS expects a mapping here", "write type and topology under it")
        return
    for key in policy:
        if key not in fields:
            spot.at(key).warn(
                f"unknown field {shorten(key)} is passed through", suggest(key, fields, "check its place")
            )
    kind, topology = str(policy.get("type", "None")), str(policy.get("topology", ""))
    if kind == "None":
        if topology:
            spot.at("topology").warn("without a type this places nothing", "add type: ExclusiveTopology")
    elif kind not in EXCLUSIVE_TYPES:
        fix = suggest(kind, EXCLUSIVE_TYPES, "use ExclusiveTopology, ExclusiveSlice or None")
        spot.at("type").warn(f"unknown type {shorten(kind)} is passed through", fix)
    elif not is_key(topology):
        fix = "name a node label, such as topology.kubernetes.io/zone"
        spot.at("topology").warn(f"LWS refuses {kind} without a topology that is a label key", fix)
    elif annotation not in (None, topology):
        spot.at("topology").warn("the role's exclusive-topology annotation names another one", "keep one")
    elif dset.placement:
        cause = "this conflicts with the set's placementPolicy, and can leave groups Pending for ever"
        spot.warn(cause, "keep one")
