"""Has the full reader read one key or list item, so that one rare value does not slow its whole document."""

from functools import lru_cache
from typing import Any, NamedTuple

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits
from kubectl_lws.manifests.yaml.fast import NeedsFullReader
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.full import FullReader


class ParsedValue(NamedTuple):
    """The value of one key or list item. `nodes` and `depth` are the value's alone."""

    value: Any
    anchors: dict[str, Any]
    nodes: int
    depth: int


@lru_cache(maxsize=1024)
def read_entry(text: str, key: str) -> ParsedValue:
    """`text` is one `key: value`, or one `- value` if `key` is empty."""
    usage = DocumentUsage(RemainingLimits())
    reader = FullReader(text, usage)
    try:
        data = reader.read()
    except (SyntaxFault, LimitError):
        raise NeedsFullReader from None
    if reader.warnings or len(data) != 1 or usage.copied:
        raise NeedsFullReader
    wrapping = 2 if key else 1
    return ParsedValue(data[key or 0], reader.anchors, nodes=usage.nodes - wrapping, depth=usage.deepest - 1)
