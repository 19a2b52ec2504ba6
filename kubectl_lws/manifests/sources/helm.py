"""Runs `helm template`, for the Argo CD plugin, for `-f CHART`, and for the charts in git."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.sources import tools
from kubectl_lws.manifests.sources.files import CHART, read_file
from kubectl_lws.manifests.yaml.reader import first_document
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj, dig, list_at

_MISSING_DEPENDENCY = b"but missing in charts"
# Any cluster that can run the result has these, and a chart may ask for them in .Capabilities.
_LWS_APIS = (keys.LWS_API, f"{keys.LWS_API}/{keys.LWS_KIND}")
CHART_FLAGS = "--values, --set, --set-string, --set-file, --api-versions and --release-name"


class Dependency(NamedTuple):
    # Its key in the values.
    name: str
    repository: str


class Chart(NamedTuple):
    name: str
    is_library: bool
    dependencies: list[Dependency]

    @property
    def local_paths(self) -> list[str]:
        """The paths of its `file://` dependencies."""
        repositories = (dependency.repository for dependency in self.dependencies)
        return [path.removeprefix("file://") for path in repositories if path.startswith("file://")]

    @property
    def has_remote_parts(self) -> bool:
        return sum(bool(dependency.repository) for dependency in self.dependencies) > len(self.local_paths)


class HelmOptions(NamedTuple):
    """How to fill in a chart. Later fields win over earlier ones."""

    # By default the chart's own.
    name: str = ""
    namespace: str = ""
    values_files: tuple[str, ...] = ()
    values: str = ""
    # As for Helm's --set, which reads `a=1` as a number and `a=1,b=2` as two values.
    assignments: tuple[str, ...] = ()
    string_assignments: tuple[str, ...] = ()
    # For each key, the file whose content is its value.
    file_values: Mapping[str, str] = {}
    strings: Mapping[str, str] = {}
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    skips_schema: bool = False

    @property
    def files(self) -> list[str]:
        return [*self.values_files, *self.file_values.values()]

    def with_paths(self, locate: Callable[[str], str]) -> "HelmOptions":
        return self._replace(
            values_files=tuple(map(locate, self.values_files)),
            file_values={key: locate(file) for key, file in self.file_values.items()},
        )


def template(
    directory: str, release: HelmOptions, place: str, *, disposable: bool = False, later: bool = False
) -> bytes:
    """Missing dependencies are fetched into a copy of the chart, unless it is `disposable` itself.

    With `later`, a chart that prints the time in whole seconds sees another than in any earlier build.
    """
    templates = (path for path in Path(directory).glob("**/templates/**/*") if path.is_file())
    if later and any(re.search(rb"\{\{[^}]*\bnow\b", read_file(str(path))) for path in templates):
        time.sleep(1 - time.time() % 1)
    chart = read_chart(read_file(os.path.join(directory, CHART)))
    command, values = _command(release, chart), release.values.encode(errors="replace")
    first = tools.attempt(command, place, stdin=values, cwd=directory)
    if not (first.returncode and _MISSING_DEPENDENCY in first.stderr):
        return tools.output(first, place)
    with tempfile.TemporaryDirectory(prefix="kubectl-lws-") as scratch:
        home = (
            Path(directory) if disposable else _copy(Path(directory).resolve(), chart, Path(scratch), place)
        )
        _fetch_dependencies(home, Path(scratch), place)
        return tools.run(command, place, stdin=values, cwd=str(home))


def _command(release: HelmOptions, chart: Chart) -> list[str]:
    # Without a namespace, Helm would take the kubeconfig's. Its tests are pods that no sync runs.
    command = ["helm", "template", "--include-crds", "--skip-tests"]
    command.append(f"--namespace={release.namespace or 'default'}")
    if release.kube_version:
        command.append(f"--kube-version={release.kube_version}")
    command.append(f"--api-versions={','.join(filter(None, (*_LWS_APIS, *release.api_versions)))}")
    if release.skips_schema:
        command.append("--skip-schema-validation")
    for file in release.values_files:
        # Helm reads this flag as CSV, and fetches what looks like a URL. An absolute path is neither.
        path = os.path.abspath(file).replace('"', '""')
        command.append(f'--values="{path}"')
    if release.values:
        command.append("--values=-")
    command += [f"--set={assignment}" for assignment in release.assignments]
    command += [f"--set-string={assignment}" for assignment in release.string_assignments]
    for key, file in release.file_values.items():
        path = os.path.abspath(file).replace("\\", "\\\\").replace(",", "\\,")
        command.append(f"--set-file={key}={path}")
    command += [f"--set-literal={key}={value}" for key, value in release.strings.items()]
    return [*command, "--", release.name or chart.name or "release", "."]


def _copy(directory: Path, chart: Chart, scratch: Path, place: str) -> Path:
    """Copies the chart and its `file://` dependencies, so that their relative paths still work."""
    copies = {
        folder: scratch / "tree" / folder.relative_to(folder.anchor)
        for folder in (directory, *(Path(os.path.normpath(directory / path)) for path in chart.local_paths))
    }
    try:
        for folder in filter(Path.is_dir, copies):
            shutil.copytree(folder, copies[folder], ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    except OSError as error:
        cause = f"cannot copy the chart to fetch its dependencies: {error}"
        raise bad_input(place, cause, "run helm dependency build in it") from None
    return copies[directory]


def _fetch_dependencies(directory: Path, scratch: Path, place: str) -> None:
    """With a Chart.lock, Helm fetches only from repositories that it knows, so it gets a list of them."""
    files = (directory / name for name in (CHART, "requirements.yaml"))
    charts = [read_chart(file.read_bytes()) for file in files if file.is_file()]
    wanted = dict.fromkeys(dependency.repository for chart in charts for dependency in chart.dependencies)
    known = _known_repositories(place)
    entries = []
    for index, repository in enumerate(wanted):
        alias = repository.removeprefix("@").removeprefix("alias:")
        own = (
            e for e in known if e.get("name") == alias or str(e.get("url")).rstrip("/") == alias.rstrip("/")
        )
        if entry := next(own, None):
            if entry not in entries:
                entries.append(entry)
        elif repository.startswith(("http://", "https://")):
            entries.append({"name": f"dependency-{index}", "url": repository})
    listing = scratch / "repositories.yaml"
    listing.write_text(to_json({"repositories": entries}))
    # A sidecar's home is often read-only.
    homes = {
        "HELM_REPOSITORY_CONFIG": str(listing),
        "HELM_REPOSITORY_CACHE": str(scratch / "cache" / "repository"),
        "HELM_CACHE_HOME": str(scratch / "cache"),
    }
    built = tools.attempt(["helm", "dependency", "build", "."], place, cwd=str(directory), environment=homes)
    # Only its progress lines tell why a repository gave no index.
    built.stderr = built.stdout + built.stderr
    tools.output(built, place)


def _known_repositories(place: str) -> list[Obj]:
    """The repositories from `helm repo add`, with their credentials."""
    path = os.fsdecode(tools.run(["helm", "env", "HELM_REPOSITORY_CONFIG"], place).strip())
    entries = list_at(first_document(read_file(path)), "repositories") if os.path.isfile(path) else []
    return [entry for entry in entries if isinstance(entry, dict)]


def read_chart(content: bytes) -> Chart:
    data = first_document(content)
    return Chart(
        name=_text(data, "name"),
        is_library=_text(data, "type") == "library",
        dependencies=[
            Dependency(
                name=_text(entry, "alias") or _text(entry, "name"), repository=_text(entry, "repository")
            )
            for entry in list_at(data, "dependencies")
        ],
    )


def _text(mapping: Any, field: str) -> str:
    return str(dig(mapping, field) or "").replace("\0", "")
