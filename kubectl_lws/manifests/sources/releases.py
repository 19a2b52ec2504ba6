"""Decides which values each chart of a git tree is built with. Each such build is a release.

`--values` decides, if it is given. Otherwise each Argo CD Application that names a chart is a release. A
chart without an Application is built with its defaults, and each unused values file is a release too.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.sources.applications import Application, applications_in
from kubectl_lws.manifests.sources.charts import Charts
from kubectl_lws.manifests.sources.helm import HelmOptions, template
from kubectl_lws.manifests.sources.layout import Layout
from kubectl_lws.manifests.yaml.reader import Reader


class ChartRelease(NamedTuple):
    chart: str
    release: HelmOptions
    # Whether we chose the values, or may lack some: Argo CD's own Helm support can fetch them from elsewhere.
    guessed: bool = False
    # The file of its Application, and that one's parameters.
    application: str = ""
    parameters: Mapping[str, str] = {}

    @property
    def settings_files(self) -> list[str]:
        return list(filter(None, (self.application, *self.release.values_files)))


class Releases:
    def __init__(self, layout: Layout, given: HelmOptions) -> None:
        """`given` is from the flags, with its values files as paths from the root or from a chart."""
        self.layout, self.given, self.charts = layout, given, Charts(layout)

    @cached_property
    def applications(self) -> dict[str, list[Application]]:
        """For each file, the Applications in it that name a chart of this tree."""
        files = self.layout.manifests_with("argoproj.io") if self.charts.by_directory else {}
        return {
            path: [
                application
                for document in Reader().read(content, path)
                for application in applications_in(document.data)
                if application.chart in self.charts.by_directory
            ]
            for path, content in files.items()
        }

    def sources(self, *others: "Releases") -> dict[str, ChartRelease]:
        """The releases by name. A chart with an Application in one of the `others` versions gets no
        guessed release here, or adding that Application would look like a deletion."""
        if self.given.values_files:
            found = {chart: self._given(chart) for chart in self.charts.roots}
        else:
            found = dict(self._declared())
            declared = [
                app for side in (self, *others) for apps in side.applications.values() for app in apps
            ]
            found.update(self._guessed(declared))
        return {name: self._with_flags(source) for name, source in found.items()}

    def _given(self, chart: str) -> ChartRelease:
        def located(file: str) -> str:
            inside = posixpath.normpath(f"{chart}/{file}")
            return inside if inside in self.layout.tree.files and file not in self.layout.tree.files else file

        return ChartRelease(
            chart=chart, release=HelmOptions(values_files=tuple(map(located, self.given.values_files)))
        )

    def _declared(self) -> dict[str, ChartRelease]:
        found: dict[str, ChartRelease] = {}
        for path, applications in self.applications.items():
            for app in applications:
                name = f"{app.chart} as {app.name}"
                files = app.release.values_files
                if app.ignores_missing_files:
                    files = tuple(file for file in files if file in self.layout.tree.files)
                found[f"{name} in {path}" if name in found else name] = ChartRelease(
                    chart=app.chart,
                    release=app.release._replace(values_files=files),
                    guessed=not app.uses_plugin,
                    application=path,
                    parameters=app.parameters,
                )
        return found

    def _guessed(self, declared: list[Application]) -> dict[str, ChartRelease]:
        charts = {application.chart for application in declared}
        taken = {file for application in declared for file in application.release.values_files}
        found = {}
        for chart in self.charts.roots:
            if chart not in charts:
                found[chart] = ChartRelease(chart=chart, release=HelmOptions(), guessed=True)
            for file in self.charts.values_files(chart):
                if file not in taken:
                    name = f"{chart} with {posixpath.relpath(file, chart)}"
                    found[name] = ChartRelease(
                        chart=chart, release=HelmOptions(values_files=(file,)), guessed=True
                    )
        return found

    def _with_flags(self, source: ChartRelease) -> ChartRelease:
        given, own = self.given, source.release
        release = own._replace(
            name=given.name or own.name,
            namespace=own.namespace or given.namespace,
            assignments=(*own.assignments, *given.assignments),
        )
        return source._replace(release=release)

    def reached(self, sources: Mapping[str, ChartRelease], paths: Iterable[str]) -> Iterator[str]:
        """The releases whose output may depend on `paths`. A values file affects only its own release."""
        changed = set(paths)
        shared = changed - {file for source in sources.values() for file in source.settings_files}
        for name, source in sources.items():
            files = self.charts.contents(source.chart).files
            own = {*source.settings_files, *self.layout.tree.followed(source.release.values_files).values()}
            defaults = posixpath.normpath(f"{source.chart}/values.yaml")
            touched = changed & {*own, defaults} or shared & {*files, *files.values()}
            if touched and self.charts.matters(source.chart):
                yield name

    def build(self, name: str, source: ChartRelease, scratch: str) -> bytes:
        """`scratch` serves all builds of this tree, so that a chart's dependencies are fetched once."""
        tree, files = self.layout.tree, source.release.values_files
        values = tree.followed(files)
        if missing := [file for file in files if file not in values]:
            raise bad_input(name, f"git has no values file {missing[0]}", "add it, or correct the path")
        tree.export({**self.charts.contents(source.chart).files, **values}, scratch)
        release = source.release._replace(values_files=tuple(os.path.join(scratch, file) for file in files))
        return template(os.path.join(scratch, source.chart), release, name, disposable=True)
