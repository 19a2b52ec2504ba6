"""How a scalar is written so that kubectl, and any YAML 1.1 or 1.2 reader, gets it back."""

import re
from functools import lru_cache

from kubectl_lws.manifests.yaml.scalars import NUMBER_START, WORDS

_NEVER_FIRST = frozenset(" ?:,[]{}#&*!|>'\"%@`")
# Of what starts like a number, only flags and quantities such as 500m or 8Gi go unquoted.
_SAFE_NUMBER_LIKE = re.compile(r"--?[A-Za-z].*|[0-9]+(?:[mkMGT]|[KMGTP]i)")
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


@lru_cache(maxsize=8192)
def inline(text: str) -> str:
    """A string on one line, in quotes if it could be read as anything else, as `on` and `1234e567` can."""
    if _is_plain(text):
        return text
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    if not escaped.isprintable():
        escaped = "".join(char if char.isprintable() else _escape(char) for char in escaped)
    return f'"{escaped}"'


def _is_plain(text: str) -> bool:
    if text in WORDS or text in ("=", "<<") or text[0] in _NEVER_FIRST or text[-1] in " :":
        return False
    if text[0] in NUMBER_START and not _SAFE_NUMBER_LIKE.fullmatch(text):
        return False
    return text.isprintable() and ": " not in text and " #" not in text


def _escape(char: str) -> str:
    return _ESCAPES.get(char) or (f"\\u{ord(char):04x}" if char <= "\uffff" else f"\\U{ord(char):08x}")


def literal(text: str, margin: str) -> str | None:
    """A multi-line string as a `|` block, unless editors or readers might change its white space."""
    body = text.removesuffix("\n")
    if not body or body[0] in " \n" or body[-1] in " \n" or " \n" in body:
        return None
    if not body.replace("\n", "").isprintable():
        return None
    lines = "\n".join(margin + line if line else "" for line in body.split("\n"))
    return f"|-\n{lines}" if body == text else f"|\n{lines}"


def non_string(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict | list):
        return "{}" if isinstance(value, dict) else "[]"
    text = repr(value).lower()
    # YAML 1.1 wants a dot in a float.
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text
