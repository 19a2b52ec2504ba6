import pytest

from kubectl_lws.model.gates import ONE_GROUP
from kubectl_lws.model.values import Amount, Pause
from tests.support import make_set, pair, parsed, revision_of, role

CHECKS = "- {name: smoke, http: {url: 'http://gateway'}}"
TWO_HOURS = {"startupProbe": {"periodSeconds": 30, "failureThreshold": 240}}


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({}, 3600),
        ({"container": {"startupProbe": {"failureThreshold": 60}}}, 3600),
        ({"container": TWO_HOURS}, 7800),
        ({"container": {"startupProbe": {"initialDelaySeconds": 4000}}}, 4630),
        ({"container": {"startupProbe": {"timeoutSeconds": 60, "failureThreshold": 100}}}, 6600),
        ({"container": TWO_HOURS, "pod": {"initContainers": [{"name": "sidecar", **TWO_HOURS}]}}, 15000),
        ({"container": TWO_HOURS, "size": 2}, 7800),
        ({"container": TWO_HOURS, "size": 2, "spec": {"startupPolicy": "LeaderReady"}}, 15000),
    ],
)
def test_the_default_deadline_outlasts_the_startup_probe(fields, seconds):
    assert parsed(make_set(role("prefill"), role("decode", **fields))).options.progress_deadline == seconds


def test_a_deadline_that_is_given_stands():
    dset = make_set(role("decode", container=TWO_HOURS), progress_deadline="5m")
    assert parsed(dset).options.progress_deadline == 300


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, (ONE_GROUP,)),
        ({"steps": "pause=1m"}, (Pause(60), ONE_GROUP)),
        ({"steps": "50%"}, (Amount(50, True),)),
        ({"partition": 1}, ()),
    ],
)
def test_checks_always_have_a_share_to_stop_at(options, steps):
    assert parsed(pair(checks=CHECKS, **options)).options.steps == steps


def test_each_restart_value_is_a_revision_of_its_own():
    plain = revision_of(pair())
    assert len({plain, revision_of(pair(restart="1")), revision_of(pair(restart="2"))}) == 3
    assert revision_of(pair(restart="")) == plain
    assert revision_of(pair(restart="1")) == revision_of(pair(), restart="1")


def test_a_restart_reaches_the_roles_outside_lockstep():
    before, after = (parsed(pair(lockstep="none", restart=value)).revision.split(",") for value in "12")
    assert not set(before) & set(after)
