"""How a request can end without a result."""

from kubectl_lws.errors import ClusterError
from kubectl_lws.text import shorten


class ApiError(ClusterError):
    def __init__(self, status: int, message: str) -> None:
        # An admission webhook's denial has the same status as a missing permission.
        hint = (
            {401: "; log in again", 403: "; check your permissions"}.get(status, "")
            if "denied" not in message
            else ""
        )
        super().__init__(f"{shorten(' '.join(message.split()), 1500)}{hint}")
        self.status = status


class NoAnswer(ClusterError):
    """The server could not be reached, or did not answer in time."""


class Stale(ApiError):
    """A write was based on something that has changed since. Look again, and plan again."""


class Interrupted(Exception):
    """The user or the system asked the program to stop."""
