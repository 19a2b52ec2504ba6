"""The revisions that were applied, and the way back to one of them."""

from kubectl_lws import keys
from kubectl_lws.cluster.state.codec import encode_entry
from kubectl_lws.cluster.state.record import Entry, Phase, Record
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, put, without

_ROLLING = ("spec", *keys.ROLLING)


def history_entries(record: Record) -> list[Obj]:
    return [
        {**without(encode_entry(entry), "manifests"), "images": _images(entry)} for entry in record.history
    ]


def _images(entry: Entry) -> list[str]:
    roles = entry.set_manifest["spec"]["roles"]
    templates = (template for role in roles for template in pod_templates(role["spec"]).values())
    return list(
        dict.fromkeys(c.get("image") or "" for template in templates for c in template["spec"]["containers"])
    )


def entry_to_undo(record: Record, wanted: str | None) -> Entry:
    """`wanted` is a number or a hash. The default is the last earlier entry that completed."""
    name = name_of(record.history[-1].set_manifest)
    if wanted is None:
        earlier = list(record.history[:-1])
        found = [entry for entry in earlier if entry.outcome == Phase.COMPLETE] or earlier
    else:
        found = [entry for entry in record.history if wanted in (str(entry.number), entry.revision)]
    if not found:
        cause = f"its history has no {f'revision {wanted}' if wanted else 'earlier revision'}"
        raise bad_input(name, cause, f"see `kubectl lws rollout history {name}`, or apply the old manifest")
    return found[-1]


def undo_documents(entry: Entry) -> list[Document]:
    """The entry's manifests without a pin or steps, which would stop the way back half way."""
    manifest = entry.set_manifest
    annotations = without(annotations_of(manifest), f"{keys.PREFIX}partition", f"{keys.PREFIX}steps")
    roles = [
        put(role, _ROLLING, without(rolling, "partition")) if (rolling := dig(role, *_ROLLING)) else role
        for role in manifest["spec"]["roles"]
    ]
    manifest = put(put(manifest, ("metadata", "annotations"), annotations), ("spec", "roles"), roles)
    return [Document(obj, f"<history entry {entry.number}>") for obj in (manifest, *entry.autoscalers)]
