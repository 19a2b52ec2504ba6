"""Renders the parts of a git repository that a change reaches, and no more."""

import tempfile
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.compare import compare
from kubectl_lws.diff.report import Change, Report
from kubectl_lws.diff.sources.config_files import by_user, changed_configs
from kubectl_lws.diff.sources.plain_files import PlainFile, plain_documents
from kubectl_lws.diff.sources.unread import not_read, unread_files
from kubectl_lws.errors import InputError, Problem, bad_input
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.helm import CHART_FLAGS, HelmOptions
from kubectl_lws.manifests.sources.layout import Layout, mentions, mentions_workload
from kubectl_lws.manifests.sources.releases import ChartRelease, Releases
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.mounts import config_of
from kubectl_lws.model.options import OPTIONS, check_overrides
from kubectl_lws.render.core import Rendering, render

_GIVE_VALUES = "give its values with --values or in an Application"


class GitSettings(NamedTuple):
    overrides: Mapping[str, str]
    namespace: str
    exclude: tuple[str, ...]
    release: HelmOptions

    def excludes(self, *paths: str) -> bool:
        return any(fnmatchcase(path, glob) for path in paths for glob in self.exclude)


class RepositoryVersion:
    """One version of the repository, and what has been rendered of it."""

    def __init__(self, tree: Tree, settings: GitSettings, *, compared: bool = True) -> None:
        self.layout, self.settings, self._compared = Layout(tree), settings, compared
        self.releases = Releases(self.layout, settings.release)
        self.sources: dict[str, ChartRelease] = {}
        self.renderings: dict[str, Rendering] = {}
        self.failures: dict[str, InputError] = {}
        # Sources whose failure need not be an error, because we guessed their values or saw no set in them.
        self.may_fail: set[str] = set()

    def reached(self, paths: list[str], *others: "RepositoryVersion") -> set[str]:
        """The plain files, kustomize directories and releases whose render depends on `paths`."""
        layout = self.layout
        self.sources = self.releases.sources(*(other.releases for other in others))
        found = {*layout.roots_over(paths), *self.releases.reached(self.sources, paths)}
        for path, content in layout.tree.read(filter(layout.is_plain, paths)).items():
            found.add(path)
            if mentions(content, "scaleTargetRef") and mentions(content, keys.LWS_KIND):
                found.update(layout.plain_beside(path, keys.IMPORTED))
            if mentions(content, keys.SCALER_KIND):
                found.update(layout.plain_beside(path, "External"))
        return found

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
                    elif name in self.sources:
                        self._render_release(name, scratch)
                    elif self.layout.is_root(name):
                        self._render_kustomization(name)
                except InputError as error:
                    self.failures[name] = error

    def excludes(self, name: str) -> bool:
        source = self.sources.get(name)
        return self.settings.excludes(name, *((source.chart, *source.settings_files) if source else ()))

    def _matters(self, content: bytes) -> bool:
        """Whether to render it. `diff` judges sets and plain LWS, and `validate` checks only sets."""
        return mentions_workload(content) if self._compared else mentions(content, keys.SET_KIND)

    def _render_file(self, file: PlainFile) -> None:
        reader = Reader()
        documents = plain_documents(reader, self.layout, file) if self._matters(file.content) else None
        if documents is None:
            return
        if not mentions(file.content, keys.SET_KIND):
            self.may_fail.add(file.path)
        rendering = render(documents, reader.findings, self.settings.overrides, self.settings.namespace)
        # ConfigMaps and Secrets are compared across all plain files.
        items = [item for item in rendering.items if not (self._compared and config_of(item.obj))]
        self.renderings[file.path] = rendering._replace(items=items)

    def _render_kustomization(self, root: str) -> None:
        reader, files = Reader(), self.layout.files_of(root)
        contents = self.layout.contents_to_search(root, files)
        if not any(map(self._matters, contents)):
            return
        if not any(mentions(content, keys.SET_KIND) for content in contents):
            self.may_fail.add(root)
        documents = self.layout.build(reader, root, files)
        self.renderings[root] = render(
            documents, reader.findings, self.settings.overrides, self.settings.namespace
        )

    def _render_release(self, name: str, scratch: str) -> None:
        source, reader = self.sources[name], Reader()
        options = {key: value for key, value in source.parameters.items() if key in OPTIONS}
        check_overrides(options, "an Application's parameter {}")
        if source.guessed or not self.releases.charts.contents(source.chart).has_workload:
            self.may_fail.add(name)
        output = self.releases.build(name, source, scratch)
        if not self._matters(output):
            return
        if mentions(output, keys.SET_KIND):
            self.may_fail.discard(name)
        documents = reader.read(output, f"<helm template {name}>")
        overrides = {**options, **self.settings.overrides}
        self.renderings[name] = render(documents, reader.findings, overrides, source.release.namespace)

    def problems_of(self, paths: list[str], earlier: "RepositoryVersion | None" = None) -> list[Problem]:
        """Returns the warnings and notes, or raises if there is an error.

        A failure in `may_fail` is only a note, unless the same source rendered in `earlier`.
        """
        problems = [warning for rendering in self.renderings.values() for warning in rendering.warnings]
        taken = {file for source in self.sources.values() for file in source.settings_files}
        problems += unread_files(self.releases, [p for p in paths if p not in taken and not self.excludes(p)])
        for name, failure in self.failures.items():
            if name in self.may_fail and not (earlier and name in earlier.renderings):
                error = next(problem for problem in failure.problems if problem.severity == "error")
                fix = _GIVE_VALUES if error.cause.startswith("helm failed") else error.fix
                problems.append(not_read(name, error.cause, f"{fix}, or skip it with --exclude"))
            else:
                problems += failure.problems
        if any(problem.severity == "error" for problem in problems):
            raise InputError(*problems)
        return problems


