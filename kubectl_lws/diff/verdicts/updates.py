"""The updates of a set's LWS that Kueue would refuse, or whose effect is unknown."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.report import Change
from kubectl_lws.errors import Fault
from kubectl_lws.model.revision.updates import (
    same_revision,
    unknown_changes,
    update_refusals,
    update_warnings,
)
from kubectl_lws.objects import name_of
from kubectl_lws.rollout.groups.fleet import Fleet, Member


class Updates(NamedTuple):
    refusals: list[Fault]
    warnings: list[str]
    # The unknown fields that change without a new revision, and the LWS in which they do.
    unknown: list[str]
    at_risk: list[Member]


def updates_of(changes: list[Change], fleet: Fleet) -> Updates:
    members = {member.name: member for member in fleet.members}
    refusals, warnings, unknown, at_risk = [], [], [], []
    for change in changes:
        member = members.get(name_of(change.obj))
        if not (change.old and change.new and member and change.obj["kind"] == keys.LWS_KIND):
            continue
        refusals += update_refusals(change.old, change.new, running=any(run.ready for run in member.groups))
        warnings += update_warnings(change.old, change.new) if member.groups else []
        fields = unknown_changes(change.old, change.new) if same_revision(change.old, change.new) else []
        if fields and member.groups:
            unknown += fields
            at_risk.append(member)
    return Updates(
        refusals=list(dict.fromkeys(refusals)),
        warnings=list(dict.fromkeys(warnings)),
        unknown=list(dict.fromkeys(unknown)),
        at_risk=at_risk,
    )
