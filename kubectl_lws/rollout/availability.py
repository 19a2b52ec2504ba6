"""The availability rule. A revision's groups serve only while each of its roles has one Ready."""

from collections.abc import Collection

from kubectl_lws.rollout.state import RoleState, State, ready

NEW = ""


def complete_revisions(state: State) -> set[str]:
    complete = {NEW, *state.order}
    for role in state.roles:
        serving = {run.revision for run in role.old if run.ready}
        for revision, size in role.initial.items():
            if size and revision not in serving:
                complete.discard(revision)
        if role.target and not ready(role.new):
            complete.discard(NEW)
    return complete


def usable(role: RoleState, complete: Collection[str]) -> int:
    groups = ready(role.new) if NEW in complete else 0
    for run in role.old:
        if run.ready and run.revision in complete:
            groups += run.groups
    return groups


def required(state: State, complete: Collection[str]) -> list[int]:
    """The floor of each role, or what it has where it is below the floor already."""
    return [
        min(usable(role, complete), (role.baseline if state.order else role.target) - role.unavailable)
        for role in state.roles
    ]


def removable(role: RoleState, counted: Collection[str], slack: int) -> int:
    """How many old groups can go in their order, at a cost of `slack`, with `counted` kept complete."""
    groups = 0
    for index, run in enumerate(role.old):
        if run.ready and run.revision in counted:
            more = any(later.ready and later.revision == run.revision for later in role.old[index + 1 :])
            allowed = min(slack, run.groups - (not more))
            if allowed < run.groups:
                return groups + allowed
            slack -= allowed
        groups += run.groups
    return groups
