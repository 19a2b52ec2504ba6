"""What a change of an autoscaler's bounds does, and what is assumed of an External role's size."""

from collections.abc import Mapping
from typing import NamedTuple

from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import dig
from kubectl_lws.text import count, series


class BoundEffects(NamedTuple):
    """The effects of new bounds, in words."""

    # Changes that can add or remove groups at once, and changes that only give the autoscaler more room.
    resizing: list[str]
    harmless: list[str]


def bound_changes(
    old: DisaggregatedSet | None, new: DisaggregatedSet, sizes: Mapping[str, int] | None
) -> BoundEffects:
    """`sizes` has the live number of groups of each role, and is None offline."""
    bounds = BoundEffects(resizing=[], harmless=[])
    # After a plain kubectl apply the old set is unknown, and only the live sizes can be compared.
    before = {role.name: role for role in (old or new).roles if old or role.name in (sizes or ())}
    for role in (role for role in new.roles if role.replicas is None and role.name in before):
        was, name = before[role.name], role.name
        had, has = bool(old and _autoscaled(old, was)), _autoscaled(new, role)
        if had and not has:
            bounds.harmless.append(f"{name} loses its autoscaler, and stays at the size that it has")
        if name in new.paused_sizes:
            # The caller counts the groups that this adds or removes, and the bounds no longer apply.
            if not old or old.paused_sizes.get(name) != new.paused_sizes[name]:
                bounds.harmless.append(f"KEDA holds {name} at {count(new.paused_sizes[name], 'group')}")
            continue
        if _idles(new, name) and not (old and _idles(old, name)):
            bounds.harmless.append(f"{name} may now idle at 0 groups, at which the set serves nothing")
        if not has or role.most is None or (had and (was.fewest, was.most) == (role.fewest, role.most)):
            continue
        low, high = was.fewest, was.most
        if sizes is not None:
            low = high = sizes.get(name, 0)
        earlier = f", from {was.most}" if had else ""
        if high is None or role.most < high:
            lost = "groups" if high is None else count(high - role.most, "group")
            verb = "removes" if low == high else "may remove" if high is None else "may remove up to"
            bounds.resizing.append(f"{verb} {lost} of {name}: its maximum becomes {role.most}{earlier}")
        elif had and role.most != was.most:
            bounds.harmless.append(f"the maximum of {name} becomes {role.most}{earlier}")
        earlier = f", from {was.fewest}" if had else ""
        if role.fewest > low:
            verb = "adds" if low == high else "may add up to"
            added = count(role.fewest - low, "group")
            bounds.resizing.append(f"{verb} {added} of {name}: its minimum becomes {role.fewest}{earlier}")
        elif role.fewest < was.fewest:
            idle = ", at which the set serves nothing" if role.fewest == 0 else ""
            bounds.harmless.append(f"{name} may now shrink to {count(role.fewest, 'group')}{idle}")
    return bounds


def assumptions(old: DisaggregatedSet | None, new: DisaggregatedSet) -> list[str]:
    """Says which size is assumed for each External role, since offline its real size is unknown."""
    sizes = {
        role.name: _assumed_size(dset, role) if role.replicas is None else ""
        for dset in (new, old)
        if dset
        for role in dset.roles
        if role.replicas != 0 and role.name not in (old or new).paused_sizes
    }
    assumed = list(filter(None, sizes.values()))
    return [f"the counts assume {series(assumed)}"] if assumed else []


def _assumed_size(dset: DisaggregatedSet, role: Role) -> str:
    if _autoscaled(dset, role) and role.fewest:
        return f"{role.name} at its autoscaler's minimum of {role.fewest}"
    why = "its autoscaler's minimum is 0" if _autoscaled(dset, role) else "the input lacks its autoscaler"
    return f"{role.name} at 1 group ({why})"


def _idles(dset: DisaggregatedSet, name: str) -> bool:
    scalers = (document.data for role, document in dset.autoscalers if role == name)
    return any(dig(scaler, "spec", "idleReplicaCount") == 0 for scaler in scalers)


def _autoscaled(dset: DisaggregatedSet, role: Role) -> bool:
    return any(name == role.name for name, _ in dset.autoscalers)
