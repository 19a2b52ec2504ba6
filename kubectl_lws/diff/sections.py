"""Folds changes into the short sections that people read. The terminal and Markdown writers share them."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.fields import ABSENT, FieldChange, field_changes
from kubectl_lws.diff.report import Change
from kubectl_lws.objects import Obj, Path, labels_of, name_of, path_text
from kubectl_lws.text import count, shorten

_SIGNS = {"create": "+", "delete": "-", "update": "~"}
_WIDEST = 400


class Section(NamedTuple):
    sign: str
    title: str
    # Each with its own sign: + or - for a value, or a space for a path.
    lines: tuple[tuple[str, str], ...]


def hide_secrets(change: Change) -> Change:
    """Reports end up in logs and pull requests, so they show only that a Secret's value changed."""
    if change.obj["kind"] != "Secret":
        return change

    def hide(obj: Obj | None, other: Obj | None, word: str) -> Obj | None:
        hidden = dict(obj or {})
        for field in ("data", "stringData"):
            if isinstance(values := hidden.get(field), dict):
                theirs = (other or {}).get(field) or {}
                hidden[field] = {
                    k: "(hidden)" if (k, v) in theirs.items() else f"(hidden, {word})"
                    for k, v in values.items()
                }
        return obj and hidden

    return Change(hide(change.old, change.new, "old"), hide(change.new, change.old, "new"))


def sections(changes: list[Change]) -> list[Section]:
    folded: dict[tuple[Any, ...], list[Change]] = {}
    for change in map(hide_secrets, _with_successors(changes)):
        labels = labels_of(change.obj)
        family = keys.role_of(labels) if labels.get(keys.MANAGED_BY) == keys.TOOL else name_of(change.obj)
        lines = tuple(_lines(change.old, change.new)) if change.old and change.new else ()
        folded.setdefault((change.obj["kind"], family, change.action, lines), []).append(change)
    result = []
    for (kind, family, action, lines), alike in folded.items():
        first, last = name_of(alike[0].obj), name_of(alike[-1].obj)
        if len(alike) > 1:
            title = f"{count(len(alike), kind)} of {family} ({first} to {last})"
        elif alike[0].old and name_of(alike[0].old) != first:
            title = f"{kind} {first}, in place of {name_of(alike[0].old)}"
        else:
            title = f"{kind} {first}"
        result.append(Section(_SIGNS[action], title, lines))
    return result


def _with_successors(changes: list[Change]) -> list[Change]:
    """Side by side, a new LWS replaces an old one, and a reader wants what differs between the two."""

    def lane(change: Change) -> tuple[str | None, ...] | None:
        labels = labels_of(change.obj)
        ours = change.obj["kind"] == keys.LWS_KIND and labels.get(keys.MANAGED_BY) == keys.TOOL
        return (labels.get(keys.NAME), labels.get(keys.SLICE), keys.role_of(labels)) if ours else None

    leaving = {lane(change): change for change in changes if change.action == "delete" and lane(change)}
    result, replaced = [], set()
    for change in changes:
        if change.action == "create" and (predecessor := leaving.pop(lane(change), None)):
            replaced.add(id(predecessor))
            change = Change(predecessor.old, change.new)
        result.append(change)
    return [change for change in result if id(change) not in replaced]


def _lines(old: Obj, new: Obj) -> Iterator[tuple[str, str]]:
    for change in field_changes(old, new):
        path = change.path
        if path == ("metadata", "labels", keys.REVISION):
            yield " ", f"revision: {_value(change.old)} -> {_value(change.new)}"
        elif path != ("metadata", "name") and path[-1] != keys.REVISION:
            yield from _field_lines(change, _short(path))


def _short(path: Path) -> str:
    return path_text(path).replace("[name=", "[").removeprefix("spec.leaderWorkerTemplate.")


def _field_lines(change: FieldChange, path: str) -> Iterator[tuple[str, str]]:
    _, old, new = change
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        yield " ", f"{path}:"
        lines = list(unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm=""))[2:]
        yield from ((line[0], f"  {line[1:]}") for line in lines if line[0] != "@")
    elif old is ABSENT or new is ABSENT:
        yield (
            "+" if old is ABSENT else "-",
            f"{path}: {shorten(_value(new if old is ABSENT else old), _WIDEST)}",
        )
    elif len(_value(old) + _value(new)) <= 24:
        yield " ", f"{path}: {_value(old)} -> {_value(new)}"
    else:
        yield from ((" ", f"{path}:"), ("-", f"  {_value(old)}"), ("+", f"  {_value(new)}"))


def _value(value: Any) -> str:
    if value is ABSENT:
        return "none"
    plain = isinstance(value, str) and value == value.strip() and value not in ("", "true", "false", "null")
    return value if plain else json.dumps(value, ensure_ascii=False, sort_keys=True)
