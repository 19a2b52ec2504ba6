"""Finds the changes that may reach a fleet in a way that we cannot build, so that the user is told."""

import fnmatch
import posixpath
from collections.abc import Iterator

from kubectl_lws.diff.sources.deployers import API_WORDS, Deployer, deployer_of, deployers_in
from kubectl_lws.diff.sources.version import RepositoryVersion
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.manifests.sources.applications import OVERRIDES
from kubectl_lws.manifests.sources.files import CHART, KUSTOMIZATIONS
from kubectl_lws.manifests.sources.layout import (
    REMOTE_BASE,
    closure,
    is_inside,
    mentions,
    mentions_workload,
    objects_in,
    parent,
)
from kubectl_lws.manifests.yaml.reader import Reader, first_document
from kubectl_lws.model.validation.renames import without_hash
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.text import series

_COMPARE = "build both versions and compare them with `diff OLD NEW`"
# Languages that generate manifests.
_GENERATORS = (".jsonnet", ".libsonnet", ".cue", ".k", ".pkl", ".tf", ".j2", ".jinja", ".tmpl", ".tpl")


def not_read(place: str, cause: str, fix: str) -> Problem:
    return Problem(place, "", f"not read: {cause}", f"{fix}, or skip it with --exclude", severity="note")


def unread_changes(before: RepositoryVersion, after: RepositoryVersion, paths: list[str]) -> list[Problem]:
    """One note for each place. `paths` are the changed files."""
    notes = list(_unread_settings(before, after))
    for side, other in ((after, before), (before, after)):
        deployers = list(deployers_in(side.releases))
        taken = {file for release in side.sources.values() for file in side.releases.settings_files(release)}
        notes += _unread_objects(side, other, paths, deployers)
        notes += _unread_files(side, [path for path in paths if path not in taken], deployers)
    first = {note.place: note for note in reversed(notes) if not after.excludes(note.place)}
    return [first[place] for place in sorted(first)]


def _unread_settings(before: RepositoryVersion, after: RepositoryVersion) -> Iterator[Problem]:
    """The changed settings of an Application that its build here does not follow."""
    for name in sorted(before.sources.keys() & after.sources.keys()):
        old, new = before.sources[name], after.sources[name]
        if name in after.indirect and old.file and old._replace(file=new.file) != new:
            yield not_read(new.file, f"what Application {new.name} deploys", _COMPARE)
        if not old.file or not (name in before.renderings or name in after.renderings):
            continue
        revisions = [{release.revision, *release.refs.values()} - {"", "HEAD"} for release in (old, new)]
        if unknown := [each for each in revisions[0] ^ revisions[1] if not after.releases.commit(each)]:
            cause = f"targetRevision {series(sorted(unknown))} is no tag or commit in this clone"
            yield not_read(new.file, cause, "fetch the tags")
        was, now = old.not_followed, new.not_followed
        if changed := [key for key in {**was, **now} if was.get(key) != now.get(key)]:
            yield not_read(new.file, f"the {series(changed)} of Application {new.name}", _COMPARE)


def _unread_objects(
    side: RepositoryVersion, other: RepositoryVersion, paths: list[str], deployers: list[Deployer]
) -> Iterator[Problem]:
    """The deployers, and the objects that they read, which `other` does not have in the same form."""
    readers = {key: deployer.title for deployer in deployers for key in deployer.objects}
    words = {*API_WORDS, *(name for _, name in readers)}
    own = _objects(side, paths, words) if deployers or side.releases.declared else []
    theirs = [obj for _, obj in _objects(other, paths, words)] if own else []
    for place, obj in own:
        if obj in theirs:
            continue
        if title := readers.get((obj["kind"], without_hash(name_of(obj)))):
            yield not_read(place, f"{title} reads its {obj['kind']} {without_hash(name_of(obj))}", _COMPARE)
        elif deployer := deployer_of(obj, side.releases):
            namesakes = (each for each in theirs if name_of(each) == name_of(obj))
            if deployer not in (deployer_of(each, other.releases) for each in namesakes):
                yield not_read(place, f"what {deployer.title} deploys", _COMPARE)
        elif obj["kind"] == "Application" and place in side.layout.uses and _is_patched(obj, side):
            yield not_read(place, f"what kustomize changes in Application {name_of(obj)}", _COMPARE)


