"""Groups equal changes into the short sections that people read, for the terminal and for Markdown."""

import json
import re
from collections.abc import Hashable, Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.fields import ABSENT, FieldChange, field_changes, is_words
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.diff.writers.overview import title
from kubectl_lws.diff.writers.secrets import hide_secrets
from kubectl_lws.model.mounts import config_of
from kubectl_lws.model.validation.renames import without_hash
from kubectl_lws.objects import Obj, Path, labels_of, name_of, namespace_of, path_text
from kubectl_lws.text import count, series, shorten

_SIGNS = {"create": "+", "delete": "-", "update": "~"}
_WIDEST = 400
_REVISION = "revision: "


class DiffSection(NamedTuple):
    sign: str
    title: str
    # Each with its own sign: + or - for a value, or a space for a path.
    lines: tuple[tuple[str, str], ...]


class _SectionKey(NamedTuple):
    """What changes must share to be shown as one."""

    kind: str
    subject: str
    action: str
    lines: tuple[tuple[str, str], ...]


def titled_sections(report: Report) -> list[tuple[str, list[DiffSection]]]:
    """The sections of each set, and then those of the other objects. Like changes are shown once."""
    alike: dict[Hashable, list[tuple[str, list[DiffSection]]]] = {}
    for entry in report.changed_sets:
        if found := _set_sections(entry):
            key = tuple(
                (
                    sign,
                    re.sub(rf"\b{re.escape(entry.name)}\b|-[0-9a-f]{{8}}\b", "", name),
                    *(row for row in lines if not row[1].startswith(_REVISION)),
                )
                for sign, name, lines in found
            )
            alike.setdefault(key, []).append((title(entry), found))
    parts = [
        (f"{heading}, and alike in {series((name for name, _ in rest), most=3)}" if rest else heading, found)
        for (heading, found), *rest in alike.values()
    ]
    return [*parts, ("Other objects", _sections(report.others))] if report.others else parts


def _sections(changes: list[Change]) -> list[DiffSection]:
    grouped: dict[_SectionKey, list[Change]] = {}
    for change in map(hide_secrets, _with_successors(changes)):
        labels = labels_of(change.obj)
        ours = labels.get(keys.MANAGED_BY) == keys.TOOL and keys.ROLE in labels
        key = _SectionKey(
            kind=change.obj["kind"],
            subject=keys.role_of(labels) if ours else _name(change),
            action=change.action,
            lines=tuple(_lines(change.old, change.new)) if change.old and change.new else (),
        )
        grouped.setdefault(key, []).append(change)
    several_namespaces = len({namespace_of(change.obj) for change in changes} - {""}) > 1
    return [
        DiffSection(sign=_SIGNS[key.action], title=_title(key, alike, several_namespaces), lines=key.lines)
        for key, alike in grouped.items()
    ]


def _set_sections(entry: SetReport) -> list[DiffSection]:
    lines = tuple(line for change in entry.settings for line in _field_lines(change, _short(change.path)))
    own = [DiffSection(sign="~", title=f"{entry.kind} {entry.name}", lines=lines)] if lines else []
    return own + _sections(entry.changes)


def _name(change: Change) -> str:
    name, earlier = name_of(change.obj), name_of(change.old or change.obj)
    return name if name == earlier else f"{name}, in place of {earlier}"


def _title(key: _SectionKey, alike: list[Change], several_namespaces: bool) -> str:
    first, last = alike[0], alike[-1]
    if name_of(first.obj) != name_of(last.obj):
        return f"{count(len(alike), key.kind)} of {key.subject} ({name_of(first.obj)} to {name_of(last.obj)})"
    places = (change.source or (namespace_of(change.obj) if several_namespaces else "") for change in alike)
    where = series(filter(None, dict.fromkeys(places)))
    return f"{key.kind} {_name(first)} ({where})" if where else f"{key.kind} {_name(first)}"


def _with_successors(changes: list[Change]) -> list[Change]:
    """Where a new object replaces one of another name, a reader wants what differs between the two."""
    leaving = {_successor_key(change): change for change in changes if change.action == "delete"}
    leaving.pop(None, None)
    result, replaced = [], set()
    for change in changes:
        if change.action == "create" and (predecessor := leaving.pop(_successor_key(change), None)):
            replaced.add(id(predecessor))
            change = change._replace(old=predecessor.old)
        result.append(change)
    return [change for change in result if id(change) not in replaced]


def _successor_key(change: Change) -> Hashable:
    """What stays the same when an LWS is replaced side by side, or a ConfigMap gets a new suffix."""
    obj, labels = change.obj, labels_of(change.obj)
    if obj["kind"] == keys.LWS_KIND and labels.get(keys.MANAGED_BY) == keys.TOOL:
        return labels.get(keys.NAME), labels.get(keys.SLICE), keys.role_of(labels)
    if not config_of(obj):
        return None
    stem = re.sub(r"-v?[0-9]+$|-[0-9a-f]{7,}$", "", without_hash(name_of(obj)))
    return change.source, namespace_of(obj), obj["kind"], stem


def _lines(old: Obj, new: Obj) -> Iterator[tuple[str, str]]:
    for change in field_changes(old, new):
        path = change.path
        if path == ("metadata", "labels", keys.REVISION):
            yield " ", f"{_REVISION}{_value(change.old)} -> {_value(change.new)}"
        elif path != ("metadata", "name") and path[-1] != keys.REVISION:
            yield from _field_lines(change, _short(path))


def _short(path: Path) -> str:
    return path_text(path).replace("[name=", "[").removeprefix("spec.leaderWorkerTemplate.")


def _field_lines(change: FieldChange, path: str) -> Iterator[tuple[str, str]]:
    old, new = change.old, change.new
    before, after = _text_lines(old), _text_lines(new)
    if before is not None and after is not None and before != after and max(len(before), len(after)) > 1:
        yield " ", f"{path}:"
        # The line of context shows which flag a changed value belongs to.
        for line in list(unified_diff(before, after, n=1, lineterm=""))[3:]:
            yield (" ", "  ...") if line[0] == "@" else (line[0], f"  {line[1:]}")
    elif old is ABSENT:
        yield "+", f"{path}: {shorten(_value(new), _WIDEST)}"
    elif new is ABSENT:
        yield "-", f"{path}: {shorten(_value(old), _WIDEST)}"
    else:
        # Quotes tell 8 from "8".
        was, now = map(_json if _value(old) == _value(new) else _value, (old, new))
        if len(was + now) <= 24:
            yield " ", f"{path}: {was} -> {now}"
        else:
            yield from ((" ", f"{path}:"), ("-", f"  {was}"), ("+", f"  {now}"))


def _text_lines(value: Any) -> list[str] | None:
    """The lines of a text, or of all texts in a list. None for any other value."""
    texts = [] if value is ABSENT else value if is_words(value) else [value]
    return (
        [line for text in texts for line in text.removesuffix("\n").split("\n")] if is_words(texts) else None
    )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _value(value: Any) -> str:
    if value is ABSENT:
        return "none"
    plain = isinstance(value, str) and value == value.strip() and value not in ("", "true", "false", "null")
    return value if plain else _json(value)
