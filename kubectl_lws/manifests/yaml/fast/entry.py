"""Has the full reader read one key or list item, so that one rare value does not slow its whole document."""

from functools import lru_cache
from typing import Any, NamedTuple

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.limits import Allowance, Tally
from kubectl_lws.manifests.yaml.fast import Unusual
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.full import FullReader


class Entry(NamedTuple):
    """The value of one key or list item. `nodes` and `depth` are the value's alone."""

    value: Any
    anchors: dict[str, Any]
    nodes: int
    depth: int


@lru_cache(maxsize=1024)
def read_entry(text: str, key: str) -> Entry:
    """`text` is one `key: value`, or one `- value` if `key` is empty."""
    tally = Tally(Allowance())
    reader = FullReader(text, tally)
    try:
        data = reader.read()
    except (SyntaxFault, LimitError):
        raise Unusual from None
    if reader.warnings or len(data) != 1 or tally.copied:
        raise Unusual
    wrapping = 2 if key else 1
    return Entry(data[key or 0], reader.anchors, nodes=tally.nodes - wrapping, depth=tally.deepest - 1)
