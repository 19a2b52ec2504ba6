"""The top-level command. Each subcommand's module is imported only when it is used."""

import re
from importlib import import_module
from keyword import iskeyword

import click

from kubectl_lws import keys
from kubectl_lws.cli.streams import say
from kubectl_lws.text import suggest
from kubectl_lws.version import VERSION

PROGRAM = "kubectl lws"
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_COMMANDS = (
    "render",
    "validate",
    "diff",
    "plan",
    "check",
    "apply",
    "status",
    "logs",
    "rollout",
    "scale",
    "delete",
    "protect",
    "import",
    "install",
    "argocd",
    "driver",
    "krm",
    "hook",
)
_GLOBAL_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "--as", "--as-group", "--as-uid")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
            command: click.Command = getattr(import_module(f"kubectl_lws.cli.{name}"), name)
            return command
        if cmd_name.startswith("-") or ctx.resilient_parsing:
            return None
        raise click.UsageError(
            f"no such command '{cmd_name}'; {suggest(cmd_name, _COMMANDS, 'see the help')}", ctx
        )


@click.group(cls=_Commands, context_settings=SETTINGS)
@click.version_option(VERSION, prog_name=keys.TOOL, message="%(prog)s %(version)s")
def root() -> None:
    """Render DisaggregatedSets into LeaderWorkerSets, and roll their roles out in lockstep.

    \b
    Examples:
      kubectl lws render -f examples/small.yaml
      kubectl lws diff --staged
      kubectl lws apply -f examples/small.yaml
    """


def flags_last(arguments: list[str]) -> list[str]:
    """kubectl users write -n and the like before the command too."""
    start = 0
    while start < len(arguments) and arguments[start].partition("=")[0] in _GLOBAL_FLAGS:
        start += 1 if "=" in arguments[start] else 2
    return arguments[start:] + arguments[:start]


def _without_equals(arguments: list[str]) -> list[str]:
    """kubectl also takes a short flag's value after `=`, as in `-o=json`."""
    return [
        word for each in arguments for word in (each.split("=", 1) if re.match("-[a-z]=", each) else [each])
    ]


def invoke(arguments: list[str]) -> int:
    try:
        with root.make_context(PROGRAM, flags_last(_without_equals(arguments))) as context:
            return int(root.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        say(
            f"error: {error.format_message()}",
            f"See `{error.ctx.command_path if error.ctx else PROGRAM} --help`.",
        )
        return 2
