"""Objects to text, in kubectl's layout: sorted keys, and lists level with their key."""

import json
from collections.abc import Iterable
from typing import Any

from kubectl_lws.manifests.quoting import inline, literal, non_string
from kubectl_lws.objects import Obj

# Past 1024 bytes, a key needs the explicit `? ` form.
_LONGEST_KEY = 250


def to_yaml(objects: Iterable[Obj]) -> str:
    return "---\n".join(map(document_yaml, objects))


def document_yaml(obj: Obj) -> str:
    lines: list[str] = []
    _mapping(obj, "", "", lines)
    return "".join(lines)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True) + "\n"


def as_list(objects: list[Obj]) -> Obj:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def _mapping(mapping: Obj, lead: str, margin: str, lines: list[str]) -> None:
    """`lead` starts the first line, and may hold a dash; `margin` starts the others."""
    for key in sorted(mapping):
        value, name = mapping[key], inline(key)
        if len(name) > _LONGEST_KEY:
            name = f"? {name}\n{margin}"
        kind = type(value)
        if kind is str and "\n" not in value:
            lines.append(f"{lead}{name}: {inline(value)}\n")
        elif kind is dict and value:
            lines.append(f"{lead}{name}:\n")
            inner = margin + "  "
            _mapping(value, inner, inner, lines)
        elif kind is list and value:
            lines.append(f"{lead}{name}:\n")
            _sequence(value, margin, margin, lines)
        else:
            lines.append(f"{lead}{name}: {_scalar(value, margin)}\n")
        lead = margin


def _sequence(items: list[Any], lead: str, margin: str, lines: list[str]) -> None:
    inner = margin + "  "
    for item in items:
        if type(item) is dict and item:
            _mapping(item, lead + "- ", inner, lines)
        elif type(item) is list and item:
            _sequence(item, lead + "- ", inner, lines)
        else:
            lines.append(f"{lead}- {_scalar(item, margin)}\n")
        lead = margin


def _scalar(value: Any, margin: str) -> str:
    if not isinstance(value, str):
        return non_string(value)
    return ("\n" in value and literal(value, margin + "  ")) or inline(value)
