"""PyYAML's parser for a machine without its compiled part, such as one that runs the krew archive.

PyYAML's Python scanner refuses the tabs that libyaml takes for spaces, and reads `[a:]` as a mapping.
A file must have the same revision on every machine, so this one follows libyaml.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

# libyaml's words for an unquoted `a:` that touches a comma or a bracket.
TRAILING_COLON = "found unexpected ':'"


class PurePythonLoader(yaml.BaseLoader):
    # While this is set, a tab in this column or a later one passes for a space.
    _tabs_from: int | None = None

    @contextmanager
    def _tabs_as_spaces(self, column: int = 0) -> Iterator[None]:
        self._tabs_from = column
        yield
        self._tabs_from = None

    def peek(self, index: int = 0) -> str:
        char: str = super().peek(index)
        if char == "\t" and self._tabs_from is not None and self.column + index >= self._tabs_from:
            return " "
        return char

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        # Where a key may start outside brackets, a tab would be indentation.
        while self.peek() == "\t" and (self.flow_level or not self.allow_simple_key):
            self.forward()
            super().scan_to_next_token()

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if self.flow_level and self.peek() == ":" and self.peek(1) in ",[]{}":
            raise yaml.scanner.ScannerError(None, token.start_mark, TRAILING_COLON, self.get_mark())
        return token

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        with self._tabs_as_spaces(column=indent):
            return super().scan_plain_spaces(indent, start_mark)

    def scan_flow_scalar(self, style: str) -> Any:
        token = super().scan_flow_scalar(style)
        # Raises on an escape such as "\ud83d", which is half of a character.
        token.value.encode()
        return token

    def scan_block_scalar_indicators(self, start_mark: Any) -> Any:
        with self._tabs_as_spaces():
            return super().scan_block_scalar_indicators(start_mark)

    def scan_block_scalar_ignored_line(self, start_mark: Any) -> None:
        with self._tabs_as_spaces():
            super().scan_block_scalar_ignored_line(start_mark)

    def scan_tag(self) -> Any:
        with self._tabs_as_spaces():
            return super().scan_tag()
