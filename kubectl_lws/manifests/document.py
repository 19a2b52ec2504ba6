"""One object of the input, with what it takes to point at a field of it later."""

from collections.abc import Callable

from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.objects import Obj, Path


class Position(NamedTuple):
    """A place in one document's text. Both count from 0."""

    line: int
    column: int

    def in_file(self, source: str, first_line: int) -> str:
        """As `file:line:column`, for a document that starts on `first_line` of its file."""
        return f"{source}:{first_line + self.line}:{self.column + 1}"


def position_at(text: str, offset: int) -> Position:
    return Position(line=text.count("\n", 0, offset), column=offset - text.rfind("\n", 0, offset) - 1)


class Document(NamedTuple):
    data: Obj
    source: str
    text: str = ""
    first_line: int = 1
    # Where `data` lies in `text`, for an item of a List.
    prefix: Path = ()
    # Finds fields in `text`. An object that came from the cluster has neither.
    locate: Callable[[str, list[Path]], dict[Path, Position]] | None = None
