"""Values that go on below their first line: text blocks, and wrapped strings and brackets."""

from itertools import pairwise

from kubectl_lws.manifests.yaml.fast import Unusual
from kubectl_lws.manifests.yaml.fast.line import CONSTANT, REFERENCE, Line, parse_line


def lines_below(lines: list[str], start: int, continuation: str) -> list[str]:
    """The lines from `start` on that are blank or indented by `continuation`."""
    end = start
    while end < len(lines) - 1 and (lines[end].startswith(continuation) or not lines[end].strip(" ")):
        end += 1
    below = lines[start:end]
    if not "".join(below).isprintable():
        raise Unusual
    return below


def text_block(header: str, lines: list[str]) -> str | None:
    """`|` keeps line breaks, `>` makes them spaces, and `-` drops the last. None if more rules apply."""
    if not lines or not lines[0].strip(" "):
        return None
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    if "".join([line[:indent] for line in lines]).strip(" "):
        return None
    body = "\n".join([line[indent:] for line in lines]).rstrip("\n")
    if header[0] == ">":
        if "\n\n" in body or "\n " in body:
            return None
        body = body.replace("\n", " ")
    return body if header[-1] == "-" else f"{body}\n"


def unwrapped(lines: list[str]) -> Line | None:
    """A value that was wrapped over `lines`, read as one line. None if the line breaks might matter."""
    pieces = [line.strip(" ") for line in "\n".join(lines).rstrip(" \n").split("\n")]
    joined = " ".join(pieces)
    line = parse_line(joined) if all(pieces) and " #" not in joined else None
    if line is None or line.kind not in (CONSTANT, REFERENCE):
        return None
    # In brackets, a key must be on one line with its colon.
    if isinstance(line.value, list | dict) and not all(
        above[-1] in ",[{" or below[0] in "]}" for above, below in pairwise(pieces)
    ):
        return None
    return line
