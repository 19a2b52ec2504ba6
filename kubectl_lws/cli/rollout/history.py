"""`rollout history`."""

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import emit, emit_lines
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj
from kubectl_lws.text import shorten, table


@click.command(short_help="List the revisions that were applied.")
@click.argument("name")
@click.option("--revision", metavar="NUMBER|HASH", help="Show all that is known of this one.")
@flags.namespace
@flags.output("table", "json")
@flags.cluster
def history(name: str, revision: str | None, namespace: str, output: str, config: ConfigFlags) -> None:
    """List the last ten revisions that were applied, oldest first. The stable one is the last that completed.

    \b
    Examples:
      kubectl lws rollout history small
      kubectl lws rollout history small --revision 2
    """
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.commands.steer import applied_set
    from kubectl_lws.cluster.state.history import describe_entry, find_entry

    session = connect(config, namespace, name)
    snapshot = applied_set(session.api, session.namespace, name)
    record = snapshot.record()
    wanted = record.history if revision is None else [find_entry(record, snapshot.key, revision)]
    entries = [describe_entry(record, entry) for entry in wanted]
    if output == "json":
        return emit(to_json({"history": entries}))
    return emit_lines(table(_listing(entries) if revision is None else _details(entries[0])))


def _listing(entries: list[Obj]) -> list[list[str]]:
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
    return [[*map(str.upper, columns), "IMAGES", "STABLE", "CAUSE"], *rows]


def _details(entry: Obj) -> list[list[str]]:
    fields = {
        "Revision": f"{entry['revision']} (number {entry['number']}{', stable' if entry['stable'] else ''})",
        "Outcome": entry["outcome"],
        "Started": entry["time"],
        "Ended": entry["ended"],
        "First live": entry["firstLive"],
        "Change cause": entry["changeCause"],
        "Strategy": entry["strategy"],
        "Images": ", ".join(entry["images"]),
        "Cause": entry["cause"],
        **{
            f"Check {check['name']}": "{result} at {step}, {time}: {detail}".format_map(check)
            for check in entry["checks"]
        },
    }
    return [[f"{name}:", value] for name, value in fields.items() if value]
