"""Tells a set's own objects from others that have the same name or labels."""

from kubectl_lws import keys
from kubectl_lws.objects import Obj, labels_of


def controller_of(obj: Obj) -> Obj | None:
    return next(
        (owner for owner in obj["metadata"].get("ownerReferences", ()) if owner.get("controller")), None
    )


def is_ours(obj: Obj, set_name: str) -> bool:
    return keys.owned_labels(set_name).items() <= labels_of(obj).items() and controller_of(obj) is None
