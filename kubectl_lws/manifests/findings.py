"""Collects a run's errors, warnings and advice, so that all of them are reported together."""

from collections.abc import Callable

from kubectl_lws.errors import InputError, Problem
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.objects import Obj, Path, path_text
from kubectl_lws.text import printable

_MOST = 5000
# The name of the one advice that is found in this layer. `model/advice/names.py` lists all of them.
PATCH_MISSES_SET = "patch-misses-set"


class Advice(NamedTuple):
    """A finding about input that is valid but will hurt. It never changes an exit code."""

    # By which `ignore-advice` silences it.
    name: str
    place: str
    path: str
    cause: str
    fix: str
    # What to add to the input.
    lines: tuple[str, ...] = ()

    def text(self) -> list[str]:
        head = Problem(self.place, self.path, self.cause, self.fix, f"advice[{self.name}]")
        return [str(head), *(f"    {printable(line)}" for line in self.lines)]

    def json(self) -> Obj:
        return {**self._asdict(), "lines": list(self.lines)}


class Findings:
    def __init__(self) -> None:
        self.errors = 0
        self._left_out = 0
        # Each problem with its field, if its line and column are still to be looked up.
        self._entries: list[tuple[Problem, Spot | None]] = []
        self._advice: list[tuple[Advice, Spot | None]] = []

    def add(self, problem: Problem, spot: "Spot | None" = None) -> None:
        is_error = problem.severity == "error"
        self.errors += is_error
        if len(self._entries) < _MOST or (is_error and self.errors <= _MOST):
            self._entries.append((problem, spot))
        else:
            self._left_out += 1

    def take(self, other: "Findings", wanted: Callable[[Problem], bool]) -> None:
        for problem, spot in other._entries:
            if wanted(problem):
                self.add(problem, spot)

    def add_advice(self, advice: Advice, spot: "Spot | None" = None) -> None:
        self._advice.append((advice, spot))

    def advice(self) -> list[Advice]:
        places = _places([spot for _, spot in self._advice if spot])
        return [each._replace(place=places[id(spot)]) if spot else each for each, spot in self._advice]

    def promote(self, spot: "Spot", cause: str, fix: str) -> None:
        """Turns the warning about `cause` at `spot` into an error."""
        self._entries = [(p, where) for p, where in self._entries if (p.cause, where) != (cause, spot)]
        spot.error(cause, fix)

    def at(self, document: Document) -> "Spot":
        return Spot(self, document, ())

    def settle(self) -> list[Problem]:
        """Return the warnings, or raise everything if there is an error among them."""
        places = _places([spot for _, spot in self._entries if spot])
        problems = [
            problem._replace(place=places[id(spot)]) if spot else problem for problem, spot in self._entries
        ]
        if self._left_out:
            cause = f"{self._left_out:,} more problems are not shown"
            problems.append(Problem("", "", cause, "fix these first", "warning"))
        if self.errors:
            raise InputError(*problems)
        return problems


class Spot(NamedTuple):
    """A field of a document, where a fault can be reported."""

    findings: Findings
    document: Document
    path: Path

    def at(self, *steps: str | int) -> "Spot":
        return Spot(self.findings, self.document, self.path + steps)

    def error(self, cause: str, fix: str) -> None:
        self.findings.add(Problem("", path_text(self.path), cause, fix), self)

    def warn(self, cause: str, fix: str) -> None:
        self.findings.add(Problem("", path_text(self.path), cause, fix, "warning"), self)

    def advise(self, name: str, cause: str, fix: str, *lines: str) -> None:
        self.findings.add_advice(Advice(name, "", path_text(self.path), cause, fix, lines), self)


def _places(spots: list[Spot]) -> dict[int, str]:
    """By each spot's id, its `file:line:column`. A document is parsed once for all of its spots."""
    places = {id(spot): spot.document.source for spot in spots}
    by_text: dict[str, list[Spot]] = {}
    for spot in spots:
        by_text.setdefault(spot.document.text, []).append(spot)
    for text, group in by_text.items():
        if locate := group[0].document.locate:
            positions = locate(text, [spot.document.prefix + spot.path for spot in group])
            for spot in group:
                document = spot.document
                position = positions[document.prefix + spot.path]
                places[id(spot)] = position.in_file(document.source, document.first_line)
    return places
