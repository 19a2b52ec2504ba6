"""The revision: a hash that changes exactly when pods must be replaced.

Its form is frozen, with `defaults.json` and what fields.py says is in it. Any change restarts users' fleets.
"""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from kubectl_lws import keys
from kubectl_lws.model.revision.fields import ANNOTATIONS, SPEC_FIELDS, values_of
from kubectl_lws.model.types import Placement, Role, pod_templates
from kubectl_lws.objects import Obj, labels_of, put, without

_HASHED_FIELDS = [field for field in SPEC_FIELDS.values() if field.in_revision]
_HASHED_ANNOTATIONS = [field for field in ANNOTATIONS.values() if field.in_revision]
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: Any, digits: int) -> str:
    return sha256(_encode(value).encode()).hexdigest()[:digits]


def _hashed(spec: Obj, annotations: dict[str, str]) -> Obj:
    values = values_of(spec, _HASHED_FIELDS, hashed=True)
    if exclusive := values_of(annotations, _HASHED_ANNOTATIONS, hashed=True):
        values["exclusive"] = exclusive
    return values


def canonical_form(
    roles: Iterable[Role],
    placement: Placement | None,
    gang: str | None,
    restart: str = "",
    *,
    was_plain: bool = False,
) -> Obj:
    form: Obj = {"roles": {}}
    for role in {role.parent: role for role in roles}.values():
        hashed = _hashed(_as_rendered(role, gang), role.annotations)
        if was_plain:
            hashed["labels"] = _written_labels(role)
        # Not the pools' names, so that adding or removing one restarts no other.
        form["roles"][role.parent] = {**hashed, "subRoles": True} if role.pool else hashed
    if placement:
        form["placement"] = placement._asdict()
    if gang:
        form["gang"] = gang
    if restart:
        form["restart"] = restart
    return form


def revision(
    roles: Iterable[Role],
    placement: Placement | None,
    gang: str | None,
    restart: str = "",
    *,
    was_plain: bool = False,
) -> str:
    return digest(canonical_form(roles, placement, gang, restart, was_plain=was_plain), 8)


def _written_labels(role: Role) -> Obj:
    """Those that rendering overwrites in any set but one imported from plain LWS."""
    return {
        field: {key: value for key, value in labels_of(template).items() if key in keys.POD_LABELS}
        for field, template in pod_templates(role.spec).items()
    }


def _as_rendered(role: Role, gang: str | None) -> Obj:
    """Drop what rendering overwrites or fills in, so that writing it out changes nothing."""
    spec, overwritten = role.spec, (*keys.POD_LABELS, *[keys.SUBROLE] * bool(role.pool))
    for field, template in pod_templates(spec).items():
        template = put(template, ("metadata", "labels"), without(labels_of(template), *overwritten))
        if gang == "volcano" and template["spec"].get("schedulerName") == "volcano":
            template["spec"] = without(template["spec"], "schedulerName")
        spec = put(spec, ("leaderWorkerTemplate", field), template)
    return spec
