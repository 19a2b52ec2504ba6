"""Splits a container's shell script into its commands. It runs nothing, and gives up on unusual syntax."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\r]+|\\\n|\#[^\n]*)
    | (?P<word>(?:
        '[^']*+' | "(?:\\.|[^"\\])*+" | `[^`]*+` | \$\{[^}]*+\} | \\[^\n]
        | [$<>]\((?:[^()]|\([^()]*+\))*+\)  # a substitution, or arithmetic
        | [<>]& | &> | [^\s;&|()'"`\\]
    )++)
    | (?P<end>&&|\|\||[;&|()\n]|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = ("if", "then", "elif", "else", "do", "{", "!", "export", "env")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)


class ShellCommand(NamedTuple):
    # Without quotes, and from the program's name on.
    words: list[str]
    variables: dict[str, str]
    # Whether `exec` makes it replace the shell.
    replaces_shell: bool
    # Whether it ends the script, with no pipe or redirection. Some shells `exec` such a command unasked.
    is_plain_last: bool


def commands(script: str) -> list[ShellCommand]:
    """Empty if the script cannot be read."""
    found: list[ShellCommand] = []
    words: list[str] = []
    position, piped = 0, False
    while token := None if "<<" in script else _TOKEN.match(script, position):
        position, end = token.end(), token["end"]
        if token["word"]:
            words.append(token["word"])
        elif end is not None:
            last = end in ("", "\n", ";") and not script[position:].strip(" ")
            found.append(_command(words, forked=piped or end in ("|", "&", ")"), last=last))
            words, piped = [], end == "|"
            if not end:
                return found
    return []


def _command(written: list[str], *, forked: bool, last: bool) -> ShellCommand:
    words = [re.sub("['\"]", "", word) for word in written]
    variables, has_exec = {}, False
    while words:
        if assigned := _ASSIGNMENT.fullmatch(words[0]):
            variables[assigned[1]] = assigned[2]
        elif words[0] == "exec":
            has_exec = True
        elif words[0] not in _KEYWORDS:
            break
        del words[0]
    redirected = any(re.match(r"[\d&]?[<>]", word) for word in written)
    return ShellCommand(words, variables, has_exec and not forked, last and not (forked or redirected))
