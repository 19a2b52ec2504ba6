"""Compares a live LWS with what it should be (see expected.py), ignoring metadata that other tools set."""

import json
from typing import Any

from kubectl_lws import keys
from kubectl_lws.model.revision.fields import ANNOTATIONS, SPEC_FIELDS, restarting_values, without_defaults
from kubectl_lws.objects import Obj, annotations_of, dig, without

_DRIVER_KEYS = (
    keys.PHASE,
    keys.MESSAGE,
    keys.REQUEST,
    keys.INITIAL_REPLICAS,
    keys.EXTRA_GROUP,
    keys.REPLICAS,
    keys.IMPORTED_REVISION,
)


def restricted(live: Any, wanted: Any) -> Any:
    """`live` without the fields that `wanted` does not mention."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: restricted(value, wanted[key]) for key, value in live.items() if key in wanted}
    if isinstance(live, list) and isinstance(wanted, list):
        return [*map(restricted, live, wanted), *live[len(wanted) :]]
    return live


def comparable_spec(spec: Obj, wanted: Obj) -> Obj:
    """`spec` without default values, and without `replicas` if `wanted` leaves that to an autoscaler."""
    spec = without_defaults(spec if "replicas" in wanted else without(spec, "replicas"), "")
    return {
        name: value
        for name, value in spec.items()
        if name not in SPEC_FIELDS or not SPEC_FIELDS[name].is_unset(value)
    }


def spec_differs(live: Obj, wanted: Obj) -> bool:
    return comparable_spec(live["spec"], wanted["spec"]) != comparable_spec(wanted["spec"], wanted["spec"])


def template_differs(live: Obj, wanted: Obj) -> bool:
    return restarting_values(live["spec"], annotations_of(live)) != restarting_values(
        wanted["spec"], annotations_of(wanted)
    )


def metadata_changes(live: Obj, wanted: Obj, field: str) -> dict[str, str | None]:
    """The labels or annotations to set. None removes a key that an earlier render set and this one lacks."""
    present, rendered = dig(live, "metadata", field) or {}, dig(wanted, "metadata", field) or {}
    changes: dict[str, str | None] = {
        key: value for key, value in rendered.items() if present.get(key) != value
    }
    for key in _rendered_before(live, field).intersection(present).difference(rendered, _DRIVER_KEYS):
        if not key.startswith("argocd.argoproj.io/") and key != "app.kubernetes.io/instance":
            changes[key] = None
    return changes


def replicas_let_go(live: Obj, wanted: Obj) -> dict[str, str]:
    """The last-applied annotation without `replicas`, for a role that has become External.

    The next client-side `kubectl apply` would otherwise remove that field, which resets it to 1.
    """
    applied = _last_applied(live)
    if "replicas" in wanted["spec"] or dig(applied, "spec", "replicas") is None:
        return {}
    return {keys.LAST_APPLIED: json.dumps({**applied, "spec": without(applied["spec"], "replicas")})}


def _last_applied(live: Obj) -> Any:
    try:
        return json.loads(annotations_of(live).get(keys.LAST_APPLIED, "{}"))
    except ValueError:
        return {}


def _rendered_before(live: Obj, field: str) -> set[str]:
    """The keys that we or `kubectl apply` have set, according to managedFields and last-applied."""
    found = set(ANNOTATIONS)
    for entry in live["metadata"].get("managedFields", ()):
        manager = entry.get("manager")
        if manager == keys.TOOL or (manager == "kubectl" and entry.get("operation") == "Apply"):
            found.update(
                key.removeprefix("f:") for key in dig(entry, "fieldsV1", "f:metadata", f"f:{field}") or ()
            )
    if isinstance(applied := dig(_last_applied(live), "metadata", field), dict):
        found.update(applied)
    return found - {keys.LAST_APPLIED}
