import sys
from typing import TYPE_CHECKING

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import emit, is_terminal, pasteable, say, wants_colour
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.cluster.status.lines import Line
from kubectl_lws.manifests.yaml.writer import as_list, document_yaml, to_json

if TYPE_CHECKING:
    from kubectl_lws.cluster.kube.api import Api
    from kubectl_lws.cluster.observe.observer import Observer


@click.command(short_help="Show the roles, revisions and groups of live sets.")
@click.argument("name", required=False)
@flags.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@flags.output("tree", "wide", "json", "yaml")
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

    It also reports on sets that the upstream controller runs. `-o wide` adds nodes, images and ages.

    \b
    Examples:
      kubectl lws status
      kubectl lws status small --watch
      kubectl lws status small -o json
    """
    from kubectl_lws.cli.progress import Screen, painted
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.status import no_such_set
    from kubectl_lws.cluster.observe.observer import Observer

    session = connect(config, namespace, name)
    api, namespace = session.api, session.namespace
    observer = Observer(api, None if all_namespaces else namespace, name)
    if not watch and not observer.snapshots():
        where = "any namespace" if all_namespaces else f"the namespace {namespace}"
        if name:
            raise no_such_set(name, where)
        say(f"No sets in {where}.")

    is_text = output in ("tree", "wide")

    def show(lines: list[Line]) -> None:
        colour = wants_colour(color, sys.stdout)
        texts = (
            painted(line._replace(text=pasteable(line.text)), colour) if is_text else line.text
            for line in lines
        )
        emit("".join(f"{text}\n" for text in texts))

    if not watch:
        return show(_lines(api, observer, output))
    screen = Screen(sys.stdout, color) if is_text and is_terminal(sys.stdout) else None
    shown = None
    with observer.watches:
        while True:
            observer.changed.clear()
            if trouble := observer.trouble:
                api.on_retry(trouble)
            if (lines := _lines(api, observer, output)) != shown:
                (screen.draw if screen else show)([Line(text="---"), *lines] if output == "yaml" else lines)
                shown = lines
            api.clock.wait(0.2)
            api.clock.wait(5, until=observer.changed)


def _lines(api: "Api", observer: "Observer", output: str) -> list[Line]:
    from kubectl_lws.cluster.commands.status import status_lines, status_objects

    if output in ("tree", "wide"):
        return status_lines(api, observer, wide=output == "wide")
    objects = status_objects(api, observer)
    shown = objects[0] if observer.name and len(objects) == 1 else as_list(objects)
    text = to_json(shown) if output == "json" else document_yaml(shown)
    return [Line(text=line) for line in text.removesuffix("\n").split("\n")]
