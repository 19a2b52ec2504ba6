import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.plan import print_plans
from kubectl_lws.cli.streams import emit, emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.yaml.writer import to_json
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
        ]
        for entry in entries
    ]
    return emit_lines(table([[*map(str.upper, columns), "IMAGES", "STABLE"], *rows]))


@rollout.command(short_help="Roll back to an earlier revision.")
@click.argument("name")
@click.option(
    "--to-revision",
    metavar="NUMBER|HASH",
    help="Default: the stable revision, or if the set is on that, the one that completed before it.",
)
@click.option("--dry-run", is_flag=True, help="Print the plan for going back, and write nothing.")
@flags.output("table", "json")
@flags.namespace
@flags.colour
@flags.cluster
def undo(
    name: str,
    to_revision: str | None,
    dry_run: bool,
    output: str,
    namespace: str,
    color: str,
    config: ConfigFlags,
) -> int:
    """Roll back in lockstep to a set from the history, at today's replicas and with no pin or steps.

    It goes only to a revision that has completed, unless --to-revision names another. Revert git as well.

    \b
    Examples:
      kubectl lws rollout undo small --dry-run
      kubectl lws rollout undo small
      kubectl lws rollout undo small --to-revision 3
    """
    if output == "json" and not dry_run:
        raise click.UsageError("-o json goes with --dry-run; for a running rollout use `status -o json`")
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.commands.apply import preview
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.commands.undo import way_back
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.state.history import entry_to_undo

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    entry = entry_to_undo(snapshot.record(), to_revision)
    rendering = way_back(snapshot, entry)
    if not entry.completed_as:
        say(f"warning: revision {entry.revision} has never completed")
    if dry_run:
        say(f"This would go back to revision {entry.revision}, number {entry.number} in the history.")
        print_plans(preview(session.api, rendering), output)
        return 0
    say(
        f"Going back to revision {entry.revision}. "
        "Revert the change in git too, or the next sync or apply brings it back."
    )
    resume = f"run `kubectl lws rollout undo {name} --to-revision {entry.revision}`"
    return drive(session, rendering, Mode(), color, resume=resume)
