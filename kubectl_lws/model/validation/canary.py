"""The rules for `spec.rolloutStrategy.canary`, which is a pin with upstream's counts."""

from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.validation.pins import pin_spot
from kubectl_lws.objects import dig
from kubectl_lws.text import series

_PERCENT = ("spec", "rolloutStrategy", "canary", "percent")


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
