import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.rollout.retry import restart, retry
from kubectl_lws.cli.rollout.rollback import abort, undo
from kubectl_lws.cli.rollout.status import status
from kubectl_lws.cli.streams import emit, emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.text import shorten, table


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
            say("note: no driver is running; this takes effect with the next `kubectl lws apply`")


_steering_command("pause", "paused", "Issue no more groups until resumed.")
_steering_command("resume", "resumed", "Go on after `rollout pause`.")
_steering_command("promote", "promoted", "End the pause in the set's steps.")


@rollout.command(short_help="List the revisions that were applied.")
@click.argument("name")
@flags.namespace
@flags.output("table", "json")
@flags.cluster
def history(name: str, namespace: str, output: str, config: ConfigFlags) -> None:
    """List the last ten revisions that were applied, oldest first. The stable one is the last that completed.

    \b
    Examples:
      kubectl lws rollout history small
    """
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.state.history import history_entries

    session = connect(config, namespace, name)
    entries = history_entries(applied_set(session.api, session.namespace, name).record())
    if output == "json":
        return emit(to_json({"history": entries}))
    columns = ("number", "revision", "strategy", "time", "outcome")
    rows = [
        [
            *(str(entry[column]) for column in columns),
            ",".join(entry["images"]),
            "yes" if entry["stable"] else "",
            shorten(entry["cause"], 80),
        ]
        for entry in entries
    ]
    return emit_lines(table([[*map(str.upper, columns), "IMAGES", "STABLE", "CAUSE"], *rows]))


for _command in (status, abort, retry, restart, undo):
    rollout.add_command(_command)
