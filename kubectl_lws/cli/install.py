import click

from kubectl_lws.argocd import setup
from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import check_name
from kubectl_lws.cli.printing import print_objects
from kubectl_lws.cli.streams import emit, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError, bad_input
from kubectl_lws.manifests.sources.files import read_input
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import path_text
from kubectl_lws.render.job import check_image
from kubectl_lws.render.policies import ADMISSION, GANG_POLICY, gang_policy, guard_policy
from kubectl_lws.text import series

_VERSIONS = ("v1", "v1beta1")


@click.group(short_help="Print one-time set-up manifests.")
def install() -> None:
    """Print one-time set-up manifests. Nothing is applied.

    \b
    Examples:
      kubectl lws install guard
    """


def _served_version(config: ConfigFlags) -> str:
    from kubectl_lws.cli.session import connect

    try:
        api = connect(config, "").api.variant(patience=0, timeout=5)
        served = [version for version in _VERSIONS if api.resource(f"{ADMISSION}/{version}", GANG_POLICY)]
    except ClusterError:
        say(
            "note: no cluster answered, so this is v1, for Kubernetes 1.36 on; "
            "for 1.34 and 1.35 give --api-version v1beta1"
        )
        return _VERSIONS[0]
    if not served:
        say(
            f"warning: the cluster does not serve {GANG_POLICY}; "
            "before Kubernetes 1.36, enable its feature gate and v1beta1"
        )
    return (served or _VERSIONS)[0]


@install.command("gang-policy", short_help="The admission policy that binds pods to their PodGroups.")
@click.option(
    "--api-version",
    type=click.Choice(("auto", *_VERSIONS)),
    default="auto",
    help="auto asks the cluster, and falls back to v1.",
)
@flags.output("yaml", "json")
@flags.cluster
def gang_policy_command(api_version: str, output: str, config: ConfigFlags) -> None:
    """Print the MutatingAdmissionPolicy that makes each pod name its group's PodGroup.

    \b
    Examples:
      kubectl lws install gang-policy | kubectl apply -f -
      kubectl lws install gang-policy --api-version v1beta1
    """
    print_objects(gang_policy(_served_version(config) if api_version == "auto" else api_version), output)


@install.command(short_help="The admission policy that refuses rollouts without the driver.")
@flags.output("yaml", "json")
def guard(output: str) -> None:
    """Print a ValidatingAdmissionPolicy that lets only the driver change a revision or release a hold.

    \b
    Examples:
      kubectl lws install guard | kubectl apply -f -
    """
    print_objects(guard_policy(), output)


@install.command(short_help="What adds the plugin to a stock Argo CD.")
@click.option("--image", required=True, metavar="IMAGE", help="Your build of argo/Dockerfile.")
@click.option(
    "-n", "--namespace", default="argocd", show_default=True, metavar="NAME", help="Argo CD's namespace."
)
@click.option(
    "--values",
    "values_files",
    multiple=True,
    metavar="FILE",
    help="With -o helm-values: your own values for the argo-cd chart, to merge ours into. Repeatable.",
)
@flags.output("yaml", "json", "helm-values")
def argocd(image: str, namespace: str, values_files: tuple[str, ...], output: str) -> None:
    """Print the plugin's ConfigMap, the sidecar, the LWS health check and its actions.

    The sidecar and the settings are partial objects: pipe them to `kubectl apply --server-side
    --field-manager kubectl-lws -f -`. -o helm-values prints the same for the argo-cd chart.

    \b
    Examples:
      kubectl lws install argocd --image kubectl-lws:dev
      kubectl lws install argocd --image kubectl-lws:dev -o helm-values
      cat mine.yaml | kubectl lws install argocd --image kubectl-lws:dev -o helm-values --values -
    """
    check_image(image, "--image")
    check_name(namespace, "--namespace")
    if output == "helm-values":
        _print_helm_values(image, values_files)
        return
    if values_files:
        raise click.UsageError("--values needs -o helm-values")
    print_objects(setup.patches(image, namespace), output)
    say("note: apply this with `kubectl apply --server-side --field-manager kubectl-lws -f -`")


def _print_helm_values(image: str, files: tuple[str, ...]) -> None:
    reader = Reader()
    parts = [part for file in files for part in reader.parts(read_input(file), file)]
    say(*reader.findings.settle())
    if wrong := next((part for part in parts if not isinstance(part.data, dict)), None):
        raise bad_input(wrong.source, "it is no mapping of values", "give the file that you give to Helm")
    values, replaced = setup.with_user_values(setup.helm_values(image), [part.data for part in parts])
    emit(document_yaml(values))
    say(*(f"warning: this replaces your {path}; merge the two if it is your own" for path in replaced))
    if not files:
        lists = series(map(path_text, setup.HELM_LISTS))
        say(f"note: Helm lets these replace your own {lists}; to keep yours, add --values FILE")
