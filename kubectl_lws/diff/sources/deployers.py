"""Finds the deployers of a repository, and the files and objects that each one reads.

A deployer is an object or a tool's file that deploys manifests which we cannot build, such as a HelmRelease.
"""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kubectl_lws.manifests.sources.applications import releases_of
from kubectl_lws.manifests.sources.layout import parent
from kubectl_lws.manifests.sources.releases import Releases
from kubectl_lws.objects import Obj, api_group, dig, list_at, mapping_at, name_of, without

API_WORDS = ("argoproj.io/", "toolkit.fluxcd.io/")
# By the path of a tool's file: what it says if it installs a chart.
_TOOLS = {
    r"helmfile[^/]*\.ya?ml(\.gotmpl)?$|helmfile\.d/": b"",
    r"(^|/)(skaffold|fleet)\.yaml$": b"helm:",
    r"\.tf$": b"helm_release",
}
_TOOL_PATH = re.compile("|".join(_TOOLS))
# Flux's settings for when it applies, as against what.
_TIMING = ("interval", "retryInterval", "timeout", "dependsOn", "wait", "healthChecks")


class Deployer(NamedTuple):
    title: str
    # What decides its output, to compare between two versions.
    settings: object
    # Globs from the repository's root.
    files: list[str]
    # By kind and name.
    objects: list[tuple[str, str]]


def deployers_in(releases: Releases) -> Iterator[Deployer]:
    layout = releases.layout
    for word in API_WORDS:
        yield from filter(None, (deployer_of(obj, releases) for _, obj in layout.objects_with(word)))
    for path, content in layout.tree.read(filter(_TOOL_PATH.search, layout.tree.files)).items():
        if any(re.search(name, path) and word in content for name, word in _TOOLS.items()):
            text = _glob(content.decode(errors="replace")).replace("${path.module}/", "")
            named = re.findall(r"[-\w./*]+\.(?:ya?ml|json|gotmpl|tpl|tftpl)\b", text)
            files = [posixpath.normpath(posixpath.join(parent(path), file)) for file in named]
            yield Deployer(path, content, [path, *files], [])


def deployer_of(obj: Obj, releases: Releases) -> Deployer | None:
    """None also for an Application that is built here, and for one whose directory has no fleet."""
    kind, spec = obj["kind"], mapping_at(obj, "spec")
    title = f"{kind} {name_of(obj)}"
    if api_group(obj).endswith(".toolkit.fluxcd.io"):
        is_local = kind == "Kustomization" and not _may_have_fleet(str(spec.get("path") or "."), releases)
        if is_local or kind not in ("HelmRelease", "Kustomization"):
            return None
        files = [posixpath.normpath(str(file)) for file in list_at(spec, "chart", "spec", "valuesFiles")]
        named = [(str(each["kind"]), str(each.get("name"))) for each in _mappings(spec) if "kind" in each]
        # A patch names its target, but does not read it.
        objects = [each for each in named if re.search("ConfigMap|Secret|Repository|HelmChart", each[0])]
        files += _pinned_elsewhere(str(spec.get("path", "")), releases)
        return Deployer(title, without(spec, *_TIMING), files, objects)
    if kind == "Application":
        unbuilt = [release for release in releases_of(obj, "") if not releases.is_built(release)]
        settings: object = [(release.source, release.destination, release.refs) for release in unbuilt]
    else:
        sources = releases_of(obj, "")
        unbuilt = [r for r in sources if "chart" in r.source or _may_have_fleet(r.path, releases)]
        settings = spec
    # An ApplicationSet's git generator reads its parameters from files.
    files = [str(dig(file, "path")) for each in _mappings(spec) for file in list_at(each, "git", "files")]
    for release in unbuilt:
        own = (file for file in release.helm.files if "chart" not in release.source or file.startswith("$"))
        files += [release.locate(file)[0] for file in own]
        files += _pinned_elsewhere(release.path, releases) if kind == "ApplicationSet" else ()
    return Deployer(title, settings, list(map(_glob, files)), []) if unbuilt else None


def _pinned_elsewhere(path: str, releases: Releases) -> list[str]:
    """An Application with a pin keeps a directory from being read, although a deployer may follow it."""
    pinned = (each.path for each in releases.declared if path and releases.commit(each.revision))
    followed = (folder for folder in pinned if fnmatchcase(folder, posixpath.normpath(_glob(path))))
    return [glob for folder in followed for glob in (folder, f"{folder}/*")]


def _may_have_fleet(path: str, releases: Releases) -> bool:
    """True also if no directory matches, since it may then be in another repository."""
    glob = posixpath.normpath(_glob(path)).lstrip("/") or "."
    found = [folder for folder in releases.layout.directories if fnmatchcase(folder, glob)]
    charts = (folder for folder in found if folder in releases.charts.by_directory)
    has_fleet = not releases.layout.workload_directories.isdisjoint(found)
    return not found or has_fleet or any(map(releases.charts.matters, charts))


def _glob(text: str) -> str:
    """What a template fills in may be anything."""
    return re.sub(r"\{\{.*?\}\}|\$\{(?!path\.module).*?\}", "*", text).replace("**/", "*")


def _mappings(value: Any) -> Iterator[Obj]:
    """All of them, at any depth."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else list_at(value):
        yield from _mappings(item)
