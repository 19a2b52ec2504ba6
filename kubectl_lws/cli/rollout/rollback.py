"""`rollout abort` and `rollout undo`."""

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.plan import print_plans
from kubectl_lws.cli.streams import say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.text import command, titles


@click.command(short_help="Reject the release that is under way, and go back.")
@click.argument("name")
@flags.namespace
@flags.colour
@flags.cluster
def abort(name: str, namespace: str, color: str, config: ConfigFlags) -> int:
    """Return to the stable revision in lockstep, from a rollout that is running, held, paused or pinned.

    It works with or without a running `apply`, which then exits 1, and returns when the fleet is back.
    Argo CD does not start the rejected revision again until the set changes in git.

    \b
    Examples:
      kubectl lws rollout abort small
    """
    from kubectl_lws.cli.session import connect, supervise
    from kubectl_lws.cluster.argocd.background import mode_by_hand
    from kubectl_lws.cluster.commands.abort import abort
    from kubectl_lws.cluster.commands.steer import applied_set

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    mode, resume = mode_by_hand(session.api, snapshot), "run the same command again"
    return supervise(
        session,
        lambda run: abort(session.api, snapshot.key, run),
        mode,
        color,
        resume=resume,
        title=titles([snapshot]),
    )


@click.command(short_help="Roll back to an earlier revision.")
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
    """Roll back in lockstep to a set from the history, at today's replicas and with no pin, steps or gates.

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
    from kubectl_lws.cluster.argocd.background import background_by_hand
    from kubectl_lws.cluster.commands.apply import preview
    from kubectl_lws.cluster.commands.changed_configs import changed_configs
    from kubectl_lws.cluster.commands.rollback import rollback_set
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.state.history import entry_to_undo

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    entry = entry_to_undo(snapshot.record(), snapshot.key, to_revision)
    rendering = rollback_set(snapshot, entry)
    if not entry.completed_as:
        say(f"warning: revision {entry.revision} has never completed")
    for dset in rendering.sets:
        say(*(f"warning: {warning}" for warning in changed_configs(session.api, dset, entry)))
    if dry_run:
        say(f"This would go back to revision {entry.revision}, number {entry.number} in the history.")
        print_plans(preview(session.api, rendering), output)
        return 0
    say(
        f"Going back to revision {entry.revision}. "
        "Revert the change in git too, or the next sync or apply brings it back."
    )
    resume = f"run {command('rollout undo', snapshot, '--to-revision', entry.revision)}"
    mode = background_by_hand(session.api, snapshot) or Mode()
    return drive(session, rendering, mode, color, resume=resume)
