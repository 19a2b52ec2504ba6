"""Writes the files that are made from the code: the command reference, and Argo CD's settings and values."""

import inspect
import re
from pathlib import Path

import click

from kubectl_lws.argocd import setup
from kubectl_lws.argocd.parameters import SETTINGS
from kubectl_lws.cli.root import root
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.model.options import OPTIONS

ROOT = Path(__file__).parent.parent
NOTICE = "Written by `make generate`; edit the code instead."
INTRODUCTION = """\
| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | `diff` and `--check`: they differ. Cluster commands: a failed rollout or a cluster error |
| 2 | Bad input or usage, and any error of `diff` |
| 130 | Ctrl-C |

On an error stdout is empty. Progress and warnings go to stderr.

## Options

Each is an annotation `kubectl-lws/<name>` on the set, a flag `--<name>`, and a parameter for Argo CD and
kustomize. For each field, a flag or parameter wins over the annotation, that over the role's own
`rollingUpdateConfiguration`, and that over the default.
"""


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def flag_row(option: click.Option) -> str:
    value = "|".join(option.type.choices) if isinstance(option.type, click.Choice) else option.metavar or ""
    default = f" Default: {option.default}." if option.show_default else ""
    return row(f"`{', '.join(option.opts)} {value}".strip() + "`", f"{option.help}{default}")


def is_option(flag: click.Option) -> bool:
    return (option := OPTIONS.get(flag.opts[-1][2:])) is not None and option.help == flag.help


def leaves(command: click.Command, path: str):
    if not isinstance(command, click.Group):
        yield path, command
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        yield from leaves(command.get_command(context, name), f"{path} {name}".strip())


def command_reference() -> str:
    commands = dict(leaves(root, ""))
    flags = {path: [p for p in c.params if isinstance(p, click.Option)] for path, c in commands.items()}
    rows = [flag_row(option) for options in flags.values() for option in options if not is_option(option)]
    shared = [text for text in dict.fromkeys(rows) if rows.count(text) > 2]
    lines = [
        f"<!-- {NOTICE} -->",
        "# Commands and options",
        "",
        INTRODUCTION,
        "| Name | Value | Meaning |",
        "|---|---|---|",
    ]
    lines += [row(f"`{name}`", f"`{option.metavar}`", option.help) for name, option in OPTIONS.items()]
    lines += ["", "Argo CD takes these parameters as well:", "", "| Name | Type | Meaning |", "|---|---|---|"]
    lines += [row(f"`{name}`", kind, text) for name, (kind, text) in SETTINGS.items()]
    lines += ["", "## Shared flags", "", "| Flag | Meaning |", "|---|---|", *shared]
    for path, command in commands.items():
        text, _, examples = inspect.cleandoc(command.help).partition("\b\nExamples:\n")
        arguments = [
            p.make_metavar(click.Context(command)) for p in command.params if isinstance(p, click.Argument)
        ]
        lines += ["", f"## {' '.join([path, *arguments])}", "", text.strip(), ""]
        lines += ["```sh", re.sub("(?m)^  ", "", examples), "```"]
        options = [option for option in flags[path] if not is_option(option)]
        if own := [text for text in map(flag_row, options) if text not in shared]:
            lines += ["", "| Flag | Meaning |", "|---|---|", *own]
        also = [f"`{option.opts[0]}`" for option in options if flag_row(option) in shared]
        if also := also + ["the options"] * (len(options) < len(flags[path])):
            lines += ["", f"Shared: {', '.join(also)}."]
    return "\n".join(lines) + "\n"


def generated() -> dict[str, str]:
    values = "# Values for the argo-cd chart. Replace both uses of kubectl-lws:replace-me with your image.\n"
    return {
        "docs/commands.md": command_reference(),
        "argo/argocd-cm.yaml": f"# {NOTICE}\n{document_yaml(setup.settings_patch())}",
        "argo/helm-values.yaml": f"# {NOTICE}\n{values}{document_yaml(setup.helm_values())}",
    }


if __name__ == "__main__":
    for name, content in generated().items():
        (ROOT / name).write_text(content)
