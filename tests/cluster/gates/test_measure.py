"""One measurement, against servers on 127.0.0.1: scripted ones, and a real Prometheus."""

import json
import re
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.gates.measure import measure
from kubectl_lws.model.checks.check import Subject
from kubectl_lws.model.checks.parse import parse_checks
from tests.cluster.plane import free_port
from tests.cluster.web import Prometheus, Server
from tests.model import queries
from tests.support import ROOT

SUBJECT = Subject(set="llm", namespace="serving", revision="bbbb", stable_revision="aaaa", step="25%")
KINDS = {"http": {}, "prometheus": {"query": "up", "max": 1}}


def measured(kind, url, **fields):
    """With no Secret and no Service, all that it needs of the cluster is the time."""
    [check] = parse_checks(json.dumps([{"name": "a", kind: {"url": url, **fields}}]))
    found = measure(SimpleNamespace(clock=Clock()), check, SUBJECT)
    return f"{found.grade}: {found.detail}"


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus"), lambda: "") as real:
        yield real.url


def two(first, second):
    samples = {"a": first, "b": second}
    return " or ".join(f'label_replace(vector({n}), "pod", "{pod}", "", "")' for pod, n in samples.items())


@pytest.mark.xdist_group("prometheus")
@pytest.mark.parametrize(
    ("query", "result"),
    [
        ("1.5", "passed: 1.5 is within min 1 and max 2"),
        ("vector(2)", "passed: 2 is within"),
        ("2.5", "failed: 2.5 is above max 2"),
        ("vector(2.0000001)", "failed: 2.0000001 is above max 2"),
        ("vector(0.5)", "failed: 0.5 is below min 1"),
        (two(1, 2), "passed: 1 to 2 is within"),
        (two(1, 1.0000000000000002), "passed: 1 is within"),
        (two(1, 3), "failed: 3 is above max 2: pod=b"),
        ("vector(1) / 0", "failed: +Inf is above max 2"),
        ("-1 / 0", "failed: -Inf is below min 1"),
        ("vector(0) / 0", "unknown: the query returns NaN"),
        (two(1, "NaN"), "unknown: 1 of 2 samples are NaN"),
        (two(3, "NaN"), "failed: 3 is above max 2"),
        ('absent_metric{revision="$(REVISION)"}', "unknown: the query returns no data"),
        ("vector(1)[1m:]", "unknown: the query returns a range or a string"),
        ('"text"', "unknown: the query returns a range or a string"),
        ("sum(", "unknown: Prometheus refused the query with 400: bad_data: "),
        (f"({two(1, 2)}) + on() vector(1)", "unknown: Prometheus refused the query with 422: execution: "),
    ],
)
def test_the_replies_of_a_real_prometheus(prometheus, query, result):
    assert measured("prometheus", prometheus, query=query, min=1, max=2).startswith(result)


@pytest.mark.xdist_group("prometheus")
def test_the_guides_queries_are_valid(prometheus):
    guide = (ROOT / "docs/safe-release.md").read_text()
    (selector,) = re.findall("`NEW` stands for `(.*?)`", guide)
    queries = re.findall(r"(?m)^\|[^|]*\| `(.*)`NEW`(.*?)` \|", guide)
    assert len(queries) == 4
    for parts in queries:
        found = measured("prometheus", prometheus, query=selector.join(parts), max=1)
        assert found == "unknown: the query returns no data", parts


@pytest.mark.xdist_group("prometheus")
@pytest.mark.parametrize("query", [*queries.VALID, *queries.UNUSABLE])
def test_prometheus_agrees_on_which_queries_are_unusable(prometheus, query):
    found = measured("prometheus", prometheus, query=query, max=1)
    assert ("refused the query" in found or "returns a range" in found) == (query in queries.UNUSABLE), found


def success(result, **envelope):
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}, **envelope})


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (
            (200, success([{"metric": {}, "value": [0, "1"]}], warnings=["a store is down"], infos=["hm"])),
            "passed: 1 is within max 1, with a warning: a store is down",
        ),
        ((200, success([{"metric": {}, "histogram": [0, {}]}])), "unknown: the query returns a histogram"),
        (
            (503, '{"status": "error", "errorType": "timeout", "error": "too slow"}'),
            "unknown: Prometheus refused",
        ),
        ((200, "<html>Sign in</html>"), "unknown: it answered 200, and not with Prometheus's JSON: <html>"),
        ((200, "[]"), "unknown: it answered 200, and not"),
        ((200, "[" * 100_000), "unknown: it answered 200, and not"),
        ((200, success([{"value": [0, None]}])), "unknown: it answered 200, and not"),
        ((502, ""), "unknown: it answered 502, and not"),
    ],
    ids=range(8),
)
def test_other_replies_to_a_query(server, reply, result):
    server.answer = lambda heard: reply
    assert measured("prometheus", server.url, **KINDS["prometheus"]).startswith(result)


