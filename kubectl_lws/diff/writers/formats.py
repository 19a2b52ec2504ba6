"""A report as text for a terminal, a unified diff, Markdown for a pull request, or JSON."""

import re
from collections.abc import Callable, Iterator
from difflib import unified_diff
from itertools import chain

from kubectl_lws import keys
from kubectl_lws.diff.report import Report, SetReport
from kubectl_lws.diff.writers.json_report import report_json
from kubectl_lws.diff.writers.secrets import hide_secrets
from kubectl_lws.diff.writers.sections import DiffSection, sections, set_sections
from kubectl_lws.manifests.yaml.writer import document_yaml, to_json
from kubectl_lws.objects import name_of, namespace_of
from kubectl_lws.rollout.forecast.gates import gate_words
from kubectl_lws.text import markdown, paint, printable

_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_IMPACT_COLOURS = {"rollout": "yellow", "delete": "red", "forbidden": "red"}
# GitHub refuses a comment of over 65,536 characters.
_LONGEST_COMMENT = 60_000


def _title(entry: SetReport) -> str:
    name = f"{entry.namespace}/{entry.name}" if entry.namespace else entry.name
    name = name if entry.kind == keys.SET_KIND else f"{entry.kind} {name}"
    return f"{name} ({entry.source})" if entry.source else name


def _headline(entry: SetReport) -> str:
    return f"{_title(entry)}: {entry.impact}: {entry.summary}"


def _titled_sections(report: Report) -> list[tuple[str, list[DiffSection]]]:
    """The sections of each set that has any, and then those of the other objects."""
    parts = [(_title(entry), set_sections(entry)) for entry in report.changed_sets]
    parts.append(("Other objects", sections(report.others)))
    return [(heading, found) for heading, found in parts if found]


def terminal(report: Report, colour: bool) -> str:
    lines = []
    for entry in report.changed_sets:
        lines.append(paint(_headline(entry), _IMPACT_COLOURS.get(entry.impact, "bold"), colour))
        if gates := gate_words(entry.gates):
            lines.append(printable(f"  gates: {gates}"))
        lines += [paint(f"  warning: {warning}", "red", colour) for warning in entry.warnings]
    parts = _titled_sections(report)
    for heading, found in parts:
        lines.append("")
        if len(parts) > 1:
            lines.append(paint(heading, "bold", colour))
        for sign, title, details in found:
            lines.append(paint(f"{sign} {title}", _COLOURS[sign], colour))
            lines += [paint(f"  {mark} {text}", _COLOURS.get(mark, ""), colour) for mark, text in details]
    return "".join(f"{line}\n" for line in lines).lstrip("\n")


def unified(report: Report, colour: bool) -> str:
    lines = []
    for entry in report.changed_sets:
        lines.append(paint(f"# {_headline(entry)}", "bold", colour))
        if gates := gate_words(entry.gates):
            lines.append(printable(f"#   gates: {gates}"))
        lines += [printable(f"#   warning: {warning}") for warning in entry.warnings]
    for changes in (*(entry.changes for entry in report.sets), report.others):
        for change in map(hide_secrets, changes):
            name = "/".join(filter(None, (namespace_of(change.obj), change.obj["kind"], name_of(change.obj))))
            old, new = (
                document_yaml(side).split("\n")[:-1] if side else [] for side in (change.old, change.new)
            )
            labels = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
            hunks = unified_diff(old, new, *labels, lineterm="")
            lines += [paint(line, _COLOURS.get(line[0], ""), colour) for line in hunks]
    return "".join(f"{line}\n" for line in lines)


def pull_request(report: Report, colour: bool) -> str:
    if not (report.differs or report.notes):
        return ""
    text = "### What this change does to running pods\n\n"
    notes = (f"\n> {markdown(note)}\n" for note in report.notes)
    for block in chain(_overview(report.changed_sets), notes, _details(report)):
        if len(text) + len(block) > _LONGEST_COMMENT:
            return f"{text}\nThe rest is too long to show. Run `kubectl lws diff` for all of it.\n"
        text += block
    return text


def _overview(sets: list[SetReport]) -> Iterator[str]:
    yield "| Set | Impact | Effect |\n|---|---|---|\n" if sets else "No set changes.\n"
    for entry in sets:
        yield f"| {markdown(_title(entry))} | **{entry.impact}** | {markdown(entry.summary)} |\n"
    for entry in sets:
        if gates := gate_words(entry.gates):
            yield f"\n**Gates** ({markdown(_title(entry))}): {markdown(gates)}\n"
        yield from (
            f"\n> **Warning** ({markdown(_title(entry))}): {markdown(text)}\n" for text in entry.warnings
        )


def _details(report: Report) -> Iterator[str]:
    for heading, found in _titled_sections(report):
        rows = []
        for sign, title, details in found:
            rows += [f"{sign.replace('~', '!')} {title}", *(f"{mark}   {text}" for mark, text in details)]
        body = "\n".join(map(printable, rows))
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
        yield f"\n#### {markdown(heading)}\n\n{fence}diff\n{body}\n{fence}\n"


WRITERS: dict[str, Callable[[Report, bool], str]] = {
    "terminal": terminal,
    "unified": unified,
    "markdown": pull_request,
    "json": lambda report, colour: to_json(report_json(report)),
}
