"""The checks of docs/safe-release.md, against a real Prometheus and a scripted router."""

import re
import textwrap
from types import SimpleNamespace

import pytest

from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.gates.measure import measure
from kubectl_lws.model.checks.check import Grade, Subject
from kubectl_lws.model.checks.parse import parse_checks
from tests.cluster.client import until
from tests.cluster.web import Prometheus, Server, first_token_series
from tests.support import REVISION, ROOT, blocks, load, of_kind

GUIDE = blocks(ROOT / "docs/safe-release.md", "yaml")
EXAMPLE = load((ROOT / "examples/safe-release.yaml").read_text())
CHECKS = EXAMPLE[0]["metadata"]["annotations"]["kubectl-lws/checks"]
HEADER = "x-llm-d-disagg-revision"
# By namespace: the stable revision, and the seconds that it and the release take.
RELEASES = {"slower": ("aaaa", 0.105, 0.245), "alike": ("aaaa", 0.095, 0.105), "imported": ("", 0.105, 0.245)}


def measured(checks, url, namespace="serving", stable="aaaa"):
    (check,) = parse_checks(re.sub(r"service: .*(\n *path: .*)?", f"url: {url}", checks))
    subject = Subject(set="llm", namespace=namespace, revision="bbbb", stable_revision=stable, step="25%")
    return measure(SimpleNamespace(clock=Clock()), check, subject)


def scraped(namespace, revision, seconds):
    """What the example's PodMonitor makes of its pods. Imported ones have only their template's labels."""
    monitor = of_kind(EXAMPLE, "PodMonitor")[0]["spec"]
    for role in EXAMPLE[0]["spec"]["roles"]:
        labels = role["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["labels"]
        labels = {**labels, REVISION: revision} if revision else labels
        meta = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key): labels[key] for key in labels}
        rules = monitor["podMetricsEndpoints"][0]["relabelings"]
        copied = {rule["targetLabel"]: meta.get(*rule["sourceLabels"], "") for rule in rules}
        if monitor["selector"]["matchLabels"].items() <= labels.items():
            yield first_token_series({"namespace": namespace, **copied}, seconds)


def test_the_latency_check_sees_a_change_within_one_bucket_also_after_an_import(tmp_path):
    def metrics():
        return "".join(
            series
            for namespace, (stable, old, new) in RELEASES.items()
            for series in (*scraped(namespace, stable, old), *scraped(namespace, "bbbb", new))
        )

    def results():
        found = [measured(CHECKS, prometheus.url, name, stable) for name, (stable, *_) in RELEASES.items()]
        return all(each.grade != Grade.UNKNOWN for each in found) and found

    with Prometheus(tmp_path, metrics) as prometheus:
        found = [(each.grade, each.detail[:4]) for each in until(results, "two scrapes")]
    assert found == [(Grade.FAILED, "2.33"), (Grade.PASSED, "1.10"), (Grade.FAILED, "2.33")]


def test_the_guide_shows_the_examples_check():
    (shown,) = (load(block)[0]["kubectl-lws/checks"] for block in GUIDE if "first-token" in block)
    assert load(shown) == load(CHECKS)


@pytest.mark.parametrize(
    ("headers", "detail"),
    [
        ({HEADER.upper(): "bbbb"}, "it answered 200"),
        ({}, f"it answered 200 without the header {HEADER}: bbbb"),
        (
            {HEADER: "aaaa"},
            f"it answered 200 without the header {HEADER}: bbbb, but with another value: aaaa",
        ),
    ],
)
def test_the_smoke_check_passes_only_if_the_release_answered(headers, detail):
    (smoke,) = (textwrap.dedent(block) for block in GUIDE if "name: smoke" in block)
    with Server(lambda heard: (200, " Paris", headers)) as router:
        found = measured(smoke, router.url)
    assert (found.grade == Grade.PASSED, found.detail) == ("without" not in detail, detail)
    assert router.heard[0].headers[HEADER] == "bbbb"
