"""JSON input: one value or several in a row, with the same limits and numbers as YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kubectl_lws.manifests.limits import MAX_DEPTH, Allowance, too_deep
from kubectl_lws.manifests.yaml import scalars

_CHUNK = 2**20


def read(text: str, source: str, allowance: Allowance) -> list[tuple[Any, int, int]] | None:
    """Each value with its start and end, or None where the text should be read as YAML instead."""
    nodes = sum(sum(map(part.count, ",:[{")) for part in _outside_strings(text))
    if nodes > allowance.nodes:
        allowance.spend(source, nodes=nodes)
    decoder = json.JSONDecoder(
        object_pairs_hook=_mapping, parse_float=_float, parse_int=_integer, parse_constant=_refuse
    )
    values, start = [], 0
    try:
        while found := re.compile(r"\S").search(text, start):
            value, start = decoder.raw_decode(text, found.start())
            values.append((value, found.start(), start))
        checked = [(_checked(value, source, 0), start, end) for value, start, end in values]
    except RecursionError:
        raise too_deep(source) from None
    except ValueError:
        # The YAML reader accepts flow style and duplicate keys, and words any other fault.
        return None
    allowance.spend(source, nodes=nodes)
    return checked


def _outside_strings(text: str) -> Iterator[str]:
    text = text.replace("\\\\", "").replace('\\"', "")
    inside = False
    for start in range(0, len(text), _CHUNK):
        parts = text[start : start + _CHUNK].split('"')
        yield "".join(parts[inside::2])
        inside ^= len(parts) % 2 == 0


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
    """Go replaces half of a surrogate pair, which Python would keep and then fail to encode."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _checked(value: Any, source: str, depth: int) -> Any:
    if isinstance(value, str):
        return _whole_characters(value)
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise too_deep(source)
        slots: Any = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in slots:
            value[key] = _checked(item, source, depth + 1)
    return value
