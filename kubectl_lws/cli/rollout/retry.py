"""`rollout retry` and `rollout restart`."""

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.plan import print_plans
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags


@click.command(short_help="Go on with a release that failed, was aborted or has no driver.")
@click.argument("name")
@flags.namespace
@flags.colour
@flags.cluster
def retry(name: str, namespace: str, color: str, config: ConfigFlags) -> int:
    """Apply again the set that failed, was aborted, was rolled back or has lost its driver.

    It keeps its steps and gates, and its failures are forgotten. A rollout that was held
    goes on from where it stopped.

    \b
    Examples:
      kubectl lws rollout retry small
    """
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.argocd.background import mode_by_hand
    from kubectl_lws.cluster.commands.retry import to_retry
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.state.rejection import Attempt

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    mode = mode_by_hand(session.api, snapshot)
    mode.attempt = Attempt.RETRY
    return drive(session, to_retry(session.api, snapshot), mode, color, resume="apply the set from its file")


@click.command(short_help="Restart every group, in lockstep.")
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="Print the plan, and write nothing.")
@flags.namespace
@flags.colour
@flags.cluster
def restart(name: str, dry_run: bool, namespace: str, color: str, config: ConfigFlags) -> int:
    """Roll the set as last applied to a new revision with nothing else changed, through its steps and gates.

    It prints the annotation to commit. Without that in git, the next apply restarts the fleet again. For a
    set that Argo CD, Flux or Helm applies it only prints it, and the commit starts the restart.

    \b
    Examples:
      kubectl lws rollout restart small
    """
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.argocd.hook import managed_by
    from kubectl_lws.cluster.clock import timestamp
    from kubectl_lws.cluster.commands.apply import preview
    from kubectl_lws.cluster.commands.retry import RESTART, to_restart
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.observe.observer import Observer

    session = connect(config, namespace, name)
    value = timestamp(session.api.clock.now())
    annotation = f'{RESTART}: "{value}"'
    if not dry_run and (
        tool := managed_by(session.api, Observer(session.api, session.namespace, name).snapshot())
    ):
        say(f"{tool} manages {name}, so nothing was changed. To restart it, commit this on the set:")
        emit_lines([annotation])
        return 0
    rendering = to_restart(applied_set(session.api, session.namespace, name), value)
    if dry_run:
        print_plans(preview(session.api, rendering), "table")
        return 0
    say(f"Commit this annotation on the set, or the next apply restarts it again: {annotation}")
    if not (code := drive(session, rendering, Mode(), color, resume="add that annotation and apply the set")):
        emit_lines([annotation])
    return code
