"""Shows the LWS of an imported set as they will be once the set has taken them over."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.ownership import is_ours
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of, without

_LABELS = (keys.NAME, keys.ROLE, keys.SLICE, keys.REVISION, keys.MANAGED_BY)


class Takeover(NamedTuple):
    # By name, the live LWS that the import names or that have the set's label.
    found: dict[str, Obj]
    # The names of those that are not ours yet.
    pending: list[str]
    # The live DisaggregatedSet, which the takeover deletes.
    upstream: Obj | None


def has_run(record: Record) -> bool:
    """Whether a driver has run the imported set, which implies that the takeover is complete."""
    return any(keys.IMPORTED in annotations_of(entry.set_manifest) for entry in record.history)


def takeover_of(dset: DisaggregatedSet, lws: list[Obj], upstream: Obj | None) -> Takeover:
    """`lws` are all the LWS in the namespace."""
    named = dset.imported.names.values() if dset.imported else ()
    found = {
        name_of(obj): obj
        for obj in lws
        if name_of(obj) in named or labels_of(obj).get(keys.NAME) == dset.name
    }
    pending = [
        name
        for name, obj in found.items()
        # Someone may have given a plain LWS our labels by hand.
        if not is_ours(obj, dset.name)
        or (dset.was_plain and keys.IMPORTED_REVISION not in annotations_of(obj))
    ]
    return Takeover(found=found, pending=pending, upstream=upstream)


def is_upstream_set(owner: Obj, set_name: str) -> bool:
    return owner.get("kind") == keys.SET_KIND and owner.get("name") == set_name


def taken_over(live: Obj, rendered: Obj) -> Obj:
    """`live` after the takeover, which changes only its metadata."""
    ours = {key: value for key, value in labels_of(rendered).items() if key in _LABELS}
    mark = {key: value for key, value in annotations_of(rendered).items() if key == keys.IMPORTED_REVISION}
    owners = live["metadata"].get("ownerReferences", ())
    metadata = {
        "labels": {**labels_of(live), **ours},
        # The upstream controller leaves this behind when a rollout is reverted.
        "annotations": {**without(annotations_of(live), keys.INITIAL_REPLICAS), **mark},
        "ownerReferences": [owner for owner in owners if not is_upstream_set(owner, ours[keys.NAME])],
    }
    return {**live, "metadata": {**live["metadata"], **metadata}}
