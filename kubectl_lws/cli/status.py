import sys
import time
from typing import TYPE_CHECKING

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import emit, is_terminal, say, wants_colour
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.manifests.yaml.writer import as_list, document_yaml, to_json

if TYPE_CHECKING:
    from kubectl_lws.cluster.kube.api import Api
    from kubectl_lws.cluster.observer import Observer


@click.command(short_help="Show the roles, revisions and groups of live sets.")
@click.argument("name", required=False)
@flags.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@flags.output("tree", "json", "yaml")
@click.option("-w", "--watch", is_flag=True, help="Keep printing as things change.")
@flags.colour
@flags.cluster
def status(
    name: str | None,
    namespace: str,
    all_namespaces: bool,
    output: str,
    watch: bool,
    color: str,
    config: ConfigFlags,
) -> None:
    """Show a live set as a tree, with the reason for any wait. With no NAME, list the sets.

    It also reports on sets that the upstream controller runs.

    \b
    Examples:
      kubectl lws status
      kubectl lws status small --watch
      kubectl lws status small -o json
    """
    from kubectl_lws.cli.progress import Screen, painted
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.observer import Observer

    api, namespace = connect(config, namespace, name)
    observer = Observer(api, None if all_namespaces else namespace, name)
    if not watch and not any(s.lws or s.state or s.upstream for s in observer.snapshots()):
        where = "any namespace" if all_namespaces else f"the namespace {namespace}"
        if name:
            raise ClusterError(f"there is no set {name} in {where}; list them with `kubectl lws status -A`")
        say(f"No sets in {where}.")

    def show(lines: list[str]) -> None:
        emit(
            "".join(
                f"{line}\n"
                for line in (painted(lines, wants_colour(color, sys.stdout)) if output == "tree" else lines)
            )
        )

    if not watch:
        return show(_lines(api, observer, output))
    screen = Screen(sys.stdout, color) if output == "tree" and is_terminal(sys.stdout) else None
    shown = None
    with observer:
        while True:
            observer.changed.clear()
            if (lines := _lines(api, observer, output)) != shown:
                (screen.draw if screen else show)(["---"] * (output == "yaml") + lines)
                shown = lines
            time.sleep(0.2)
            observer.changed.wait(5)


def _lines(api: "Api", observer: "Observer", output: str) -> list[str]:
    from kubectl_lws.cluster.status import explanation, status_object, summarise
    from kubectl_lws.cluster.views import listing, tree

    snapshots = [
        snapshot for snapshot in observer.snapshots() if snapshot.lws or snapshot.state or snapshot.upstream
    ]
    found = [
        (summarise(snapshot, record), record) for snapshot in snapshots for record in [snapshot.record()]
    ]
    if output != "tree":
        objects = [status_object(api, summary, record) for summary, record in found]
        shown = objects[0] if observer.name and len(objects) == 1 else as_list(objects)
        return (to_json(shown) if output == "json" else document_yaml(shown)).split("\n")[:-1]
    if observer.name:
        return [line for summary, record in found for line in tree(summary, explanation(summary, record))]
    return listing([summary for summary, _ in found], with_namespace=not observer.namespace) if found else []