def _is_patched(obj: Obj, side: RepositoryVersion) -> bool:
    """An Application is built as its own file has it, so that build misses what an overlay does to it."""
    written = (each for _, each in side.layout.objects_with(API_WORDS[0]))
    return all(each.get("spec") != obj.get("spec") for each in written)


def _objects(side: RepositoryVersion, paths: list[str], words: set[str]) -> list[tuple[str, Obj]]:
    """Those in the changed files that have one of `words`, or in the kustomizations that read these files."""
    layout, found, roots = side.layout, list[tuple[str, Obj]](), set[str]()
    for path, content in layout.tree.read(paths).items():
        has_word = any(mentions(content, word) for word in words)
        # A kustomization, a JSON patch or a generator's input may affect any object.
        if path in layout.used_by and (has_word or path.endswith(KUSTOMIZATIONS) or not objects_in(content)):
            roots |= layout.roots_over([path])
        elif has_word and layout.is_plain(path):
            found += [(path, obj) for obj in objects_in(content)]
    for root in sorted(roots):
        files = layout.files_of(root)
        contents = layout.tree.read(files.values())
        if side.excludes(root) or not any(
            mentions(text, word) for text in contents.values() for word in words
        ):
            continue
        try:
            found += [(root, document.data) for document in layout.build(Reader(), root, files, {})]
        except InputError:
            # Such as for a remote base that is out of reach.
            found += [(path, obj) for path in paths if path in contents for obj in objects_in(contents[path])]
    return found


def _unread_files(side: RepositoryVersion, paths: list[str], deployers: list[Deployer]) -> Iterator[Problem]:
    """`paths` are the changed files that no release takes its settings from."""
    layout, charts = side.layout, side.releases.charts
    for root in sorted(layout.roots_over(paths)):
        kustomizations = layout.kustomizations_under(root)
        if any(mentions(content, "helmCharts") for content in kustomizations):
            yield not_read(root, "the charts under its helmCharts", _COMPARE)
        elif any(map(REMOTE_BASE.search, kustomizations)) and root not in layout.workload_directories:
            yield not_read(root, "its remote resources", _COMPARE)
    for path in paths:
        owners = [chart for chart in charts.by_directory if is_inside(path, chart) and chart != "."]
        places = closure([path], layout.used_by)
        users = (each.title for each in deployers if any(fnmatch.filter(places, glob) for glob in each.files))
        if path in layout.tree.submodules:
            used = (*layout.used_by, *(release.path for release in side.releases.named))
            if any(is_inside(f"{each}/", path) for each in used) or any(map(charts.matters, owners)):
                yield not_read(path, "the content of this submodule", _COMPARE)
        elif path not in layout.tree.files or path.endswith(".md"):
            continue
        elif title := next(users, None):
            yield not_read(path, "what it deploys" if title == path else f"{title} reads it", _COMPARE)
        elif any(charts.contents(chart).has_deployers for chart in owners):
            yield not_read(path, f"the Applications or HelmReleases that {owners[0]} makes", _COMPARE)
        elif posixpath.basename(path).startswith(OVERRIDES):
            if parent(path) in layout.workload_directories or any(map(charts.matters, owners)):
                yield not_read(path, "no Application of this repository has it", _COMPARE)
        elif not owners and _is_template(side, path):
            yield not_read(path, "it is a template that another tool fills in", _COMPARE)
        elif chart := _chart_for_values(side, path, owners):
            fix = "name it with --values or in an Application"
            yield not_read(path, f"it looks like values for {chart}, but no release has it", fix)


def _is_template(side: RepositoryVersion, path: str) -> bool:
    if path in side.templates:
        return True
    return path.endswith(_GENERATORS) and mentions_workload(side.layout.tree.read([path])[path])


def _chart_for_values(side: RepositoryVersion, path: str, owners: list[str]) -> str | None:
    layout, charts = side.layout, side.releases.charts
    is_hidden = any(part.startswith(".") for part in path.split("/"))
    if is_hidden or path.endswith(CHART) or not (charts.by_directory and layout.is_manifest(path)):
        return None
    content = layout.tree.read([path])[path]
    is_object = mentions(content, "kind") and mentions(content, "apiVersion")
    data = None if is_object else first_document(content)
    for chart in filter(charts.matters, owners or charts.roots) if isinstance(data, dict) else ():
        # A chart's own defaults are always read.
        if path.removeprefix(f"{chart}/") == "values.yaml":
            return None
        if len(charts.value_names(chart).intersection(data or ())) * 2 > len(data or ()):
            return chart
    return None
