"""A set's LWS as the planner's callers know them: observed in a cluster, or assumed from a render."""

from collections.abc import Iterable
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of
from kubectl_lws.rollout.state import Run, Runs, merged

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


class Fleet(NamedTuple):
    members: list[Member]
    # The intended size of each role, for the revisions last applied, oldest first.
    sizes: dict[str, dict[str, int]]
    # The targets of External roles.
    targets: dict[str, int]


def member_of(lws: Obj, groups: Iterable[Run]) -> Member:
    labels = labels_of(lws)
    index = labels.get(keys.SLICE, "0")
    return Member(
        name=name_of(lws),
        slice=int(index) if index.isdecimal() else 0,
        role=labels.get(keys.ROLE, ""),
        revision=labels.get(keys.REVISION, ""),
        spec=lws["spec"],
        groups=merged(groups),
    )


def assumed_fleet(old: DisaggregatedSet, new: DisaggregatedSet, *, outdated: bool = False) -> Fleet:
    """The fleet once `old` has rolled out, all Ready. `outdated` puts all of it on an earlier revision.

    An External role is assumed to be at its autoscaler's minimum.
    """
    members = []
    for index in range(old.slices):
        for role in old.roles:
            size = max(role.fewest, 1) if role.replicas is None else role.replicas
            kept = size if outdated else role.pinned(size)
            name, own = old.lws_name(index, role), Run(role.revision, True, size - kept)
            earlier = Run(EARLIER, True, kept)
            member = Member(name, index, role.name, role.revision, role.spec, (), size if kept else None, "1")
            if old.strategy != SIDE_BY_SIDE:
                members.append(member._replace(groups=merged((own, earlier))))
                continue
            members.append(member._replace(groups=merged((own,))))
            if kept:
                members.append(
                    member._replace(name=f"{name}-old", revision=EARLIER, groups=(earlier,), created="0")
                )
    before = {member.role: member.initial or sum(run.groups for run in member.groups) for member in members}
    return Fleet(members, {}, {role.name: before[role.name] for role in new.roles if before.get(role.name)})
