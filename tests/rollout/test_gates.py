import pytest

from kubectl_lws.diff.planning import forecasts
from kubectl_lws.rollout.forecast.writers import plan_json, plan_text
from tests.support import both_strategies, pair, parsed

CHECKS = """
- name: speed
  interval: 1m
  count: 5
  prometheus: {url: 'http://prometheus', query: 'of{revision="$(STABLE_REVISION)"}', max: 1}
- name: smoke
  http: {url: 'http://gateway'}
"""


def plan(new, old=None):
    return forecasts([parsed(new)], old if old is None else [parsed(each) for each in old])


def stops(new, old=None):
    [planned] = plan_json(plan(new, old))["sets"]
    found = []
    for stop in planned["gates"]["stops"]:
        roles = planned["steps"][stop["afterStep"]]["roles"]
        found.append((stop["at"], roles["prefill"]["new"], roles["decode"]["new"], stop["checks"]))
    return found


@both_strategies
@pytest.mark.parametrize(("prefill", "decode"), [(8, 4), (200, 300), (1, 4)])
def test_with_no_steps_the_first_gate_is_one_group_of_each_role(strategy, prefill, decode):
    assert stops(pair(prefill, decode, strategy=strategy, checks=CHECKS, max_surge=2)) == [
        ("first group", 1, 1, ["speed", "smoke"]),
        ("end", prefill, decode, ["smoke"]),
    ]


@pytest.mark.parametrize("waves", [{}, {"max_concurrent_slices": 1}])
def test_the_first_gate_takes_one_slice_only(waves):
    assert stops(pair(4, 2, checks=CHECKS, spec={"slices": 3}, **waves))[0][:3] == ("first group", 1, 1)


def test_each_share_and_the_pin_are_gates():
    assert [
        stop[:3] for stop in stops(pair(8, 4, checks=CHECKS, steps="25%,pause,90%", partition="50%"))
    ] == [
        ("25%", 2, 1),
        ("pin", 4, 2),
    ]


def test_a_creation_and_a_scale_up_have_no_checks():
    assert stops(pair(checks=CHECKS), []) == []
    assert stops(pair(4, 4, checks=CHECKS), [pair()]) == []


def test_the_plan_shows_where_the_gates_fall_and_their_time():
    options = {"steps": "25%,pause=15m,50%", "min_ready": "2m", "on_failure": "rollback"}
    text = plan_text(plan(pair(4, 4, checks=CHECKS, **options)))
    assert "      checks at 25%: speed and smoke (at least 4m)\n      pause 15m\n" in text
    assert "      checks at the end: smoke\n" in text
    assert (
        "checks at 25%, 50% and the end; min-ready 2m on 4 start-ups; pauses of 15m; "
        "they add at least 31m; a failure rolls back"
    ) in text
    assert "Gates" not in plan_text(plan(pair()))
