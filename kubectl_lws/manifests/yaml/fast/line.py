"""What one line says, without its neighbours. Most lines of a large input repeat, so each is parsed once."""

import re
from functools import lru_cache

from kubectl_lws.fast_typing import Any
from kubectl_lws.manifests.yaml import scalars
from kubectl_lws.manifests.yaml.fast import NeedsFullReader
from kubectl_lws.manifests.yaml.fast.inline import LONGEST_KEY, MERGE, Alias, InlineValue, plain

_LINE = re.compile(
    r"(?P<spaces> *)(?P<dash>- +)?"
    r"""(?:(?P<key>[A-Za-z_][\w./-]*|<<|"[\w./-]+"):(?: +|$))?"""
    r"(?:&(?P<anchor>[\w-]+)(?: +|$))?(?P<rest>.*)",
    re.ASCII,
)

# The kinds of value that a line can have. An Enum's members are too slow to read for every line.
CONSTANT = "constant"  # `replicas: 8`, `command: [bash, -c]`
NESTED = "nested"  # `spec:`, with the value on the lines below
REFERENCE = "reference"  # `env: *env`, `<<: [*a, *b]`
TEXT_BLOCK = "text block"  # `script: |`
OTHER = "other"  # `args: "serve`, which goes on below, or `port: !!str 80`


class YamlLine:
    """As in `  - name: &first vllm`: indent 2, item_indent 4, key `name`, anchor `first`, value `vllm`."""

    __slots__ = ("anchor", "continuation", "indent", "item_indent", "key", "kind", "nodes", "value")

    def __init__(self, text: str) -> None:
        match = _LINE.fullmatch(text)
        assert match
        dash, key = match["dash"], match["key"] or ""
        if not (dash or key) or (key and key in scalars.WORDS) or len(key) > LONGEST_KEY:
            raise NeedsFullReader
        self.key = key.strip('"')
        self.anchor: str | None = match["anchor"]
        self.indent = match.end("spaces")
        # 0 on a line without a dash.
        self.item_indent = match.end("dash") if dash else 0
        # A next line that starts like this goes on with the value.
        self.continuation = " " * (((key and self.item_indent) or self.indent) + 1)
        # The key, the value, and the mapping that a dash before a key starts.
        self.nodes = bool(key) + 1 + bool(key and dash)
        self.value: Any = None
        self.kind = self._read_value(match["rest"].rstrip(" "))
        if key == MERGE and self.kind is not REFERENCE:
            raise NeedsFullReader

    def _read_value(self, text: str) -> str:
        if not text or text[0] == "#":
            return NESTED
        if text in ("|", "|-", ">", ">-"):
            self.value = text
            return TEXT_BLOCK
        try:
            if text[0] not in "[{*\"'":
                self.value = plain(text.partition(" #")[0].rstrip(" "))
                return CONSTANT
            inline = InlineValue(text)
        except NeedsFullReader:
            return OTHER
        if self.anchor and isinstance(inline.value, Alias):
            raise NeedsFullReader
        self.value = inline.value
        self.nodes += inline.nodes - 1
        return REFERENCE if inline.has_references else CONSTANT


@lru_cache(maxsize=8192)
def parse_line(text: str) -> YamlLine | None:
    """None for a blank line or a comment."""
    # As with a tab, a no-break space or a line break other than \n.
    if not text.isprintable():
        raise NeedsFullReader
    return None if text.lstrip(" ")[:1] in ("", "#") else YamlLine(text)
