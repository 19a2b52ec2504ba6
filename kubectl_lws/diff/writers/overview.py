"""The words with which the terminal and Markdown open: the totals, and each set's title and remarks."""

from collections import Counter
from collections.abc import Iterable, Iterator

from kubectl_lws import keys
from kubectl_lws.diff.report import Report, SetReport
from kubectl_lws.rollout.forecast.footprint import size_words, together
from kubectl_lws.rollout.forecast.gates import gate_words
from kubectl_lws.text import count


def title(entry: SetReport) -> str:
    name = f"{entry.namespace}/{entry.name}" if entry.namespace else entry.name
    name = name if entry.kind == keys.SET_KIND else f"{entry.kind} {name}"
    return f"{name} ({entry.source})" if entry.source else name


def totals(report: Report) -> str:
    sets = report.changed_sets
    impacts = Counter(entry.impact for entry in sets)
    noun = "set" if all(entry.kind == keys.SET_KIND for entry in sets) else "workload"
    kinds = ", ".join(f"{number:,} {impact}" for impact, number in impacts.most_common())
    facts = [f"Changes to {count(len(sets), noun)}: {kinds}" if sets else "No set changes"]
    if (replaced := together(entry.replaced for entry in sets)).groups:
        facts.append(f"Replaces {size_words(replaced)}")
    if grown := [entry.growth for entry in sets if entry.growth]:
        added = sum(sum(growth.after.values()) - sum(growth.before.values()) for growth in grown)
        if added > 0:
            facts.append(f"Adds {count(added, 'accelerator')}")
    if down := sum(entry.downtime for entry in sets):
        facts.append(f"Serving stops in {count(down, noun)}")
    if cutting := sum(entry.cuts_requests for entry in sets):
        facts.append(f"Requests are cut off in {count(cutting, noun)}")
    if report.unread:
        facts.append(f"Not read: {count(len(report.unread), 'change')}")
    return ". ".join(facts) + "."


def remarks_on(entry: SetReport) -> Iterator[tuple[str, str]]:
    """The lines under a verdict, each with its label."""
    if gates := gate_words(entry.gates):
        yield "gates", gates
    if entry.peak_load:
        yield "peak load", str(entry.peak_load)
    yield from (("warning", warning) for warning in entry.warnings)


def remarks(sets: Iterable[SetReport]) -> dict[tuple[str, str], list[str]]:
    """The titles of the sets that share each remark, with the warnings first."""
    shared: dict[tuple[str, str], list[str]] = {}
    for entry in sets:
        for remark in remarks_on(entry):
            shared.setdefault(remark, []).append(title(entry))
    return dict(sorted(shared.items(), key=lambda item: item[0][0] != "warning"))
