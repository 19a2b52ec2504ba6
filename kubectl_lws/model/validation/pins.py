"""The rules for the two ways to stop a rollout part way: a partition pin, and `canary.percent`."""

from kubectl_lws import keys
from kubectl_lws.errors import Fault
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import dig
from kubectl_lws.text import series

_PERCENT = ("spec", "rolloutStrategy", "canary", "percent")


class _PinnedRole(NamedTuple):
    role: Role
    size: int
    # The groups that stay on the old revision.
    kept: int


def unreachable(dset: DisaggregatedSet, sizes: dict[str, int] | None = None) -> Fault | None:
    """Why the rules forbid the set's pin, if they do. `sizes` gives External roles' replicas."""
    splits = [
        _PinnedRole(role=role, size=size, kept=role.pinned(size))
        for role in dset.roles
        if role.lockstep and (size := (sizes or {}).get(role.name, role.replicas))
    ]
    skew = dset.options.max_skew.value if dset.options.max_skew else 0
    cause = _obstacle(splits, skew)
    if cause is None:
        return None
    pins = {split.role.pin for split in splits}
    pin = max(pins, key=lambda amount: amount.up(100))
    shown = f"partition {pin}" if len(pins) == 1 else "the roles' own partitions"
    return Fault(cause=f"{shown} cannot be reached: {cause}", fix=_nearest(splits, pin, skew))


def _obstacle(splits: list[_PinnedRole], skew: int) -> str | None:
    if not any(split.kept for split in splits) or all(split.kept == split.size for split in splits):
        return None
    if lacking := [split.role.name for split in splits if split.kept == split.size]:
        return f"it leaves the new revision without {series(lacking)}"
    if lacking := [split.role.name for split in splits if not split.kept]:
        return f"it leaves the old revision without {series(lacking)}"
    smallest = min(split.size for split in splits)
    for one in splits:
        for other in splits:
            gap, scale = other.kept * one.size - one.kept * other.size, one.size * other.size
            if gap * smallest > scale and gap * 100 > skew * scale:
                return f"it puts {one.role.name} further ahead of {other.role.name} than lockstep allows"
    return None


def _nearest(splits: list[_PinnedRole], pin: Amount, skew: int) -> str:
    def split(value: int) -> list[_PinnedRole]:
        return [
            each._replace(kept=min(each.size, pin._replace(value=value).up(each.size))) for each in splits
        ]

    top = 100 if pin.percent else max(each.size for each in splits)
    start = min(pin.value, top)
    below = next(value for value in range(start, -1, -1) if not _obstacle(split(value), skew))
    above = next(value for value in range(start, top + 1) if not _obstacle(split(value), skew))
    # 76% of 4 groups is all of them, which 100% says better.
    above = max(value for value in range(above, top + 1) if split(value) == split(above))
    nearest, other = sorted((below, above), key=lambda value: abs(value - start))
    also = f", and {pin._replace(value=other)} works too" if other != nearest else ""
    return f"the nearest pin that works is {pin._replace(value=nearest)}{also}"


def pin_spot(dset: DisaggregatedSet, spot: Spot) -> Spot:
    if dset.options.partition is None:
        role = next((role for role in dset.roles if role.pin.value), dset.roles[0])
        return spot.at(*role.path, "spec", *keys.ROLLING, "partition")
    return spot.at("metadata", "annotations", f"{keys.PREFIX}partition")


def check_pins(dset: DisaggregatedSet, spot: Spot) -> None:
    if not any(role.pin.value for role in dset.roles):
        return
    if fault := unreachable(dset):
        pin_spot(dset, spot).warn(fault.cause, fault.fix)
    elif whole := [r.name for r in dset.roles if r.replicas == 1 and r.pin.percent and 0 < r.pin.value < 100]:
        cause = f"one group cannot be split, so the pin keeps all of {series(whole)} on the old revision"
        pin_spot(dset, spot).warn(cause, "add replicas for a canary, or pin 0 or 100%")


def check_canary(dset: DisaggregatedSet, spot: Spot) -> None:
    if dig(dset.document.data, *_PERCENT) is None:
        return
    if any(role.pin.value for role in dset.roles) or (dset.canary and dset.options.partition is not None):
        pin_spot(dset, spot).error("a partition and canary.percent both say where to stop", "keep one")
    if (canary := dset.canary) is None:
        return
    where = spot.at(*_PERCENT)
    if alone := [role.parent for role in dset.parents if not role.lockstep]:
        cause = f"the canary does not hold {series(alone)}, outside lockstep"
        where.warn(cause, "put every role in lockstep")
    if external := [role.name for role in dset.roles if role.lockstep and role.replicas is None]:
        _check_external(dset, series(external), where)
    if not canary.percent:
        return
    if canary.by_slices and dset.slices == 1:
        cause = "one slice cannot be split, so the canary keeps all of it on the old revision"
        where.warn(cause, "add a slice, or use dimension Groups")
    elif not canary.by_slices and (single := dset.single_groups):
        cause = f"the one group of {series(single)} cannot be split, so the canary updates no group at all"
        where.warn(cause, "add replicas, or use dimension Slices with several slices")


def _check_external(dset: DisaggregatedSet, roles: str, spot: Spot) -> None:
    if dset.strategy == SIDE_BY_SIDE:
        cause = f"side-by-side cannot hold a canary of {roles}: an autoscaler cannot scale two LWS"
        spot.error(cause, "make it Static for the canary, or use the partition strategy")
    else:
        cause = (
            f"{roles} is External, so it is split at its live size, and until the next apply "
            "a group of it that is added or restarts has the old revision"
        )
        spot.warn(cause, "make it Static for a canary that keeps its share")
