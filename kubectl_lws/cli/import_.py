import click

from kubectl_lws import keys
from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs, check_name
from kubectl_lws.cli.streams import emit, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import bad_input
from kubectl_lws.importing.files import TextKeepingReader, with_set
from kubectl_lws.importing.plain import ImportOptions, from_plain, read_role_flags
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.writer import as_written
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.parsing.parse import is_lws, is_set
from kubectl_lws.objects import name_of, namespace_of
from kubectl_lws.text import shorten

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
    help="Name an LWS's role. Default: the LWS's name, less a leading NAME-. Repeatable.",
)
@flags.cluster
def import_(
    upstream: str | None,
    inputs: Inputs,
    selector: str | None,
    name: str | None,
    roles: tuple[str, ...],
    config: ConfigFlags,
) -> None:
    """Print a set for git that renders a running fleet as it is. Its first `apply` restarts no pod.

    NAME is a DisaggregatedSet that the upstream controller runs. With -f, the plain LeaderWorkerSets in the
    files become its roles, and the other objects stay as they are. Nothing is written to the cluster.

    \b
    Examples:
      kubectl lws import llm > llm.yaml
      kubectl lws import -f examples/plain.yaml --name llm > llm.yaml
      kubectl lws import -l app=vllm --name llm --role prefill=vllm-p --role decode=vllm-d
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
    text, findings = (
        _of_files(inputs, options) if from_files else _of_cluster(inputs, config, selector, options)
    )
    say(*findings.settle(), _PRUNING)
    emit(text)


def _of_files(inputs: Inputs, options: ImportOptions) -> tuple[str, Findings]:
    reader = TextKeepingReader()
    documents, findings = inputs.read(reader=reader)
    for document in documents:
        if document.data["apiVersion"] == keys.LWS_API and not is_lws(document.data):
            cause = f"unknown kind {shorten(document.data['kind'])}, which would be left without a role"
            findings.at(document).at("kind").error(cause, f"use {keys.LWS_KIND}")
        if is_set(document.data) and name_of(document.data) == options.name:
            fix = f"if the upstream controller runs it, use `kubectl lws import {options.name}`"
            findings.at(document).at("metadata", "name").error("the input has a set of this name", fix)
    findings.settle()
    if not (found := [document for document in documents if is_lws(document.data)]):
        place = inputs.kustomize or ", ".join(inputs.paths)
        raise bad_input(place, f"there is no {keys.LWS_KIND}", "check the path, or add -R for subdirectories")
    namespace = namespace_of(found[0].data) or options.namespace
    scaled = {
        scale_target(obj, keys.LWS_KIND) or ""
        for obj in (document.data for document in documents)
        if (namespace_of(obj) or options.namespace) == namespace
    }
    return with_set(reader.texts, from_plain(found, scaled, options, findings), found), findings


def _of_cluster(
    inputs: Inputs, config: ConfigFlags, selector: str | None, options: ImportOptions
) -> tuple[str, Findings]:
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.importing import import_selected, import_upstream
    from kubectl_lws.cluster.kube.resources import Key

    inputs.check_chart_flags()
    session, findings = connect(config, inputs.namespace, options.name), Findings()
    if selector is None:
        dset = import_upstream(session.api, Key(namespace=session.namespace, name=options.name), findings)
    else:
        dset = import_selected(session.api, selector, options._replace(namespace=session.namespace), findings)
    return as_written(dset), findings
