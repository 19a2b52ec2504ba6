"""Updates that Kueue refuses, and updates of fields that we do not know."""

import pytest

from kubectl_lws import api
from tests.diff.kueue_updates import ACCEPTED, PRIORITY, QUEUE, REFUSED, queued
from tests.support import gpus, text


def verdict(old, new):
    (entry,) = api.diff(text(old), text(new))["sets"]
    return entry


@pytest.mark.parametrize("words", REFUSED)
def test_kueue_refuses_it_in_place_and_the_fix_works(words):
    change = REFUSED[words]
    entry = verdict(queued(), queued(**change))
    assert entry["impact"] == "forbidden"
    assert f"{words} in decode; set the strategy to side-by-side" in entry["summary"]
    with pytest.raises(api.InputError, match="Kueue refuses"):
        api.plan(text(queued(**change)), old=text(queued()))
    side = {"strategy": "side-by-side"}
    fixed = {
        **change.get("settings", {}),
        **side,
        **({"restart": 2} if "restart" in entry["summary"] else {}),
    }
    assert verdict(queued(settings=side), queued(**{**change, "settings": fixed}))["impact"] == "rollout"


@pytest.mark.parametrize("change", ACCEPTED)
def test_kueue_accepts_the_rest(change):
    assert verdict(queued(), queued(**change))["impact"] == "rollout"


def test_a_new_limit_with_no_request_is_accepted_but_not_counted():
    (warning,) = verdict(queued(container=gpus(1)), queued(container=gpus(2)))["warnings"]
    assert "goes on counting the old ones" in warning
    old, new = ({"resources": {"requests": {"cpu": 1}, "limits": {"cpu": n}}} for n in (1, 2))
    assert verdict(queued(container=old), queued(container=new))["warnings"] == []


def test_without_a_queue_nothing_is_refused_but_joining_one():
    free = {"labels": {QUEUE: None}}
    assert verdict(queued(**free), queued(**free, **REFUSED["requests"]))["impact"] == "rollout"
    assert verdict(queued(**free), queued())["impact"] == "forbidden"


def test_another_priority_class_restarts_pods_so_it_needs_a_new_revision():
    old, high = queued(labels={PRIORITY: "low"}), {"labels": {PRIORITY: "high"}}
    assert "give kubectl-lws/restart a new value" in verdict(old, queued(**high))["summary"]
    assert verdict(old, queued(**high, settings={"restart": 2}))["impact"] == "rollout"


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ({}, {"spec": {"future": True}}, "spec.future"),
        ({"spec": {"future": 1}}, {}, "spec.future"),
        ({}, {"spec": {"rolloutStrategy": {"future": 1}}}, "spec.rolloutStrategy.future"),
        ({"spec": {"scheduling": {"a": 1}}}, {"spec": {"scheduling": {"a": 2}}}, "spec.scheduling"),
        (
            {},
            {"annotations": {"leaderworkerset.sigs.k8s.io/future": "1"}},
            "leaderworkerset.sigs.k8s.io/future",
        ),
    ],
)
def test_a_change_of_an_unknown_field_is_never_harmless(old, new, field):
    entry = verdict(queued(**old), queued(**new))
    assert (entry["impact"], entry["groupsReplaced"]) == ("rollout", 1)
    assert (entry["summary"].startswith("may replace 1 group"), field in entry["summary"]) == (True, True)
    assert (
        api.plan(text(queued(**new)), old=text(queued(**old)))["sets"][0]["warnings"]
        == entry["warnings"]
        != []
    )
    assert verdict(queued(**old), queued(**new, settings={"restart": 2}))["warnings"] == []
