"""A set's LWS as the planner's callers know them: observed in a cluster, or assumed from a render."""

from collections.abc import Mapping
from typing import NamedTuple

from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.groups.demand import Demand, demand_of
from kubectl_lws.rollout.groups.runs import Run, Runs, merged, total

# Stands for whichever revision came before the input that we have.
EARLIER = "earlier"


class Member(NamedTuple):
    """One LWS. `groups` has an entry for each of its replicas, the first to be removed at the front."""

    name: str
    slice: int
    role: str
    revision: str
    spec: Obj
    groups: Runs
    # The `initial-replicas` annotation, which an LWS has only during a rollout.
    initial: int | None = None
    created: str = ""
    # The revision on which a group below the partition is created, if that is known.
    held: str | None = None
    # Whether a waiver has given its role one group beyond the surge.
    extra: bool = False
    # What a group of each revision takes.
    demands: Mapping[str, Demand] = {}
    # Its revisions that have served, and have not been down for long.
    protected: frozenset[str] = frozenset()


class Fleet(NamedTuple):
    members: list[Member]
    # The intended size of each role, for the revisions last applied, oldest first.
    sizes: dict[str, dict[str, int]]
    # The targets of External roles.
    targets: dict[str, int]
    # The roles that have got more groups for their load since the rollout began.
    grown: frozenset[str] = frozenset()
    # The revisions that have a Ready group of every role in some slice.
    complete: frozenset[str] = frozenset()
    # The last revision that completed, if that is known.
    stable: str = ""


NO_FLEET = Fleet(members=[], sizes={}, targets={})


def assumed_fleet(old: DisaggregatedSet, new: DisaggregatedSet, *, outdated: bool = False) -> Fleet:
    """The fleet once `old` has rolled out, all Ready. `outdated` puts all of it on an earlier revision.

    An External role is assumed to be at its autoscaler's minimum, or at the size at which that is paused.
    """
    members = []
    demands = {role.name: demand_of(role.spec, role.labels) for role in old.roles}
    for index in range(old.slices):
        for role in old.roles:
            size = max(role.fewest, 1) if role.replicas is None else role.replicas
            size = old.paused_sizes.get(role.name, size)
            kept = size if outdated else old.pinned(index, role, size)
            own = Run(revision=role.revision, ready=True, groups=size - kept)
            earlier = Run(revision=EARLIER, ready=True, groups=kept)
            member = Member(
                name=old.lws_name(index, role),
                slice=index,
                role=role.name,
                revision=role.revision,
                spec=role.spec,
                groups=merged([own] if old.strategy == SIDE_BY_SIDE else [own, earlier]),
                initial=size if kept else None,
                created="1",
                held=EARLIER if kept else role.revision,
                demands=dict.fromkeys((role.revision, EARLIER), demands[role.name]),
            )
            members.append(member)
            if kept and old.strategy == SIDE_BY_SIDE:
                name = f"{member.name}-old"
                members.append(member._replace(name=name, revision=EARLIER, groups=(earlier,), created="0"))
    before = {member.role: member.initial or total(member.groups) for member in members}
    targets = {role.name: before[role.name] for role in new.roles if before.get(role.name)}
    for role in (role for role in new.roles if role.name in old.paused_sizes):
        targets[role.name] = max(before[role.name], role.fewest, 1)
    return Fleet(members=members, sizes={}, targets=targets | new.paused_sizes)
