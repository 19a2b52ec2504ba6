"""Renders those sources of one version of a repository that a change reaches, and no more."""

import tempfile
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.report import Change
from kubectl_lws.diff.sources.plain_files import IsTemplate, PlainFile, neighbours_in, plain_documents
from kubectl_lws.errors import InputError
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.applications import Release
from kubectl_lws.manifests.sources.directories import read_selected
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.helm import HelmOptions
from kubectl_lws.manifests.sources.layout import DEPLOYER, REMOTE_BASE, Layout, mentions, mentions_workload
from kubectl_lws.manifests.sources.releases import Releases
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.advice.charts import advise_on_chart
from kubectl_lws.model.mounts import config_of
from kubectl_lws.model.options import OPTIONS, check_overrides
from kubectl_lws.objects import mapping_at
from kubectl_lws.render.core import Rendering, render


class GitSettings(NamedTuple):
    overrides: Mapping[str, str]
    namespace: str
    exclude: tuple[str, ...]
    release: HelmOptions

    def excludes(self, *paths: str) -> bool:
        return any(fnmatchcase(path, glob) for path in paths for glob in self.exclude)


class RepositoryVersion:
    """A source is a plain file, a kustomize directory, or a release."""

    def __init__(self, tree: Tree, settings: GitSettings, *, compared: bool = True) -> None:
        self.layout, self.settings, self._compared = Layout(tree), settings, compared
        self.releases = Releases(self.layout, settings.release, only_charts=not compared)
        self.sources: dict[str, Release] = {}
        self.renderings: dict[str, Rendering] = {}
        self.failures: dict[str, InputError] = {}
        # Sources whose failure need not be an error, because we guessed their values or saw no set in them.
        self.may_fail: set[str] = set()
        # Plain files with a set or an LWS, which turned out to be templates.
        self.templates: set[str] = set()
        # Sources without a fleet of their own, which may bring one in from elsewhere.
        self.indirect: set[str] = set()
        # Whether a chart is built twice, to see if the results differ.
        self.checks_charts = True

    def reached(self, paths: Collection[str]) -> set[str]:
        """The sources whose render depends on `paths`."""
        layout = self.layout
        found = {*layout.roots_over(paths), *self.releases.reached(self.sources, paths)}
        for path, content in layout.tree.read(filter(layout.is_plain, paths)).items():
            found.add(path)
            if mentions(content, "scaleTargetRef") and mentions(content, keys.LWS_KIND):
                found.update(layout.plain_beside(path, keys.IMPORTED))
            if mentions(content, keys.SCALER_KIND):
                found.update(layout.plain_beside(path, "External"))
        return found

    def claimed(self, names: set[str]) -> set[str]:
        """The plain files and kustomize directories among `names` that an Application builds."""
        paths, releases = names - self.sources.keys(), [each for each in self.sources.values() if each.name]
        files = {path for release in releases for path in self.releases.selected(release, paths)}
        return files | (paths & {release.path for release in releases})

    def excludes(self, name: str) -> bool:
        release = self.sources.get(name)
        return self.settings.excludes(name, *((release.path, *release.settings_files) if release else ()))

    def render(
        self, names: Iterable[str], other: "RepositoryVersion | None", configs: Mapping[str, list[Change]]
    ) -> None:
        """Sets that are written the same in `other` are left out, unless they use one of `configs`."""
        wanted = sorted(name for name in names if not self.excludes(name))
        files = self.layout.tree.read(filter(self.layout.is_plain, wanted))
        other_files = other.layout.tree.read(filter(other.layout.is_plain, files)) if other else {}
        with tempfile.TemporaryDirectory(prefix="kubectl-lws-") as scratch:
            for name in wanted:
                try:
                    if name in files:
                        used = filter(None, (config_of(change.obj) for change in configs.get(name, ())))
                        file = PlainFile(
                            name, files[name], other_files.get(name, b""), [each.name for each in used]
                        )
                        self._render_file(file)
                    elif name in self.sources or self.layout.is_root(name):
                        release = self.sources.get(name, Release({"path": name}, guessed=False))
                        self._render_release(name, self.releases.overridden(release), scratch)
                except IsTemplate:
                    self.templates.add(name)
                except InputError as error:
                    self.failures[name] = error

    def _matters(self, name: str, contents: Collection[bytes]) -> bool:
        """Whether to render it. `diff` judges sets and plain LWS, and `validate` checks only sets."""
        if any(mentions(content, keys.SET_KIND) for content in contents):
            return True
        self.may_fail.add(name)
        if any(map(mentions_workload, contents)):
            return self._compared
        if any(DEPLOYER.search(content) or REMOTE_BASE.search(content) for content in contents):
            self.indirect.add(name)
        return False

    def _render_file(self, file: PlainFile) -> None:
        reader, documents = Reader(), None
        if self._matters(file.path, [file.content]):
            documents = plain_documents(reader, self.layout, file)
        if documents is None and not (self._compared and (documents := neighbours_in(self.layout, file))):
            return
        rendering = self._render(documents or [], reader, {}, "")
        # ConfigMaps and Secrets are compared across all plain files.
        items = [item for item in rendering.items if not (self._compared and config_of(item.obj))]
        self.renderings[file.path] = rendering._replace(items=items)

    def _render_release(self, name: str, release: Release, scratch: str) -> None:
        if release.name and not self.releases.is_built(release):
            return
        reader, there = Reader(), self.releases.at(release.revision)
        if release.path in there.layout.uses:
            documents = self._kustomization(name, release, there.layout, reader)
        elif release.path in there.charts.by_directory:
            documents = self._chart(name, release, scratch, reader)
        else:
            documents = self._directory(name, release, there, reader)
        if documents is None:
            return
        options = {key: str(value) for key, value in release.parameters.items() if key in OPTIONS}
        check_overrides(options, "an Application's parameter {}")
        self.renderings[name] = self._render(documents, reader, options, release.namespace)

    def _render(
        self, documents: list[Document], reader: Reader, options: Mapping[str, str], namespace: str
    ) -> Rendering:
        overrides, namespace = {**options, **self.settings.overrides}, namespace or self.settings.namespace
        return render(documents, reader.findings, overrides, namespace, admit=not self._compared)

    def _kustomization(
        self, name: str, release: Release, layout: Layout, reader: Reader
    ) -> list[Document] | None:
        files = layout.files_of(release.path, *release.components)
        if not self._matters(name, layout.contents_to_search(release.path, files)):
            return None
        return layout.build(reader, release.path, files, mapping_at(release.source, "kustomize"))

    def _chart(self, name: str, release: Release, scratch: str, reader: Reader) -> list[Document] | None:
        charts = self.releases.at(release.revision).charts
        if not charts.matters(release.path):
            return None
        if release.guessed or not charts.contents(release.path).has_workload:
            self.may_fail.add(name)
        build = partial(self.releases.build_chart, name, release, scratch)
        if mentions(output := build(), keys.SET_KIND):
            self.may_fail.discard(name)
        elif not (self._compared and mentions_workload(output)):
            return None
        documents = reader.read(output, f"<helm template {name}>")
        if self.checks_charts:
            advise_on_chart(documents, partial(build, later=True), reader.findings)
        return documents

    def _directory(
        self, name: str, release: Release, there: Releases, reader: Reader
    ) -> list[Document] | None:
        tree = there.layout.tree
        selected = sorted(there.selected(release, tree.files))
        files = tree.followed(path for path in selected if not self.settings.excludes(path))
        contents = tree.read(files.values())
        if not self._matters(name, contents.values()):
            return None
        # Argo CD's own tools evaluate Jsonnet, and a change to such a file gets a note.
        paths = (path for path in files if "plugin" in release.source or not path.endswith(".jsonnet"))
        return [document for path in paths for document in read_selected(reader, contents[files[path]], path)]
