"""An instant query to Prometheus, or to a server with its API. Every sample must lie within the bounds."""

import json
import math
from typing import Any, NamedTuple
from urllib.parse import urlencode

from kubectl_lws.model.checks.check import Grade, Measurement, Probe, Reply, Request, Subject
from kubectl_lws.model.checks.field_reader import FieldReader

FIELDS = ("query", "min", "max")
_PATH = "/api/v1/query"


class Sample(NamedTuple):
    value: float
    labels: str


class Prometheus(NamedTuple):
    query: str
    least: float | None
    most: float | None
    # A slow Prometheus says nothing of the release.
    on_timeout: Grade = Grade.UNKNOWN
    is_query: bool = True

    def describe(self, url: str, subject: Subject) -> str:
        return subject.fill(self.query)

    def request(self, url: str, subject: Subject) -> Request:
        base, _, parameters = url.partition("?")
        query = "&".join(filter(None, (parameters, urlencode({"query": subject.fill(self.query)}))))
        return Request(method="GET", url=f"{base.rstrip('/').removesuffix(_PATH)}{_PATH}?{query}")

    def judge(self, reply: Reply, subject: Subject) -> Measurement:
        try:
            answer = json.loads(reply.body)
            if answer["status"] != "success" or reply.status != 200:
                error = f"{answer['errorType']}: {answer['error']}"
                detail = f"Prometheus refused the query with {reply.status}{reply.quote(error)}"
                return Measurement(Grade.UNKNOWN, detail, malformed=answer["errorType"] == "bad_data")
            found = self._judge(answer["data"], reply)
            # Thanos and Mimir warn of a partial result in this way.
            if warnings := answer.get("warnings"):
                return found._replace(detail=f"{found.detail}, with a warning{reply.quote(warnings[0])}")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            redirected = 300 <= reply.status < 400
            what = "a redirect, which is not followed" if redirected else "and not with Prometheus's JSON"
            return _unknown(f"it answered {reply.status}, {what}{reply.quote(reply.body)}")
        return found

    def _judge(self, data: Any, reply: Reply) -> Measurement:
        if data["resultType"] not in ("scalar", "vector"):
            return _unknown("the query returns a range or a string; write one that returns numbers")
        results = [{"value": data["result"]}] if data["resultType"] == "scalar" else data["result"]
        if any("histogram" in result for result in results):
            return _unknown("the query returns a histogram; wrap it in histogram_quantile")
        samples = [_sample(result) for result in results]
        numbers = [sample for sample in samples if not math.isnan(sample.value)]
        if not numbers:
            return _unknown("the query returns NaN" if samples else "the query returns no data")
        low, high = min(numbers), max(numbers)
        if self.most is not None and high.value > self.most:
            return _failed(high, f"above max {_text(self.most)}", reply)
        if self.least is not None and low.value < self.least:
            return _failed(low, f"below min {_text(self.least)}", reply)
        if len(numbers) < len(samples):
            return _unknown(f"{len(samples) - len(numbers)} of {len(samples)} samples are NaN")
        span = " to ".join(dict.fromkeys(_text(sample.value) for sample in (low, high)))
        bounds = {"min": self.least, "max": self.most}
        within = " and ".join(f"{name} {_text(bound)}" for name, bound in bounds.items() if bound is not None)
        return Measurement(grade=Grade.PASSED, detail=f"{span} is within {within}")


def _sample(result: Any) -> Sample:
    _, value = result["value"]
    labels = ", ".join(f"{name}={text}" for name, text in result.get("metric", {}).items())
    return Sample(value=float(value), labels=labels)


def _text(value: float) -> str:
    return {math.inf: "+Inf", -math.inf: "-Inf"}.get(value) or f"{value:.9g}"


def _failed(sample: Sample, bound: str, reply: Reply) -> Measurement:
    detail = f"{_text(sample.value)} is {bound}{reply.quote(sample.labels)}"
    return Measurement(grade=Grade.FAILED, detail=detail)


def _unknown(detail: str) -> Measurement:
    return Measurement(grade=Grade.UNKNOWN, detail=detail)


def read(section: FieldReader) -> Probe:
    section.require("query", "write a PromQL expression")
    least, most = section.number("min"), section.number("max")
    if not (section.has("min") or section.has("max")):
        section.error(None, "there is no bound, so every value would pass", "add min or max")
    elif least is not None and most is not None and least > most:
        section.error("min", "min is above max, so no value would pass", "swap them")
    return Prometheus(query=section.text("query") or "", least=least, most=most)
