"""The revisions that were applied, and the way back to one of them."""

from kubectl_lws import keys
from kubectl_lws.cluster.record import COMPLETE, Record
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, put, without

_ROLLING = ("spec", *keys.ROLLING)


def history_entries(record: Record) -> list[Obj]:
    return [
        {**without(entry, "manifests"), "images": _images(entry["manifests"][0])} for entry in record.history
    ]


def _images(manifest: Obj) -> list[str]:
    templates = (t for role in manifest["spec"]["roles"] for t in pod_templates(role["spec"]).values())
    return list(
        dict.fromkeys(c.get("image") or "" for template in templates for c in template["spec"]["containers"])
    )


def entry_to_undo(record: Record, wanted: str | None) -> Obj:
    """By number or hash. By default the last earlier one that finished, since a broken one is no way back."""
    name = name_of(record.history[-1]["manifests"][0])
    if wanted is None:
        earlier = record.history[:-1]
        found = [entry for entry in earlier if entry.get("outcome") == COMPLETE] or earlier
    else:
        found = [entry for entry in record.history if wanted in (str(entry["number"]), entry["revision"])]
    if not found:
        cause = f"its history has no {f'revision {wanted}' if wanted else 'earlier revision'}"
        raise bad_input(name, cause, f"see `kubectl lws rollout history {name}`, or apply the old manifest")
    return found[-1]


def undo_documents(entry: Obj) -> list[Document]:
    """The entry's manifests without a pin or steps, which were meant for the way there."""
    manifest, *autoscalers = entry["manifests"]
    annotations = without(annotations_of(manifest), f"{keys.PREFIX}partition", f"{keys.PREFIX}steps")
    roles = [
        put(role, _ROLLING, without(rolling, "partition")) if (rolling := dig(role, *_ROLLING)) else role
        for role in manifest["spec"]["roles"]
    ]
    manifest = put(put(manifest, ("metadata", "annotations"), annotations), ("spec", "roles"), roles)
    return [Document(obj, f"<history entry {entry['number']}>") for obj in (manifest, *autoscalers)]
