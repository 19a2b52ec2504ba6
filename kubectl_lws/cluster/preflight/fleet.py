"""The live fleet for checks and forecasts. Changes by admission are hidden, and manual edits are not."""

from kubectl_lws import keys
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.preflight.dry_runs import Review
from kubectl_lws.model.revision.fields import immutable_changes, restarts_outside_revision
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, labels_of, put, without
from kubectl_lws.rollout.groups.fleet import Fleet, Member


def reviewed_fleet(dset: DisaggregatedSet, snapshot: Snapshot, review: Review) -> Fleet:
    fleet, specs = fleet_of(dset, snapshot, snapshot.record()), {role.name: role.spec for role in dset.roles}
    members = [
        _reviewed(member, snapshot.lws[member.name].obj, review.expected[member.name], specs[member.role])
        if member.name in review.expected
        else member
        for member in fleet.members
    ]
    return fleet._replace(members=members)


def _reviewed(member: Member, live: Obj, wanted: Obj, written: Obj) -> Member:
    """Hides the differences from `written`, the role's spec, that admission made and a check would refuse."""
    spec, real = member.spec, _refused_paths(member.spec, wanted["spec"])
    for path in _refused_paths(spec, written) - real:
        value = dig(written, *path)
        spec = put(spec, path, value) if value is not None else _without(spec, path)
    groups = member.groups
    # A template that was edited by hand is put back, which replaces the groups of that LWS.
    if member.revision == labels_of(wanted)[keys.REVISION] and drift.template_differs(live, wanted):
        groups = tuple(run._replace(revision=f"{run.revision}*") for run in groups)
    return member._replace(spec=spec, groups=groups)


def _refused_paths(old: Obj, new: Obj) -> set[tuple[str, ...]]:
    return {*immutable_changes(old, new), *((name,) for name in restarts_outside_revision(old, new))}


def _without(obj: Obj, path: tuple[str, ...]) -> Obj:
    return {**obj, path[0]: _without(obj[path[0]], path[1:])} if path[1:] else without(obj, path[0])
