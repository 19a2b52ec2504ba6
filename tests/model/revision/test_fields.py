import pytest

from kubectl_lws.model.revision.fields import GROUP, immutable_changes, restarting_values
from kubectl_lws.rollout.forecast.costs import forecast
from kubectl_lws.rollout.groups.fleet import assumed_fleet
from tests.support import pair, parsed, role


def terminating(policy):
    return parsed(pair(each={"spec": {"podTerminationPolicy": policy} if policy else {}}))


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        (None, "Sequential", False),
        ("Sequential", None, False),
        ("Default", "Sequential", False),
        ("Sequential", "Parallel", True),
        ("Parallel", None, True),
    ],
)
def test_writing_out_the_termination_policy_is_no_change_of_an_immutable_field(old, new, refused):
    before, after = terminating(old), terminating(new)
    assert bool(forecast(after, assumed_fleet(before, after)).refusals) == refused


def test_sequential_stays_in_the_revision_though_it_restarts_nothing():
    plain, written = terminating(None), terminating("Sequential")
    assert plain.revision == terminating("Default").revision != written.revision
    assert restarting_values(plain.roles[0].spec, {}) == restarting_values(written.roles[0].spec, {})


def test_immutable_changes_are_named_by_path():
    def spec(**fields):
        return role("decode", **fields)["spec"]

    new = spec(group={"subGroupPolicy": {"subGroupSize": 2}}, spec={"scheduling": {}})
    assert immutable_changes(spec(), new) == [(GROUP, "subGroupPolicy"), ("scheduling",)]
    assert not immutable_changes(spec(spec={"scheduling": {"a": 1}}), spec(spec={"scheduling": {}}))
    assert not immutable_changes(spec(), spec(group={"volumeClaimTemplates": []}))
