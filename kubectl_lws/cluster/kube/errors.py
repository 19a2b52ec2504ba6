"""How a request can end without a result."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubectl_lws.errors import ClusterError
from kubectl_lws.text import one_line


class ApiError(ClusterError):
    def __init__(self, status: int, message: str) -> None:
        # An admission webhook's denial has the same status as a missing permission.
        hints = {} if "denied" in message else {401: "; log in again", 403: "; check your permissions"}
        super().__init__(one_line(message, 1500) + hints.get(status, ""))
        self.status = status


class NoAnswer(ClusterError):
    """The server could not be reached, or did not answer in time."""


class Stale(ApiError):
    """A write was based on something that has changed since. Look again, and plan again."""


class Interrupted(Exception):
    """The user or the system asked the program to stop."""


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Suppresses an `ApiError` with one of these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
