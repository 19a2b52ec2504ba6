"""Builds the typed set from a document, applying the precedence of options."""

from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.model import values
from kubectl_lws.model.autoscalers import Autoscalers
from kubectl_lws.model.gates import with_gates
from kubectl_lws.model.imported import read_imported
from kubectl_lws.model.options import PARTITION, SIDE_BY_SIDE, read_options
from kubectl_lws.model.parsing.conform import conform
from kubectl_lws.model.parsing.roles import read_roles, with_bounds
from kubectl_lws.model.parsing.schema import SCALE_DOWN, SCALE_UP
from kubectl_lws.model.revision.hashing import revision
from kubectl_lws.model.types import Canary, DisaggregatedSet, Role, ScalingPolicy, SetPlacement
from kubectl_lws.model.validation.rules import check_set
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, annotations_of, api_group, dig, name_of, namespace_of, without
from kubectl_lws.text import shorten, suggest

_DELAY = "subRoleScaleDelaySeconds"
_TIMINGS = ("Deferred", "Immediate")


def is_set(obj: Obj) -> bool:
    """A misspelt kind counts too. Passed through, it would leave the set's LWS out of the render."""
    return obj["kind"] == keys.SET_KIND or (
        api_group(obj) == keys.SET_GROUP and obj["kind"] != keys.SCALER_KIND
    )


def is_lws(obj: Obj) -> bool:
    return obj["kind"] == keys.LWS_KIND and api_group(obj) == keys.LWS_API.partition("/")[0]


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
    concurrent = _read_concurrent_slices(data["spec"], spot.at("spec"))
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
        placement=SetPlacement(policy["type"], policy.get("topology", "")) if placed else None,
        options=options,
        strategy=strategy,
        document=document,
        overrides=dict(overrides),
        autoscalers=tuple(scalers),
        canary=_read_canary(data["spec"], spot.at("spec")),
        scaling=_read_scaling_policy(data["spec"], spot.at("spec")),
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


def _read_canary(spec: Obj, spot: Spot) -> Canary | None:
    """None if there is no canary, or it is at 100%."""
    canary = dig(spec, "rolloutStrategy", "canary") or {}
    percent = canary.get("percent", 100)
    if not 0 <= percent <= 100:
        spot.at("rolloutStrategy", "canary", "percent").error(f"{percent} is no percent", "use 0 to 100")
    return Canary(percent=percent, dimension=canary.get("dimension", "Groups")) if percent < 100 else None


def _read_concurrent_slices(spec: Obj, spot: Spot) -> Amount | None:
    """Upstream's place for the field is not certain, so both likely ones are read."""
    found = None
    for path in (("rolloutStrategy", "maxConcurrentSlices"), ("maxConcurrentSlices",)):
        if (value := dig(spec, *path)) is None:
            continue
        if found:
            spot.at(*path).error("maxConcurrentSlices is in rolloutStrategy as well", "keep one")
        try:
            found = values.positive_amount(str(value))
        except ValueError as error:
            spot.at(*path).error(f"'{shorten(str(value))}' is not a valid maxConcurrentSlices", str(error))
    return found


def _read_scaling_policy(spec: Obj, spot: Spot) -> ScalingPolicy:
    """Its faults are only warnings, because an earlier release accepted any value here."""
    policy, spot = spec.get("scalingPolicy", {}), spot.at("scalingPolicy")
    if not isinstance(policy, dict):
        spot.warn("scalingPolicy is no mapping, so it is ignored", f"write {SCALE_UP}: Immediate under it")
        return ScalingPolicy()
    for key, value in policy.items():
        if key == _DELAY:
            if value:
                cause = f"{_DELAY} has no effect, since each autoscaler writes to its pool's own LWS"
                spot.at(key).warn(cause, "remove it, and use the autoscaler's stabilization window")
        elif key not in (SCALE_UP, SCALE_DOWN):
            fix = suggest(key, (SCALE_UP, SCALE_DOWN), f"use {SCALE_UP} or {SCALE_DOWN}")
            spot.at(key).warn(f"unknown field {shorten(key)} is ignored", fix)
        elif value not in _TIMINGS:
            fix = suggest(str(value), _TIMINGS, "use Deferred or Immediate")
            spot.at(key).warn(f"'{shorten(str(value))}' is unknown, so Deferred applies", fix)
    return ScalingPolicy(
        up_at_once=policy.get(SCALE_UP) == "Immediate", down_at_once=policy.get(SCALE_DOWN) == "Immediate"
    )
