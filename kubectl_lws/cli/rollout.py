import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import emit, emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.render.core import render
from kubectl_lws.text import table


@click.group(short_help="Steer a live rollout, or go back to an earlier revision.")
def rollout() -> None:
    """Steer a live rollout from another terminal, or go back to an earlier revision.

    \b
    Examples:
      kubectl lws rollout pause small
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
        from kubectl_lws.cluster.state.edits import Request

        session = connect(config, namespace, name)
        running = steer(session.api, session.namespace, name, Request(request))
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
    """List the last ten revisions that were applied, oldest first.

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
        [*(str(entry.get(column, "")) for column in columns), ",".join(entry["images"])] for entry in entries
    ]
    return emit_lines(table([[*map(str.upper, columns), "IMAGES"], *rows]))


@rollout.command(short_help="Roll back to an earlier revision.")
@click.argument("name")
@click.option(
    "--to-revision", metavar="NUMBER|HASH", help="Default: the last earlier one that was rolled out."
)
@flags.namespace
@flags.colour
@flags.cluster
def undo(
    name: str,
    to_revision: str | None,
    namespace: str,
    color: str,
    config: ConfigFlags,
) -> int:
    """Roll back in lockstep to a set from the history, without its pin or steps. Revert git as well.

    \b
    Examples:
      kubectl lws rollout undo small
      kubectl lws rollout undo small --to-revision 3
    """
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.state.history import entry_to_undo, undo_documents

    session = connect(config, namespace, name)
    entry = entry_to_undo(applied_set(session.api, session.namespace, name).record(), to_revision)
    rendering = render(undo_documents(entry), Findings(), {}, session.namespace, driven=True)
    say(
        f"Going back to revision {entry.revision}. "
        "Revert the change in git too, or the next sync or apply brings it back."
    )
    resume = f"run `kubectl lws rollout undo {name} --to-revision {entry.revision}`"
    return drive(session, rendering, Mode(), color, resume=resume)
