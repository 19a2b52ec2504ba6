"""The revision: a hash that changes exactly when pods must be replaced.

Its form is frozen, `defaults.json` included. Any change to either restarts users' fleets.
"""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from kubectl_lws import keys
from kubectl_lws.model.tables import DEFAULTS
from kubectl_lws.model.types import Placement, Role, pod_templates
from kubectl_lws.objects import Obj, labels_of, put, without

_NONE: Obj = {}
_ABSENT = object()
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: Any, digits: int) -> str:
    return sha256(_encode(value).encode()).hexdigest()[:digits]


def without_defaults(value: Any, field: str) -> Any:
    """`value`, found under `field`, without what makes no difference to LWS."""
    if type(value) is list:
        return [item if type(item) is str else without_defaults(item, field) for item in value]
    if type(value) is not dict:
        return value
    defaults = DEFAULTS.get(field, _NONE)
    result = {}
    for key, item in value.items():
        if type(item) is not str:
            item = without_defaults(item, key)
        if item is not None and item != defaults.get(key, _ABSENT):
            result[key] = item
    return result


def restart_fields(spec: Obj, annotations: dict[str, str]) -> Obj:
    """What, in an LWS, replaces pods when it changes or cannot change at all."""
    termination = spec.get("podTerminationPolicy")
    fields = {
        "leaderWorkerTemplate": without_defaults(spec["leaderWorkerTemplate"], "leaderWorkerTemplate"),
        "networkConfig": without_defaults(spec.get("networkConfig"), "networkConfig"),
        "groupIdentity": spec.get("groupIdentity") == "Hash" and "Hash",
        "podTerminationPolicy": termination != "Default" and termination,
        "scheduling": "scheduling" in spec,
        "exclusive": {key: annotations[key] for key in keys.EXCLUSIVE_KEYS if key in annotations},
    }
    return {name: value for name, value in fields.items() if value}


def canonical_form(roles: Iterable[Role], placement: Placement | None, gang: str | None) -> Obj:
    form: Obj = {
        "roles": {role.name: restart_fields(_as_rendered(role, gang), role.annotations) for role in roles}
    }
    if placement:
        form["placement"] = placement._asdict()
    if gang:
        form["gang"] = gang
    return form


def revision(roles: Iterable[Role], placement: Placement | None, gang: str | None) -> str:
    return digest(canonical_form(roles, placement, gang), 8)


def _as_rendered(role: Role, gang: str | None) -> Obj:
    """Drop what rendering overwrites or fills in, so that writing it out changes nothing."""
    spec = role.spec
    for field, template in pod_templates(spec).items():
        template = put(template, ("metadata", "labels"), without(labels_of(template), *keys.POD_LABELS))
        if gang == "volcano" and template["spec"].get("schedulerName") == "volcano":
            template["spec"] = without(template["spec"], "schedulerName")
        spec = put(spec, ("leaderWorkerTemplate", field), template)
    return spec
