"""An Application's parameters. They are data: none reaches a shell or becomes a flag."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.model.options import OPTIONS, check_overrides
from kubectl_lws.objects import Obj
from kubectl_lws.render.job import IMAGE_VARIABLE, PATCH_VARIABLE
from kubectl_lws.text import series, shorten, suggest

_VARIABLE = "ARGOCD_APP_PARAMETERS"
_DRIVERS = (keys.BACKGROUND, "hook", "false")
_TYPES = {"string": str, "array": list, "map": dict}

# Besides the option table: each parameter's type and its help.
SETTINGS = {
    "image": ("string", f"The image of the rollout Job. Default: the sidecar's {IMAGE_VARIABLE}."),
    "driver": (
        "string",
        "background: the sync ends at once, and a newer commit takes over. hook (the default): the sync "
        "waits for the rollout. false: plain manifests with no Job, so each role rolls at its own pace.",
    ),
    "job-patch": ("string", f"A patch of the Job as YAML, applied after the sidecar's {PATCH_VARIABLE}."),
    "watcher": ("string", "With driver=background: false leaves no pod running once the Job has ended."),
    "recurse": ("string", "Directory: true also reads subdirectories."),
    "include": ("string", "Directory: read only the files that match this glob."),
    "exclude": ("string", "Directory: skip the files that match this glob."),
    "release-name": ("string", "Helm: the release's name. Default: the Application's."),
    "values-files": ("array", "Helm: values files, relative to the chart and inside the repository."),
    "values": ("string", "Helm: values as YAML, applied after the files."),
    "set": ("map", "Helm: single string values, applied last."),
}
_ALL = {**{name: ("string", option.help) for name, option in OPTIONS.items()}, **SETTINGS}


class Parameters(NamedTuple):
    overrides: dict[str, str]
    settings: dict[str, Any]

    def switch(self, name: str, default: bool) -> bool:
        text = self.settings.get(name, str(default)).lower()
        if text not in ("true", "false"):
            raise bad_input(
                f"parameter {name}", f"'{shorten(text)}' is not a valid {name}", "use true or false"
            )
        return bool(text == "true")

    def driver(self) -> str:
        """Returns background, hook or false. `true` is the first release's name for hook."""
        text: str = self.settings.get("driver", "hook").lower()
        if (driver := "hook" if text == "true" else text) not in _DRIVERS:
            fix = suggest(text, _DRIVERS, f"use {series(_DRIVERS, 'or')}")
            raise bad_input("parameter driver", f"'{shorten(text)}' is not a valid driver", fix)
        if "watcher" in self.settings and driver != keys.BACKGROUND:
            raise bad_input("parameter watcher", "only driver=background has one", "remove it, or set driver")
        if "job-patch" in self.settings and driver == "false":
            raise bad_input("parameter job-patch", "with driver=false there is no Job", "remove one of them")
        return driver


def announcement() -> list[Obj]:
    """No defaults are announced: Argo CD would show them but never send them."""
    return [
        {"name": name, "title": name, "tooltip": text, "collectionType": kind}
        for name, (kind, text) in _ALL.items()
    ]


def read_parameters(environment: Mapping[str, str]) -> Parameters:
    """`plugin.parameters` wins over `plugin.env`, where max-surge is written MAX_SURGE."""
    given: dict[str, Any] = {}
    for name, (kind, _) in _ALL.items():
        if kind == "string" and (text := environment.get(f"ARGOCD_ENV_{name.upper().replace('-', '_')}")):
            given[name] = text
    for entry in _entries(environment.get(_VARIABLE) or "null"):
        name = entry["name"]
        if name not in _ALL:
            fix = suggest(name, _ALL, f"use {series(_ALL, 'or', len(_ALL))}")
            raise bad_input(f"parameter {shorten(name)}", "unknown parameter", fix)
        kind = _ALL[name][0]
        value = entry.get(kind)
        if any(entry.get(other) for other in _TYPES if other != kind) or not _is_valid(value, kind):
            raise bad_input(f"parameter {name}", f"it takes a value under `{kind}`", "write strings there")
        if value:
            given[name] = value
    overrides = {name: value for name, value in given.items() if name in OPTIONS}
    check_overrides(overrides, "parameter {}")
    return Parameters(overrides, {name: value for name, value in given.items() if name in SETTINGS})


def _entries(text: str) -> list[Obj]:
    try:
        entries = json.loads(text) or []
    except (ValueError, RecursionError):
        entries = None
    if not isinstance(entries, list) or not all(
        isinstance(e, dict) and isinstance(e.get("name"), str) for e in entries
    ):
        raise bad_input(
            _VARIABLE, "it is no JSON list of named parameters", "check the Application's plugin section"
        )
    return entries


def _is_valid(value: Any, kind: str) -> bool:
    if not isinstance(value, _TYPES[kind]):
        return value is None
    items: Any = (
        [*value, *value.values()] if isinstance(value, dict) else value if kind == "array" else [value]
    )
    return all(isinstance(item, str) and "\0" not in item for item in items)
