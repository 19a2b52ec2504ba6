"""`rollout pause`, `resume` and `promote`."""

from typing import TYPE_CHECKING

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.rollout.selection import name_or_all, select
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import command, titles

if TYPE_CHECKING:
    from kubectl_lws.cli.session import Session
    from kubectl_lws.cluster.observe.snapshot import Snapshot


@click.command(short_help="Issue no more groups until resumed.")
@name_or_all
@flags.namespace
@flags.cluster
def pause(name: str | None, namespace: str, config: ConfigFlags, **scope: bool) -> None:
    """Issue no more groups until resumed. --all pauses every rollout that is under way.

    \b
    Examples:
      kubectl lws rollout pause small
      kubectl lws rollout pause --all
    """
    _steer(*select(config, namespace, name, lambda record: not record.finished, **scope), "pause", "paused")


@click.command(short_help="Go on after `rollout pause`.")
@name_or_all
@flags.namespace
@flags.cluster
def resume(name: str | None, namespace: str, config: ConfigFlags, **scope: bool) -> None:
    """Go on after `rollout pause`.

    \b
    Examples:
      kubectl lws rollout resume small
      kubectl lws rollout resume --all
    """
    _steer(*select(config, namespace, name, lambda record: record.paused, **scope), "resume", "resumed")


@click.command(short_help="End the pause in the set's steps.")
@click.argument("name")
@click.option("--full", is_flag=True, help="Skip all remaining steps and checks.")
@flags.namespace
@flags.cluster
def promote(name: str, full: bool, namespace: str, config: ConfigFlags) -> None:
    """End the pause in the set's steps. With --full, the budgets, a pin and the other gates still apply.

    \b
    Examples:
      kubectl lws rollout promote small
      kubectl lws rollout promote small --full
    """
    _steer(*select(config, namespace, name, bool), "promote-full" if full else "promote", "promoted")


def _steer(session: "Session", snapshots: list["Snapshot"], request: str, done: str) -> None:
    from kubectl_lws.cluster.commands.steer import steer
    from kubectl_lws.cluster.state.edits import Steering

    title, errors = titles(snapshots), list[str]()
    for snapshot in snapshots:
        try:
            running = steer(session.api, snapshot, Steering(request))
        except ClusterError as error:
            errors += error.args
            continue
        emit_lines([f"{title(snapshot)} {done}"])
        if not running:
            retry = "" if snapshot.record().finished else f", or with {command('rollout retry', snapshot)}"
            say(f"note: no driver is running; this takes effect with the next apply or sync{retry}")
    if errors:
        raise ClusterError(*errors)
