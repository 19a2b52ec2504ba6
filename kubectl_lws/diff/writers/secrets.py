"""Reports end up in logs and pull requests, so they show only that a Secret's value changed."""

from typing import Any

from kubectl_lws import keys
from kubectl_lws.diff.fields import ABSENT
from kubectl_lws.diff.report import Change
from kubectl_lws.objects import Obj, annotations_of, mapping_at, put


def hide_secrets(change: Change) -> Change:
    if change.obj["kind"] != "Secret":
        return change
    return change._replace(
        old=change.old and _hidden(change.old, change.new or {}, "old"),
        new=change.new and _hidden(change.new, change.old or {}, "new"),
    )


def _hidden(secret: Obj, other: Obj, side: str) -> Obj:
    def mask(value: Any, theirs: Any) -> Any:
        if not isinstance(value, dict):
            return "(hidden)" if value == theirs else f"(hidden, {side})"
        return {key: mask(item, mapping_at(theirs).get(key, ABSENT)) for key, item in value.items()}

    hidden = dict(secret)
    # A misspelt `stringData` holds values too.
    for field in secret.keys() - {"apiVersion", "kind", "metadata", "type", "immutable"}:
        hidden[field] = mask(secret[field], other.get(field))
    if keys.LAST_APPLIED in annotations_of(secret):
        hidden = put(hidden, ("metadata", "annotations", keys.LAST_APPLIED), "(hidden)")
    return hidden
