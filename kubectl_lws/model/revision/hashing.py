"""The revision: a hash that changes exactly when pods must be replaced.

Its form is frozen, with `defaults.json` and what fields.py says is in it. Any change restarts users' fleets.
"""

import json
import sys
from collections.abc import Iterable

from kubectl_lws import keys
from kubectl_lws.fast_typing import Any
from kubectl_lws.model.revision.fields import ANNOTATIONS, SPEC_FIELDS, values_of
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.objects import Obj, labels_of, put, without

try:
    # CPython's own SHA-256. hashlib would load OpenSSL, which costs a tenth of a small render's time.
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    from hashlib import sha256

_HASHED_FIELDS = [field for field in SPEC_FIELDS.values() if field.in_revision]
_HASHED_ANNOTATIONS = [field for field in ANNOTATIONS.values() if field.in_revision]
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: Any, digits: int) -> str:
    return str(sha256(_encode(value).encode()).hexdigest())[:digits]


def _hashed(spec: Obj, annotations: dict[str, str]) -> Obj:
    values = values_of(spec, _HASHED_FIELDS, hashed=True)
    if exclusive := values_of(annotations, _HASHED_ANNOTATIONS, hashed=True):
        values["exclusive"] = exclusive
    return values


def canonical_form(dset: DisaggregatedSet, roles: Iterable[Role]) -> Obj:
    """What is hashed for `roles`, which share a revision."""
    form: Obj = {"roles": {}}
    for role in {role.parent: role for role in roles}.values():
        hashed = _hashed(_as_rendered(role, dset.options.gang), role.annotations)
        if dset.was_plain:
            hashed["labels"] = _written_labels(role)
        # The pools' names are left out, so that adding or removing one restarts no other.
        form["roles"][role.parent] = {**hashed, "subRoles": True} if role.pool else hashed
    if dset.placement:
        form["placement"] = dset.placement._asdict()
    if dset.gang_family:
        form["gang"] = dset.gang_family
    if dset.options.restart:
        form["restart"] = dset.options.restart
    return form


def revision(dset: DisaggregatedSet, roles: Iterable[Role]) -> str:
    return digest(canonical_form(dset, roles), 8)


def _written_labels(role: Role) -> Obj:
    """The user's values of our pod labels. They reach the pods only in a set imported from plain LWS."""
    return {
        field: {key: value for key, value in labels_of(template).items() if key in keys.POD_LABELS}
        for field, template in pod_templates(role.spec).items()
    }


def _as_rendered(role: Role, gang: str) -> Obj:
    """Drop what rendering overwrites or fills in, so that writing it out changes nothing."""
    spec = role.spec
    overwritten = (*keys.POD_LABELS, keys.SUBROLE) if role.pool else keys.POD_LABELS
    for field, template in pod_templates(spec).items():
        template = put(template, ("metadata", "labels"), without(labels_of(template), *overwritten))
        if gang == "volcano" and template["spec"].get("schedulerName") == "volcano":
            template["spec"] = without(template["spec"], "schedulerName")
        spec = put(spec, ("leaderWorkerTemplate", field), template)
    return spec
