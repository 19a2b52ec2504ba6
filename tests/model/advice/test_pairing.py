"""Advice on the router's screener."""

import pytest

from kubectl_lws import api
from tests.importing.fleets import deployment
from tests.model.routers import LEADERS, router, router_config, screener
from tests.support import config_map, load, make_set, pair, role, text

WHOLE_SET = "disaggregatedset.x-k8s.io/name=llm"


def advice(*objects):
    return [each["name"] for each in api.plan(text(*objects))["advice"]]


def picker(*args):
    """The router's Deployment."""
    containers = [{"name": "epp", "image": "epp:1", "args": list(args)}]
    return deployment("epp", pod={"containers": containers, "volumes": [{"configMap": {"name": "router"}}]})


@pytest.mark.parametrize(
    ("plugins", "wanted"),
    [
        ([], ["no-screener"]),
        ([screener(mode="disabled")], ["no-screener"]),
        ([screener()], []),
        ([screener(requireRoles={"values": ["prefill", "decode"]})], []),
        ([screener(WHOLE_SET)], ["screener-counts-workers"]),
        ([screener("disaggregatedset.x-k8s.io/name in (a, b)")], ["screener-misses-set"]),
        ([screener(f"{LEADERS},disaggregatedset.x-k8s.io/role!=decode")], ["screener-misses-set"]),
        ([screener(requiredRoles=["prefill", "encode"])], ["screener-misses-set"]),
        ([screener(requireRoles={"values": ["encode"]})], ["screener-misses-set"]),
        ([screener(revisionLabelKey="version")], ["screener-misses-set"]),
        # Neither scope can be judged.
        ([screener("apps.kubernetes.io/pod-index=0")], []),
        ([screener("{{ .Values.scope }}")], []),
    ],
)
def test_a_router_beside_a_multi_host_set(plugins, wanted):
    assert advice(pair(size=2), router(*plugins)) == wanted


def test_the_lines_to_add_are_a_screener_that_gets_no_advice():
    (found,) = api.plan(text(pair(size=2), router()))["advice"]
    (plugins,) = load("\n".join(found["lines"]))
    assert plugins == [screener()]


def test_where_a_configuration_can_be():
    for holder in (router_config(), picker("--config-text", text(router_config()))):
        assert advice(pair(), holder) == ["no-screener"]


@pytest.mark.parametrize(
    "objects",
    [
        [pair(), router(screener(WHOLE_SET))],
        [pair(), router(handler="single-profile-handler")],
        [make_set(role("decode")), router()],
        [pair(ignore_advice="no-screener"), router()],
        [pair(namespace="a"), {**router(), "metadata": {"name": "router", "namespace": "b"}}],
        [pair(), pair(name="other"), router(screener())],
        [pair(), router(), picker("--config-file", "/config/default.yaml")],
        [pair(), router(), picker("--endpoint-selector=app=other")],
        [pair(), config_map(a="kind: EndpointPickerConfig\nplugins: [", b="EndpointPickerConfig")],
        [pair(), router(1, None, {"type": []}, {**screener(), "parameters": {"scope": 1}})],
    ],
    ids=range(10),
)
def test_silence(objects):
    assert advice(*objects) == []


def test_the_pool_tells_which_set_a_router_is_for():
    pool = {
        "apiVersion": "inference.networking.k8s.io/v1",
        "kind": "InferencePool",
        "metadata": {"name": "p"},
    }
    pool["spec"] = {"selector": {"matchLabels": {"disaggregatedset.x-k8s.io/name": "other"}}}
    source = text(pair(), pair(name="other"), router(screener()), picker("--pool-name", "p"), pool)
    (found,) = api.plan(source)["advice"]
    assert "selects no leader of other" in found["cause"]
