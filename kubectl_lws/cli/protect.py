import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.streams import emit_lines
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import bad_input


@click.command(short_help="Keep Flux and Helm from pruning a running fleet.")
@flags.files
@click.option("--remove", is_flag=True, help="Take the protection off again.")
@flags.cluster
def protect(inputs: Inputs, remove: bool, config: ConfigFlags) -> None:
    """Mark the live LWS of each set, with their PodGroups, autoscalers and mounted ConfigMaps and Secrets, so
    that neither Flux nor Helm deletes them, and nor does the removal of a driver in the cluster.

    Run it just before a fleet moves to `--driver deployment`, or away from it. No pod restarts.

    \b
    Examples:
      kubectl lws protect -f examples/small.yaml
    """
    from kubectl_lws.cli.session import connect_with
    from kubectl_lws.cluster.commands import protect as protecting
    from kubectl_lws.cluster.commands.delete import describe

    session, rendering = connect_with(inputs, config, driven=False)
    if not rendering.sets:
        raise bad_input(
            "the input", "it has no DisaggregatedSet", "for plain LWS, run `kubectl lws import` first"
        )
    found = [(dset, protecting.needed_objects(session.api, dset)) for dset in rendering.sets]
    session.api.connection.announce_first_write()
    for dset, objects in found:
        for obj in protecting.protect(session.api, dset, objects, remove=remove):
            emit_lines([f"{describe(obj)} {'unprotected' if remove else 'protected'}"])
