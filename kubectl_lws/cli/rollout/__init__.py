import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.rollout.history import history
from kubectl_lws.cli.rollout.retry import restart, retry
from kubectl_lws.cli.rollout.rollback import abort, undo
from kubectl_lws.cli.rollout.status import status
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags


@click.group(short_help="Steer a live rollout, or go back to an earlier revision.")
def rollout() -> None:
    """Steer a live rollout from another terminal, or go back to an earlier revision.

    \b
    Examples:
      kubectl lws rollout status small
      kubectl lws rollout abort small
      kubectl lws rollout history small
    """


def _steering_command(request: str, done: str, summary: str) -> None:
    @rollout.command(
        request, help=f"{summary}\n\n\b\nExamples:\n  kubectl lws rollout {request} small", short_help=summary
    )
    @click.argument("name")
    @flags.namespace
    @flags.cluster
    def command(name: str, namespace: str, config: ConfigFlags) -> None:
        from kubectl_lws.cli.session import connect
        from kubectl_lws.cluster.commands.steer import steer
        from kubectl_lws.cluster.state.edits import Steering

        session = connect(config, namespace, name)
        running = steer(session.api, session.namespace, name, Steering(request))
        emit_lines([f"{name} {done}"])
        if not running:
            say("note: no driver is running; this takes effect with the next apply or sync")


_steering_command("pause", "paused", "Issue no more groups until resumed.")
_steering_command("resume", "resumed", "Go on after `rollout pause`.")
_steering_command("promote", "promoted", "End the pause in the set's steps.")


for _command in (status, history, abort, retry, restart, undo):
    rollout.add_command(_command)
