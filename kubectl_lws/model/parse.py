"""Builds the typed set from a document, applying the precedence of options."""

from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.model import values
from kubectl_lws.model.autoscalers import Autoscalers, bounds
from kubectl_lws.model.conform import conform
from kubectl_lws.model.gangs import family
from kubectl_lws.model.gates import with_gates
from kubectl_lws.model.options import PARTITION, SIDE_BY_SIDE, Options, read_options
from kubectl_lws.model.revision import revision
from kubectl_lws.model.rules import MAX_REPLICAS, check_set
from kubectl_lws.model.types import DisaggregatedSet, Placement, Role, pod_templates
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import (
    Obj,
    annotations_of,
    api_group,
    dig,
    labels_of,
    name_of,
    namespace_of,
    put,
    without,
)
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
    if not well_typed:
        return None
    name, namespace = name_of(data), namespace_of(data) or namespace
    roles: list[Role] = []
    scalers: list[tuple[str, Document]] = []
    for index, entry in enumerate(data["spec"]["roles"]):
        role = _role(entry, options, spot.at("spec", "roles", index))
        if role.replicas is None:
            found = autoscalers.pop((namespace, f"{name}-{role.name}"), [])
            role = _with_bounds(role, found, spot.at("spec", "roles", index))
            scalers += [(role.name, scaler) for scaler in found]
        roles.append(role)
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
    )
    check_set(dset, spot)
    return with_gates(_with_revisions(dset)) if findings.errors == errors else None


def _role(entry: Obj, options: Options, spot: Spot) -> Role:
    spec = entry["spec"]
    if spec["leaderWorkerTemplate"].get("restartPolicy") == "Default":
        # LWS's webhook rewrites this old spelling, which Argo CD would show as drift.
        spec = put(spec, ("leaderWorkerTemplate", "restartPolicy"), "None")
    for field, template in pod_templates(spec).items():
        if "spec" not in template:
            spec = put(spec, ("leaderWorkerTemplate", field, "spec"), {})
    lockstep = options.lockstep is None or entry["name"] in options.lockstep
    shared = options if lockstep else Options()
    path = keys.ROLLING
    own = {}
    for field, value in (dig(spec, *path) or {}).items():
        if field in ("partition", "maxSurge", "maxUnavailable"):
            try:
                own[field] = values.amount(str(value))
            except ValueError as error:
                spot.at("spec", *path, field).error(
                    f"'{shorten(str(value))}' is not a valid {field}", str(error)
                )
    replicas = None if dig(entry, "scaling", "mode") == "External" else spec.get("replicas", 1)
    return Role(
        name=entry["name"],
        labels=labels_of(entry),
        annotations=annotations_of(entry),
        spec=spec,
        replicas=replicas,
        fewest=1 if replicas is None else replicas,
        most=replicas,
        lockstep=lockstep,
        pin=shared.partition or own.get("partition") or Amount(0),
        max_surge=shared.max_surge or own.get("maxSurge"),
        max_unavailable=shared.max_unavailable or own.get("maxUnavailable"),
    )


def _with_bounds(role: Role, scalers: list[Document], spot: Spot) -> Role:
    limits: list[tuple[object, object, Spot]] = [
        (*bounds(scaler.data), spot.findings.at(scaler).at("spec")) for scaler in scalers
    ]
    if not limits and (text := role.annotations.get(keys.MAX_REPLICAS)) is not None:
        number = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None
        limits = [(1, number, spot.at("metadata", "annotations", keys.MAX_REPLICAS))]
    for fewest, most, where in limits:
        if type(fewest) is int and type(most) is int and 0 <= fewest <= most <= MAX_REPLICAS and most:
            role = role._replace(fewest=fewest, most=max(most, role.most or 0))
        else:
            fix = f"give a maximum from 1 to {MAX_REPLICAS:,}, and no minimum above it"
            where.error("the bounds on replicas are not valid", fix)
    return role


def _with_revisions(dset: DisaggregatedSet) -> DisaggregatedSet:
    revisions: dict[str, str] = {}
    for cohort in dset.cohorts():
        shared = revision(cohort, dset.placement, family(dset.options.gang), dset.options.restart)
        revisions.update((role.name, shared) for role in cohort)
    roles = (
        role._replace(revision=revisions[role.name], annotations=without(role.annotations, keys.MAX_REPLICAS))
        for role in dset.roles
    )
    return dset._replace(roles=tuple(roles))
