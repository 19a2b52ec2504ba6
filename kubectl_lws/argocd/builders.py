"""Builds a kustomization or a chart first, since a matching plugin replaces Argo CD's own tools."""

import os
import re
from collections.abc import Mapping

from kubectl_lws.argocd.boundary import Boundary
from kubectl_lws.argocd.parameters import Parameters
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.sources import tools
from kubectl_lws.manifests.sources.files import built, kustomization_in, read_file
from kubectl_lws.manifests.sources.kustomization import references
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.objects import dig


def build_kustomization(boundary: Boundary) -> tuple[bytes, str]:
    seen, queue = set(), ["."]
    while queue:
        path = queue.pop()
        if (place := boundary.check(path)) not in seen and (file := kustomization_in(path)):
            seen.add(place)
            boundary.check(file)
            queue += [
                os.path.join(path, target) for target in references(read_file(file)) if "\0" not in target
            ]
    return built(".")


def build_chart(
    parameters: Parameters, environment: Mapping[str, str], boundary: Boundary
) -> tuple[bytes, str]:
    boundary.check_links(".")
    settings = parameters.settings
    # An Application outside Argo CD's namespace is named <namespace>_<name>.
    release = settings.get("release-name") or environment.get("ARGOCD_APP_NAME", "release").rpartition("_")[2]
    command = ["helm", "template", "--include-crds"]
    if namespace := environment.get("ARGOCD_APP_NAMESPACE"):
        command.append(f"--namespace={namespace}")
    if version := re.match(r"v?[0-9.]*[0-9]", environment.get("KUBE_VERSION", "")):
        command.append(f"--kube-version={version[0]}")
    if versions := environment.get("KUBE_API_VERSIONS"):
        command.append(f"--api-versions={versions}")
    for file in settings.get("values-files", ()):
        # Helm reads this flag as CSV, and fetches what looks like a URL. An absolute path is neither.
        path = str(boundary.check(file)).replace('"', '""')
        command.append(f'--values="{path}"')
    if "values" in settings:
        command.append("--values=-")
    command += [f"--set-literal={key}={value}" for key, value in settings.get("set", {}).items()]
    _fetch_dependencies(boundary)
    values = settings.get("values", "").encode(errors="replace")
    return tools.run([*command, "--", release, "."], "Chart.yaml", stdin=values), "<helm template>"


def _fetch_dependencies(boundary: Boundary) -> None:
    parts = list(Reader(Findings()).parts(read_file("Chart.yaml"), "Chart.yaml"))
    dependencies = dig(parts[0].data, "dependencies") if parts else None
    if not isinstance(dependencies, list):
        return
    vendored = os.listdir("charts") if os.path.isdir("charts") else []
    missing = False
    for dependency in dependencies:
        name, repository = (str(dig(dependency, field) or "") for field in ("name", "repository"))
        if repository.startswith("file://"):
            boundary.check_links(str(boundary.check(repository.removeprefix("file://"))))
        if not name:
            raise bad_input("Chart.yaml", "a dependency has no name", "add it")
        missing |= not any(entry == name or entry.startswith(f"{name}-") for entry in vendored)
    if missing:
        tools.run(["helm", "dependency", "build", "."], "Chart.yaml")
