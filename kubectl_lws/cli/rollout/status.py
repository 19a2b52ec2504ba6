"""`rollout status`."""

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.kubectl_flags import KubectlCommand, timeout
from kubectl_lws.cli.streams import emit_lines
from kubectl_lws.cluster.kube.flags import ConfigFlags


@click.command(cls=KubectlCommand, short_help="Wait for a rollout, and exit 0 if it succeeds.")
@click.argument("name")
@timeout
@click.option("--revision", metavar="HASH", help="Wait for this revision, even if it has yet to be applied.")
@click.option("-w", "--watch/--no-watch", default=True, help="With --watch=false, print one line and exit.")
@flags.namespace
@flags.cluster
def status(
    name: str, timeout: float, revision: str | None, watch: bool, namespace: str, config: ConfigFlags
) -> None:
    """Wait until the set is rolled out or at its pin, with its groups Ready. It drives nothing.

    Exits 1 if the rollout fails, is aborted or rolled back, or the time runs out.

    \b
    Examples:
      kubectl lws rollout status small
      kubectl lws rollout status small --timeout 2h
    """
    from kubectl_lws.cli.progress import RetryNotes
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.rollout_status import awaited_input, rollout_state, wait_for_rollout
    from kubectl_lws.cluster.observe.observer import Observer

    session = connect(config, namespace, name)
    observer, notes = Observer(session.api, session.namespace, name), RetryNotes(session.api.clock)
    if watch:
        text = wait_for_rollout(session.api, observer, name, revision, timeout, notes.say)
    else:
        snapshot = observer.snapshot()
        text = (awaited_input(session.api, snapshot) or rollout_state(snapshot, revision)).text
    emit_lines([f"{name}: {text}"])
