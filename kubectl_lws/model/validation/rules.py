"""The rules that a well-typed set must keep.

The rules for an optional feature are imported only for a set that uses it, to keep a plain render fast.
"""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.options import OPTIONS, PARTITION, SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet, Role, containers_of, pod_templates
from kubectl_lws.model.validation import names
from kubectl_lws.model.validation.ignored import check_ignored
from kubectl_lws.objects import Obj, annotations_of, labels_of
from kubectl_lws.text import count, series, shorten, suggest

MAX_ROLES = 10
MAX_SLICES = 100
MAX_REPLICAS = 10_000
_INT32 = 2**31 - 1
_CREDENTIALS = ("authorization", "cookie", "api-key", "apikey", "token", "secret", "password")
# A pod's label names its Workload, `leaderworkerset-<lws>-<ordinal>-<5 digits>`, in at most 63 characters.
_NAME_AND_ORDINAL = 40


def check_set(dset: DisaggregatedSet, spot: Spot, errors: int) -> None:
    """`errors` is the count before this set was read. The last rules run only if the set added none."""
    _check_metadata(dset, spot.at("metadata"))
    _check_shape(dset, spot.at("spec"))
    _check_names(dset, spot)
    _check_zeros(dset, spot)
    for role in dset.parents:
        where = spot.at(*role.path)
        _check_group(role, max(each.most or 0 for each in dset.roles if each.path == role.path), where)
        _check_role_metadata(dset, role, where)
        _check_identity(dset, role, where.at("spec"))
        if "placementPolicy" in role.spec:
            from kubectl_lws.model.validation.placement import check_placement

            check_placement(dset, role, where)
    for role in dset.roles:
        _check_scale(dset, role, spot.at(*role.pool_path))
    if dset.gang_family:
        from kubectl_lws.model.validation.gangs import check_gangs

        check_gangs(dset, spot)
    if dset.has_pin:
        from kubectl_lws.model.validation import pins

        pins.check_canary(dset, spot)
    _check_kueue(dset, spot)
    check_ignored(dset, spot)
    _check_credentials(dset, spot.at("metadata", "annotations", f"{keys.PREFIX}checks"))
    if spot.findings.errors == errors:
        if dset.has_pin:
            pins.check_pins(dset, spot)
        _check_spare(dset, spot.at("metadata", "annotations", f"{keys.PREFIX}spare-gpus"))


def _check_spare(dset: DisaggregatedSet, spot: Spot) -> None:
    if dset.options.spare_gpus is None:
        return
    from kubectl_lws.model.resources import accelerators

    if not any(accelerators(role.spec) for role in dset.roles):
        cause = "spare-gpus has no effect, as no container requests an accelerator (DRA claims do not count)"
        spot.warn(cause, "remove it, and bound the room with max-surge")


def _check_credentials(dset: DisaggregatedSet, spot: Spot) -> None:
    """Only a warning, since a server with no login may still want a dummy such as `Bearer EMPTY`."""
    for check in dset.options.checks:
        for header in check.endpoint.headers:
            if header.lower().endswith(_CREDENTIALS):
                cause = f"the header {header} of the check {check.name} is stored and printed with the set"
                spot.warn(cause, "put it in a Secret, and name that in headersFrom")


def _check_metadata(dset: DisaggregatedSet, spot: Spot) -> None:
    names.check_dns_label(dset.name, spot.at("name"))
    if dset.name[:1].isdigit():
        spot.at("name").error(
            "an LWS name is a DNS-1035 label, so it cannot start with a digit", "start with a letter"
        )
    if dset.namespace:
        names.check_dns_label(dset.namespace, spot.at("namespace"))
    digits = (dset.wave or "0").removeprefix("-").removeprefix("+")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        spot.at("annotations", keys.SYNC_WAVE).error("a sync wave is a whole number", 'write it as in "1"')
    known = [role.parent for role in dset.parents]
    where = spot.at("annotations", f"{keys.PREFIX}lockstep")
    for name in dset.options.lockstep or ():
        if name not in known:
            where.error(
                f"lockstep names the unknown role {shorten(name)}",
                suggest(name, known, f"use {series(known)}"),
            )
    if dset.options.lockstep == ():
        shared = ("partition", "max-unavailable", "max-surge", "steps", "sliding-window")
        if unused := [name for name in shared if getattr(dset.options, name.replace("-", "_"))]:
            cause = f"with lockstep none, no role takes {series(unused)} from the set"
            where.warn(cause, "use each role's rollingUpdateConfiguration")


