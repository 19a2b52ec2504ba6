"""The text of the option `checks`, as a list of checks."""

import json
import re
from hashlib import sha256
from typing import Any

from kubectl_lws.errors import Fault, LimitError
from kubectl_lws.manifests.document import Position
from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.full import FullReader
from kubectl_lws.manifests.yaml.parser import locate
from kubectl_lws.model import values
from kubectl_lws.model.checks import endpoint
from kubectl_lws.model.checks.check import Check
from kubectl_lws.model.checks.field_reader import FieldReader
from kubectl_lws.model.checks.kinds import KINDS
from kubectl_lws.model.values import BadText, TextFault
from kubectl_lws.objects import Path, without
from kubectl_lws.text import series

_PACE = ("interval", "count", "failureLimit")
_INTERVAL = 30.0
_MOST = 50


def parse_checks(text: str) -> tuple[Check, ...]:
    """Raises BadText with every fault."""
    reader = FullReader(text, DocumentUsage(RemainingLimits()))
    try:
        data = reader.read() if re.search(r"(?m)^[ \t]*[^#\s]", text) else []
    except SyntaxFault as fault:
        raise BadText([TextFault(position=fault.position, cause=fault.cause, fix=fault.fix)]) from None
    except LimitError as error:
        raise ValueError(error.problems[0].cause) from None
    faults: list[tuple[Path, Fault]] = []
    checks = _checks(data, faults)
    positions = locate(text, [path for path, _ in faults]) if faults else {}
    found = [TextFault(position=positions[path], cause=f.cause, fix=f.fix) for path, f in faults]
    # What only earns a warning in a manifest, such as a key written twice, could disable a gate here.
    found += [TextFault(position=_position(w.place), cause=w.cause, fix=w.fix) for w in reader.warnings]
    if found:
        raise BadText(sorted(found))
    return tuple(checks)


def _position(place: str) -> Position:
    _, line, column = place.split(":")
    return Position(line=int(line) - 1, column=int(column) - 1)


def _checks(data: Any, faults: list[tuple[Path, Fault]]) -> list[Check]:
    if not isinstance(data, list) or len(data) > _MOST:
        cause = f"expected a list of at most {_MOST} checks"
        faults.append(((), Fault(cause, "start each check with `- name:`")))
        return []
    checks: dict[str, Check] = {}
    for index, entry in enumerate(data):
        section = FieldReader(entry, (index,), faults)
        if not isinstance(entry, dict):
            section.error(None, "expected a check", f"give it a name, and {series(KINDS, 'or')}")
        elif check := _check(section):
            if check.name and check.name in checks:
                section.error("name", f"there is another check named {check.name}", "rename one")
            checks[check.name] = check
    return list(checks.values())


def _check(section: FieldReader) -> Check | None:
    section.allow_only(("name", *_PACE, "headersFrom", *KINDS))
    section.require("name", "name the check, as in first-token")
    name = section.parsed("name", _name, "")
    interval = section.parsed("interval", values.seconds, _INTERVAL)
    passes = section.parsed("count", values.positive_number, 1)
    failure_limit = section.parsed("failureLimit", values.whole_number, 0)
    if len(kinds := [kind for kind in KINDS if kind in section.data]) != 1:
        section.error(None, "a check has exactly one kind", f"give it one of {series(KINDS, 'or')}")
        return None
    [kind] = kinds
    own = section.section(kind)
    own.allow_only((*endpoint.FIELDS, *KINDS[kind].FIELDS))
    where = endpoint.read_endpoint(own)
    if secret := section.parsed("headersFrom", values.secret_name, ""):
        if where.headers_from:
            section.error("headersFrom", "headersFrom is given twice", "remove one")
        where = where._replace(headers_from=secret)
    question = json.dumps(without(section.data, *_PACE), sort_keys=True)
    return Check(
        name=name,
        kind=kind,
        interval=interval,
        passes=passes,
        failure_limit=failure_limit,
        endpoint=where,
        probe=KINDS[kind].read(own),
        compares="$(STABLE_REVISION)" in question,
        digest=sha256(question.encode()).hexdigest()[:8],
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][-\w. ]{0,62}", text, re.ASCII):
        raise ValueError("write up to 63 letters, digits and dashes")
    return text
