"""Builds the typed set from a document, applying the precedence of options."""

from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.autoscalers import Autoscalers
from kubectl_lws.model.gates import with_gates
from kubectl_lws.model.imported import read_imported
from kubectl_lws.model.options import PARTITION, SIDE_BY_SIDE, read_options
from kubectl_lws.model.parsing.conform import conform
from kubectl_lws.model.parsing.policies import read_canary, read_concurrent_slices, read_scaling_policy
from kubectl_lws.model.parsing.roles import read_roles, with_bounds
from kubectl_lws.model.revision.hashing import revision
from kubectl_lws.model.types import DisaggregatedSet, Placement, Role
from kubectl_lws.model.validation.rules import check_set
from kubectl_lws.objects import Obj, annotations_of, api_group, name_of, namespace_of, without
from kubectl_lws.text import shorten


def is_set(obj: Obj) -> bool:
    """A misspelt kind counts too. Passed through, it would leave the set's LWS out of the render."""
    return obj["kind"] == keys.SET_KIND or (
        api_group(obj) == keys.SET_GROUP and obj["kind"] != keys.SCALER_KIND
    )


def parse_set(
    document: Document,
    findings: Findings,
    overrides: Mapping[str, str],
    namespace: str,
    autoscalers: Autoscalers,
) -> DisaggregatedSet | None:
    """The set, or None after reporting its errors. It takes its own autoscalers out of `autoscalers`."""
    spot, errors = findings.at(document), findings.errors
    if (version := document.data["apiVersion"]) != keys.SET_API:
        fix = f"use {keys.SET_API}, where each role's LWS fields go under its spec"
        spot.at("apiVersion").error(f"{shorten(version)} is not supported", fix)
        return None
    if (kind := document.data["kind"]) != keys.SET_KIND:
        spot.at("kind").error(f"unknown kind {shorten(kind)}", f"use {keys.SET_KIND}")
    data = conform(spot)
    well_typed = findings.errors == errors
    annotations = {key: value for key, value in annotations_of(document.data).items() if value is not None}
    options = read_options(annotations, overrides, spot.at("metadata", "annotations"))
    imported = read_imported(annotations, spot.at("metadata", "annotations"))
    if not well_typed:
        return None
    name, namespace = name_of(data), namespace_of(data) or namespace
    roles: list[Role] = []
    scalers: list[tuple[str, Document]] = []
    for index, entry in enumerate(data["spec"]["roles"]):
        for role in read_roles(entry, options, spot.at("spec", "roles", index)):
            if role.replicas is None:
                found = autoscalers.pop((keys.SCALER_KIND, namespace, f"{name}-{role.name}"), [])
                if imported and (lws := imported.lws_name(name, 0, role.name)):
                    found += autoscalers.pop((keys.LWS_KIND, namespace, lws), [])
                role = with_bounds(role, found, spot)
                scalers += [(role.name, scaler) for scaler in found]
            roles.append(role)
    concurrent = read_concurrent_slices(data["spec"], spot.at("spec"))
    options = options._replace(max_concurrent_slices=options.max_concurrent_slices or concurrent)
    strategy = options.strategy
    if strategy == "auto":
        strategy = SIDE_BY_SIDE if any(role.hashed for role in roles) else PARTITION
    policy = data["spec"].get("placementPolicy", {})
    placed = policy.get("type", "None") != "None"
    dset = DisaggregatedSet(
        name=name,
        namespace=namespace,
        roles=tuple(roles),
        slices=data["spec"].get("slices", 1),
        placement=Placement(policy["type"], policy.get("topology", "")) if placed else None,
        options=options,
        strategy=strategy,
        document=document,
        overrides=dict(overrides),
        autoscalers=tuple(scalers),
        canary=read_canary(data["spec"], spot.at("spec")),
        scaling=read_scaling_policy(data["spec"], spot.at("spec")),
        imported=imported,
    )
    check_set(dset, spot, errors)
    return with_gates(_with_revisions(dset)) if findings.errors == errors else None


def _with_revisions(dset: DisaggregatedSet) -> DisaggregatedSet:
    revisions: dict[str, str] = {}
    for cohort in dset.cohorts():
        shared = revision(dset, cohort)
        if dset.imported and shared == dset.imported.digest:
            shared = dset.imported.revision
        revisions.update((role.name, shared) for role in cohort)
    roles = (
        role._replace(revision=revisions[role.name], annotations=without(role.annotations, keys.MAX_REPLICAS))
        for role in dset.roles
    )
    return dset._replace(roles=tuple(roles))
