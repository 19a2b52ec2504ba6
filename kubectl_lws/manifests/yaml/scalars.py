"""What an unquoted scalar means to kubectl, which follows neither YAML 1.1 nor 1.2."""

import re
from typing import Any

WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
NUMBER_START = frozenset("0123456789+-.")
_NOT_FINITE = {sign + word for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")}
_NOT_FINITE |= {".nan", ".NaN", ".NAN"}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)|0b[-+][01]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_INFINITY = float("inf")


class ScalarError(ValueError):
    """A scalar that JSON cannot hold. Its arguments are the cause and the fix."""


def resolve(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if text[0] not in NUMBER_START:
        return text
    if text in _NOT_FINITE:
        raise ScalarError(f"{text} is a number that JSON cannot hold", "put it in quotes")
    # After a leading dot, Go allows an underscore only between two digits.
    if text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text):
        return text
    digits = text.replace("_", "")
    if (whole := _integer(digits)) is not None:
        return number(whole)
    if _FLOAT.fullmatch(digits) and abs(value := float(digits)) != _INFINITY:
        return number(value)
    return text


def _integer(digits: str) -> int | None:
    match = _INTEGER.fullmatch(digits)
    if not match or len(digits) > 1000:
        return None
    value = int(digits[2:], 2) if digits.startswith(("0b-", "0b+")) else int(digits, 8 if match[1] else 0)
    highest = 2**63 if digits[0] == "+" else 2**64
    return value if -(2**63) <= value < highest else None


def number(value: int | float) -> int | float:
    """A number after a trip through Go's JSON: an int64 where it fits, else a float."""
    if abs(value) == _INFINITY:
        raise ScalarError("a number is too large", "put it in quotes")
    if -(2**63) <= value < 2**63 and value == int(value) and (isinstance(value, int) or abs(value) < 2**63):
        return int(value)
    return float(value)


def tagged(tag: str, text: str) -> Any:
    kind = tag.removeprefix("tag:yaml.org,2002:")
    if kind == "binary":
        from base64 import b64decode

        try:
            return b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise ScalarError("this !!binary value is not base64", "encode it again") from None
    types = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}.get(kind)
    if types is None:
        return text
    if type(value := resolve(text)) not in types:
        raise ScalarError(f"the value is no !!{kind}", "remove the tag")
    return value


def key_text(key: Any) -> str:
    """JSON keys are strings, so kubectl prints the others."""
    if isinstance(key, str):
        return key
    if isinstance(key, int):
        return str(key).lower()
    if isinstance(key, float):
        return _single_precision(key)
    raise ScalarError(
        "a key is null, a list or a mapping", "use a quoted string; a template must be rendered first"
    )


def _single_precision(value: float) -> str:
    from struct import pack

    try:
        bits = pack("<f", value)
        return next(text for n in range(1, 10) if pack("<f", float(text := f"{value:.{n}g}")) == bits)
    except (OverflowError, StopIteration):
        raise ScalarError("a key is a number out of range", "put it in quotes") from None
