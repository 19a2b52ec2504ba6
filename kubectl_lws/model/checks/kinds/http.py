"""An HTTP request that passes on 2xx: a smoke test, or with no body a webhook that approves each batch."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from kubectl_lws.model import values
from kubectl_lws.model.checks.check import Grade, Measurement, Probe, Reply, Request, Subject
from kubectl_lws.model.checks.endpoint import read_headers
from kubectl_lws.model.checks.field_reader import FieldReader
from kubectl_lws.text import shorten

FIELDS = ("method", "body", "contains", "replyHeaders")
_METHODS = ("POST", "PUT", "PATCH", "GET", "HEAD")
_BODILESS = ("GET", "HEAD")


class Http(NamedTuple):
    method: str
    body: str | None
    contains: str | None
    reply_headers: Mapping[str, str] = {}
    # A model server that hangs is a bad release.
    on_timeout: Grade = Grade.FAILED
    is_query: bool = False

    def describe(self, url: str, subject: Subject) -> str:
        request = self.request(url, subject)
        return f"{request.method} {request.url} {request.body or ''}"

    def request(self, url: str, subject: Subject) -> Request:
        if self.body is None and self.method in _BODILESS:
            return Request(method=self.method, url=url)
        body = _describe(subject) if self.body is None else subject.fill(self.body)
        return Request(method=self.method, url=url, headers={"Content-Type": "application/json"}, body=body)

    def judge(self, reply: Reply, subject: Subject) -> Measurement:
        answered = f"it answered {reply.status}"
        if 300 <= reply.status < 400:
            return Measurement(grade=Grade.FAILED, detail=f"{answered}, a redirect, which is not followed")
        if not 200 <= reply.status < 300:
            return Measurement(grade=Grade.FAILED, detail=f"{answered}, not 2xx{reply.quote(reply.body)}")
        for name, value in self.reply_headers.items():
            if (found := reply.headers.get(name.lower())) != (wanted := subject.fill(value)):
                other = f", but with another value{reply.quote(found)}" if found else ""
                return Measurement(
                    Grade.FAILED, f"{answered} without the header {name}: {shorten(wanted)}{other}"
                )
        if (wanted := subject.fill(self.contains or "")) not in reply.body:
            lacking = f"{answered} without {shorten(wanted)!r}"
            return Measurement(grade=Grade.FAILED, detail=lacking + reply.quote(reply.body))
        return Measurement(grade=Grade.PASSED, detail=answered)


def _describe(subject: Subject) -> str:
    return json.dumps(
        {
            "set": subject.set,
            "namespace": subject.namespace,
            "revision": subject.revision,
            "stableRevision": subject.stable_revision,
            "step": subject.step,
        }
    )


def read(section: FieldReader) -> Probe:
    method = section.parsed("method", lambda text: values.one_of(_METHODS)(text.upper()), "POST")
    if method == "HEAD" and section.has("contains"):
        section.error("contains", "the reply to HEAD has no body", "use GET")
    headers = section.section("replyHeaders")
    for name in headers.data:
        headers.require(name, "give the value that it must have, such as $(REVISION)")
    return Http(method, section.text("body"), section.text("contains"), read_headers(headers, proxied=False))
