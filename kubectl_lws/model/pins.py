"""Which canary pins a lockstep rollout can stop at."""

from collections.abc import Sequence

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.model.values import Amount
from kubectl_lws.text import series

# Each role's name, replicas, and groups kept on the old revision.
Split = list[tuple[str, int, int]]


def unreachable(dset: DisaggregatedSet, sizes: dict[str, int] | None = None) -> tuple[str, str] | None:
    """The cause and the fix, if the rules forbid the set's pin. `sizes` gives External roles' replicas."""
    known = [(r, (sizes or {}).get(r.name, r.replicas) or 0) for r in dset.roles if r.lockstep]
    roles = [(role, size) for role, size in known if size]
    skew = dset.options.max_skew.value if dset.options.max_skew else 0
    cause = _obstacle([(role.name, size, role.pinned(size)) for role, size in roles], skew)
    if cause is None:
        return None
    pins = {role.pin for role, _ in roles}
    pin = max(pins, key=lambda amount: amount.up(100))
    shown = f"partition {pin}" if len(pins) == 1 else "the roles' own partitions"
    return f"{shown} cannot be reached: {cause}", _nearest(roles, pin, skew)


def _obstacle(split: Split, skew: int) -> str | None:
    if not any(kept for _, _, kept in split) or all(kept == size for _, size, kept in split):
        return None
    if lacking := [name for name, size, kept in split if kept == size]:
        return f"it leaves the new revision without {series(lacking)}"
    if lacking := [name for name, _, kept in split if not kept]:
        return f"it leaves the old revision without {series(lacking)}"
    smallest = min(size for _, size, _ in split)
    for name, size, kept in split:
        for other, other_size, other_kept in split:
            gap, scale = other_kept * size - kept * other_size, size * other_size
            if gap * smallest > scale and gap * 100 > skew * scale:
                return f"it puts {name} further ahead of {other} than lockstep allows"
    return None


def _nearest(roles: Sequence[tuple[Role, int]], pin: Amount, skew: int) -> str:
    def split(value: int) -> Split:
        return [(role.name, size, min(size, pin._replace(value=value).up(size))) for role, size in roles]

    top = 100 if pin.percent else max(size for _, size in roles)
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
        index = next((index for index, role in enumerate(dset.roles) if role.pin.value), 0)
        return spot.at("spec", "roles", index, "spec", *keys.ROLLING, "partition")
    return spot.at("metadata", "annotations", f"{keys.PREFIX}partition")


def check_pins(dset: DisaggregatedSet, spot: Spot) -> None:
    if not any(role.pin.value for role in dset.roles):
        return
    if fault := unreachable(dset):
        pin_spot(dset, spot).warn(*fault)
    elif whole := [r.name for r in dset.roles if r.replicas == 1 and r.pin.percent and 0 < r.pin.value < 100]:
        cause = f"one group cannot be split, so the pin keeps all of {series(whole)} on the old revision"
        pin_spot(dset, spot).warn(cause, "add replicas for a canary, or pin 0 or 100%")
