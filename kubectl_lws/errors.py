"""The failures that we expect. The command line prints each as text, never as a traceback."""

from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.text import printable


class Problem(NamedTuple):
    """One fault in the input. `place` is `file:line:column` where that is known."""

    place: str
    path: str
    cause: str
    fix: str
    severity: str = "error"

    def __str__(self) -> str:
        parts = (self.place, self.severity, self.path, f"{self.cause}; {self.fix}")
        return printable(": ".join(part for part in parts if part))


class Fault(NamedTuple):
    """What is wrong, before its place is known."""

    cause: str
    fix: str


class InputError(Exception):
    """Bad input or usage. `problems` lists everything that was found, warnings included."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class LimitError(InputError):
    """Input past a limit, which stops the reading at once."""


class ClusterError(Exception):
    """The cluster is out of reach, refused a request, or is in no state for the command."""


def bad_input(place: str, cause: str, fix: str) -> InputError:
    return InputError(Problem(place, "", cause, fix))
