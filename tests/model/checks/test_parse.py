import json

import pytest

from kubectl_lws import api
from kubectl_lws.errors import InputError
from kubectl_lws.model.checks.check import Service
from tests.support import pair, parsed, rendered, text

SMOKE = "- name: smoke\n  http: {url: 'http://gateway/v1'}\n"


def saved_with(checks):
    """The checks start on line 7, in column 7."""
    block = "".join(f"      {line}\n" for line in checks.splitlines())
    roles = json.dumps(pair()["spec"])
    head = "apiVersion: disaggregatedset.x-k8s.io/v1\nkind: DisaggregatedSet\nmetadata:\n  name: llm\n"
    return f"{head}  annotations:\n    kubectl-lws/checks: |\n{block}spec: {roles}\n"


def problems(source, **options):
    with pytest.raises(InputError) as caught:
        api.render(source, options=options)
    return [str(problem) for problem in caught.value.problems]


def test_defaults_and_fields():
    first, second = parsed(
        pair(
            checks="""
            - name: first-token
              interval: 1m
              count: 5
              failureLimit: 1
              prometheus:
                service: monitoring/prometheus:9090
                query: ttft{revision="$(REVISION)"} / on() ttft{revision="$(STABLE_REVISION)"}
                max: 1.2
            - name: smoke
              http:
                url: http://gateway.serving/v1/completions
                headers: {x-llm-d-disagg-revision: $(REVISION)}
                headersFrom: token
            """
        )
    ).options.checks
    assert (first.interval, first.passes, first.failure_limit, first.compares) == (60, 5, 1, True)
    assert first.endpoint.service == Service(namespace="monitoring", name="prometheus", port="9090")
    assert (second.interval, second.passes, second.failure_limit, second.compares) == (30, 1, 0, False)
    assert second.endpoint.headers_from == "token"


def test_checks_that_are_no_block_of_text_are_told_the_missing_bar():
    assert "write | after the key" in problems(saved_with(SMOKE).replace("checks: |", "checks:"))[0]


def test_json_is_the_same_as_yaml():
    as_json = json.dumps([{"name": "smoke", "http": {"url": "http://gateway/v1"}}], indent="\t")
    assert parsed(pair(checks=as_json)).options.checks == parsed(pair(checks=SMOKE)).options.checks


@pytest.mark.parametrize("empty", ["", "[]", "# none yet\n"])
def test_an_empty_list_is_no_check(empty):
    options = parsed(pair(checks=empty)).options
    assert (options.checks, options.steps) == ((), ())


@pytest.mark.parametrize(
    ("checks", "place", "words"),
    [
        ("name: a", "7:7", "expected a list"),
        ("- a", "7:9", "expected a check"),
        ("- name: a", "7:9", "exactly one kind"),
        ("- http: {url: 'http://a'}", "7:9", "name is required"),
        (SMOKE + SMOKE, "9:9", "another check named smoke"),
        (SMOKE + "  intervall: 1m", "9:9", "did you mean interval?"),
        (SMOKE + "  interval: 30", "9:9", "such as 90s"),
        (SMOKE + "  count: 0", "9:9", "1 or more"),
        (SMOKE + "  count: 1\n  count: 2", "10:9", "count"),
        (SMOKE + "  failureLimit: -1", "9:9", "write a count"),
        (SMOKE + " count: [", "9:8", "error"),
        ("- name: a\n  http:\n    url: gateway:80", "9:11", "url is not valid"),
        ("- name: a\n  http:\n    url: http://me:word@gateway", "9:11", "use headersFrom"),
        ("- name: a\n  http:\n    service: gateway", "9:11", "NAMESPACE/NAME:PORT"),
        ("- name: a\n  http:\n    service: a/b:80\n    url: http://b", "10:11", "exclude each other"),
        ("- name: a\n  http:\n    service: a/b:80\n    path: /../../secrets", "10:11", "path is not valid"),
        ("- name: a\n  http:\n    url: http://b\n    path: /c", "10:11", "goes with service"),
        ("- name: a\n  http:\n    service: a/b:80\n    headers:\n      Authorization: x", "11:13", "by url"),
        ("- name: a\n  http:\n    url: http://b\n    contains: 4", "10:11", "in quotes"),
        ("- name: a\n  http:\n    url: http://b\n    body: $(REVISON)", "10:11", "did you mean REVISION?"),
        ("- name: a\n  http:\n    url: http://b\n    replyHeaders:\n      a: $(REV)", "11:13", "filled in"),
        ("- name: a\n  http:\n    url: http://b\n    replyHeaders:\n      a:", "11:13", "give the value"),
        ("- name: a\n  http:\n    url: http://b/$(HASH)", "9:11", "$(HASH) would not be filled in"),
        ("- name: a\n  http:\n    url: http://b/${REVISION}", "9:11", "write $(REVISION)"),
        ("- name: a\n  http:\n    url: http://b\n    body: $STABLE_REVISION", "10:11", "$(STABLE_REVISION)"),
        ("- name: a\n  prometheus:\n    url: http://b\n    query: up", "8:9", "add min or max"),
        ("- name: a\n  prometheus:\n    url: http://b\n    max: 1", "8:9", "query is required"),
        ("- name: a\n  prometheus: {url: 'http://b', query: up,\n    min: 2, max: 1}", "9:11", "swap"),
        ("- name: a\n  prometheus: {url: 'http://b', query: up,\n    max: fast}", "9:11", "a number"),
    ],
)
def test_a_malformed_check_is_refused_with_its_line(checks, place, words):
    [problem] = problems(saved_with(checks))
    assert f":{place}: error: " in problem
    assert words in problem


def test_outside_a_block_the_line_is_that_of_the_value():
    broken = SMOKE + "  count: 0"
    assert "on line 3 of the value" in problems(json.dumps(pair(checks=broken)))[0]
    assert "on line 3 of the value" in problems(text(pair()), checks=broken)[0]


def test_a_list_in_place_of_the_text_is_refused():
    source = saved_with(SMOKE).replace("checks: |", "checks:")
    assert "expected a string" in problems(source)[0]


def test_a_value_nested_too_deep_is_refused():
    assert "is not a valid checks" in problems(text(pair(checks="[" * 500 + "]" * 500)))[0]


@pytest.mark.parametrize(
    ("header", "warnings"),
    [("Authorization", 1), ("X-Api-Key", 1), ("X-Token", 1), ("X-Scope-OrgID", 0)],
)
def test_a_credential_among_the_headers_gets_a_warning_without_its_value(lws, header, warnings):
    source = saved_with(f"- name: smoke\n  http: {{url: 'http://gateway', headers: {{{header}: hunter2}}}}")
    result = lws("validate", "-f", "-", stdin=source)
    assert (result.code, result.err.count("name that in headersFrom")) == (0, warnings)
    assert "hunter2" not in result.out + result.err


def test_gates_change_nothing_that_is_rendered():
    gated = pair(checks=SMOKE, min_ready="1m", failure_limit="none", on_failure="rollback")
    assert rendered(gated) == rendered(pair())
