"""Builds the typed roles of one entry of `spec.roles`: the role itself, or one for each of its `subRoles`."""

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model import values
from kubectl_lws.model.autoscalers import bounds
from kubectl_lws.model.options import Options
from kubectl_lws.model.types import Role, pod_templates
from kubectl_lws.model.validation.rules import MAX_REPLICAS
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, put
from kubectl_lws.text import shorten

MAX_POOLS = 32


def read_roles(entry: Obj, options: Options, spot: Spot) -> list[Role]:
    spec = _as_stored(entry["spec"])
    lockstep = options.lockstep is None or entry["name"] in options.lockstep
    shared = options if lockstep else Options()
    own = read_amounts(dig(spec, *keys.ROLLING) or {}, spot.at("spec", *keys.ROLLING))

    def make(pool: Obj, where: Spot, replicas: int | None, amounts: dict[str, Amount]) -> Role:
        return Role(
            name=f"{entry['name']}-{pool['name']}" if pool else entry["name"],
            parent=entry["name"],
            pool=pool.get("name"),
            path=spot.path,
            pool_path=where.path,
            labels=labels_of(entry),
            annotations=annotations_of(entry),
            spec=spec,
            replicas=replicas,
            fewest=1 if replicas is None else replicas,
            most=replicas,
            lockstep=lockstep,
            pin=shared.partition or amounts.get("partition") or Amount(0),
            max_surge=shared.max_surge or amounts.get("maxSurge"),
            max_unavailable=shared.max_unavailable or amounts.get("maxUnavailable"),
        )

    pools = entry.get("subRoles")
    if pools is not None:
        _check_pools(entry, spot)
    if not pools:
        return [make({}, spot, _replicas(entry, spec, spot.at("spec")), own)]
    places = (spot.at("subRoles", index) for index in range(len(pools)))
    return [
        make(pool, where, _replicas(pool, pool, where), {**own, **read_amounts(pool, where)})
        for pool, where in zip(pools[:MAX_POOLS], places, strict=False)
    ]


def _as_stored(spec: Obj) -> Obj:
    if spec["leaderWorkerTemplate"].get("restartPolicy") == "Default":
        # LWS's webhook rewrites this old spelling, which Argo CD would show as drift.
        spec = put(spec, ("leaderWorkerTemplate", "restartPolicy"), "None")
    for field, template in pod_templates(spec).items():
        if "spec" not in template:
            spec = put(spec, ("leaderWorkerTemplate", field, "spec"), {})
    return spec


def read_amounts(holder: Obj, spot: Spot) -> dict[str, Amount]:
    amounts = {}
    for field, value in holder.items():
        if field in ("partition", "maxSurge", "maxUnavailable"):
            try:
                amounts[field] = values.amount(str(value))
            except ValueError as error:
                spot.at(field).error(f"'{shorten(str(value))}' is not a valid {field}", str(error))
    return amounts


def _is_external(holder: Obj) -> bool:
    return bool(dig(holder, "scaling", "mode") == "External")


def _replicas(scaled: Obj, holder: Obj, spot: Spot) -> int | None:
    """None if External. `scaled` has the field `scaling`, and `holder`, at `spot`, has `replicas`."""
    replicas: int = holder.get("replicas", 1)
    if _is_external(scaled):
        if replicas > 1:
            spot.at("replicas").warn("an External role ignores replicas", "set its autoscaler's minimum")
        return None
    if not 0 <= replicas <= MAX_REPLICAS:
        spot.at("replicas").error(f"{replicas} is past the limit", f"use 0 to {MAX_REPLICAS:,} replicas")
    return replicas


def _check_pools(entry: Obj, spot: Spot) -> None:
    pools = entry["subRoles"]
    if not 1 <= len(pools) <= MAX_POOLS:
        spot.at("subRoles").error(
            f"the role has {len(pools)} subRoles", f"give it 1 to {MAX_POOLS}, or no list"
        )
        return
    if _is_external(entry):
        spot.at("scaling").error("a role with subRoles has no scaling of its own", "move it to its subRoles")
    # The CRD defaults replicas to 1, so a set that was read from a cluster always has that.
    total = sum(pool.get("replicas", 1) for pool in pools)
    if entry["spec"].get("replicas", 1) not in (1, total):
        cause = "a role with subRoles ignores its own replicas"
        spot.at("spec", "replicas").warn(cause, "remove it, and set those of its subRoles")


def with_bounds(role: Role, scalers: list[Document], spot: Spot) -> Role:
    """An External role with the bounds of its autoscalers. `spot` is the set's."""
    limits: list[tuple[object, object, Spot]] = [
        (*bounds(scaler.data), spot.findings.at(scaler).at("spec")) for scaler in scalers
    ]
    if not limits and (text := role.annotations.get(keys.MAX_REPLICAS)) is not None:
        number = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None
        limits = [(1, number, spot.at(*role.path, "metadata", "annotations", keys.MAX_REPLICAS))]
    for fewest, most, where in limits:
        if type(fewest) is int and type(most) is int and 0 <= fewest <= most <= MAX_REPLICAS and most:
            role = role._replace(fewest=fewest, most=max(most, role.most or 0))
        else:
            fix = f"give a maximum from 1 to {MAX_REPLICAS:,}, and no minimum above it"
            where.error("the bounds on replicas are not valid", fix)
    return role
