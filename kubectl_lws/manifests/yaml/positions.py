"""Finds fields in a document's text. Only a fault needs positions, so they cost a second parse."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from kubectl_lws.manifests.document import Position
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.parser import events, position
from kubectl_lws.objects import Path


def locate(text: str, paths: list[Path]) -> dict[Path, Position]:
    """Where each path is written, or else its nearest ancestor, as for a field that is missing."""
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
