"""Objects to text, in kubectl's layout: sorted keys, and lists level with their key."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache

from kubectl_lws.fast_typing import Any
from kubectl_lws.manifests.yaml.quoting import inline, literal, non_string
from kubectl_lws.objects import Obj

# A parser needs `? ` before a key of more than 1024 bytes, and a character can take four.
_LONGEST_KEY = 250

_Order = Callable[[Obj], list[str]]


def to_yaml(objects: Iterable[Obj]) -> str:
    return "".join(yaml_documents(objects))


def yaml_documents(objects: Iterable[Obj]) -> list[str]:
    return [("---\n" if index else "") + document_yaml(obj) for index, obj in enumerate(objects)]


def document_yaml(obj: Obj, order: _Order = sorted) -> str:
    lines: list[str] = []
    _mapping(obj, "", "", lines, order)
    return "".join(lines)


def as_written(obj: Obj) -> str:
    """As `document_yaml`, without sorting the keys."""
    return document_yaml(obj, list)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True) + "\n"


def as_list(objects: list[Obj]) -> Obj:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def _mapping(mapping: Obj, lead: str, margin: str, lines: list[str], order: _Order) -> None:
    """`lead` starts the first line and `margin` the others: in a list item, "- " and "  "."""
    for key in order(mapping):
        value = mapping[key]
        kind = type(value)
        if kind is dict and value:
            lines.append(_heading(lead, key, margin))
            inner = margin + "  "
            _mapping(value, inner, inner, lines, order)
        elif kind is list and value:
            lines.append(_heading(lead, key, margin))
            _sequence(value, margin, margin, lines, order)
        else:
            lines.append((_known_entry if kind is str or kind is int else _entry)(lead, key, value, margin))
        lead = margin


@lru_cache(maxsize=4096)
def _heading(lead: str, key: str, margin: str) -> str:
    name = inline(key)
    return f"{lead}{name}:\n" if len(name) <= _LONGEST_KEY else f"{lead}? {name}\n{margin}:\n"


def _entry(lead: str, key: str, value: Any, margin: str) -> str:
    return f"{_heading(lead, key, margin)[:-1]} {_scalar(value, margin)}\n"


# Most lines of a large render repeat. Only strings and integers come here, as the cache takes True for 1.
_known_entry = lru_cache(maxsize=4096)(_entry)


def _sequence(items: list[Any], lead: str, margin: str, lines: list[str], order: _Order) -> None:
    inner = margin + "  "
    for item in items:
        if type(item) is dict and item:
            _mapping(item, lead + "- ", inner, lines, order)
        elif type(item) is list and item:
            _sequence(item, lead + "- ", inner, lines, order)
        else:
            lines.append(f"{lead}- {_scalar(item, margin)}\n")
        lead = margin


def _scalar(value: Any, margin: str) -> str:
    if not isinstance(value, str):
        return non_string(value)
    return ("\n" in value and literal(value, margin + "  ")) or inline(value)
