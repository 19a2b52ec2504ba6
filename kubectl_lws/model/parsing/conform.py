"""Checks a set against the schema, and copies it as the API server would store it."""

import json
from functools import cache

from kubectl_lws.fast_typing import Any
from kubectl_lws.manifests import quantity
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.parsing.keyed_lists import EXIT_CODES, KEYS, duplicates
from kubectl_lws.model.parsing.schema import CLOSED, TYPES
from kubectl_lws.model.tables import DEFAULTS
from kubectl_lws.objects import Obj
from kubectl_lws.text import series, shorten, suggest

# A field's path as nested (parent, step) pairs, which cost little until a fault needs them.
LinkedPath = tuple[Any, str | int] | None

_COLLECTIONS: dict[type, str] = {dict: "a mapping", list: "a list"}
_SIMPLE: dict[str, tuple[tuple[type, ...], str, str]] = {
    "string": ((str,), "a string", "put the value in quotes"),
    "integer": ((int,), "a whole number", "write digits without quotes"),
    "boolean": ((bool,), "true or false", "write one of them without quotes"),
    "port": ((int, str), "a port", "write its number or its name"),
    "amount": ((int, str), "a count or a percent", "write it as in 2 or 25%"),
}


def conform(spot: Spot) -> Obj:
    """A copy of the set as the API server would store it. Use it only if no error was reported.

    Quantities are canonical. Nulls are dropped, and so is a 0 or false that Go would omit.
    """
    result: Obj = _SchemaWalker(spot).value(spot.document.data, "Set", None)
    return result


def conform_lws_spec(spot: Spot) -> Obj:
    """The same for the spec of a plain LeaderWorkerSet."""
    result: Obj = _SchemaWalker(spot).value(spot.document.data.get("spec"), "RoleSpec", (None, "spec"))
    return result


def conform_job_template(spot: Spot) -> Obj:
    """The same for the pod template of a Job."""
    template, path = spot.document.data["spec"].get("template"), ((None, "spec"), "template")
    result: Obj = _SchemaWalker(spot).value(template, "V1PodTemplateSpec", path)
    return result


@cache
def _fields(kind: str) -> tuple[dict[str, str], list[str]]:
    fields = TYPES[kind]
    return {k: v.rstrip("!") for k, v in fields.items()}, [k for k, v in fields.items() if v[-1] == "!"]


class _SchemaWalker:
    def __init__(self, root: Spot) -> None:
        self.root = root

    def spot(self, path: LinkedPath) -> Spot:
        return self.root if path is None else self.spot(path[0]).at(path[1])

    def value(self, value: Any, kind: str, path: LinkedPath) -> Any:
        if kind in TYPES:
            if type(value) is dict:
                return self.struct(value, kind, path)
            self.mismatch(value, "a mapping", "write key: value lines under it", path)
        elif kind in _SIMPLE:
            types, expected, fix = _SIMPLE[kind]
            if type(value) not in types:
                self.mismatch(value, expected, fix, path)
        elif kind[0] == "[":
            if type(value) is list:
                if len(value) > 1 and kind[2:] in KEYS:
                    self.unique(value, KEYS[kind[2:]], path)
                return [self.value(item, kind[2:], (path, index)) for index, item in enumerate(value)]
            self.mismatch(value, "a list", "start each item with a dash", path)
        elif kind[0] == "{":
            if type(value) is dict:
                return {k: self.value(v, kind[2:], (path, k)) for k, v in value.items() if v is not None}
            self.mismatch(value, "a mapping", "write key: value lines under it", path)
        elif kind == "quantity":
            try:
                return quantity.canonical(str(value))
            except ValueError:
                self.mismatch(value, "a quantity", "write it as in 500m, 8 or 16Gi", path)
        elif kind == "any":
            return without_nulls(value)
        elif value not in kind.split("|"):
            choices = [choice for choice in kind.split("|") if choice]
            self.mismatch(value, series(choices, "or"), suggest(str(value), choices, "use one of them"), path)
        return value

    def struct(self, mapping: Obj, kind: str, path: LinkedPath) -> Obj:
        fields, required = _fields(kind)
        result = {}
        for key, value in mapping.items():
            field = fields.get(key)
            if field == "string" and type(value) is str:
                result[key] = value
            elif field is None:
                if value is not None or kind in CLOSED:
                    self.unknown(key, kind, (path, key))
                    result[key] = without_nulls(value)
            elif value is not None:
                result[key] = self.value(value, field, (path, key))
                if value == 0 and key not in required and _go_omits(path, key):
                    del result[key]
        if kind == EXIT_CODES and type(mapping.get("values")) is list:
            self.unique(mapping["values"], (), (path, "values"))
        for key in required:
            if key not in result:
                fix = "add it; LWS uses it even at size 1" if key == "workerTemplate" else "add it"
                self.spot((path, key)).error(f"{key} is required", fix)
        return result

    def unique(self, items: list[Any], fields: tuple[str, ...], path: LinkedPath) -> None:
        for index, cause in duplicates(items, fields):
            self.spot((path, index)).error(cause, "keep one of the two")

    def unknown(self, key: str, kind: str, path: LinkedPath) -> None:
        spot, name = self.spot(path), shorten(key)
        if kind == "Role" and key in TYPES["RoleSpec"]:
            spot.error(f"unknown field {name}", "move it under the role's spec")
        elif kind in CLOSED:
            spot.error(
                f"unknown field {name}", suggest(key, TYPES[kind], f"use {series(TYPES[kind], 'or', 5)}")
            )
        else:
            spot.warn(f"unknown field {name} is passed through", suggest(key, TYPES[kind], "check its place"))

    def mismatch(self, value: Any, expected: str, fix: str, path: LinkedPath) -> None:
        found = _COLLECTIONS.get(type(value)) or shorten(json.dumps(value))
        self.spot(path).error(f"expected {expected}, found {found}", fix)


def _go_omits(path: LinkedPath, key: str) -> bool:
    """Whether a 0 or false here is gone after a trip through LWS's types."""
    while path and not isinstance(path[1], str):
        path = path[0]
    return path is not None and DEFAULTS.get(str(path[1]), {}).get(key) == 0


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
