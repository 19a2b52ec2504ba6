"""The sets that a steering command acts on: NAME, or `--all`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from kubectl_lws.cli.flags import Function
from kubectl_lws.cli.streams import say
from kubectl_lws.cluster.kube.flags import ConfigFlags

if TYPE_CHECKING:
    from kubectl_lws.cli.session import Session
    from kubectl_lws.cluster.observe.snapshot import Snapshot
    from kubectl_lws.cluster.state.record import Record


def name_or_all(function: Function) -> Function:
    everywhere = click.option("-A", "--all-namespaces", is_flag=True, help="With --all: in every namespace.")
    every = click.option(
        "--all", "every", is_flag=True, help="Every set of the namespace that it applies to."
    )
    return click.argument("name", required=False)(every(everywhere(function)))


def select(
    config: ConfigFlags,
    namespace: str,
    name: str | None,
    wanted: "Callable[[Record], bool]",
    *,
    every: bool = False,
    all_namespaces: bool = False,
) -> tuple["Session", list["Snapshot"]]:
    if bool(name) == every:
        raise click.UsageError("give either the NAME of a set, or --all")
    if all_namespaces and not every:
        raise click.UsageError("-A goes with --all")
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.steer import applied_set, applied_sets

    session = connect(config, namespace, name)
    if name:
        return session, [applied_set(session.api, session.namespace, name)]
    if not (found := applied_sets(session.api, None if all_namespaces else session.namespace, wanted)):
        where = "any namespace" if all_namespaces else f"the namespace {session.namespace}"
        say(f"No set in {where} has a rollout that this applies to.")
    return session, found
