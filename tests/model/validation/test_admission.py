"""The rules for fresh input. The tests in tests/cluster hold the same cases to the real servers."""

import json

import pytest

from kubectl_lws import api
from tests.importing.fleets import plain
from tests.model import queries
from tests.model.refused_pods import ACCEPTED, MOUNT, REFUSED
from tests.support import make_set, pair, rendered, role, text


def problems(*objects):
    return list(map(str, api.validate(text(*objects))))


def checked(query):
    return pair(
        checks=json.dumps([{"name": "a", "prometheus": {"url": "http://b", "query": query, "max": 1}}])
    )


@pytest.mark.parametrize(("fields", "words"), REFUSED)
def test_a_pod_that_kubernetes_refuses_is_an_error_in_a_set_and_in_a_plain_lws(fields, words):
    for obj in (make_set(role("a", **fields)), plain("a", **fields)):
        (problem,) = problems(obj)
        assert ": error: " in problem
        assert words in problem
        assert len(rendered(obj)) == 1


@pytest.mark.parametrize("fields", ACCEPTED)
def test_a_similar_pod_is_valid(fields):
    assert problems(make_set(role("a", **fields)), plain("a", **fields)) == []


def test_a_name_that_flux_fills_in_later_is_not_judged():
    assert problems(make_set(role("a", container={"name": "${NAME}"}))) == []


def test_a_mount_may_name_a_claim_template():
    claim = {"metadata": {"name": "shm"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    assert problems(make_set(role("a", **MOUNT, group={"volumeClaimTemplates": [claim]}))) == []


@pytest.mark.parametrize("query", queries.VALID)
def test_a_valid_query_passes(query):
    assert problems(checked(query)) == []


@pytest.mark.parametrize(
    ("query", "words"), [*queries.UNUSABLE.items(), ('a{b="{{args.hash}}"} or vector(0)', "another tool's")]
)
def test_a_query_that_cannot_work_is_an_error(query, words):
    (problem,) = problems(checked(query))
    assert ": error: " in problem
    assert words in problem


@pytest.mark.parametrize("command", ["validate", "plan", "apply"])
def test_each_command_that_leads_to_a_rollout_refuses(lws, command):
    lws(command, "-f", "-", stdin=text(checked("sum("))).refused("an unclosed (")


def test_a_plain_lws_is_checked_and_counted(lws):
    def validate(obj):
        return lws("validate", "--strict", "-f", "-", stdin=text(obj))

    assert validate(plain("a")).out == "0 sets valid, 0 warnings; 1 plain LWS valid\n"
    validate(plain("a", "two")).refused("spec.replicas: expected a whole number")
    validate(plain("a", -1)).refused("out of range")
    validate({**plain("a"), "spec": {}}).refused("leaderWorkerTemplate")


@pytest.mark.parametrize(
    "fields",
    [
        {"replicas": "${REPLICAS}"},
        {"spec": {"fromANewerLws": 1}},
        {"container": {"name": "${NAME}", "resources": {"limits": {"nvidia.com/gpu": "${GPUS}"}}}},
    ],
)
def test_a_plain_lws_that_may_well_be_valid_still_passes_strict(lws, fields):
    assert lws("validate", "--strict", "-f", "-", stdin=text(plain("a", **fields))).code == 0
