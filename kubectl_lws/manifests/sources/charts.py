"""The charts of a git tree that may make an LWS, and the files that each one reads."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from kubectl_lws.manifests.sources.files import CHART
from kubectl_lws.manifests.sources.helm import Chart, read_chart
from kubectl_lws.manifests.sources.layout import (
    DEPLOYER,
    Layout,
    closure,
    is_inside,
    mentions_workload,
    parent,
)
from kubectl_lws.manifests.yaml.reader import first_document
from kubectl_lws.objects import mapping_at


class ChartFiles(NamedTuple):
    # The files of the chart and its local dependencies, as `Tree.followed` gives them.
    files: dict[str, str]
    # Whether a template mentions a set or an LWS, and whether a packaged dependency might.
    has_workload: bool
    has_packages: bool
    # Whether it makes objects that deploy further manifests.
    has_deployers: bool


class Charts:
    def __init__(self, layout: Layout) -> None:
        self.tree = layout.tree
        found = self.tree.read(path for path in self.tree.files if posixpath.basename(path) == CHART)
        # A directory that has a kustomization as well is built by kustomize.
        self.by_directory: dict[str, Chart] = {
            parent(path): read_chart(content)
            for path, content in found.items()
            if parent(path) not in layout.uses
        }
        self._uses = {
            directory: {posixpath.normpath(posixpath.join(directory, path)) for path in chart.local_paths}
            for directory, chart in self.by_directory.items()
        }
        self._contents: dict[str, ChartFiles] = {}

    @cached_property
    def roots(self) -> list[str]:
        """The charts that can be installed: not libraries, dependencies or subcharts."""
        parts = {part for parts in self._uses.values() for part in parts}
        return [
            directory
            for directory, chart in self.by_directory.items()
            if not (chart.is_library or directory in parts or self._is_subchart(directory))
        ]

    def _is_subchart(self, directory: str) -> bool:
        folder = parent(directory)
        return posixpath.basename(folder) == "charts" and parent(folder) in self.by_directory

    def contents(self, directory: str) -> ChartFiles:
        if directory not in self._contents:
            folders = closure([directory], self._uses)
            files = self.tree.followed(
                path for path in self.tree.files if any(is_inside(path, folder) for folder in folders)
            )
            templates = self.tree.read(real for path, real in files.items() if "templates" in path.split("/"))
            charts = (self.by_directory[folder] for folder in folders if folder in self.by_directory)
            self._contents[directory] = ChartFiles(
                files=files,
                has_workload=any(map(mentions_workload, templates.values())),
                has_packages=any(chart.has_remote_parts for chart in charts)
                or any(path.endswith(".tgz") for path in files),
                has_deployers=any(map(DEPLOYER.search, templates.values())),
            )
        return self._contents[directory]

    def matters(self, directory: str) -> bool:
        contents = self.contents(directory)
        return contents.has_workload or contents.has_packages

    def values_files(self, directory: str) -> list[str]:
        """The chart's extra values files, such as values-prod.yaml and values/prod.yaml."""
        own = (path for path in self.contents(directory).files if is_inside(path, directory))
        return [
            path
            for path in own
            if re.fullmatch(
                r"(?!values\.yaml$|(templates|charts|crds|ci|tests)/).*values.*\.ya?ml",
                posixpath.relpath(path, directory),
            )
        ]

    def value_names(self, directory: str) -> set[str]:
        """The top-level keys that its values can have."""
        files = self.contents(directory).files
        texts = self.tree.read(files.values())
        names = {name.decode() for text in texts.values() for name in re.findall(rb"\.Values\.(\w+)", text)}
        defaults = first_document(
            texts.get(files.get(posixpath.normpath(f"{directory}/values.yaml"), ""), b"")
        )
        names.update(mapping_at(defaults))
        return names | {dependency.name for dependency in self.by_directory[directory].dependencies}
