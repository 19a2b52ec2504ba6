"""Decides which directories of a git tree are built with which settings. Each such build is a release.

Each source of an Argo CD Application that lies in this repository is a release. A chart without one is built
with its defaults, and with each unused values file. `--values` replaces all that for charts.
"""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from kubectl_lws.errors import InputError, bad_input
from kubectl_lws.manifests.sources.applications import Release, releases_of
from kubectl_lws.manifests.sources.charts import Charts
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.helm import HelmOptions, template
from kubectl_lws.manifests.sources.layout import Layout, closure
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.objects import dig


class Releases:
    def __init__(self, layout: Layout, given: HelmOptions, *, only_charts: bool = False) -> None:
        """`given` is from the flags, with its files as paths from the root or from a chart.

        `only_charts` leaves out every other source, and reads each chart from this tree even if it is pinned.
        """
        self.layout, self.given, self.charts = layout, given, Charts(layout)
        self._only_charts = only_charts
        self._pinned: dict[str, Releases] = {}

    def commit(self, revision: str) -> str | None:
        """The commit at which a targetRevision pins a source. A branch stands for this tree."""
        return None if self._only_charts else self.layout.tree.repository.tag_or_commit(revision)

    def at(self, revision: str) -> "Releases":
        if not (commit := self.commit(revision)):
            return self
        if commit not in self._pinned:
            self._pinned[commit] = Releases(Layout(Tree(self.layout.tree.repository, commit)), self.given)
        return self._pinned[commit]

    def is_built(self, release: Release) -> bool:
        """False for a source in another repository, and for a chart that makes further Applications."""
        there, path = self.at(release.revision), release.path
        if "chart" in release.source or path not in there.layout.directories:
            return False
        if path in there.charts.by_directory:
            return there.charts.matters(path) or not there.charts.contents(path).has_deployers
        # Many repositories have a directory such as `.` or `deploy`.
        return not self._only_charts and self.layout.tree.repository.may_be(
            str(release.source.get("repoURL"))
        )

    def overridden(self, release: Release) -> Release:
        reader = Reader()
        for path, content in self.at(release.revision).layout.tree.read(release.override_files).items():
            for part in reader.parts(content, path):
                release = release.overridden(part.data)
        reader.findings.settle()
        return release

    @cached_property
    def named(self) -> list[Release]:
        """Every source of an Application that has a path, in this repository or not."""
        objects = (
            pair for pair in self.layout.objects_with("argoproj.io/") if pair[1]["kind"] == "Application"
        )
        return [
            each for path, obj in objects for each in releases_of(obj, path) if "chart" not in each.source
        ]

    @cached_property
    def declared(self) -> list[Release]:
        """Those that are built, and all pinned ones, since their commits are read only when needed."""
        return [
            release if self.commit(release.revision) else self._overridden_if_valid(release)
            for release in self.named
            if self.commit(release.revision) or self.is_built(release)
        ]

    def _overridden_if_valid(self, release: Release) -> Release:
        try:
            return self.overridden(release)
        except InputError:
            # The build reports it, if the change reaches this release.
            return release

    def sources(self, *others: "Releases") -> dict[str, Release]:
        """The releases by name. A chart with an Application in one of the `others` versions gets no
        guessed release here, or adding that Application would look like a deletion."""
        found: dict[str, Release] = {}
        for release in self.declared:
            if not (self.given.values_files and release.path in self.charts.by_directory):
                name = f"{release.path} as {release.name}"
                found[f"{name} in {release.file}" if name in found else name] = release
        if self.given.values_files:
            return found | {chart: _of_chart(chart)._replace(guessed=False) for chart in self.charts.roots}
        declared = [each for side in (self, *others) for each in side.declared if self.charts.roots]
        paths = {release.path for release in declared}
        taken = {file for release in declared for file in release.settings_files}
        for chart in self.charts.roots:
            if chart not in paths:
                found[chart] = _of_chart(chart)
            for file in (file for file in self.charts.values_files(chart) if file not in taken):
                found[f"{chart} with {posixpath.relpath(file, chart)}"] = _of_chart(chart, f"/{file}")
        return found

    def helm_options(self, release: Release) -> HelmOptions:
        """With the flags. A file that a flag names is looked for at the root, and then in the chart."""

        def written(file: str) -> str:
            files, inside = self.layout.tree.files, release.locate(file)[0]
            return file if inside in files and file not in files else f"/{file}"

        given, own = self.given.with_paths(written), release.helm
        return own._replace(
            name=given.name or own.name,
            namespace=own.namespace or given.namespace,
            values_files=(*own.values_files, *given.values_files),
            assignments=(*own.assignments, *given.assignments),
            string_assignments=(*own.string_assignments, *given.string_assignments),
            file_values={**own.file_values, **given.file_values},
            api_versions=(*own.api_versions, *given.api_versions),
        )

    def settings_files(self, release: Release) -> set[str]:
        """Its values files and overrides, as far as they are read from this tree."""
        is_chart = release.path in self.charts.by_directory
        places = map(release.locate, (self.helm_options(release) if is_chart else release.helm).files)
        overrides = () if self.commit(release.revision) else release.override_files
        return {*overrides, *(path for path, revision in places if not self.commit(revision))}

    def selected(self, release: Release, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that it reads, if it is a directory of plain manifests."""
        folder = release.path
        if folder in self.layout.uses or folder in self.charts.by_directory:
            return []
        prefix = "" if folder == "." else f"{folder}/"
        inside = [path for path in paths if path.startswith(prefix)]
        return [path for path in inside if release.directory.selects(path.removeprefix(prefix))]

    def reached(self, sources: Mapping[str, Release], paths: Collection[str]) -> Iterator[str]:
        """The releases whose output may depend on `paths`. A values file affects only its own release."""
        links = self.layout.tree.followed(filter(self.layout.tree.is_link, self.layout.tree.files))
        changed = {*paths, *(link for link, real in links.items() if real in paths)}
        settings = {name: self.settings_files(release) for name, release in sources.items()}
        shared, kustomized = changed.difference(*settings.values()), closure(changed, self.layout.used_by)
        for name, release in sources.items():
            if changed & settings[name] or (self._only_charts and release.file in changed):
                yield name
            elif self.commit(release.revision):
                continue
            elif release.path in self.charts.by_directory:
                defaults = release.locate("values.yaml")[0]
                if defaults in changed or not shared.isdisjoint(self.charts.contents(release.path).files):
                    yield name
            elif kustomized & {release.path, *release.components} or self.selected(release, changed):
                yield name

    def build_chart(self, name: str, release: Release, scratch: str, *, later: bool = False) -> bytes:
        """`scratch` serves all builds of this tree, so that a chart's dependencies are fetched once."""

        def exported(file: str) -> str:
            path, revision = release.locate(file)
            tree = self.at(revision).layout.tree
            if path not in (found := tree.followed([path])):
                raise bad_input(name, f"git has no values file {path}", "add it, or correct the path")
            tree.export(found, os.path.join(scratch, tree.version))
            return os.path.join(scratch, tree.version, path)

        options, there = self.helm_options(release), self.at(release.revision)
        if dig(release.source, "helm", "ignoreMissingValueFiles"):
            places = {file: release.locate(file) for file in options.values_files}
            present = (file for file, (path, at) in places.items() if path in self.at(at).layout.tree.files)
            options = options._replace(values_files=tuple(present))
        home = os.path.join(scratch, there.layout.tree.version)
        there.layout.tree.export(there.charts.contents(release.path).files, home)
        chart = os.path.join(home, release.path)
        return template(chart, options.with_paths(exported), name, disposable=True, later=later)


def _of_chart(chart: str, *values_files: str) -> Release:
    return Release({"path": chart, "helm": {"valueFiles": list(values_files)}})
