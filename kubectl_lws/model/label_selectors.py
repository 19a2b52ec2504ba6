"""Label selectors, as objects and flags write them."""

import re

from kubectl_lws.fast_typing import Any, NamedTuple
from kubectl_lws.objects import dig, list_at, mapping_at

_TERM = re.compile(
    r"(?P<absent>!)?\s*(?P<key>[-\w./]+)"
    r"(?:\s*(?P<sign>!=|==?)\s*(?P<value>[-\w.]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


class Requirement(NamedTuple):
    key: str
    operator: str
    values: list[str]

    def holds(self, labels: dict[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


def requirements_of(selector: Any) -> list[Requirement]:
    """`selector` is a label selector, or the plain map that a Service and an alpha InferencePool have."""
    if not isinstance(selector, dict):
        return []
    is_map = not selector.keys() & {"matchLabels", "matchExpressions"}
    labels = selector if is_map else mapping_at(selector, "matchLabels")
    requirements = [Requirement(key=key, operator="In", values=[str(value)]) for key, value in labels.items()]
    for entry in list_at(selector, "matchExpressions"):
        values = list(map(str, list_at(entry, "values")))
        requirements.append(Requirement(str(dig(entry, "key")), str(dig(entry, "operator")), values))
    return requirements


def parse_selector(text: str) -> list[Requirement]:
    """From kubectl's spelling, such as `app=llm,role in (a,b)`. Empty if it cannot be read."""
    requirements = []
    for part in re.split(r",(?![^()]*\))", text):
        if not (term := _TERM.fullmatch(part.strip())):
            return []
        operator = _OPERATORS.get(
            term["sign"] or term["word"], "DoesNotExist" if term["absent"] else "Exists"
        )
        values = [value.strip() for value in (term["value"] or term["values"] or "").split(",")]
        requirements.append(Requirement(term["key"], operator, values))
    return requirements


def selects(requirements: list[Requirement], labels: dict[str, str]) -> bool:
    return all(each.holds(labels) for each in requirements)
