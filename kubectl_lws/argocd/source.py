"""Reads an Application's source: a kustomization, a Helm chart or a plain directory."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kubectl_lws.argocd.parameters import Parameters
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.directories import DirectoryOptions, read_selected
from kubectl_lws.manifests.sources.files import CHART, kustomization_in, read_file
from kubectl_lws.manifests.yaml.reader import Reader


class PathGuard:
    """Refuses any path or symbolic link that leads out of the repository."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        """The plugin runs in the app's directory, and Argo CD says where in the repository that is."""
        here = Path.cwd().resolve()
        source = environment.get("ARGOCD_APP_SOURCE_PATH")
        if source is None:
            self.root = next((path for path in (here, *here.parents) if (path / ".git").exists()), here)
            return
        self.root = here
        # Argo CD may have sent only a part of the repository.
        for part in reversed(Path(os.path.normpath(source)).parts):
            if self.root.name != part:
                break
            self.root = self.root.parent

    def check(self, path: str) -> Path:
        resolved = Path(os.path.realpath(path))
        if not resolved.is_relative_to(self.root):
            raise bad_input(path, "this path leaves the repository", "keep the file inside it")
        return resolved

    def check_links(self, directory: str) -> None:
        for parent, folders, files in os.walk(directory):
            for path in (os.path.join(parent, name) for name in (*folders, *files)):
                if os.path.islink(path):
                    self.check(path)


def read_source(reader: Reader, parameters: Parameters, environment: Mapping[str, str]) -> list[Document]:
    """A plugin replaces Argo CD's own tools, so it has to build a kustomization or a chart itself."""
    guard = PathGuard(environment)
    if kustomization_in("."):
        return reader.read(*_build_kustomization(guard))
    if os.path.isfile(CHART):
        return reader.read(_build_chart(parameters, environment, guard), "<helm template>")
    return _read_directory(reader, parameters, guard)


def _build_kustomization(guard: PathGuard) -> tuple[bytes, str]:
    from kubectl_lws.manifests.sources.kustomize import build, references

    seen, queue = set(), ["."]
    while queue:
        path = queue.pop()
        if (place := guard.check(path)) not in seen and (file := kustomization_in(path)):
            seen.add(place)
            guard.check(file)
            queue += [
                os.path.join(path, target) for target in references(read_file(file)) if "\0" not in target
            ]
    return build(".", ".")


def _build_chart(parameters: Parameters, environment: Mapping[str, str], guard: PathGuard) -> bytes:
    from kubectl_lws.manifests.sources.helm import HelmOptions, read_chart, template

    guard.check_links(".")
    settings = parameters.settings
    # An Application outside Argo CD's namespace is named <namespace>_<name>.
    name = settings.get("release-name") or environment.get("ARGOCD_APP_NAME", "release").rpartition("_")[2]
    for path in read_chart(read_file(CHART)).local_paths:
        guard.check_links(str(guard.check(path)))
    version = re.match(r"v?[0-9.]*[0-9]", environment.get("KUBE_VERSION", ""))
    release = HelmOptions(
        name=name,
        namespace=environment.get("ARGOCD_APP_NAMESPACE", ""),
        values_files=tuple(str(guard.check(file)) for file in settings.get("values-files", ())),
        values=settings.get("values", ""),
        strings=settings.get("set", {}),
        kube_version=version[0] if version else "",
        api_versions=(environment.get("KUBE_API_VERSIONS", ""),),
    )
    return template(".", release, CHART)


def _read_directory(reader: Reader, parameters: Parameters, guard: PathGuard) -> list[Document]:
    recurse, settings = parameters.switch("recurse", False), parameters.settings
    options = DirectoryOptions(recurse, settings.get("include", ""), settings.get("exclude", ""))
    documents: list[Document] = []
    for path in filter(options.selects, _files("", recurse=recurse)):
        guard.check(path)
        documents += read_selected(reader, read_file(path), path)
    return documents


def _files(directory: str, *, recurse: bool) -> Iterator[str]:
    for entry in sorted(os.scandir(directory or "."), key=lambda entry: entry.name):
        path = os.path.join(directory, entry.name)
        if entry.is_dir(follow_symlinks=False):
            if recurse and entry.name != ".git":
                yield from _files(path, recurse=True)
        elif not entry.is_dir():
            yield path
