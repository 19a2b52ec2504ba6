"""What a change of sizes means beyond its counts: groups that move between pools, and roles that go."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.report import Change
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import labels_of
from kubectl_lws.text import count, series


class Reshaping(NamedTuple):
    # By role, the groups that one of its pools loses and another gains. Upstream would only relabel them.
    moved: Counter[str]
    warnings: list[str]


def reshaping(
    new: DisaggregatedSet, changes: list[Change], sizes: Mapping[str, int], wanted: Mapping[str, int]
) -> Reshaping:
    """`sizes` and `wanted` have the groups of each role or pool, before and after."""
    labels = (labels_of(change.obj) for change in changes if change.obj["kind"] == keys.LWS_KIND)
    parents = {keys.role_of(each): each[keys.ROLE] for each in labels if keys.ROLE in each}
    parents |= {role.name: role.parent for role in new.roles}
    lost, gained, at_once = Counter[str](), Counter[str](), set()
    for pool, role in ((name, parent) for name, parent in parents.items() if name != parent):
        growth = wanted.get(pool, 0) - sizes.get(pool, 0)
        (gained if growth > 0 else lost)[role] += abs(growth)
        # A pool that is removed goes last, but one that shrinks does not wait.
        if growth < 0 and pool in wanted:
            at_once.add(role)
    moved = lost & gained
    warnings = [
        f"{role} is short of up to {count(groups, 'group')} until the new ones are Ready. "
        "To keep its capacity, grow one pool first, and shrink the other in a later change"
        for role, groups in moved.items()
        if role in at_once
    ]
    before = {parents.get(name, name) for name, size in sizes.items() if size}
    after = {role.parent for role in new.roles}
    # Where another role comes, it takes over.
    if after < before:
        warnings.append(
            f"the set loses {series(sorted(before - after))}. "
            f"That is downtime unless {series(sorted(after))} can serve alone"
        )
    return Reshaping(moved=moved, warnings=warnings)
