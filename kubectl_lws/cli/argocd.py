import os

import click

from kubectl_lws.argocd.parameters import announcement
from kubectl_lws.argocd.plugin import opted_in
from kubectl_lws.cli.printing import print_generated
from kubectl_lws.cli.streams import emit, emit_lines
from kubectl_lws.manifests.yaml.writer import to_json


@click.group(short_help="The entry points of the Argo CD config plugin.")
def argocd() -> None:
    """The entry points of the Argo CD config plugin. They run in the app's directory.

    \b
    Examples:
      kubectl lws argocd parameters
    """


@argocd.command(short_help="Print the app's manifests, with a rollout hook for each set.")
def generate() -> None:
    """Render the directory, kustomization or chart here, with a rollout hook for each set.

    \b
    Examples:
      KUBECTL_LWS_IMAGE=kubectl-lws:dev kubectl lws argocd generate
    """
    print_generated()


@argocd.command(short_help="Print a line if this app opts in to the plugin.")
def discover() -> None:
    """Print a line if this directory has a file .kubectl-lws, or the Application sets KUBECTL_LWS=true.

    \b
    Examples:
      kubectl lws argocd discover
    """
    emit_lines(["kubectl-lws"] if opted_in(os.environ) else [])


@argocd.command(short_help="Announce the plugin's parameters.")
def parameters() -> None:
    """Print the plugin's parameters as JSON, for Argo CD's UI.

    \b
    Examples:
      kubectl lws argocd parameters
    """
    emit(to_json(announcement()))