def _check_shape(dset: DisaggregatedSet, spot: Spot) -> None:
    if not 1 <= len(dset.parents) <= MAX_ROLES:
        spot.at("roles").error(f"the set has {len(dset.parents)} roles", f"give it 1 to {MAX_ROLES}")
    if not 1 <= dset.slices <= MAX_SLICES:
        spot.at("slices").error(f"the set has {dset.slices} slices", f"give it 1 to {MAX_SLICES}")
    if dset.slices > 1 and any(role.replicas is None for role in dset.roles):
        spot.at("slices").error("External scaling excludes more than one slice", "use one slice, or Static")
    if dset.placement and not names.is_key(dset.placement.topology):
        cause = f"{dset.placement.type} needs a topology that is a label key"
        spot.at("placementPolicy", "topology").error(
            cause, "name a node label, such as topology.kubernetes.io/zone"
        )


def _check_names(dset: DisaggregatedSet, spot: Spot) -> None:
    parents = set()
    for role in dset.parents:
        where = spot.at(*role.path, "name")
        names.check_dns_label(role.parent, where)
        if role.parent in parents:
            where.error(f"duplicate role name {shorten(role.parent)}", "give each role a unique name")
        parents.add(role.parent)
    seen: dict[str, Role] = {}
    for role in dset.roles:
        where, other = spot.at(*role.pool_path, "name"), seen.setdefault(role.name, role)
        if role.pool is not None:
            names.check_dns_label(role.pool, where)
        if other is not role and other.path == role.path:
            where.error(
                f"duplicate name {shorten(role.pool or '')}", "give each of the subRoles a unique name"
            )
        elif other.parent != role.parent:
            cause = f"the roles {shorten(other.parent)} and {shorten(role.parent)} both get an LWS for"
            where.error(f"{cause} {shorten(role.name)}", "rename one")
        names.check_length(dset, role, where)


def _check_zeros(dset: DisaggregatedSet, spot: Spot) -> None:
    """Upstream refuses a mix of zero and positive replicas only among the roles that have no pools."""
    if not any(role.replicas for role in dset.roles):
        return
    refused = any(role.replicas and not role.pool for role in dset.roles)
    alive = {role.path for role in dset.roles if role.replicas != 0}
    for role in (role for role in dset.parents if role.path not in alive):
        where = spot.at(*role.path, "subRoles") if role.pool else spot.at(*role.path, "spec", "replicas")
        report = where.error if refused and not role.pool else where.warn
        report(
            "replicas is 0 here but not in every role, so nothing could serve",
            "make them all zero or all positive",
        )


