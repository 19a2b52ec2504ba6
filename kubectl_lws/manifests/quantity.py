"""Resource quantities, spelled as the API server returns them. The revision depends on this spelling."""

import re
from functools import lru_cache

NANO = 10**9
_FORM = re.compile(r"([-+]?)([0-9]{0,40})(?:\.([0-9]{0,40}))?([KMGTPE]i|[numkMGTPE]?|[eE][-+]?[0-9]{1,2})")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIX = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def parse(text: str) -> tuple[int, str]:
    """The amount in billionths, and its style: binary (`1Gi`), decimal (`1G`) or exponent (`1e9`)."""
    match = _FORM.fullmatch(text)
    if not match or not (match[2] or match[3]):
        raise ValueError(text)
    sign, whole, fraction, suffix = match.groups("")
    amount, exponent = int(whole + fraction), 9 - len(fraction)
    if suffix in _DECIMAL:
        style, exponent = "decimal", exponent + _DECIMAL[suffix]
    elif suffix in _BINARY:
        style, amount = "binary", amount * 1024 ** _BINARY.index(suffix)
    else:
        style, exponent = "exponent", exponent + int(suffix[1:])
    # Kubernetes rounds away from zero, so 0.1n is 1n.
    nanos = amount * 10**exponent if exponent >= 0 else -(-amount // 10**-exponent)
    if nanos >= 2**63 * NANO:
        raise ValueError(text)
    return -nanos if sign == "-" else nanos, style


def spell(nanos: int, style: str) -> str:
    """With the largest suffix of its style that leaves a whole number: 1.5Gi is `1536Mi`, 0.5 is `500m`."""
    if nanos == 0:
        return "0"
    if style == "binary" and nanos % (1024 * NANO) == 0:
        amount, power = nanos // NANO, 0
        while amount % 1024 == 0 and power < len(_BINARY) - 1:
            amount, power = amount // 1024, power + 1
        return f"{amount}{_BINARY[power]}"
    exponent = -9
    while nanos % 1000 == 0 and exponent < 18:
        nanos, exponent = nanos // 1000, exponent + 3
    return f"{nanos}e{exponent}" if style == "exponent" and exponent else f"{nanos}{_SUFFIX[exponent]}"


@lru_cache(maxsize=1024)
def canonical(text: str) -> str:
    return spell(*parse(text))
