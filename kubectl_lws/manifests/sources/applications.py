"""The settings with which Argo CD builds one source of an Application."""

import posixpath
from collections.abc import Iterator, Mapping
from string import Template
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.manifests.sources.directories import DirectoryOptions
from kubectl_lws.manifests.sources.helm import HelmOptions
from kubectl_lws.manifests.sources.kustomize_edits import KNOWN_SETTINGS
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj, api_group, dig, list_at, mapping_at, name_of, namespace_of, without

OVERRIDES = ".argocd-source"


class Release(NamedTuple):
    """One build of a directory. A chart that no Application names gets one too, with only a `source`."""

    source: Obj
    # Of its Application.
    name: str = ""
    file: str = ""
    app_namespace: str = ""
    destination: Mapping[str, Any] = {}
    # The targetRevision of each source that values files can name as `$ref/`.
    refs: Mapping[str, str] = {}
    # Whether we chose the values, or may lack some: Argo CD's own Helm support can fetch them from elsewhere.
    guessed: bool = True

    @property
    def path(self) -> str:
        return posixpath.normpath(_text(self.source, "path"))

    @property
    def revision(self) -> str:
        return _text(self.source, "targetRevision")

    @property
    def namespace(self) -> str:
        return _text(self.destination, "namespace")

    @property
    def parameters(self) -> Obj:
        """The plugin's, among which are the options."""
        given = {
            _text(entry, "name").lower().replace("_", "-"): dig(entry, "value")
            for entry in list_at(self.source, "plugin", "env")
        }
        for entry in list_at(self.source, "plugin", "parameters"):
            given[_text(entry, "name")] = dig(entry, "string") or dig(entry, "array") or dig(entry, "map")
        return {name: value for name, value in given.items() if value}

    @property
    def directory(self) -> DirectoryOptions:
        given = self.parameters if "plugin" in self.source else self.source.get("directory")
        recurse = _text(given, "recurse").lower() == "true"
        return DirectoryOptions(recurse, include=_text(given, "include"), exclude=_text(given, "exclude"))

    @property
    def helm(self) -> HelmOptions:
        """With its files as they are written. `locate` finds them."""
        options = _from_plugin(self.parameters) if "plugin" in self.source else self._from_helm()
        return options._replace(name=options.name or self.name, namespace=options.namespace or self.namespace)

    @property
    def components(self) -> list[str]:
        return [self.locate(str(path))[0] for path in list_at(self.source, "kustomize", "components")]

    @property
    def override_files(self) -> list[str]:
        """Later ones win. An app outside Argo CD's namespace is named <namespace>_<name>."""
        endings = ("", f"-{self.name}", f"-{self.app_namespace}_{self.name}") if self.name else ()
        return [self.locate(f"{OVERRIDES}{ending}.yaml")[0] for ending in endings]

    @property
    def settings_files(self) -> list[str]:
        values = (self.locate(file)[0] for file in self.helm.files)
        return list(filter(None, (self.file, *values)))

    @property
    def not_followed(self) -> Obj:
        """The settings that may change what runs, although the build here does not use them."""
        plugin = _text(self.source, "plugin", "name")
        return {
            "repoURL": self.source.get("repoURL"),
            "cluster": (self.destination.get("server"), self.destination.get("name")),
            "plugin": None if not plugin or plugin.startswith(keys.TOOL) else self.source["plugin"],
            "jsonnet": dig(self.source, "directory", "jsonnet"),
            **without(mapping_at(self.source, "kustomize"), *KNOWN_SETTINGS),
        }

    def locate(self, file: str) -> tuple[str, str]:
        """A file's path from the repository's root, and the targetRevision at which it is read."""
        first, _, rest = file.partition("/")
        path = rest if file.startswith(("/", "$")) else posixpath.join(self.path, file)
        return posixpath.normpath(path), self.refs.get(first, self.revision)

    def overridden(self, patch: Any) -> "Release":
        """With the content of one of its `override_files`, which cannot say where the source is."""
        fixed = ("repoURL", "path", "chart", "targetRevision")
        return self._replace(source=_merged(self.source, without(mapping_at(patch), *fixed)))

    def _from_helm(self) -> HelmOptions:
        """Argo CD's own Helm support, under which a chart can hold plain LWS."""
        settings = self.source.get("helm")
        environment = {
            "ARGOCD_APP_NAME": self.name,
            "ARGOCD_APP_NAMESPACE": self.namespace,
            "ARGOCD_APP_SOURCE_PATH": self.path,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self.revision,
        }

        def filled(value: Any) -> str:
            return Template(str(value)).safe_substitute(environment)

        def assignments(*, strings: bool) -> tuple[str, ...]:
            entries = (e for e in list_at(settings, "parameters") if bool(dig(e, "forceString")) == strings)
            return tuple(f"{_text(e, 'name')}={_escaped(filled(_text(e, 'value')))}" for e in entries)

        inline = dig(settings, "valuesObject")
        return HelmOptions(
            name=_text(settings, "releaseName"),
            namespace=_text(settings, "namespace"),
            values_files=tuple(map(filled, list_at(settings, "valueFiles"))),
            values=to_json(inline) if inline else _text(settings, "values"),
            assignments=assignments(strings=False),
            string_assignments=assignments(strings=True),
            file_values={_text(e, "name"): _text(e, "path") for e in list_at(settings, "fileParameters")},
            kube_version=_text(settings, "kubeVersion"),
            api_versions=tuple(map(str, list_at(settings, "apiVersions"))),
            skips_schema=bool(dig(settings, "skipSchemaValidation")),
        )


def releases_of(obj: Obj, file: str) -> Iterator[Release]:
    """One for each source of an Application, or of an ApplicationSet's template."""
    if api_group(obj) != "argoproj.io" or obj["kind"] not in ("Application", "ApplicationSet"):
        return
    spec = dig(obj, "spec", "template", "spec") or obj.get("spec")
    sources = list_at(spec, "sources") or [dig(spec, "source") or dig(spec, "sourceHydrator", "drySource")]
    refs = {f"${_text(each, 'ref')}": _text(each, "targetRevision") for each in sources if dig(each, "ref")}
    destination = mapping_at(spec, "destination")
    for source in sources:
        if dig(source, "path") or dig(source, "chart"):
            guessed = "plugin" not in source
            yield Release(source, name_of(obj), file, namespace_of(obj), destination, refs, guessed)


def _from_plugin(given: Obj) -> HelmOptions:
    return HelmOptions(
        name=_text(given, "release-name"),
        values_files=tuple(map(str, list_at(given, "values-files"))),
        values=_text(given, "values"),
        strings={key: str(value) for key, value in mapping_at(given, "set").items()},
    )


def _escaped(value: str) -> str:
    """For Helm's --set, where a comma starts the next value, except in a list such as `{a,b}`."""
    is_list = value.startswith("{") and value.endswith("}")
    return value if is_list else value.replace("\\,", ",").replace(",", "\\,")


def _merged(target: Any, patch: Any) -> Any:
    """A JSON merge patch: null removes a key, and a list replaces the whole list."""
    if not isinstance(patch, dict):
        return patch
    merged = {**mapping_at(target), **{key: _merged(dig(target, key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if patch.get(key, True) is not None}


def _text(value: Any, *path: str) -> str:
    found = dig(value, *path)
    return "" if found is None else str(found)
