"""Turns `placementPolicy` into the same affinity that the upstream controller writes."""

from kubectl_lws import keys
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, put


def place(template: Obj, dset: DisaggregatedSet, slice_index: int) -> Obj:
    if dset.placement is None:
        return template
    this_set, any_slice = _match(keys.NAME, "In", dset.name), _match(keys.SLICE, "Exists")
    other_slice = _match(keys.SLICE, "NotIn", str(slice_index))
    together = [[this_set, _match(keys.SLICE, "In", str(slice_index))]]
    apart = [[this_set, any_slice, other_slice] if slice_index == 0 else [this_set, other_slice]]
    if dset.placement.type == "ExclusiveTopology":
        apart.append([_match(keys.NAME, "Exists"), _match(keys.NAME, "NotIn", dset.name), any_slice])
    for kind, selectors in (("podAffinity", together), ("podAntiAffinity", apart)):
        path = ("spec", "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution")
        terms = [
            {"labelSelector": {"matchExpressions": s}, "topologyKey": dset.placement.topology}
            for s in selectors
        ]
        template = put(template, path, [*(dig(template, *path) or ()), *terms])
    return template


def _match(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}
