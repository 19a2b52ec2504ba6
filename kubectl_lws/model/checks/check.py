"""A check, and what every kind of check has in common."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, Protocol

from kubectl_lws.text import one_line, printable

VARIABLES = ("REVISION", "STABLE_REVISION", "SET", "NAMESPACE")
VARIABLE = re.compile(r"\$\((\w+)\)")


class Subject(NamedTuple):
    """The release that is being judged."""

    set: str
    namespace: str
    revision: str
    stable_revision: str
    # As a person would say it: `25%`, `pin` or `end`.
    step: str

    def fill(self, text: str) -> str:
        values = {name: getattr(self, name.lower()) for name in VARIABLES}
        return VARIABLE.sub(lambda found: values.get(found[1], found[0]), text)


class Service(NamedTuple):
    namespace: str
    name: str
    port: str
    # `https`, or empty for plain HTTP.
    scheme: str = ""

    @property
    def proxy_name(self) -> str:
        """As the proxy's path and RBAC spell it."""
        return ":".join(filter(None, (self.scheme, self.name, self.port)))


class Endpoint(NamedTuple):
    """Where a check's requests go. With a `service`, `url` is only a path."""

    url: str
    service: Service | None
    headers: Mapping[str, str]
    # The name of a Secret whose keys are more headers.
    headers_from: str
    timeout: float


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str] = {}
    body: str | None = None


class Reply(NamedTuple):
    status: int
    body: str
    # The request carried a Secret's values, and a server may echo those in any encoding.
    confidential: bool = False
    # By lowercase name.
    headers: Mapping[str, str] = {}

    def quote(self, text: str) -> str:
        """A part of this reply, fit to follow a message in a terminal or an Event."""
        return f": {printable(one_line(text[:2000], 160))}" if text.strip() and not self.confidential else ""


class Grade(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    # Nothing is known of the release, as when Prometheus is down.
    UNKNOWN = "unknown"


class Measurement(NamedTuple):
    grade: Grade
    detail: str
    # The server cannot parse the request, so asking again will never help.
    malformed: bool = False


class Probe(Protocol):
    """What a kind of check provides: the request to send, and how to judge the reply."""

    @property
    def on_timeout(self) -> Grade:
        """What it means if the server takes the request and does not answer in time."""

    @property
    def is_query(self) -> bool:
        """Whether it only reads, so that `apply` may try it before a rollout."""

    def describe(self, url: str, subject: Subject) -> str:
        """What it asks, filled in, for a person."""

    def request(self, url: str, subject: Subject) -> Request: ...

    def judge(self, reply: Reply, subject: Subject) -> Measurement: ...


class Check(NamedTuple):
    name: str
    kind: str
    interval: float
    # How many measurements must pass, and how many may fail before the release does.
    passes: int
    failure_limit: int
    endpoint: Endpoint
    probe: Probe
    # Whether it names $(STABLE_REVISION).
    compares: bool
    # A hash of the request and its bounds. A result recorded under another hash no longer counts.
    digest: str

    @property
    def least_seconds(self) -> float:
        """How long it takes if every measurement passes."""
        return (self.passes - 1) * self.interval
