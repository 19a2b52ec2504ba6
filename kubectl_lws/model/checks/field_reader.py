"""Reads one mapping of the `checks` list field by field, and notes each fault with its path."""

import json
import math
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from kubectl_lws.errors import Fault
from kubectl_lws.model.checks.check import VARIABLE, VARIABLES
from kubectl_lws.objects import Obj, Path
from kubectl_lws.text import series, shorten, suggest

T = TypeVar("T")
# `${REVISION}` for `$(REVISION)`. `${NAMESPACE}` is allowed, since another tool may fill that in.
_MISSPELT = re.compile(r"\$\{?((?:STABLE_)?REVISION)\b\}?")


class FieldReader:
    def __init__(self, data: Obj, path: Path, faults: list[tuple[Path, Fault]]) -> None:
        self.data, self._path, self._faults = data, path, faults

    def error(self, field: str | None, cause: str, fix: str) -> None:
        path = self._path if field is None else (*self._path, field)
        self._faults.append((path, Fault(cause, fix)))

    def has(self, field: str) -> bool:
        return self.data.get(field) is not None

    def allow_only(self, fields: Collection[str]) -> None:
        for field in self.data:
            if field not in fields:
                fix = suggest(field, fields, f"use {series(fields, 'or')}")
                self.error(field, f"unknown field {shorten(field)}", fix)

    def require(self, field: str, fix: str) -> None:
        if self.data.get(field) in (None, ""):
            self.error(field, f"{field} is required", fix)

    def section(self, field: str) -> "FieldReader":
        value = self._typed(field, dict, "a mapping", "write key: value lines under it")
        return FieldReader(value or {}, (*self._path, field), self._faults)

    def text(self, field: str) -> str | None:
        text: str | None = self._typed(field, str, "a string", "put the value in quotes")
        # In a prompt and its answer other names are left alone, since those may well contain $(date).
        otherwise = "" if field in ("body", "contains") else f"use {series(VARIABLES, 'or')}"
        for name in VARIABLE.findall(text or ""):
            if name not in VARIABLES and (fix := suggest(name, VARIABLES, otherwise)):
                self.error(field, f"$({name}) would not be filled in", fix)
        for found in _MISSPELT.finditer(text or ""):
            self.error(field, f"{found[0]} would not be filled in", f"write $({found[1]})")
        return text

    def parsed(self, field: str, parse: Callable[[str], T], default: T) -> T:
        """`parse` raises a ValueError that says what to write."""
        if not self.has(field):
            return default
        try:
            return parse(str(self.data[field]))
        except ValueError as error:
            self.error(field, f"'{shorten(str(self.data[field]))}' is not a valid {field}", str(error))
            return default

    def number(self, field: str) -> float | None:
        return self.parsed(field, _finite, None)

    def _typed(self, field: str, kind: type, expected: str, fix: str) -> Any:
        if (value := self.data.get(field)) is None or type(value) is kind:
            return value
        self.error(field, f"expected {expected}, found {shorten(json.dumps(value))}", fix)
        return None


def _finite(text: str) -> float | None:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError("write a number such as 1.2")
