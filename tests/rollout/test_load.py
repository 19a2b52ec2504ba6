"""The peak load, by the router's way of splitting traffic."""

import pytest

from kubectl_lws import api
from tests.rollout.plans import plan
from tests.support import canary, make_set, pair, role, text

SURGE = {"max_surge": 1, "max_unavailable": 0}


def advice(dset):
    return [f"{each['cause']}; {each['fix']}" for each in api.plan(text(dset))["advice"]]


@pytest.mark.parametrize(
    ("dset", "multiple", "name"),
    [
        (pair(4, 2), 2, "decode"),
        (pair(2, 4, spec={"slices": 3}), 2, "prefill"),
        (pair(4, 4, **SURGE), 1, "prefill"),
        (make_set(role("decode", 4)), 1.33, "decode"),
    ],
)
def test_the_peak(dset, multiple, name):
    assert plan(dset)["peakLoad"] == {"multiple": multiple, "role": name}


def test_there_is_none_if_nothing_rolls_or_nothing_serves():
    assert plan(pair(), pair())["peakLoad"] is None
    assert plan(pair(1, 1, max_surge=0, max_unavailable=1))["peakLoad"] is None


@pytest.mark.parametrize(
    ("hold", "where", "share", "better"),
    [
        ({"steps": "10%,pause"}, "a pause", "40%", {"steps": "40%,pause"}),
        ({"partition": "9", "lockstep": "prefill"}, None, None, None),
        ({"spec": canary(10)}, "the pin", "40%", {"spec": canary(40)}),
        ({"partition": "10%"}, "the pin", "a partition of 40%", {"partition": "40%"}),
        ({"steps": "10%"}, None, None, None),
        ({"steps": "10%,pause", "ignore_advice": "uneven-load"}, None, None, None),
    ],
)
def test_a_hold_that_overloads_a_group_gets_a_better_share(hold, where, share, better):
    load = "the router puts 1.8 times the usual on a decode group, where the budgets imply 1.2"
    assert advice(pair(10, 2, **hold)) == (
        [f"at {where}, {load}; at {share} it would be 1.2"] if where else []
    )
    assert not better or advice(pair(10, 2, **better)) == []
