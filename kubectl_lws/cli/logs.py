import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.kubectl_flags import KubectlCommand
from kubectl_lws.cli.streams import emit, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.text import printable


@click.command(cls=KubectlCommand, short_help="Print the logs of a set's leaders.")
@click.argument("name")
@click.option("--role", metavar="ROLE", help="Only this role, or ROLE-POOL for a pool.")
@click.option("--group", metavar="INDEX|POD", help="Only the groups with this index, or this pod's group.")
@click.option("--revision", metavar="NUMBER|HASH", help="Only the pods of this revision.")
@click.option("--workers", is_flag=True, help="The workers as well.")
@click.option(
    "-c", "--container", metavar="NAME", help="Default: an unfinished init container, or else as in kubectl."
)
@click.option(
    "-f", "--follow", is_flag=True, help="Keep printing, also from pods that are recreated or added."
)
@click.option(
    "--tail", type=click.IntRange(-1), default=-1, metavar="N", help="Only each pod's last N lines."
)
@click.option("-p", "--previous", is_flag=True, help="The log from before each container's last restart.")
@flags.namespace
@flags.cluster
def logs(
    name: str,
    role: str | None,
    group: str | None,
    revision: str | None,
    workers: bool,
    container: str | None,
    follow: bool,
    tail: int,
    previous: bool,
    namespace: str,
    config: ConfigFlags,
) -> None:
    """Print the log of each group's leader, with the pod's name before every line.

    Exits 1 if no pod matches, or no log can be read.

    \b
    Examples:
      kubectl lws logs small --tail 20
      kubectl lws logs small --role decode --group 1 --workers -f
    """
    if follow and previous:
        raise click.UsageError("-f and --previous exclude each other")
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.logs import Logs, Selection
    from kubectl_lws.cluster.observe.observer import Observer

    session = connect(config, namespace, name)
    observer = Observer(session.api, session.namespace, name)
    selection = Selection(observer.snapshot(), role=role, group=group, revision=revision, workers=workers)
    reader = Logs(session.api, selection, container, tail, lambda line: emit(f"{printable(line)}\n"), say)
    if follow:
        reader.follow(observer)
    else:
        reader.print_once(observer.snapshot(), previous=previous)
