"""A shortcut for the plain block style that nearly all manifests use.

It spares importing and running the full parser, which would be most of a render's time. It hands an
intricate value to `full`, and never reports a fault: on anything else unusual it gives up, and
`full` reads the whole document instead.
"""

import re
from functools import lru_cache
from typing import Any

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.limits import MAX_BYTES, MAX_DEPTH, MAX_NODES, Allowance
from kubectl_lws.manifests.yaml import scalars

_LONGEST = 2**21
_LINE = re.compile(r"( *)(- +)?(?:([A-Za-z_][A-Za-z0-9_./-]{0,500}):(?: +|$))?(.*)")
_INDICATORS = frozenset("?:,[]{}#&*!|>'\"%@`")
_FLOW_WORD = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./=-")
_SCALAR, _OPEN, _LITERAL, _FLOW, _INTRICATE = range(5)


class Unusual(Exception):
    """The text needs the full parser."""


def read(text: str) -> tuple[dict[str, Any] | None, int]:
    """The document's mapping, if it has any content, and its number of nodes."""
    if len(text) > _LONGEST or text[-1:] != "\n" or not text.replace("\n", "").isprintable():
        raise Unusual
    root: dict[str, Any] = {}
    node: Any = root
    stack: list[tuple[Any, int]] = []
    level, nodes, opened = 0, 1, None
    lines = text.split("\n")
    numbered = enumerate(lines)
    for number, line in numbered:
        parsed = _parse_line(line)
        if parsed is None:
            continue
        indent, inner, key, kind, value, weight, deeper = parsed
        nodes += weight
        if opened is not None:
            if indent > level or (inner and indent == level):
                if len(stack) > MAX_DEPTH // 2:
                    raise Unusual
                stack.append((node, level))
                node[opened] = [] if inner else {}
                node = node[opened]
                level = indent
            opened = None
        while indent < level or (not inner and type(node) is list):
            node, level = stack.pop()
        if indent != level or (inner and type(node) is not list):
            raise Unusual
        if inner and key:
            stack.append((node, level))
            node.append({})
            node = node[-1]
            level = inner
        if kind == _OPEN:
            opened = key
        elif kind != _FLOW and (kind != _SCALAR or lines[number + 1].startswith(deeper)):
            below = _lines_below(lines, number + 1, deeper)
            if kind == _LITERAL:
                value = _literal(below, value)
            else:
                first = " " * inner + line[inner:] if key and inner else line
                value, more = _by_full_parser("\n".join([first, *below, ""]), key)
                nodes += more
            for _ in below:
                next(numbered)
        if not key:
            node.append(value)
        elif key in node:
            raise Unusual
        else:
            node[key] = value
    return root or None, nodes


@lru_cache(maxsize=8192)
def _parse_line(line: str) -> tuple[int, int, str | None, int, Any, int, str] | None:
    """Indent, indent after a dash (or 0), key, kind of value, value, the nodes that the line adds, and
    how a line that goes on with the value would start."""
    if line.lstrip(" ")[:1] in ("", "#"):
        return None
    match = _LINE.fullmatch(line)
    assert match
    spaces, dash, key, rest = match.groups()
    try:
        kind, value = _value(rest.rstrip(" "))
    except Unusual:
        if rest[0] in "&*!":
            raise
        kind, value = _INTRICATE, None
    if key in scalars.WORDS or (key is None and (not dash or kind == _OPEN)):
        raise Unusual
    weight = bool(dash) + 2 * bool(key)
    if kind == _FLOW:
        weight += len(value) * (2 if isinstance(value, dict) else 1)
    inner = len(spaces + dash) if dash else 0
    return len(spaces), inner, key, kind, value, weight, " " * (((key and inner) or len(spaces)) + 1)


def _value(text: str) -> tuple[int, Any]:
    if not text or text[0] == "#":
        return _OPEN, None
    if text[0] in "\"'":
        value, closed, rest = text[1:].partition(text[0])
        if not closed or (text[0] == '"' and "\\" in value) or (rest and not re.match(" +#", rest)):
            raise Unusual
        return _SCALAR, value
    if text in ("|", "|-"):
        return _LITERAL, "\n" if text == "|" else ""
    if text[0] + text[-1] in ("[]", "{}"):
        return _FLOW, _flow(text)
    text = text.partition(" #")[0].rstrip(" ")
    if text[0] in _INDICATORS or text[:2] in ("-", "- ") or ": " in text or text[-1] == ":":
        raise Unusual
    return _SCALAR, _resolve(text)


def _flow(text: str) -> list[Any] | dict[str, Any]:
    items = [item.strip(" ") for item in text[1:-1].split(",")] if text[1:-1] else []
    if text[0] == "[":
        return [_flow_scalar(item) for item in items]
    pairs = {}
    for item in items:
        key, _, value = item.partition(": ")
        if len(key) > 500 or _flow_scalar(key) != key or key in pairs:
            raise Unusual
        pairs[key] = _flow_scalar(value)
    return pairs


def _flow_scalar(text: str) -> Any:
    if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2 and "\\" not in text:
        return text[1:-1]
    if text in ("", "-") or not _FLOW_WORD.issuperset(text):
        raise Unusual
    return _resolve(text)


def _resolve(text: str) -> Any:
    try:
        return scalars.resolve(text)
    except scalars.ScalarError:
        raise Unusual from None


def _lines_below(lines: list[str], start: int, deeper: str) -> list[str]:
    end = start
    while end < len(lines) - 1 and (lines[end].startswith(deeper) or not lines[end].strip(" ")):
        end += 1
    return lines[start:end]


def _literal(lines: list[str], ending: str) -> str:
    if not lines or not lines[0].strip(" "):
        raise Unusual
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    if any(line[:indent].strip(" ") for line in lines):
        raise Unusual
    return "\n".join(line[indent:] for line in lines).rstrip("\n") + ending


@lru_cache(maxsize=1024)
def _by_full_parser(entry: str, key: str | None) -> tuple[Any, int]:
    """The value of one key or list item, and its nodes beyond the first."""
    from kubectl_lws.manifests.yaml import full
    from kubectl_lws.manifests.yaml.events import SyntaxFault

    allowance = Allowance()
    try:
        data, warnings = full.read(entry, "", 1, allowance)
    except (SyntaxFault, LimitError):
        raise Unusual from None
    if warnings or len(data) != 1 or allowance.bytes != MAX_BYTES:
        raise Unusual
    value, nodes = data[key or 0], MAX_NODES - allowance.nodes - (3 if key else 2)
    # So few nodes cannot nest too deeply.
    if nodes > MAX_DEPTH // 3:
        raise Unusual
    return value, nodes