def _check_scale(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    rolling = spot if role.pool else spot.at("spec", *keys.ROLLING)
    surge, unavailable = role.max_surge, role.max_unavailable
    if surge and unavailable and not surge.value and not unavailable.value:
        rolling.error("maxSurge and maxUnavailable are both 0, so no group could be replaced", "raise one")
    if role.replicas is not None:
        return
    if role.pin.value and dset.strategy == SIDE_BY_SIDE:
        spot.at("scaling").error("side-by-side cannot pin an External role", "remove the partition")
    elif role.pin.value and role.pin.percent:
        spot.at("scaling").error(
            "a percent partition needs known replicas, which External lacks", "pin a count"
        )


def _check_group(role: Role, replicas: int, spot: Spot) -> None:
    where = spot.at("spec", "leaderWorkerTemplate")
    if role.size < 1 or role.size * max(replicas, 1) > _INT32:
        where.at("size").error(
            f"size {role.size} is out of range", "use at least 1, and under 2^31 pods in all"
        )
    # Only a warning, as an earlier release accepted it.
    check_containers(role.spec, spot.at("spec"), Spot.warn)
    policy = role.template.get("subGroupPolicy")
    if policy is None:
        if keys.SUBGROUP_EXCLUSIVE_TOPOLOGY in role.annotations:
            annotation = spot.at("metadata", "annotations", keys.SUBGROUP_EXCLUSIVE_TOPOLOGY)
            annotation.error("subgroup-exclusive-topology needs subGroupSize", "add a subGroupPolicy")
        return
    part, excluded = policy["subGroupSize"], policy.get("subGroupPolicyType") == "LeaderExcluded"
    totals = [role.size - 1] if excluded else [role.size, role.size - 1]
    if not 1 <= part <= role.size or all(total % part for total in totals):
        fix = f"use a divisor of {series(map(str, totals), 'or')} that is at most {role.size}"
        where.at("subGroupPolicy", "subGroupSize").error(
            f"subGroupSize {part} does not fit size {role.size}", fix
        )


def check_containers(spec: Obj, spot: Spot, report_image: Callable[[Spot, str, str], None]) -> None:
    for field, template in pod_templates(spec).items():
        pod, where = template.get("spec", {}), spot.at("leaderWorkerTemplate", field, "spec")
        if not pod.get("containers"):
            where.at("containers").error("the template has no containers", "add one")
        for path, container in containers_of(pod):
            if not container.get("image"):
                cause = "the container has no image, and the API server refuses such a pod"
                report_image(where.at(*path), cause, "add one")


def _check_role_metadata(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    places: list[tuple[dict[str, str], dict[str, str], Spot, tuple[str, ...]]]
    places = [(role.labels, role.annotations, spot.at("metadata"), (keys.MAX_REPLICAS,))]
    for field, template in pod_templates(role.spec).items():
        where = spot.at("spec", "leaderWorkerTemplate", field, "metadata")
        places.append((labels_of(template), annotations_of(template), where, ()))
    for labels, annotations, where, allowed in places:
        names.check_metadata(labels, annotations, where)
        for key in annotations:
            if key in keys.EXCLUSIVE_KEYS and dset.placement:
                where.at("annotations", key).error(
                    "exclusive-topology conflicts with placementPolicy", "keep one"
                )
            if key.startswith(keys.PREFIX) and key not in allowed:
                is_option = key.removeprefix(keys.PREFIX) in OPTIONS
                fix = "move it to the set's metadata" if is_option else suggest(key, allowed, "remove it")
                where.at("annotations", key).error(f"unknown annotation {shorten(key)} on a role", fix)
        for key in labels:
            if key.startswith(keys.PREFIX):
                where.at("labels", key).error(f"labels under {keys.PREFIX} are reserved", "remove it")


def _check_identity(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    if not role.hashed:
        return
    if dset.strategy == PARTITION:
        spot.at("groupIdentity").error("LWS forbids partitions with Hash", "use the side-by-side strategy")
    if role.template.get("volumeClaimTemplates"):
        where = spot.at("leaderWorkerTemplate", "volumeClaimTemplates")
        where.error("Hash excludes volumeClaimTemplates", "use an ephemeral volume, or Ordinal")


def is_queued(role: Role) -> bool:
    templates = pod_templates(role.spec).values()
    return any(keys.KUEUE_QUEUE in labels for labels in (role.labels, *map(labels_of, templates)))


def _check_kueue(dset: DisaggregatedSet, spot: Spot) -> None:
    for role in filter(is_queued, dset.parents):
        if role.hashed:
            cause = "Kueue does not admit groups with groupIdentity: Hash, so their pods stay gated"
            spot.at(*role.path, "spec", "groupIdentity").warn(cause, "use Ordinal, or remove the queue")
    for role in filter(is_queued, dset.roles):
        name, limit = (
            names.longest_name(dset, role),
            _NAME_AND_ORDINAL - len(str(max(role.ordinals() - 1, 0))),
        )
        if len(name) > limit:
            cause = f"the LWS name has {len(name)} characters, and past {limit} older Kueue leaves pods gated"
            fix = f"cut {count(len(name) - limit, 'character')} from a name, or upgrade Kueue"
            spot.at(*role.pool_path, "name").warn(cause, fix)
