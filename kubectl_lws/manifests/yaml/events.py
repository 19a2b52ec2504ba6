"""ruamel.yaml's parser events, from its C parser wherever that works."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

# A colon inside a word, as in [--host=0.0.0.0:80]. The C parser refuses it in flow style.
_INNER_COLON = r"""(?<!["' \t\n\]}]):(?![\s,\[\]{}]|$)"""


class SyntaxFault(Exception):
    """Text that does not parse. Line and column count from 0."""

    def __init__(self, cause: str, fix: str, line: int, column: int) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.line, self.column = cause, fix, line, column


def consume(text: str, consumer: Callable[[Iterator[Any]], T]) -> T:
    """Feed `consumer` the events of `text`. It starts again when another parser has to take over."""
    from ruamel.yaml.error import YAMLError

    try:
        for parser in (_c_events, _masked_c_events):
            try:
                return consumer(parser(text))
            except ImportError:
                break
            except YAMLError as error:
                if getattr(error, "problem", None) != "found unexpected ':'":
                    raise
        return consumer(_pure_events(text))
    except YAMLError as error:
        raise _fault(text, error) from None
    except UnicodeError:
        raise SyntaxFault("a tag or an escape is not valid Unicode", "correct it", 0, 0) from None


def _c_events(text: str) -> Iterator[Any]:
    from _ruamel_yaml import CParser

    return iter(CParser(text).get_event, None)


def _masked_c_events(text: str) -> Iterator[Any]:
    """Hide inner colons behind an unused character, as the pure parser is 30 times slower."""
    lowered = text.lower()
    free = (code for code in range(0xF8E0, 0xF900) if chr(code) not in text and f"{code:x}" not in lowered)
    mask = chr(next(free, ord(":")))
    for event in _c_events(re.sub(_INNER_COLON, mask, text)):
        if mask in getattr(event, "value", ""):
            event.value = event.value.replace(mask, ":")
        yield event


def _pure_events(text: str) -> Iterator[Any]:
    from ruamel.yaml import YAML

    try:
        yield from YAML(typ="safe", pure=True).parse(text)
    except (AssertionError, ValueError, OverflowError, NotImplementedError):
        raise SyntaxFault("a directive, tag or escape is malformed", "correct it", 0, 0) from None


def _fault(text: str, error: Exception) -> SyntaxFault:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        found = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        line, column = line_and_column(text, found.start() if found else 0)
        return SyntaxFault("the text holds a control character", "save the file as UTF-8 text", line, column)
    words = (getattr(error, "problem", None), getattr(error, "context", None))
    line_text = "".join(text.split("\n", mark.line + 1)[mark.line : mark.line + 1])
    fix = "indent with spaces, not tabs" if "\t" in line_text else "check the indentation and the quotes"
    return SyntaxFault(f"not valid YAML: {' '.join(filter(None, words))}", fix, mark.line, mark.column)


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
