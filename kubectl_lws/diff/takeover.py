"""Judges the change from the files of a running fleet to the set that was imported from it."""

from collections.abc import Mapping

from kubectl_lws.diff.fields import field_changes
from kubectl_lws.diff.report import Change, SetReport, object_changes
from kubectl_lws.diff.verdicts.plain_lws import judge_lws
from kubectl_lws.errors import Fault
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.revision.fields import restarting_values
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, path_text
from kubectl_lws.text import series

IMPORT_AGAIN = "run `kubectl lws import` again, and make changes of your own after the takeover"


def is_edited(dset: DisaggregatedSet) -> bool:
    return not all(map(dset.is_as_imported, dset.roles))


def edited_fault(dset: DisaggregatedSet, ran: DisaggregatedSet | None, lws: Mapping[str, Obj]) -> Fault:
    """For a set that `is_edited`. What runs is the upstream set `ran`, or else the plain `lws`, by name."""
    if ran:
        old = {role.name: restarting_values(role.spec, role.annotations) for role in ran.roles}
    else:
        names = dset.imported.names if dset.imported else {}
        old = {
            role: restarting_values(dig(lws[name], "spec") or {}, annotations_of(lws[name]))
            for role, name in names.items()
            if name in lws
        }
    new = {role.name: restarting_values(role.spec, role.annotations) for role in dset.roles}
    changed = [
        f"{path_text(path[2:] or path[1:]).replace('[name=', '[')} of {path[0]}"
        if path[1:]
        else f"the role {path[0]}"
        for path, _, _ in field_changes(old, new)
    ]
    cause = "the set has changed since `kubectl lws import` printed it"
    fix = "apply it as it was printed, and change it afterwards"
    if changed:
        return Fault(f"{cause}, and differs from the fleet in {series(changed, most=3)}", fix)
    return Fault(
        f"{cause}, though its pods are those of the fleet",
        f"a kustomize overlay needs its own `kubectl lws import -k OVERLAY --patch`. Otherwise {fix}",
    )


def takeover_words(dset: DisaggregatedSet) -> str:
    names = series((dset.lws_name(0, role) for role in dset.roles), most=3)
    return (
        f"no pod is touched; takes over the LWS {names if dset.was_plain else 'of the upstream controller'}"
    )


def set_differences(ran: DisaggregatedSet, imported: DisaggregatedSet) -> list[str]:
    """The differences that would start, stop or restart a pod, in words."""

    def shape(dset: DisaggregatedSet) -> Obj:
        parts: Obj = {"slices": dset.slices, "placementPolicy": dset.placement}
        for role in dset.roles:
            parts[f"the replicas of {role.name}"] = role.replicas
            parts[f"the pods of {role.name}"] = restarting_values(role.spec, role.annotations)
        return parts

    before, after = shape(ran), shape(imported)
    if before.keys() != after.keys():
        return ["the roles"]
    return [part for part in after if before[part] != after[part]]


def is_takeover(old: DisaggregatedSet | None, new: DisaggregatedSet) -> bool:
    """`old` is None for plain LWS."""
    return new.imported is not None and (old is None or not (old.imported or new.was_plain))


def judge_takeover(
    old: DisaggregatedSet | None, before: list[Obj], new: DisaggregatedSet, after: list[Obj]
) -> SetReport:
    """`before` and `after` are the rendered objects."""
    if old:
        # The controller made the old LWS, so our render of them says nothing.
        before = [document.data for _, document in old.autoscalers]
    # An object without an old version is not reported as new, since its file may just be unchanged.
    changes = [change for change in object_changes(before, after, new.namespace) if change.old]
    if fault := takeover_fault(old, new, changes):
        return SetReport(new.name, new.namespace, changes, "forbidden", f"{fault.cause}; {fault.fix}")
    return SetReport(new.name, new.namespace, changes, "config", takeover_words(new))


def takeover_fault(
    old: DisaggregatedSet | None, new: DisaggregatedSet, changes: list[Change]
) -> Fault | None:
    """Why `apply` would refuse `new`, if the old version is what runs."""
    if is_edited(new):
        return edited_fault(new, old, {name_of(c.old): c.old for c in changes if c.old and is_lws(c.old)})
    if old:
        differences = set_differences(old, new)
    else:
        moved = (c for c in changes if c.old and judge_lws(c, "").impact not in ("none", "config"))
        differences = [name_of(change.obj) for change in moved]
        if new.slices > 1:
            differences.append("slices")
    cause = f"the old version and the imported set differ in {series(differences)}"
    return Fault(cause=cause, fix=IMPORT_AGAIN) if differences else None
