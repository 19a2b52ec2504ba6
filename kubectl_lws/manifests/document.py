"""One object of the input, with what it takes to point at a field of it later."""

from typing import NamedTuple

from kubectl_lws.objects import Obj, Path


class Document(NamedTuple):
    data: Obj
    source: str
    text: str = ""
    first_line: int = 1
    # Where `data` lies in `text`, for an item of a List.
    prefix: Path = ()
