"""Says why text is not valid YAML. A parser names the token that it missed, which is seldom the cause."""

import re
from unicodedata import name

from kubectl_lws.manifests.document import Position, position_at

# Spaces that web pages and chats put into pasted text, and that YAML takes for letters.
_SPACE = "[\xa0\u2000-\u200b\u202f\u205f\u3000]"
# Such a space in unquoted text, where YAML needs a real one: at either end, or beside a `-`, `:` or `#`.
_MISPLACED_SPACE = re.compile(rf"(?m)(?:^[ \t]*+-?|: *+)({_SPACE})|({_SPACE})(?:#|$)")
_FENCE = re.compile(r"(?m)^(?:```|~~~)")


class SyntaxFault(Exception):
    """Text that cannot be read."""

    def __init__(self, cause: str, fix: str, position: Position) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.position = position


class TextAfterEnd(SyntaxFault):
    """More text follows a complete document. kubectl reads the document and ignores the rest."""


class TooDeep(SyntaxFault):
    """The parser, which looks ahead, has met its own limit on nesting before the reader met ours."""


def explain(text: str, where: Position, complaint: str) -> SyntaxFault:
    """The likeliest cause of the parser's `complaint` about the text at `where`."""
    lines = text.split("\n", where.line + 1)[: where.line + 1]
    line = lines[-1]
    if fence := _FENCE.search(so_far := "\n".join(lines)):
        return _fence(position_at(so_far, fence.start()))
    if _FENCE.match(line.lstrip(" ")):
        return _fence(where._replace(column=len(line) - len(line.lstrip(" "))))
    if tab := re.match(r"[ -]*\t", line):
        cause = "not valid YAML: a tab is used as indentation"
        return SyntaxFault(cause, "indent with spaces, not tabs", where._replace(column=tab.end() - 1))
    # A line with such a space often passes for text, so that the parser stops only at a later line.
    written = [number for number, above in enumerate(lines[:-1]) if above.strip(" ")[:1] not in ("", "#")]
    if space := misplaced_space(text, Position(line=max(written, default=0), column=0), where.line):
        return space
    return SyntaxFault(f"not valid YAML: {complaint}", "check the indentation and the quotes", where)


def has_misplaced_space(unquoted: str) -> bool:
    return bool(_MISPLACED_SPACE.search(unquoted))


def misplaced_space(text: str, start: Position, last_line: int) -> SyntaxFault | None:
    """The first no-break space, or the like, from `start` on that stands where YAML needs a real one."""
    lines = text.split("\n", last_line + 1)[start.line : last_line + 1]
    stretch = "\n".join(lines)
    found = None if stretch.isascii() else _MISPLACED_SPACE.search(stretch[start.column :])
    if not found:
        return None
    offset = start.column + found.start(found.lastindex or 0)
    char, where = stretch[offset], position_at(stretch, offset)
    cause = f"the {name(char).lower()} (U+{ord(char):04X}) here is text to YAML, not a space"
    return SyntaxFault(cause, "replace each with a plain space", where._replace(line=start.line + where.line))


def _fence(where: Position) -> SyntaxFault:
    cause = "not valid YAML: this is a Markdown code fence"
    return SyntaxFault(cause, "keep only the lines between the fences", where)
