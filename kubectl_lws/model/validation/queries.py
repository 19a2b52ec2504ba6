"""The faults of a PromQL query that show without a Prometheus."""

import re
from collections.abc import Iterator

from kubectl_lws.errors import Fault
from kubectl_lws.text import shorten

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`|#.*""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def query_faults(query: str) -> Iterator[Fault]:
    uncommented = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0], query)
    if found := re.search(r"\{\{[^{}]*\}\}", uncommented):
        fix = "write $(REVISION), $(STABLE_REVISION), $(SET) or $(NAMESPACE)"
        yield Fault(f"{shorten(found[0])} is another tool's placeholder, and would not be filled in", fix)
    if found := re.search(r"\$\{?__\w+\}?", uncommented):
        yield Fault(
            f"{shorten(found[0])} is Grafana's, and would not be filled in", "write a duration, as in 5m"
        )
    code = _STRING_OR_COMMENT.sub("", query)
    if cause := _imbalance(code):
        yield Fault(cause, "Prometheus would refuse it, so match each bracket and quote")
    elif re.search(r"\]\s*(offset\s+-?\w+\s*)?$", code):
        yield Fault(
            "the query returns a range, and a check needs numbers", "wrap it in a function such as rate"
        )


def _imbalance(code: str) -> str | None:
    unclosed: list[str] = []
    for char in code:
        if char in "\"'`":
            return f"the query has an unclosed {char}"
        if char in _CLOSERS:
            unclosed.append(char)
        elif char in _CLOSERS.values() and not unclosed:
            return f"the query has a {char} that closes nothing"
        elif char in _CLOSERS.values():
            if _CLOSERS[unclosed[-1]] != char:
                break
            unclosed.pop()
    return f"the query has an unclosed {unclosed[-1]}" if unclosed else None
