"""The differences between two objects, by path, with lists matched by name."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_lws.manifests import quantity
from kubectl_lws.objects import Path, by_unique_name

ABSENT: Any = object()


class FieldChange(NamedTuple):
    path: Path
    old: Any
    new: Any


def same(old: Any, new: Any) -> bool:
    """Equality as in JSON, where true is not 1."""
    if old is new:
        return True
    if old != new:
        return False
    if isinstance(old, dict):
        return all(same(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return all(map(same, old, new))
    return isinstance(old, bool) == isinstance(new, bool)


def field_changes(old: Any, new: Any, path: Path = ()) -> Iterator[FieldChange]:
    if same(old, new) or (path[-2:-1] in (("limits",), ("requests",)) and _same_quantity(old, new)):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from field_changes(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and not (is_words(old) and is_words(new)):
        yield from _list_changes(old, new, path)
    else:
        yield FieldChange(path, old, new)


def is_words(value: Any) -> bool:
    """Whether it is a list such as `args`, which is compared as a whole sequence."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _same_quantity(old: Any, new: Any) -> bool:
    try:
        return quantity.parse(str(old))[0] == quantity.parse(str(new))[0]
    except ValueError:
        return False


def _list_changes(old: list[Any], new: list[Any], path: Path) -> Iterator[FieldChange]:
    before, after = by_unique_name(old), by_unique_name(new)
    if before is not None and after is not None:
        order = [[name for name in side if name in before and name in after] for side in (before, after)]
        if order[0] != order[1]:
            yield FieldChange((*path, "order"), *order)
        for name in {**before, **after}:
            yield from field_changes(
                before.get(name, ABSENT), after.get(name, ABSENT), (*path, f"name={name}")
            )
        return
    start = 0
    while start < min(len(old), len(new)) and same(old[start], new[start]):
        start += 1
    old, new = old[start:], new[start:]
    while old and new and same(old[-1], new[-1]):
        old.pop()
        new.pop()
    for index in range(max(len(old), len(new))):
        was, now = (side[index] if index < len(side) else ABSENT for side in (old, new))
        yield from field_changes(was, now, (*path, start + index))
