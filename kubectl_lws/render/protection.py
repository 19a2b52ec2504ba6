"""The annotations by which a set asks Argo CD and Helm not to delete it. What it renders inherits them."""

from kubectl_lws import keys
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, labels_of

NO_PRUNE = "Prune=false"
# Neither Helm nor Flux deletes an object with these annotations.
KEEP = {keys.RESOURCE_POLICY: "keep", keys.FLUX_PRUNE: "disabled"}
_PROTECTIONS = (NO_PRUNE, "Prune=confirm", "Delete=false", "Delete=confirm")


def listed(obj: Obj, annotation: str) -> list[str]:
    """The entries of an annotation that holds a list with commas."""
    return [
        word for entry in str(annotations_of(obj).get(annotation) or "").split(",") if (word := entry.strip())
    ]


def with_sync_options(obj: Obj, *options: str) -> Obj:
    """Each option replaces any that the object has under the same name."""
    if not options:
        return obj
    names = {option.partition("=")[0] for option in options}
    others = [option for option in listed(obj, keys.SYNC_OPTIONS) if option.partition("=")[0] not in names]
    return annotate(obj, {keys.SYNC_OPTIONS: ",".join([*others, *options])})


def is_kept(obj: Obj) -> bool:
    return "keep" in listed(obj, keys.RESOURCE_POLICY)


def is_never_pruned(obj: Obj) -> bool:
    """Flux heeds a label as well as an annotation."""
    return is_kept(obj) or {**labels_of(obj), **annotations_of(obj)}.get(keys.FLUX_PRUNE) == "disabled"


def protections(obj: Obj) -> list[str]:
    return [option for option in listed(obj, keys.SYNC_OPTIONS) if option in _PROTECTIONS]


def protect(obj: Obj, dset: DisaggregatedSet) -> Obj:
    """`obj` with the set's protections. Where it has one of its own under the same name, that stays."""
    source = dset.document.data
    own = {option.partition("=")[0] for option in protections(obj)}
    # Helm also keeps such an object when an upgrade drops it, but Argo CD only when the app is deleted.
    wanted = [NO_PRUNE, *protections(source)] if is_kept(source) else protections(source)
    inherited = {option.partition("=")[0]: option for option in wanted}
    obj = with_sync_options(obj, *(option for name, option in inherited.items() if name not in own))
    return annotate(obj, {keys.RESOURCE_POLICY: "keep"}) if is_kept(source) else obj
