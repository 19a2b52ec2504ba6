"""Values that fit on one line: a scalar, an alias, or brackets such as `[bash, -c]` and `{cpu: 8}`."""

import re
from collections.abc import Iterator

from kubectl_lws.fast_typing import Any
from kubectl_lws.manifests.yaml import scalars
from kubectl_lws.manifests.yaml.fast import NeedsFullReader

MERGE = "<<"
# A parser looks only 1024 bytes ahead for the colon that makes a key.
LONGEST_KEY = 250
_DEEPEST = 10
_INDICATORS = frozenset("?:,[]{}#&*!|>'\"%@`")
# Unquoted text in brackets, such as `--host=0.0.0.0:80` or `sleep 5`.
_WORD = r"""[^][{},?:#"' ](?:[^][{},?: ]|:(?! )| +(?=[^][{},?:# ]))*"""
# A comment, which gives no token, or else a quoted string, a word or punctuation.
_TOKEN = re.compile(rf""" +#.*| *("(?:[^"\\]+|\\["\\nt])*+"|(?:'[^']*')+|{_WORD}|: |.)""")


class Alias(str):
    """The name in `*name`. It stands in a value until a document says what it refers to."""


class InlineValue:
    """Brackets, an alias or a quoted string. Raises NeedsFullReader if more than a comment follows."""

    def __init__(self, text: str) -> None:
        # Aliases are left out. Whoever resolves them counts them.
        self.nodes = 0
        self.has_references = False
        tokens = filter(None, _TOKEN.findall(text))
        self.value = self._node(next(tokens), tokens, 0)
        if next(tokens, None):
            raise NeedsFullReader

    def _node(self, token: str, tokens: Iterator[str], depth: int) -> Any:
        if token[0] == "*":
            self.has_references = True
            # A name that no anchor can have is never found, which hands the document on too.
            return Alias(token[1:])
        self.nodes += 1
        if token in ("[", "{"):
            if depth == _DEEPEST:
                raise NeedsFullReader
            if token == "[":
                return [self._node(first, tokens, depth + 1) for first in _entries(tokens, "]")]
            return self._mapping(tokens, depth + 1)
        return _quoted(token) if token[0] in "\"'" and len(token) > 1 else plain(token)

    def _mapping(self, tokens: Iterator[str], depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for first in _entries(tokens, "}"):
            key = self._node(first, tokens, depth)
            if type(key) is not str or len(key) > LONGEST_KEY or key in mapping or next(tokens, "") != ": ":
                raise NeedsFullReader
            if key == MERGE:
                # In quotes it is a key like any other, and after other keys it may need a warning.
                if first != MERGE or mapping:
                    raise NeedsFullReader
                self.has_references = True
            mapping[key] = self._node(next(tokens, ","), tokens, depth)
        return mapping


def _entries(tokens: Iterator[str], closer: str) -> Iterator[str]:
    """The first token of each entry up to `closer`. The caller takes the entry's other tokens."""
    for token in tokens:
        if token == closer:
            return
        yield token
        after = next(tokens, "")
        if after == closer:
            return
        if after != ",":
            break
    raise NeedsFullReader


def _quoted(token: str) -> str:
    if token[0] == "'":
        return token[1:-1].replace("''", "'")
    pieces = token[1:-1].split("\\\\")
    return "\\".join(piece.replace('\\"', '"').replace("\\n", "\n").replace("\\t", "\t") for piece in pieces)


def plain(text: str) -> Any:
    """An unquoted scalar."""
    if text[0] in _INDICATORS or text[:2] in ("-", "- ") or ": " in text or text[-1] == ":":
        raise NeedsFullReader
    try:
        return scalars.resolve(text)
    except scalars.ScalarError:
        raise NeedsFullReader from None
