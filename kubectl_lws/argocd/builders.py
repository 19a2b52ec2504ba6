"""Builds a kustomization or a chart first, since a matching plugin replaces Argo CD's own tools."""

import os
import re
from collections.abc import Mapping

from kubectl_lws.argocd.boundary import Boundary
from kubectl_lws.argocd.parameters import Parameters
from kubectl_lws.manifests.sources.files import CHART, kustomization_in, read_file
from kubectl_lws.manifests.sources.helm import HelmOptions, read_chart, template
from kubectl_lws.manifests.sources.kustomize import build, references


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
    return build(".", ".")


def build_chart(
    parameters: Parameters, environment: Mapping[str, str], boundary: Boundary
) -> tuple[bytes, str]:
    boundary.check_links(".")
    settings = parameters.settings
    # An Application outside Argo CD's namespace is named <namespace>_<name>.
    name = settings.get("release-name") or environment.get("ARGOCD_APP_NAME", "release").rpartition("_")[2]
    for path in read_chart(read_file(CHART)).local_paths:
        boundary.check_links(str(boundary.check(path)))
    version = re.match(r"v?[0-9.]*[0-9]", environment.get("KUBE_VERSION", ""))
    release = HelmOptions(
        name=name,
        namespace=environment.get("ARGOCD_APP_NAMESPACE", ""),
        values_files=tuple(str(boundary.check(file)) for file in settings.get("values-files", ())),
        values=settings.get("values", ""),
        strings=settings.get("set", {}),
        kube_version=version[0] if version else "",
        api_versions=environment.get("KUBE_API_VERSIONS", ""),
    )
    return template(".", release, CHART), "<helm template>"
