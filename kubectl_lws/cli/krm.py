import os

import click

from kubectl_lws import keys
from kubectl_lws.cli.inputs import check_name
from kubectl_lws.cli.printing import print_notes
from kubectl_lws.cli.streams import emit, say
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.manifests.sources.files import read_input
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.model.options import check_overrides
from kubectl_lws.objects import dig
from kubectl_lws.render.core import render
from kubectl_lws.render.deployment import for_deployment
from kubectl_lws.render.job import job_settings
from kubectl_lws.render.job_patch import read_patch


@click.command(short_help="Run as a kustomize function.")
def krm() -> None:
    """Run as a KRM function: a ResourceList on stdin, and the same with its sets rendered on stdout.

    Options, and namespace, driver, image and job-patch, come from the data or the spec of its functionConfig.

    \b
    Examples:
      kustomize build --enable-alpha-plugins --enable-exec plugins/kustomize
    """
    reader = Reader()
    parts = list(reader.parts(read_input("-"), "<stdin>"))
    if len(parts) != 1 or dig(parts[0].data, "kind") != "ResourceList":
        reader.findings.settle()
        raise bad_input(
            "<stdin>", "expected one ResourceList", "let kustomize run this; for plain manifests use render"
        )
    options = _options(reader.findings.at(parts[0]))
    namespace = options.pop("namespace", "")
    check_name(namespace, "functionConfig namespace")
    driver, image, patch = (options.pop(name, "") for name in ("driver", "image", "job-patch"))
    if driver not in ("", keys.DEPLOYMENT) or ((image or patch) and not driver):
        raise bad_input(
            "functionConfig driver",
            "image and job-patch go with the only driver here",
            "write driver: deployment",
        )
    check_overrides(options, "functionConfig {}")
    documents = list(reader.objects(parts[0])) if "items" in parts[0].data else []
    rendering = render(documents, reader.findings, options, namespace, driven=bool(driver))
    if driver:
        patches = read_patch(patch, "functionConfig job-patch")
        settings = job_settings(image, patches, os.environ, "functionConfig image", "give it as image")
        objects, warnings = for_deployment(rendering, settings._replace(deployment=True), namespace)
        say(*warnings)
    else:
        objects = rendering.objects
        print_notes(rendering)
    emit(document_yaml({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": objects}))


def _options(spot: Spot) -> dict[str, str]:
    options: dict[str, str] = {}
    for field in ("spec", "data"):
        given = dig(spot.document.data, "functionConfig", field) or {}
        if not isinstance(given, dict) or not all(type(value) in (str, int) for value in given.values()):
            spot.at("functionConfig", field).error(
                "expected options with strings as values", "write name: value lines"
            )
        else:
            options.update((name, str(value)) for name, value in given.items())
    return options
