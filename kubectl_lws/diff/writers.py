"""A report as text for a terminal, a unified diff, Markdown for a pull request, or JSON."""

import re
from collections.abc import Callable, Iterator
from difflib import unified_diff
from itertools import chain

from kubectl_lws.diff.fields import same
from kubectl_lws.diff.report import Change, Report, SetReport
from kubectl_lws.diff.sections import hide_secrets, sections
from kubectl_lws.manifests.yaml.writer import document_yaml, to_json
from kubectl_lws.objects import Obj, name_of, namespace_of
from kubectl_lws.rollout.forecast.writers import spare_json, waivers_json
from kubectl_lws.text import markdown, paint, printable

_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_IMPACT_COLOURS = {"rollout": "yellow", "delete": "red", "forbidden": "red"}
# Forges refuse a comment of over 65,536 characters.
_LONGEST_COMMENT = 60_000


def _title(entry: SetReport) -> str:
    name = f"{entry.namespace}/{entry.name}" if entry.namespace else entry.name
    return f"{name} ({entry.source})" if entry.source else name


def _headline(entry: SetReport) -> str:
    return f"{_title(entry)}: {entry.impact}: {entry.summary}"


def _all_changes(report: Report) -> list[tuple[SetReport | None, list[Change]]]:
    groups: list[tuple[SetReport | None, list[Change]]] = [(entry, entry.changes) for entry in report.sets]
    return [(entry, changes) for entry, changes in [*groups, (None, report.others)] if changes]


def terminal(report: Report, colour: bool) -> str:
    lines = []
    for entry in report.changed_sets:
        lines.append(paint(_headline(entry), _IMPACT_COLOURS.get(entry.impact, "bold"), colour))
        lines += [paint(f"  warning: {warning}", "red", colour) for warning in entry.warnings]
    groups = _all_changes(report)
    for owner, changes in groups:
        lines.append("")
        if len(groups) > 1:
            lines.append(paint(_title(owner) if owner else "Other objects", "bold", colour))
        for sign, title, details in sections(changes):
            lines.append(paint(f"{sign} {title}", _COLOURS[sign], colour))
            lines += [paint(f"  {mark} {text}", _COLOURS.get(mark, ""), colour) for mark, text in details]
    return "".join(f"{line}\n" for line in lines).lstrip("\n")


def unified(report: Report, colour: bool) -> str:
    lines = [paint(f"# {_headline(entry)}", "bold", colour) for entry in report.changed_sets]
    for _, changes in _all_changes(report):
        for change in map(hide_secrets, changes):
            name = "/".join(filter(None, (namespace_of(change.obj), change.obj["kind"], name_of(change.obj))))
            old, new = (document_yaml(side).split("\n")[:-1] if side else [] for side in change)
            labels = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
            hunks = unified_diff(old, new, *labels, lineterm="")
            lines += [paint(line, _COLOURS.get(line[0], ""), colour) for line in hunks]
    return "".join(f"{line}\n" for line in lines)


def pull_request(report: Report, colour: bool) -> str:
    if not report.differs:
        return ""
    text = "### What this change does to running pods\n\n"
    for block in chain(_overview(report.changed_sets), _details(report)):
        if len(text) + len(block) > _LONGEST_COMMENT:
            return f"{text}\nThe rest is too long to show. Run `kubectl lws diff` for all of it.\n"
        text += block
    return text


def _overview(sets: list[SetReport]) -> Iterator[str]:
    yield "| Set | Impact | Effect |\n|---|---|---|\n" if sets else "No set changes.\n"
    for entry in sets:
        yield f"| {markdown(_title(entry))} | **{entry.impact}** | {markdown(entry.summary)} |\n"
    for entry in sets:
        yield from (
            f"\n> **Warning** ({markdown(entry.name)}): {markdown(text)}\n" for text in entry.warnings
        )


def _details(report: Report) -> Iterator[str]:
    for owner, changes in _all_changes(report):
        rows = []
        for sign, title, details in sections(changes):
            rows += [f"{sign.replace('~', '!')} {title}", *(f"{mark}   {text}" for mark, text in details)]
        body = "\n".join(map(printable, rows))
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
        yield (
            f"\n#### {markdown(_title(owner) if owner else 'Other objects')}\n"
            f"\n{fence}diff\n{body}\n{fence}\n"
        )


def report_json(report: Report) -> Obj:
    sets = [
        {
            "name": entry.name,
            "namespace": entry.namespace,
            "source": entry.source,
            "impact": entry.impact,
            "summary": entry.summary,
            "groupsReplaced": entry.groups_replaced,
            "startups": entry.startups,
            "downtime": entry.downtime,
            "spareGpus": spare_json(entry.spare),
            "waivers": waivers_json(entry.waivers),
            "warnings": list(entry.warnings),
        }
        for entry in report.sets
    ]
    changes = [
        {
            "action": change.action,
            "apiVersion": change.obj["apiVersion"],
            "kind": change.obj["kind"],
            "name": name_of(change.obj),
            "namespace": namespace_of(change.obj),
            "set": owner and owner.name,
            "source": owner.source if owner else "",
            "patch": _patch(change.old or {}, change.new or {}),
        }
        for owner, group in _all_changes(report)
        for change in group
    ]
    return {"sets": sets, "changes": changes}


def _patch(old: Obj, new: Obj) -> list[Obj]:
    import jsonpatch

    # The library can miss true against 1 inside a list, or misplace a move, so check its answer.
    try:
        patch: list[Obj] = jsonpatch.make_patch(old, new).patch
        if same(jsonpatch.apply_patch(old, to_json(patch)), new):
            return patch
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, LookupError):
        pass
    return [{"op": "replace", "path": "", "value": new}]


WRITERS: dict[str, Callable[[Report, bool], str]] = {
    "terminal": terminal,
    "unified": unified,
    "markdown": pull_request,
    "json": lambda report, colour: to_json(report_json(report)),
}
