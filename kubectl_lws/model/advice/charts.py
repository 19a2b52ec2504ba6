"""Notices a chart whose pods come out differently in every build."""

from collections.abc import Callable, Iterator
from typing import Any

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.advice import names
from kubectl_lws.model.parsing.parse import is_lws, is_set
from kubectl_lws.objects import Path

_CAUSE = "the chart renders this differently each time, so every apply or sync restarts the pods"
_FIX = (
    "take it from the values, and not from a random function or now. "
    "A lookup does not help, since it finds nothing here or under Argo CD"
)


def advise_on_chart(documents: list[Document], build_again: Callable[[], bytes], findings: Findings) -> None:
    if first := _workloads(documents):
        for one, other in zip(first, _workloads(Reader().read(build_again(), "")), strict=False):
            # Roles often share a field, which is then named only once.
            paths: dict[Path, Path] = {}
            for path in filter(_restarts, _differences(one.data, other.data)):
                paths.setdefault(path[-2:], path)
            for path in paths.values():
                findings.at(one).at(*path).advise(names.UNSTABLE_CHART, _CAUSE, _FIX)


def _workloads(documents: list[Document]) -> list[Document]:
    return [document for document in documents if is_set(document.data) or is_lws(document.data)]


def _restarts(path: Path) -> bool:
    in_metadata = (("metadata", "name"), ("metadata", "annotations", f"{keys.PREFIX}restart"))
    return "leaderWorkerTemplate" in path or path in in_metadata


def _differences(one: Any, other: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from _differences(one[key], other[key], (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(pair[0], pair[1], (*path, index))
    elif one != other:
        yield path
