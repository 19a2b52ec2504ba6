"""`discover` and `generate`, which run in the app's directory with Argo CD's environment."""

import os
from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.argocd.parameters import Parameters, read_parameters
from kubectl_lws.argocd.source import read_source
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.render.argocd import Generated, for_argocd
from kubectl_lws.render.core import Rendering, render
from kubectl_lws.render.job import IMAGE_VARIABLE, JobSettings, job_settings
from kubectl_lws.render.job_patch import read_patch

MARKER = ".kubectl-lws"


def opted_in(environment: Mapping[str, str]) -> bool:
    """The manifests play no part in this, so that an edit to them cannot hand a fleet to another tool."""
    return os.path.exists(MARKER) or environment.get("ARGOCD_ENV_KUBECTL_LWS") == "true"


def generate(environment: Mapping[str, str]) -> Generated:
    parameters = read_parameters(environment)
    driver = parameters.driver()
    driven = driver != "false"
    reader = Reader()
    documents = read_source(reader, parameters, environment)
    if not documents and not reader.findings.errors:
        cause = "the app's directory has no manifests, and Argo CD would prune everything"
        raise bad_input(
            environment.get("ARGOCD_APP_SOURCE_PATH", "."), cause, "check its path, or delete the Application"
        )
    namespace = environment.get("ARGOCD_APP_NAMESPACE", "")
    # No `admit`: an app that synced before an upgrade of the plugin must still sync after it.
    rendering = render(documents, reader.findings, parameters.overrides, namespace, driven=driven)
    # The list is empty under the source hydrator, and then says nothing.
    served = list(filter(None, environment.get("KUBE_API_VERSIONS", "").split(",")))
    _check_gang_apis(rendering, served)
    job = _job_settings(parameters, environment) if driven and rendering.sets else None
    return for_argocd(rendering, job, namespace, served)


def _job_settings(parameters: Parameters, environment: Mapping[str, str]) -> JobSettings:
    patches = read_patch(parameters.settings.get("job-patch", ""), "parameter job-patch")
    fix = f"set {IMAGE_VARIABLE} on the sidecar or the parameter image, or pass driver=false"
    settings = job_settings(parameters.settings.get("image"), patches, environment, "parameter image", fix)
    background, watcher = parameters.driver() == keys.BACKGROUND, parameters.switch("watcher", True)
    return settings._replace(background=background, watcher=watcher)


def _check_gang_apis(rendering: Rendering, served: list[str]) -> None:
    for dset in rendering.sets:
        provider = PROVIDERS.get(dset.options.gang)
        if served and provider and provider.api_version not in served:
            cause = f"gang {dset.options.gang} needs {provider.api_version}, which the cluster does not serve"
            raise bad_input(f"set {dset.name}", cause, "install it, or choose another gang")
