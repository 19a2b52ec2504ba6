"""The events of PyYAML's parser, and its errors as our own.

kubectl's parser is a port of libyaml, which PyYAML wraps, so the two agree on nearly all syntax.
Importing PyYAML adds about half to a small render, so import this module only when it is needed.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import yaml

from kubectl_lws.manifests.document import Position, position_at
from kubectl_lws.manifests.yaml.faults import SyntaxFault, TextAfterEnd, TooDeep, explain
from kubectl_lws.manifests.yaml.pure_python import TRAILING_COLON, PurePythonLoader
from kubectl_lws.objects import Path

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else PurePythonLoader
_IN_A_TAG = "while scanning a tag"
# Each costs another parse of the document.
_MOST_RESPELLED = 100


def events(text: str) -> Iterator[Any]:
    """The events of one document, from the start of the stream. Raises SyntaxFault."""
    # libyaml does not count a BOM in its offsets.
    text = text.removeprefix("\ufeff")
    given = respelled = 0
    last = None
    while True:
        try:
            for event in islice(iter(_LOADER(text).get_event, None), given, None):
                if type(event) is yaml.ScalarEvent and event.tag:
                    _check_tag(text, event)
                given, last = given + 1, event
                yield event
            return
        except yaml.MarkedYAMLError as error:
            other = _respell(text, error) if respelled < _MOST_RESPELLED else None
            if other is None:
                raise _fault(text, error, after_end=isinstance(last, yaml.DocumentEndEvent)) from None
            text, respelled = other, respelled + 1
        except yaml.reader.ReaderError as error:
            where = position_at(text, max(text.find(chr(error.character)), 0))
            raise SyntaxFault(
                "the text holds a control character", "save the file as UTF-8 text", where
            ) from None
        except (ValueError, OverflowError):
            where = position(last.end_mark) if last else Position(line=0, column=0)
            raise SyntaxFault("a tag or an escape is not valid Unicode", "correct it", where) from None


def position(mark: Any) -> Position:
    return Position(line=mark.line, column=mark.column)


def _respell(text: str, error: Any) -> str | None:
    """kubectl's older libyaml accepts two forms that ours refuses. Rewrites them so that ours does too."""
    at = error.problem_mark.index
    if error.problem == TRAILING_COLON:
        # `[echo, done:]` is two strings.
        start = error.context_mark.index
        word = text[start : at + 1].replace("'", "''")
        return f"{text[:start]}'{word}'{text[at + 1 :]}"
    if error.context in (_IN_A_TAG, "while parsing a tag") and text[at] in ",[]":
        # In `![a] b`, the brackets are part of the tag.
        return f"{text[:at]}%{ord(text[at]):02X}{text[at + 1 :]}"
    return None


def _check_tag(text: str, event: Any) -> None:
    """In `[!a, b]` the comma is part of the tag too, but there libyaml reads on, and finds two items."""
    end = event.end_mark.index
    tag = text[event.start_mark.index : end].rpartition(" ")[-1]
    if tag[:1] == "!" and tag[-1] != ">" and not event.value and text.startswith(",", end):
        raise yaml.scanner.ScannerError(_IN_A_TAG, event.start_mark, "found a comma", event.end_mark)


def _fault(text: str, error: Any, *, after_end: bool) -> SyntaxFault:
    where = position(error.problem_mark)
    if error.problem == "exceeded maximum nesting depth":
        return TooDeep(error.problem, "flatten it", where)
    if after_end and isinstance(error, yaml.parser.ParserError):
        return TextAfterEnd("kubectl ignores the text from here on", "start a new document with ---", where)
    return explain(text, where, " ".join(filter(None, (error.problem, error.context))))


def locate(text: str, paths: list[Path]) -> dict[Path, Position]:
    """Where each path is written in `text`. A missing field gets the position of its nearest ancestor."""
    wanted = {path[:length] for path in paths for length in range(len(path) + 1)}
    found: dict[Path, Position] = {(): Position(line=0, column=0)}

    def walk(stream: Iterator[Any], event: Any, path: Path | None, mark: Any) -> None:
        if path is not None and path in wanted:
            found[path] = position(mark)
        else:
            path = None
        if not isinstance(event, yaml.CollectionStartEvent):
            return
        for index, child in enumerate(stream):
            if isinstance(child, yaml.CollectionEndEvent):
                return
            step, start = index, child.start_mark
            if isinstance(event, yaml.MappingStartEvent):
                step, child = getattr(child, "value", index), next(stream)
            walk(stream, child, None if path is None else (*path, step), start)

    # JSON allows escapes that YAML does not. What was found before them stands.
    with suppress(SyntaxFault):
        stream = events(text)
        if root := next((event for event in stream if isinstance(event, yaml.NodeEvent)), None):
            walk(stream, root, (), root.start_mark)
    return {
        path: next(found[path[:length]] for length in range(len(path), -1, -1) if path[:length] in found)
        for path in paths
    }
