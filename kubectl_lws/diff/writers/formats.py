"""A report as text for a terminal, a unified diff, Markdown for a pull request, or JSON."""

from collections.abc import Callable
from difflib import unified_diff

from kubectl_lws.diff.report import Report, SetReport
from kubectl_lws.diff.writers.json_report import report_json
from kubectl_lws.diff.writers.overview import remarks_on, title, totals
from kubectl_lws.diff.writers.pull_request import pull_request
from kubectl_lws.diff.writers.secrets import hide_secrets
from kubectl_lws.diff.writers.sections import titled_sections
from kubectl_lws.manifests.yaml.writer import document_yaml, to_json
from kubectl_lws.objects import name_of, namespace_of
from kubectl_lws.text import paint, printable

_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_IMPACT_COLOURS = {"rollout": "yellow", "delete": "red", "forbidden": "red"}
# With fewer verdicts than this, a reader of the terminal needs no totals.
_MANY = 4


def _headline(entry: SetReport) -> str:
    return f"{title(entry)}: {entry.impact}: {entry.summary}"


def terminal(report: Report, colour: bool) -> str:
    lines = [paint(totals(report), "bold", colour), ""] if len(report.changed_sets) >= _MANY else []
    for entry in report.changed_sets:
        lines.append(paint(_headline(entry), _IMPACT_COLOURS.get(entry.impact, "bold"), colour))
        for label, text in remarks_on(entry):
            lines.append(paint(f"  {label}: {text}", "red" if label == "warning" else "", colour))
    parts = titled_sections(report)
    for heading, found in parts:
        lines.append("")
        if len(parts) > 1 or len(report.changed_sets) > 1:
            lines.append(paint(heading, "bold", colour))
        for sign, name, details in found:
            lines.append(paint(f"{sign} {name}", _COLOURS[sign], colour))
            lines += [paint(f"  {mark} {text}", _COLOURS.get(mark, ""), colour) for mark, text in details]
    return "".join(f"{line}\n" for line in lines).lstrip("\n")


def unified(report: Report, colour: bool) -> str:
    lines = []
    for entry in report.changed_sets:
        lines.append(paint(f"# {_headline(entry)}", "bold", colour))
        lines += [printable(f"#   {label}: {text}") for label, text in remarks_on(entry)]
    if report.differs:
        lines += [f"# {line}" for advice in report.advice for line in advice.text()]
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


WRITERS: dict[str, Callable[[Report, bool], str]] = {
    "terminal": terminal,
    "unified": unified,
    "markdown": pull_request,
    "json": lambda report, colour: to_json(report_json(report)),
}
