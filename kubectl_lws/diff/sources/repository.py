"""Compares two versions of a git repository, or validates some files of one."""

from collections.abc import Iterator, Mapping

from kubectl_lws.diff.compare import compare
from kubectl_lws.diff.report import Change, Report
from kubectl_lws.diff.sources.config_files import by_user, changed_configs
from kubectl_lws.diff.sources.plain_services import plain_service_warnings
from kubectl_lws.diff.sources.unread import not_read, unread_changes
from kubectl_lws.diff.sources.version import GitSettings, RepositoryVersion
from kubectl_lws.diff.verdicts.services import service_warnings
from kubectl_lws.errors import InputError, Problem, bad_input
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.manifests.sources.applications import Release
from kubectl_lws.manifests.sources.git import NOTHING, Tree
from kubectl_lws.manifests.sources.helm import CHART_FLAGS, HelmOptions
from kubectl_lws.manifests.yaml.reader import Reader

_GIVE_VALUES = "give its values with --values or in an Application"


def validate_files(tree: Tree, paths: list[str], settings: GitSettings) -> tuple[list[Problem], list[Advice]]:
    nothing = Tree(tree.repository, NOTHING)
    before, side = (RepositoryVersion(each, settings, compared=False) for each in (nothing, tree))
    _check_chart_flags(settings, side)
    side.sources = side.releases.sources()
    side.render(side.reached(paths), None, {})
    advice = [each for rendering in side.renderings.values() for each in rendering.advice()]
    return _problems(before, side, paths), list(dict.fromkeys(advice))


def diff_trees(old: Tree, new: Tree, settings: GitSettings) -> Report:
    changed = new.repository.changed(old, new)
    before, after = RepositoryVersion(old, settings), RepositoryVersion(new, settings)
    _check_chart_flags(settings, before, after)
    before.checks_charts = False
    before.sources = before.releases.sources(after.releases)
    after.sources = after.releases.sources(before.releases)
    before.sources.update(_running_already(before, after))
    included = [path for path in changed if not settings.excludes(path)]
    configs = changed_configs(before.layout, after.layout, included, settings.namespace)
    shared = by_user(after.layout, configs)
    shared.update(list(_configs_from_outside(after, shared)))
    names = {*shared, *_reached(before, after, set(changed))}
    names -= before.claimed(names) | after.claimed(names)
    before.render(names, after, shared)
    after.render(names, before, shared)
    _check_parses(before, after, shared)
    problems = _problems(before, after, changed)
    for name, rendering in after.renderings.items():
        if name in before.renderings and not after.layout.is_plain(name):
            problems += service_warnings(before.renderings[name].items, rendering.items, rendering.namespace)
    problems += plain_service_warnings(before, after, names.intersection(included))
    for change in configs:
        if change.source in after.renderings and change not in shared.setdefault(change.source, []):
            shared[change.source].append(change)
    shared = {source: changes for source, changes in shared.items() if source in after.renderings}
    report = compare(
        before.renderings, after.renderings, settings.namespace, shared=shared, invalid=before.failures
    )
    return report._replace(
        others=report.others if report.changed_sets else [],
        notes=tuple(map(str, dict.fromkeys(problems))),
        unread=tuple(dict.fromkeys(problem.place for problem in problems if problem.severity == "note")),
        input_advice=tuple(_advice(report, before, after)),
    )


def _advice(report: Report, before: RepositoryVersion, after: RepositoryVersion) -> Iterator[Advice]:
    """That on the sets which change. Where only other objects do, such as the router's, just what is new."""
    changed = {(entry.source, entry.name) for entry in report.changed_sets}
    judged, edited = {source for source, _ in changed}, {change.source for change in report.others}
    for name, rendering in after.renderings.items():
        if name in judged:
            yield from rendering._replace(
                sets=[s for s in rendering.sets if (name, s.name) in changed]
            ).advice()
        elif name in edited and name in before.renderings:
            known = {(each.name, each.cause) for each in before.renderings[name].advice()}
            yield from (each for each in rendering.advice() if (each.name, each.cause) not in known)


def _reached(before: RepositoryVersion, after: RepositoryVersion, changed: set[str]) -> set[str]:
    # An unchanged file stops or starts being a plain file when a kustomization adds or drops it.
    moved = before.layout.used_by.keys() ^ after.layout.used_by.keys()
    # A file may have many Applications, so those are compared one by one.
    releases = {*before.sources, *after.sources}
    edited = {name for name in releases if before.sources.get(name) != after.sources.get(name)}
    return {*moved, *edited, *before.reached(changed), *after.reached(changed)}


def _configs_from_outside(
    side: RepositoryVersion, by_file: Mapping[str, list[Change]]
) -> Iterator[tuple[str, list[Change]]]:
    """For each Application, the changed configs that its pods use and that lie outside its directory."""
    for name, release in side.sources.items():
        used = {id(each): each for path in side.releases.selected(release, by_file) for each in by_file[path]}
        if outside := [each for each in used.values() if not side.releases.selected(release, [each.source])]:
            yield name, outside


def _running_already(before: RepositoryVersion, after: RepositoryVersion) -> Iterator[tuple[str, Release]]:
    """A new Application may take over manifests that were applied without one, so it is no creation."""
    names = {"", *(release.name for release in before.sources.values())}
    unused = before.layout.directories - {release.path for release in before.sources.values()}
    for name, release in after.sources.items():
        path = release.path
        if release.name not in names and path in unused and path not in after.releases.charts.by_directory:
            source = {"path": path, "directory": release.directory._asdict()}
            yield name, Release(source, release.name, destination=release.destination)


def _problems(before: RepositoryVersion, after: RepositoryVersion, paths: list[str]) -> list[Problem]:
    """Returns the warnings and notes, or raises if there is an error.

    A failure in `may_fail` is only a note, unless the same source rendered before.
    """
    problems = [warning for rendering in after.renderings.values() for warning in rendering.warnings]
    problems += unread_changes(before, after, [path for path in paths if not after.excludes(path)])
    for name, failure in after.failures.items():
        if name in after.may_fail and name not in before.renderings:
            error = next(problem for problem in failure.problems if problem.severity == "error")
            fix = _GIVE_VALUES if error.cause.startswith("helm failed") else error.fix
            problems.append(not_read(name, error.cause, fix))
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
    """Nothing may pass for deleted because its file no longer parses."""
    paths = {change.source for changes in shared.values() for change in changes if change.new is None}
    for name in before.renderings.keys() - after.renderings.keys() - after.failures.keys():
        paths.add(before.sources[name].file if name in before.sources else name)
    reader = Reader()
    for path, content in after.layout.tree.read(paths).items():
        list(reader.parts(content, path))
    reader.findings.settle()
