"""A report as a Markdown comment: the totals, then the verdicts with the worst first, then folded details."""

import re
from collections.abc import Iterable, Iterator

from kubectl_lws.diff.report import Report, SetReport
from kubectl_lws.diff.writers.overview import remarks, title, totals
from kubectl_lws.diff.writers.sections import titled_sections
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.text import count, markdown, printable, series

# GitHub refuses a comment of over 65,536 characters. This leaves room for a pipeline's own lines.
_LONGEST_COMMENT = 60_000
_TOO_LONG = "\nThe rest is too long to show. Run `kubectl lws diff` for all of it.\n"
# Of each kind of entry, those beyond so many are folded.
_UNFOLDED = 10
_MOST_ROWS = 200
_WORST_FIRST = ("forbidden", "delete", "rollout", "scale", "create", "config")
_HEADER = "| Set | Impact | Effect |\n|---|---|---|\n"


def pull_request(report: Report, colour: bool) -> str:
    if not (report.differs or report.notes):
        return ""
    sets = sorted(report.changed_sets, key=lambda e: (not e.downtime, _WORST_FIRST.index(e.impact)))
    head = f"### What this change does to running pods\n\n**{totals(report)}**\n"
    parts = [
        (list(_rows(sets)), _UNFOLDED, "More verdicts", f"\n{_HEADER}"),
        (list(_remarks(sets)), _UNFOLDED, "More warnings", ""),
        ([f"\n> {markdown(note)}\n" for note in report.notes], _UNFOLDED, "More notes", ""),
        (list(_advice(report)), 0, "Advice", ""),
        (list(_details(report)), 0, "Changed fields", ""),
    ]
    # What is in plain view gets its room first, so a long folded table cannot push a warning out.
    room = _LONGEST_COMMENT - len(head.encode())
    shown = [_fitting(entries[:most], room // 4) for entries, most, _, _ in parts]
    room -= sum(len(entry.encode()) for entries in shown for entry in entries)
    text, complete = head, True
    for (entries, _, label, header), visible in zip(parts, shown, strict=True):
        folded = _fitting(entries[len(visible) :], room // 2)
        room -= sum(len(entry.encode()) for entry in folded)
        complete &= len(visible) + len(folded) == len(entries)
        if visible:
            text += header + "".join(visible)
        if folded:
            text += f"\n<details><summary>{label} ({len(folded):,})</summary>\n"
            text += f"{header}{''.join(folded)}\n</details>\n"
    return text if complete else text + _TOO_LONG


def _fitting(entries: Iterable[str], room: int) -> list[str]:
    kept = []
    for entry in entries:
        if (room := room - len(entry.encode())) < 0:
            break
        kept.append(entry)
    return kept


def _rows(sets: list[SetReport]) -> Iterator[str]:
    alike: dict[tuple[str, str], list[SetReport]] = {}
    for entry in sets:
        alike.setdefault((entry.impact, entry.summary), []).append(entry)
    for (impact, summary), entries in alike.items():
        each = f"Each of {len(entries):,}: " if len(entries) > 1 else ""
        names = series(map(title, entries), most=50)
        yield f"| {markdown(names)} | **{impact}** | {each}{markdown(summary)} |\n"


def _remarks(sets: list[SetReport]) -> Iterator[str]:
    for (label, text), names in remarks(sets).items():
        yield f"\n> **{label.capitalize()}** ({markdown(series(names, most=3))}): {markdown(text)}\n"


def _advice(report: Report) -> Iterator[str]:
    places: dict[Advice, list[str]] = {}
    for advice in report.advice:
        places.setdefault(advice._replace(place=""), []).append(advice.place)
    for advice, alike in places.items():
        head, *lines = advice._replace(place=series(alike, most=3)).text()
        yield f"\n{markdown(head)}\n" + (_fenced("yaml", map(str.strip, lines)) if lines else "")


def _details(report: Report) -> Iterator[str]:
    for heading, found in titled_sections(report):
        rows = []
        for sign, name, details in found:
            rows += [f"{sign.replace('~', '!')} {name}", *(f"{mark}   {text}" for mark, text in details)]
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS:] = [f"# and {count(len(rows) - _MOST_ROWS, 'more line')}"]
        yield f"\n#### {markdown(heading)}\n{_fenced('diff', rows)}"


def _fenced(language: str, rows: Iterable[str]) -> str:
    body = "\n".join(map(printable, rows))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
    return f"\n{fence}{language}\n{body}\n{fence}\n"
