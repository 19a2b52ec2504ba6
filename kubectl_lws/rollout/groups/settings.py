"""Turns a move back into what each LWS must be set to."""

from typing import NamedTuple

from kubectl_lws.rollout.groups.cohorts import SliceRole
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Runs, Treatment, total


class Setting(NamedTuple):
    replicas: int
    # None for an LWS that only drains, whose partition stays.
    partition: int | None = None
    # The ordinals below the partition whose groups must restart, so that they get the oldest revision.
    recreate: tuple[int, ...] = ()


def settings_for(slice_role: SliceRole, before: RoleState, after: RoleState) -> dict[str, Setting]:
    """By the name of the LWS."""
    settings = {
        member.name: Setting(replicas=total(run for run in after.draining if run.lws == index))
        for index, member in enumerate(slice_role.draining)
    }
    if slice_role.role:
        recreate = _to_recreate(before.current)
        settings[slice_role.name] = Setting(
            replicas=total(after.current),
            partition=partition_of(after.current),
            recreate=recreate[: len(recreate) - len(_to_recreate(after.current))],
        )
    return settings


def partition_of(groups: Runs) -> int:
    """Just above the highest old group."""
    top = total(groups)
    for run in groups:
        if run.revision != NEW:
            break
        top -= run.groups
    return top


def _to_recreate(groups: Runs) -> tuple[int, ...]:
    ordinals: list[int] = []
    start = 0
    for run in reversed(groups):
        if run.treatment is Treatment.RECREATE:
            ordinals += range(start, start + run.groups)
        start += run.groups
    return tuple(ordinals)