@pytest.mark.parametrize("path", ["/base", "/base/", "/base/api/v1/query"])
def test_a_query_is_filled_in_and_keeps_the_urls_own_parts(server, path):
    query = 'a{r="$(REVISION)"} / b{r="$(STABLE_REVISION)", s="$(NAMESPACE)/$(SET)"} + 1'
    measured("prometheus", f"{server.url}{path}?dedup=true", query=query, max=1)
    url = urlsplit(server.heard[0].path)
    assert url.path == "/base/api/v1/query"
    assert parse_qs(url.query) == {
        "dedup": ["true"],
        "query": ['a{r="bbbb"} / b{r="aaaa", s="serving/llm"} + 1'],
    }


def test_with_no_body_it_is_a_batch_webhook(server):
    assert measured("http", server.url) == "passed: it answered 200"
    [heard] = server.heard
    assert (heard.method, heard.headers["content-type"]) == ("POST", "application/json")
    described = {
        "set": "llm",
        "namespace": "serving",
        "revision": "bbbb",
        "stableRevision": "aaaa",
        "step": "25%",
    }
    assert json.loads(heard.body) == described


def test_a_smoke_test_sends_what_it_is_given(server):
    headers = {"x-revision": "$(REVISION)", "content-type": "text/plain"}
    measured("http", f"{server.url}/$(SET)", method="put", headers=headers, body="é $(REVISION) $(date)")
    measured("http", server.url, method="GET")
    put, get = server.heard
    assert (put.method, put.path, put.body) == ("PUT", "/llm", "é bbbb $(date)")
    assert (put.headers["x-revision"], put.headers["content-type"]) == ("bbbb", "text/plain")
    assert (get.method, get.body) == ("GET", "")


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ((201, "2+2=4"), "passed: it answered 201"),
        ((200, "2+2=5"), "failed: it answered 200 without '4': 2+2=5"),
        ((500, "4"), "failed: it answered 500, not 2xx: 4"),
        ((200, "\x1b[2J\nforged line"), "failed: it answered 200 without '4': \\x1b[2J forged line"),
        ((200, "x" * 5000), f"failed: it answered 200 without '4': {'x' * 157}..."),
    ],
    ids=range(5),
)
def test_the_replies_to_a_smoke_test(server, reply, result):
    server.answer = lambda heard: reply
    assert measured("http", server.url, contains="4") == result


@pytest.mark.parametrize(("kind", "grade"), [("http", "failed"), ("prometheus", "unknown")])
class TestByKind:
    @pytest.mark.parametrize("status", [302, 307])
    def test_a_redirect_is_not_followed(self, server, kind, grade, status):
        with Server() as elsewhere:
            server.answer = lambda heard: (status, "", {"Location": elsewhere.url})
            result = measured(kind, server.url, **KINDS[kind])
        assert result == f"{grade}: it answered {status}, a redirect, which is not followed"
        assert not elsewhere.heard

    def test_a_server_that_hangs(self, server, kind, grade):
        server.answer = lambda heard: server.closed.wait()
        assert (
            measured(kind, server.url, timeout="1s", **KINDS[kind])
            == f"{grade}: there was no reply within 1s"
        )

    def test_a_reply_that_trickles(self, server, kind, grade):
        def trickle(write):
            write(b"HTTP/1.0 200 OK\r\n\r\n")
            while not server.closed.wait(0.05):
                write(b" ")

        server.answer = lambda heard: trickle
        assert (
            measured(kind, server.url, timeout="1s", **KINDS[kind])
            == f"{grade}: there was no reply within 1s"
        )


@pytest.mark.parametrize("kind", KINDS)
def test_what_says_nothing_of_the_release(server, kind):
    def endless(write):
        write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            write(b"x" * 65536)

    def result(answer):
        server.answer = lambda heard: answer
        return measured(kind, server.url, **KINDS[kind])

    assert result(endless) == "unknown: the reply is larger than 1 MiB"
    for raw in (b"", b"SSH-2.0\r\n", b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\ncut"):
        assert "broke off or was no HTTP" in result(lambda write, raw=raw: write(raw))
    closed = measured(kind, f"http://127.0.0.1:{free_port()}", **KINDS[kind])
    assert closed.startswith("unknown: 127.0.0.1:")
    assert "cannot be reached" in closed
