import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.validation.rules import MAX_REPLICAS


@click.command(short_help="Change the size of one role, also during a rollout.")
@click.argument("name")
@click.option("--role", "role_name", required=True, metavar="ROLE", help="A role, or ROLE-POOL for a pool.")
@click.option(
    "--replicas",
    required=True,
    type=click.IntRange(1, MAX_REPLICAS),
    metavar="N",
    help="The groups that the role is to have in each slice.",
)
@flags.namespace
@flags.colour
@flags.cluster
def scale(name: str, role_name: str, replicas: int, namespace: str, color: str, config: ConfigFlags) -> int:
    """Give one role of a live set more groups, or fewer. During a rollout more groups are added at once, and
    fewer are reached as the rollout goes on.

    It prints the line to commit. Without that in git, the next apply brings the old size back. For a set
    that Argo CD, Flux or Helm applies it only prints it. It refuses a size that an autoscaler would undo.

    \b
    Examples:
      kubectl lws scale small --role prefill --replicas 6
    """
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.argocd.hook import managed_by
    from kubectl_lws.cluster.commands import scale as command
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.driver.mode import Mode

    session = connect(config, namespace, name)
    api = session.api
    snapshot = applied_set(api, session.namespace, name)
    dset, role = command.applied_role(snapshot, role_name)
    commit, record = command.to_commit(api, snapshot, role, replicas), snapshot.record()
    if commit and (tool := managed_by(api, snapshot)):
        say(f"{tool} manages {name}, so nothing was changed. Commit this in {commit.place}:")
    elif commit and role.replicas is None:
        fix = f"put `{', '.join(commit.line.splitlines())}` in {commit.place}, and apply that"
        raise ClusterError(f"the autoscaler of {role.name} would undo that, so nothing was changed; {fix}")
    else:
        api.connection.announce_first_write()
        if commit:
            say(f"Commit `{commit.line}` in {commit.place}, or the next apply brings the old size back.")
        if not record.finished and (commit or role.name in record.targets):
            command.scale_in_rollout(api, snapshot, role, replicas, lambda text: say(f"warning: {text}"))
        elif not commit:
            command.scale_lws(api, snapshot, dset, role, replicas)
        elif code := drive(
            session, command.scaled_set(snapshot, role, replicas), Mode(), color, resume="run this again"
        ):
            return code
        say(f"{name}: {role.name} is scaled to {replicas}")
    emit_lines(commit.line.splitlines() if commit else [])
    return 0
