"""Finds fields in a document's text. Only a fault needs positions, so they cost a second parse."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from kubectl_lws.manifests.yaml.events import SyntaxFault, consume
from kubectl_lws.objects import Path


def locate(text: str, paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Line and column, from 0, of each path, or of its nearest ancestor that is written out."""
    paths = list(paths)
    wanted = {path[:length] for path in paths for length in range(len(path) + 1)}
    found: dict[Path, tuple[int, int]] = {(): (0, 0)}

    def walk(events: Iterator[Any], event: Any, path: Path | None, mark: Any) -> None:
        if path is not None and path in wanted:
            found[path] = mark.line, mark.column
        else:
            path = None
        kind = type(event).__name__
        if kind not in ("MappingStartEvent", "SequenceStartEvent"):
            return
        for index, child in enumerate(events):
            if type(child).__name__.endswith("EndEvent"):
                return
            step, start = index, child.start_mark
            if kind == "MappingStartEvent":
                step, child = getattr(child, "value", index), next(events)
            walk(events, child, None if path is None else (*path, step), start)

    def scan(events: Iterator[Any]) -> None:
        for event in events:
            if type(event).__name__ in ("MappingStartEvent", "SequenceStartEvent", "ScalarEvent"):
                return walk(events, event, (), event.start_mark)
        return None

    # JSON allows escapes that YAML does not. What was found before them stands.
    with suppress(SyntaxFault):
        consume(text, scan)
    return {
        path: next(found[path[:length]] for length in range(len(path), -1, -1) if path[:length] in found)
        for path in paths
    }
