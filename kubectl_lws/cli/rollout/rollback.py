"""`rollout abort` and `rollout undo`."""

import sys
from functools import partial

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.plan import print_plans
from kubectl_lws.cli.rollout.selection import name_or_all, select
from kubectl_lws.cli.streams import say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.options import check_overrides
from kubectl_lws.text import command, titles

_surge = click.option(
    "--max-surge", metavar="N|N%", help="Extra groups of each role, for this rollback only."
)
_unavailable = click.option(
    "--max-unavailable", metavar="N|N%", help="Groups of each role that may be down, for this rollback only."
)


def _given(surge: str | None, unavailable: str | None) -> dict[str, str]:
    budgets = {"max-surge": surge, "max-unavailable": unavailable}
    given = {name: text for name, text in budgets.items() if text is not None}
    check_overrides(given, "--{}")
    return given


@click.command(short_help="Reject the release that is under way, and go back.")
@name_or_all
@_surge
@_unavailable
@flags.namespace
@flags.colour
@flags.cluster
def abort(
    name: str | None,
    max_surge: str | None,
    max_unavailable: str | None,
    namespace: str,
    color: str,
    config: ConfigFlags,
    **scope: bool,
) -> int:
    """Return to the stable revision in lockstep, from a rollout that is running, held, paused or pinned.

    It works with or without a running `apply`, which then exits 1, and returns when the fleet is back.
    Argo CD does not start the rejected revision again until the set changes in git.

    \b
    Examples:
      kubectl lws rollout abort small
      kubectl lws rollout abort --all --max-unavailable 50%
    """
    given = _given(max_surge, max_unavailable)
    from kubectl_lws.cli.session import supervise
    from kubectl_lws.cluster.commands.abort import abort, can_abort
    from kubectl_lws.cluster.driver.mode import Mode

    session, snapshots = select(config, namespace, name, can_abort, **scope)
    if not snapshots:
        return 0
    work, resume = partial(abort, session.api, snapshots, given), "run the same command again"
    return supervise(session, work, Mode(), color, resume=resume, title=titles(snapshots))


@click.command(short_help="Roll back to an earlier revision.")
@click.argument("name")
@click.option(
    "--to-revision",
    metavar="NUMBER|HASH",
    help="Default: the stable revision, or if the set is on that, the one that completed before it.",
)
@_surge
@_unavailable
@click.option("--dry-run", is_flag=True, help="Print the plan for going back, and write nothing.")
@flags.output("table", "json")
@flags.namespace
@flags.colour
@flags.cluster
def undo(
    name: str,
    to_revision: str | None,
    max_surge: str | None,
    max_unavailable: str | None,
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
    given = _given(max_surge, max_unavailable)
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.argocd.background import background_by_hand
    from kubectl_lws.cluster.commands.apply import preview
    from kubectl_lws.cluster.commands.changed_configs import changed_configs
    from kubectl_lws.cluster.commands.rollback import budgets_for, rollback_set
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.state.edits import set_budgets, with_budgets
    from kubectl_lws.cluster.state.history import entry_to_undo
    from kubectl_lws.cluster.state.store import edit_record

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    record = snapshot.record()
    entry = entry_to_undo(record, snapshot.key, to_revision)
    rendering = rollback_set(snapshot, entry)
    budgets = budgets_for(rendering, entry, given)
    if record.rejection and record.stable and entry is not record.stable and to_revision is None:
        say(
            f"warning: {name} is already back on revision {record.stable.revision}, after "
            f"{record.rejection.revision} was rejected. This goes further back, to {entry.revision}."
        )
        if not dry_run:
            _confirm("Replace every group with that older revision?")
    if not entry.completed_as:
        say(f"warning: revision {entry.revision} has never completed")
    for dset in rendering.sets:
        say(*(f"warning: {warning}" for warning in changed_configs(session.api, dset, entry)))
    if dry_run:
        say(f"This would go back to revision {entry.revision}, number {entry.number} in the history.")
        rendering = rendering._replace(sets=[with_budgets(dset, budgets) for dset in rendering.sets])
        print_plans(preview(session.api, rendering), output)
        return 0
    say(
        f"Going back to revision {entry.revision}. "
        "Revert the change in git too, or the next sync or apply brings it back."
    )
    resume = f"run {command('rollout undo', snapshot, '--to-revision', entry.revision)}"
    mode = background_by_hand(session.api, snapshot) or Mode()
    if budgets:
        edit_record(session.api, snapshot.key, lambda now: set_budgets(now, budgets))
    return drive(session, rendering, mode, color, resume=resume)


def _confirm(question: str) -> None:
    if sys.stdin.isatty() and sys.stderr.isatty():
        click.echo(f"{question} [y/N] ", nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise ClusterError("nothing was changed")
