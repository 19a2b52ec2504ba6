"""How an Argo CD Application in the repository fills in a chart of the same repository."""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_lws.manifests.sources.helm import HelmOptions
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj, api_group, dig, list_at, name_of


class Application(NamedTuple):
    name: str
    # The chart's directory and the values files are paths from the repository's root.
    chart: str
    release: HelmOptions
    # The plugin's parameters that are plain strings, among which are the options.
    parameters: dict[str, str]
    uses_plugin: bool
    ignores_missing_files: bool


def sources_of(obj: Obj) -> list[Obj]:
    """The sources of an Application, or of an ApplicationSet's template."""
    if api_group(obj) != "argoproj.io" or obj["kind"] not in ("Application", "ApplicationSet"):
        return []
    spec = dig(obj, "spec", "template", "spec") or obj.get("spec")
    return _mappings(dig(spec, "sources") or [dig(spec, "source")])


def applications_in(obj: Obj) -> Iterator[Application]:
    """One for each source of the Application `obj` that has a path."""
    for source in sources_of(obj) if obj["kind"] == "Application" else ():
        if not isinstance(source.get("path"), str):
            continue
        chart = posixpath.normpath(source["path"])
        given = _plugin_parameters(source)
        release = _from_plugin(given) if "plugin" in source else _from_helm(source.get("helm"))
        yield Application(
            name=name_of(obj),
            chart=chart,
            release=release._replace(
                name=release.name or name_of(obj),
                namespace=str(dig(obj, "spec", "destination", "namespace") or ""),
                values_files=tuple(_from_root(chart, file) for file in release.values_files),
            ),
            parameters={name: value for name, value in given.items() if isinstance(value, str)},
            uses_plugin="plugin" in source,
            ignores_missing_files=bool(dig(source, "helm", "ignoreMissingValueFiles")),
        )


def _plugin_parameters(source: Obj) -> Obj:
    given = {
        str(entry.get("name")).lower().replace("_", "-"): entry.get("value")
        for entry in _mappings(source, "plugin", "env")
    }
    for entry in _mappings(source, "plugin", "parameters"):
        given[str(entry.get("name"))] = entry.get("string") or entry.get("array") or entry.get("map")
    return {name: value for name, value in given.items() if value}


def _from_plugin(given: Obj) -> HelmOptions:
    strings = given.get("set")
    return HelmOptions(
        name=str(given.get("release-name", "")),
        values_files=tuple(map(str, list_at(given, "values-files"))),
        values=str(given.get("values", "")),
        strings={key: str(value) for key, value in strings.items()} if isinstance(strings, dict) else {},
    )


def _from_helm(settings: Any) -> HelmOptions:
    """Argo CD's own Helm support, under which a chart can hold plain LWS."""
    inline, parameters = dig(settings, "valuesObject"), _mappings(settings, "parameters")
    return HelmOptions(
        name=str(dig(settings, "releaseName") or ""),
        values_files=tuple(map(str, list_at(settings, "valueFiles"))),
        values=to_json(inline) if inline else str(dig(settings, "values") or ""),
        assignments=tuple(
            f"{entry.get('name')}=" + str(entry.get("value", "")).replace(",", "\\,")
            for entry in parameters
            if not entry.get("forceString")
        ),
        strings={str(e.get("name")): str(e.get("value", "")) for e in parameters if e.get("forceString")},
    )


def _from_root(chart: str, file: str) -> str:
    """A values file's path from the repository's root. `/path` and `$name/path` start there already."""
    at_root = file.startswith(("/", "$"))
    return posixpath.normpath(file.partition("/")[2] if at_root else posixpath.join(chart, file))


def _mappings(value: Any, *path: str) -> list[Obj]:
    return [item for item in list_at(value, *path) if isinstance(item, dict)]
