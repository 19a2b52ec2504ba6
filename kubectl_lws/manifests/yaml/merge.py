"""What the merge key `<<` adds to a mapping."""

from typing import Any


def merge_entries(value: Any) -> dict[str, Any] | None:
    """The entries of `<<: value`, or None if it cannot be merged. In `<<: [*a, *b]`, `a` wins."""
    entries: dict[str, Any] = {}
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            return None
        entries.update(source)
    return entries
