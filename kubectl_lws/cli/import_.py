import click

from kubectl_lws import keys
from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs, check_name
from kubectl_lws.cli.streams import emit, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.importing.deployments import PREFIX, steps_to_move
from kubectl_lws.importing.files import TextKeepingReader, with_set
from kubectl_lws.importing.generated import leave_out_generated
from kubectl_lws.importing.plain import from_plain, overlay_patch
from kubectl_lws.importing.workloads import ImportOptions, choose, read_role_flags
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.writer import as_written
from kubectl_lws.model.parsing.parse import is_lws, is_set
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.text import command, shorten

_OVERLAYS = (
    "note: this set takes over only the fleet that this kustomization builds. "
    "If it is a base, each of its overlays also needs --patch; see docs/migration.md"
)
_PRUNING = (
    "note: Argo CD, Flux and Helm delete an LWS or a DisaggregatedSet that leaves their input. "
    "Under one of them, follow docs/migration.md before you commit this"
)


@click.command("import", short_help="Print the set that takes over a running fleet.")
@click.argument("upstream", metavar="[NAME]", required=False)
@flags.files
@click.option("-l", "--selector", metavar="SELECTOR", help="Read the live LWS with these labels, not files.")
@click.option("--name", metavar="NAME", help="With -f, -k or -l: the name of the set.")
@click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="ROLE=LWS",
    help="Name an LWS's role. Default: the LWS's name, less a leading NAME-. "
    "ROLE=deployment/NAME converts a Deployment. Repeatable.",
)
@click.option(
    "--patch", is_flag=True, help="With -k OVERLAY: print the patch that it needs once its base is imported."
)
@flags.cluster
def import_(
    upstream: str | None,
    inputs: Inputs,
    selector: str | None,
    name: str | None,
    roles: tuple[str, ...],
    patch: bool,
    config: ConfigFlags,
) -> None:
    """Print a set for git that renders a running fleet as it is. Its first `apply` restarts no pod.

    NAME is a DisaggregatedSet that the upstream controller runs. With -f, the plain LeaderWorkerSets in the
    files become its roles, and the other objects stay as they are, except generated ones such as
    Secrets and Helm's hooks. Nothing is written to the cluster.

    \b
    Examples:
      kubectl lws import llm > llm.yaml
      kubectl lws import -f examples/plain.yaml --name llm > llm.yaml
      kubectl lws import -l app=vllm --name llm --role prefill=vllm-p --role decode=vllm-d
      kubectl lws import -k overlays/prod --name llm --patch > overlays/prod/imported.yaml
    """
    from_files = bool(inputs.paths or inputs.kustomize)
    if (upstream is not None) + from_files + (selector is not None) != 1:
        raise click.UsageError("give one of: NAME, -f or -k with --name, or -l with --name")
    if upstream is not None and (name or roles):
        raise click.UsageError("--name and --role are for plain LWS; a DisaggregatedSet keeps its own")
    if not (name or upstream):
        raise click.UsageError("give the set a name with --name")
    if from_files and any(config):
        raise click.UsageError("files are imported without a cluster; to read one, use -l")
    check_name(name, "--name")
    options = ImportOptions(
        name=name or upstream or "", namespace=inputs.namespace, roles=read_role_flags(roles)
    )
    converted = [each.removeprefix(PREFIX) for each in options.roles if each.startswith(PREFIX)]
    if patch and (converted or not inputs.kustomize):
        raise click.UsageError("--patch is for the LWS of a kustomize overlay; give -k, and no Deployment")
    if from_files:
        dset, text, findings = _of_files(inputs, options, patch=patch)
    else:
        dset, findings = _of_cluster(inputs, config, selector, options)
        text = as_written(dset)
    say(*findings.settle())
    takes_over = keys.IMPORTED in dset["metadata"]["annotations"]
    if converted:
        say(*steps_to_move(converted, beside_lws=takes_over))
    if takes_over and inputs.kustomize and not patch:
        say(_OVERLAYS)
    if takes_over:
        say(_PRUNING)
    emit(text)


def _of_files(inputs: Inputs, options: ImportOptions, *, patch: bool) -> tuple[Obj, str, Findings]:
    reader = TextKeepingReader()
    documents, findings = inputs.read(reader=reader)
    for document in documents:
        if document.data["apiVersion"] == keys.LWS_API and not is_lws(document.data):
            cause = f"unknown kind {shorten(document.data['kind'])}, which would be left without a role"
            findings.at(document).at("kind").error(cause, f"use {keys.LWS_KIND}")
        if is_set(document.data) and name_of(document.data) == options.name:
            fix = f"if the upstream controller runs it, use {command('import', options)}"
            fix = "make the patch before you import the base" if patch else fix
            findings.at(document).at("metadata", "name").error("the input has a set of this name", fix)
    findings.settle()
    kept = leave_out_generated(documents, Findings() if patch else findings)
    if not (workloads := choose(kept, options, findings)):
        place = inputs.kustomize or ", ".join(inputs.paths)
        cause, fix = f"there is no {keys.LWS_KIND}", "check the path, or add -R for subdirectories"
        raise InputError(*findings.settle(), Problem(place, "", cause, fix))
    dset = from_plain(workloads, options, findings)
    text = as_written(overlay_patch(dset)) if patch else with_set(reader.texts, dset, workloads, kept)
    return dset, text, findings


def _of_cluster(
    inputs: Inputs, config: ConfigFlags, selector: str | None, options: ImportOptions
) -> tuple[Obj, Findings]:
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.importing import import_selected, import_upstream
    from kubectl_lws.cluster.kube.resources import Key

    inputs.check_chart_flags()
    session, findings = connect(config, inputs.namespace, options.name), Findings()
    if selector is None:
        dset = import_upstream(session.api, Key(namespace=session.namespace, name=options.name), findings)
    else:
        dset = import_selected(session.api, selector, options._replace(namespace=session.namespace), findings)
    return dset, findings
