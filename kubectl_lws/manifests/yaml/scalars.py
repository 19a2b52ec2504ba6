"""What unquoted scalars and merge keys mean to kubectl, which follows neither YAML 1.1 nor 1.2."""

import re

from kubectl_lws.fast_typing import Any

WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
NUMBER_START = frozenset("0123456789+-.")
_NOT_FINITE = {sign + word for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")}
_NOT_FINITE |= {".nan", ".NaN", ".NAN"}
# Most input needs neither pattern, so they are compiled on first use.
_INTEGER = r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)|0b[-+][01]+"
_FLOAT = r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
_INFINITY = float("inf")


class ScalarError(ValueError):
    """A scalar that JSON, and so the Kubernetes API, cannot hold."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix


def resolve(text: str) -> Any:
    """`0644` is 420, `on` is true, `1e3` is 1000, and `2027-03-04` stays a string."""
    if text in WORDS:
        return WORDS[text]
    if text[0] not in NUMBER_START:
        return text
    if text in _NOT_FINITE:
        raise ScalarError(f"{text} is a number that JSON cannot hold", "put it in quotes")
    if text.isascii() and text.isdigit() and len(text) < 19 and (text[0] != "0" or text == "0"):
        return int(text)
    # As in 512Gi, 75% and --port.
    if text.strip("0123456789+-._bBeEoO") and "0x" not in text.replace("_", "").lower():
        return text
    # After a leading dot, Go allows an underscore only between two digits.
    if text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text):
        return text
    digits = text.replace("_", "")
    if (whole := _integer(digits)) is not None:
        return number(whole)
    if re.fullmatch(_FLOAT, digits) and abs(value := float(digits)) != _INFINITY:
        return number(value)
    return text


def _integer(digits: str) -> int | None:
    match = re.fullmatch(_INTEGER, digits)
    if not match or len(digits) > 1000:
        return None
    value = int(digits[2:], 2) if digits.startswith(("0b-", "0b+")) else int(digits, 8 if match[1] else 0)
    highest = 2**63 if digits[0] == "+" else 2**64
    return value if -(2**63) <= value < highest else None


def number(value: int | float) -> int | float:
    """A number as kubectl sends it: an integer if it is whole and fits 64 bits, else a float."""
    if abs(value) == _INFINITY:
        raise ScalarError("a number is too large", "put it in quotes")
    if -(2**63) <= value < 2**63 and value == int(value) and (isinstance(value, int) or abs(value) < 2**63):
        return int(value)
    return float(value)


def tagged(tag: str, text: str) -> Any:
    """A scalar with a tag, as in `!!int "12"`. Under a tag that kubectl does not know, it is a string."""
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
    """JSON has only strings as keys, so kubectl turns `1: a` into `"1": a`, and `on: a` into `"true": a`."""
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
    """kubectl prints a float key with 32 bits: 3.14159265358979 becomes 3.1415927."""
    from struct import pack

    try:
        bits = pack("<f", value)
        return next(text for n in range(1, 10) if pack("<f", float(text := f"{value:.{n}g}")) == bits)
    except (OverflowError, StopIteration):
        raise ScalarError("a key is a number out of range", "put it in quotes") from None


def merge_entries(value: Any) -> dict[str, Any] | None:
    """The entries of `<<: value`, or None if it cannot be merged. In `<<: [*a, *b]`, `a` wins."""
    entries: dict[str, Any] = {}
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            return None
        entries.update(source)
    return entries
