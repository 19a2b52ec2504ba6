"""The availability rule: each role keeps its floor of usable groups, or if below it, falls no further.

A group is usable while it is Ready and its revision is complete, that is, has a Ready group of every role.
By that alone, a three-second blip of the last old decode group would make every old prefill group free to
remove. So a move must also keep the floor in two more views, which assume that the trouble passes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.runs import NEW, Run, total
from kubectl_lws.rollout.groups.state import CohortState


class View(NamedTuple):
    """One way to count usable groups."""

    revisions: frozenset[str]
    # Whether protected unready groups count as Ready.
    assume_recovery: bool = False

    def counts(self, run: Run) -> bool:
        return (run.ready or (self.assume_recovery and run.protected)) and run.revision in self.revisions

    def usable(self, role: RoleState) -> int:
        return total(filter(self.counts, role.runs))


def serving(state: CohortState, *, assume_recovery: bool = False) -> View:
    """The view of the complete revisions. One pool that is down does not stop the others of its role."""
    complete = {NEW, *state.order}
    by_parent: dict[str, set[str]] = {}
    for role in state.roles:
        revisions = [run.revision for run in role.runs if run.ready or (assume_recovery and run.protected)]
        by_parent.setdefault(role.parent, set()).update(revisions)
    for role in state.roles:
        up = by_parent[role.parent]
        complete.difference_update([r.name for r in role.revisions if r.size and r.name not in up])
        if role.target and NEW not in up:
            complete.discard(NEW)
    return View(revisions=frozenset(complete), assume_recovery=assume_recovery)


def out_of_service(state: CohortState) -> frozenset[str]:
    """The old revisions that lack a role, and are not expected back."""
    return frozenset(state.order) - serving(state).revisions - state.protected


def _views(state: CohortState) -> list[View]:
    now = serving(state)
    views = [now]
    if down := state.protected.intersection(state.order) - now.revisions:
        views.append(View(revisions=now.revisions | down))
    if any(run.protected for role in state.roles for run in role.runs):
        views.append(
            View(revisions=serving(state, assume_recovery=True).revisions | down, assume_recovery=True)
        )
    return views


def floor(state: CohortState, role: RoleState) -> int:
    return (role.baseline if state.order and not role.grown else role.target) - role.unavailable


def removal_limits(state: CohortState) -> Iterator[list[int]]:
    """How many leaving groups each role can afford to lose.

    A revision that stops serving costs all of its groups at once, after which they are all free. So there is
    one answer for keeping every revision complete, and one for each that can be given up.
    """
    views = _views(state)
    floors = {view: [min(view.usable(role), floor(state, role)) for role in state.roles] for view in views}
    counted = [name for name in state.order if name in views[-1].revisions]
    choices = [[], *([name] for name in counted)]
    if len(counted) > 1:
        choices.append(counted)
    for given_up in choices:
        limits = [total(role.leaving) for role in state.roles]
        for view in views:
            rest = view._replace(revisions=view.revisions.difference(given_up))
            spare = [rest.usable(role) - least for role, least in zip(state.roles, floors[view], strict=True)]
            if min(spare) < 0:
                break
            affordable = (_removable(role, rest, n) for role, n in zip(state.roles, spare, strict=True))
            limits = list(map(min, limits, affordable))
        else:
            yield _following_successors(state, views, _following_new_roles(state, views[0], limits))


def _removable(role: RoleState, view: View, spare: int) -> int:
    """How many leaving groups can go in their order, at a cost of `spare`, with every revision complete."""
    left: dict[str, int] = {}
    for run in filter(view.counts, role.runs):
        left[run.revision] = left.get(run.revision, 0) + run.groups
    groups = 0
    for run in role.leaving:
        if view.counts(run):
            allowed = min(spare, left[run.revision] - 1)
            if allowed < run.groups:
                return groups + allowed
            spare -= run.groups
            left[run.revision] -= run.groups
        groups += run.groups
    return groups


def _following_new_roles(state: CohortState, now: View, limits: list[int]) -> list[int]:
    """When every role was renamed, no floor protects the old ones, so they go as the new ones get Ready."""
    if any(role.baseline for role in state.roles):
        return limits
    for successor in (role for role in state.roles if role.target):
        started = now.usable(successor)
        limits = [
            max(0, min(limit, role.size * started // successor.target - (role.size - role.old)))
            for role, limit in zip(state.roles, limits, strict=True)
        ]
    return limits


def _following_successors(state: CohortState, views: list[View], limits: list[int]) -> list[int]:
    """A role that is split into pools, or the reverse, has no floor of its own. So it goes as they get Ready,
    and ahead of them only by their maxUnavailable."""
    limits = list(limits)
    for index, role in enumerate(state.roles):
        if role.successors and views[-1].usable(role):
            successors = [other for other in state.roles if other.name in role.successors]
            covered = sum(map(views[0].usable, successors)) + max(other.unavailable for other in successors)
            shared = sum(other.size for other in state.roles if other.successors == role.successors)
            gone = role.size * covered // min(shared or 1, sum(other.target for other in successors))
            limits[index] = max(0, min(limits[index], gone - (role.size - role.old)))
    return limits


def keeps_floors(before: CohortState, after: CohortState) -> bool:
    """For a move that takes new groups away."""
    for view in _views(before):
        broken = {NEW} - serving(after).revisions
        rest = view._replace(revisions=view.revisions - broken)
        for was, role in zip(before.roles, after.roles, strict=True):
            if rest.usable(role) < min(view.usable(was), floor(before, was)):
                return False
    return True