def _check_chart_flags(settings: GitSettings, *sides: RepositoryVersion) -> None:
    given = settings.release._replace(namespace="")
    if given != HelmOptions() and not any(side.releases.charts.by_directory for side in sides):
        cause = f"{CHART_FLAGS} are for a Helm chart, and the repository has none"
        raise bad_input("", cause, "leave them out")


def _check_parses(
    before: RepositoryVersion, after: RepositoryVersion, shared: Mapping[str, list[Change]]
) -> None:
    """A ConfigMap or an Application must not pass for deleted because its file no longer parses."""
    paths = {change.source for changes in shared.values() for change in changes if change.new is None}
    gone = (before.sources.keys() - after.sources.keys()) & before.renderings.keys()
    paths.update(before.sources[name].application for name in gone)
    reader = Reader()
    for path, content in after.layout.tree.read(paths).items():
        reader.read(content, path)
    reader.findings.settle()


def validate_files(tree: Tree, paths: list[str], settings: GitSettings) -> list[Problem]:
    side = RepositoryVersion(tree, settings, compared=False)
    _check_chart_flags(settings, side)
    side.render(side.reached(paths), None, {})
    return side.problems_of(paths)


def diff_trees(old: Tree, new: Tree, settings: GitSettings) -> Report:
    changed = new.repository.changed(old, new)
    before, after = RepositoryVersion(old, settings), RepositoryVersion(new, settings)
    _check_chart_flags(settings, before, after)
    # An unchanged file stops or starts being a plain file when a kustomization adds or drops it.
    moved = before.layout.used_by.keys() ^ after.layout.used_by.keys()
    included = [path for path in changed if not settings.excludes(path)]
    configs = changed_configs(before.layout, after.layout, included, settings.namespace)
    shared = by_user(after.layout, configs)
    names = {*moved, *shared, *before.reached(changed, after), *after.reached(changed, before)}
    # A release may come or go with a change of another chart.
    names.update(
        name
        for side, other in ((before, after), (after, before))
        for name, source in side.sources.items()
        if name not in other.sources and side.releases.charts.matters(source.chart)
    )
    before.render(names, after, shared)
    after.render(names, before, shared)
    _check_parses(before, after, shared)
    problems = after.problems_of(changed, before)
    for change in configs:
        if change.source in after.renderings and change not in shared.setdefault(change.source, []):
            shared[change.source].append(change)
    shared = {source: changes for source, changes in shared.items() if source in after.renderings}
    report = compare(
        before.renderings, after.renderings, settings.namespace, shared=shared, invalid=before.failures
    )
    others = report.others if report.changed_sets else []
    return report._replace(others=others, notes=tuple(map(str, problems)))
