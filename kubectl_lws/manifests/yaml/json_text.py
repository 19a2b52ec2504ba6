"""JSON input: one value or several in a row, with the same limits and numbers as YAML."""

import json
import re
from typing import Any

from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits, too_deep
from kubectl_lws.manifests.yaml import scalars
from kubectl_lws.manifests.yaml.precount import json_nodes


def read(text: str, source: str, remaining: RemainingLimits) -> list[tuple[Any, int, int]] | None:
    """Each top-level value, with the offsets of its start and end. None if YAML must read the text."""
    usage = DocumentUsage(remaining)
    usage.place = lambda: source
    usage.count(json_nodes(text), depth=0)
    decoder = json.JSONDecoder(
        object_pairs_hook=_mapping, parse_float=_float, parse_int=_integer, parse_constant=_refuse
    )
    values, end = [], 0
    try:
        while found := re.compile(r"\S").search(text, end):
            data, end = decoder.raw_decode(text, found.start())
            values.append((_checked(data, usage, 0), found.start(), end))
    except RecursionError:
        raise too_deep(source) from None
    except ValueError:
        # The YAML reader accepts flow style and duplicate keys, and words any other fault.
        return None
    usage.charge(source)
    return values


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    if all(map(str.isascii, mapping)):
        return mapping
    return {_whole_characters(key): value for key, value in pairs}


def _float(text: str) -> int | float:
    return scalars.number(float(text))


def _integer(text: str) -> int | float:
    return scalars.number(int(text) if len(text) < 30 else float(text))


def _refuse(text: str) -> None:
    raise ValueError(text)


def _whole_characters(text: str) -> str:
    """An escape such as \\ud83d is half of a character. kubectl replaces it, and Python cannot print it."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _checked(value: Any, usage: DocumentUsage, depth: int) -> Any:
    """`value` with whole characters in its strings, and its depth counted."""
    if isinstance(value, str):
        return _whole_characters(value)
    if isinstance(value, dict | list):
        usage.count(0, depth + 1)
        slots: Any = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in slots:
            value[key] = _checked(item, usage, depth + 1)
    return value
