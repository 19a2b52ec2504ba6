"""`kubectl_complete-lws`: kubectl passes the words so far, and reads candidates and then a directive."""

import sys
from itertools import pairwise

import click

from kubectl_lws.cli.root import PROGRAM, flags_last, root
from kubectl_lws.cli.streams import emit_lines
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.options import OPTIONS

# cobra's directives: let the shell add file names, or not.
_FILES, _NO_FILES = ":0", ":4"
_PATHS = ("FILE", "DIR")


def main() -> None:
    *before, word = sys.argv[1:] or [""]
    found = candidates(flags_last(before), word)
    emit_lines([_FILES] if found is None else [*found, _NO_FILES])


def candidates(before: list[str], word: str) -> list[str] | None:
    """The completions of `word`, or None if the shell should complete a path."""
    context = click.Context(root, info_name=PROGRAM, resilient_parsing=True)
    command: click.Command = root
    for name in before:
        if isinstance(command, click.Group) and (inner := command.get_command(context, name)):
            command = inner
    flags = {
        flag: option for option in command.params if isinstance(option, click.Option) for flag in option.opts
    }
    flag, equals, value = word.partition("=")
    if equals and flag in flags:
        options, word = _values(flags[flag]), value
    elif before and before[-1] in flags and not flags[before[-1]].is_flag:
        options = _values(flags[before[-1]])
    elif word.startswith("-"):
        options = [*flags, "--help"]
    elif isinstance(command, click.Group):
        options = command.list_commands(context)
    else:
        arguments = [parameter.name for parameter in command.params if isinstance(parameter, click.Argument)]
        options = _live_sets(before) if arguments == ["name"] else None if arguments else []
    return None if options is None else [option for option in options if option.startswith(word)]


def _values(option: click.Option) -> list[str] | None:
    from kubectl_lws.diff.report import FAIL_ON

    name = option.opts[-1].removeprefix("--")
    if isinstance(option.type, click.Choice):
        return list(option.type.choices)
    if name in OPTIONS or name == "fail-on":
        return list(OPTIONS[name].choices if name in OPTIONS else FAIL_ON)
    return None if any(word in (option.metavar or "") for word in _PATHS) else []


def _flag_and_value(word: str) -> list[str]:
    """A value may have an = of its own, as the user CN=ada does."""
    return word.split("=", 1) if word.startswith("-") else [word]


def _live_sets(before: list[str]) -> list[str]:
    from kubectl_lws.cli.session import connect
    from kubectl_lws.cluster.observe.observer import set_names

    pairs = list(pairwise(part for word in before for part in _flag_and_value(word)))
    given = dict(pairs)
    config = ConfigFlags(
        kubeconfig=given.get("--kubeconfig"),
        context=given.get("--context"),
        as_user=given.get("--as"),
        as_groups=tuple(value for flag, value in pairs if flag == "--as-group"),
        as_uid=given.get("--as-uid"),
    )
    try:
        namespace = given.get("-n") or given.get("--namespace") or ""
        session = connect(config, namespace)
        everywhere = "-A" in before or "--all-namespaces" in before
        return set_names(
            session.api.variant(patience=0, timeout=2), None if everywhere else session.namespace
        )
    except (ClusterError, InputError):
        return []
