"""The revisions that were applied, and the way back to one of them."""

from kubectl_lws.cluster.state.codec import encode_entry
from kubectl_lws.cluster.state.record import HistoryEntry, Record
from kubectl_lws.errors import bad_input
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, name_of, without


def history_entries(record: Record) -> list[Obj]:
    """As `rollout history -o json` shows them."""
    return [
        {
            **without(encode_entry(entry), "manifests", "completedAs"),
            "completed": bool(entry.completed_as),
            "stable": entry is record.stable,
            "cause": entry.cause,
            "images": _images(entry),
        }
        for entry in record.history
    ]


def _images(entry: HistoryEntry) -> list[str]:
    roles = entry.set_manifest["spec"]["roles"]
    templates = (template for role in roles for template in pod_templates(role["spec"]).values())
    return list(
        dict.fromkeys(c.get("image") or "" for template in templates for c in template["spec"]["containers"])
    )


def entry_to_undo(record: Record, wanted: str | None) -> HistoryEntry:
    """`wanted` is a number or a hash. Without one, the answer is always a revision that has completed."""
    current = record.history[-1]
    name = name_of(current.set_manifest)
    see = f"see `kubectl lws rollout history {name}`"
    if wanted is not None:
        found = [entry for entry in record.history if wanted in (str(entry.number), entry.revision)]
        if not found:
            raise bad_input(
                name, f"its history has no revision {wanted}", f"{see}, or apply the old manifest"
            )
        return found[-1]
    # The stable revision, unless the set is on it. A return to it that was cut short does not count as that.
    found = [entry for entry in record.completed if entry.completed_as != current.number]
    if found:
        return found[-1]
    fix = f"{see} and name one with --to-revision, or apply the old manifest"
    raise bad_input(name, "its history has no earlier revision that completed", fix)
