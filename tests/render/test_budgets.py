import pytest

from kubectl_lws.errors import InputError
from tests.render.argocd import generated
from tests.support import load, make_set, names, of_kind, pair, pools, rendered, role, text

KIND, SET = "PodDisruptionBudget", "disaggregatedset.x-k8s.io/"


def users_budget(selector, **metadata):
    spec = {"maxUnavailable": 1, "selector": selector}
    return {"apiVersion": "policy/v1", "kind": KIND, "metadata": {"name": "mine", **metadata}, "spec": spec}


def test_neither_option_changes_an_lws():
    assert of_kind(rendered(pair(disruption_budget="true", pre_pull="true"))) == rendered(pair())


def test_one_budget_covers_all_slices_and_pools_of_a_role():
    roles = role("prefill"), role("decode", subRoles=pools(short=1, long=1))
    budgets = of_kind(rendered(make_set(*roles, spec={"slices": 2}, disruption_budget="true")), KIND)
    assert names(budgets) == ["llm-prefill", "llm-decode"]
    assert budgets[1]["spec"] == {
        "maxUnavailable": 1,
        "selector": {"matchLabels": {f"{SET}name": "llm", f"{SET}role": "decode"}},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }


@pytest.mark.parametrize(
    ("selector", "roles"),
    [
        ({}, "prefill and decode"),
        ({"matchLabels": {"app": "llm-0-decode"}}, "decode"),
        ({"matchLabels": {"leaderworkerset.sigs.k8s.io/name": "llm-0-prefill"}}, "prefill"),
        (
            {"matchLabels": {f"{SET}name": "llm", "leaderworkerset.sigs.k8s.io/worker-index": "0"}},
            "prefill and decode",
        ),
    ],
)
def test_another_budget_of_the_same_pods_is_refused(selector, roles):
    dset = pair(disruption_budget="true")
    with pytest.raises(InputError, match=f"mine already selects pods of {roles},"):
        rendered(dset, users_budget(selector))
    assert len(of_kind(rendered(dset, users_budget(selector, namespace="other")), KIND)) == 3


@pytest.mark.parametrize("selector", [None, {"matchLabels": {"app": "router"}}])
def test_a_budget_of_other_pods_is_not(selector):
    assert len(of_kind(rendered(pair(disruption_budget="true"), users_budget(selector)), KIND)) == 3


@pytest.mark.parametrize(("background", "wave"), [(False, "1"), (True, "0")])
def test_argo_cd_applies_them_last_and_ignores_their_health(background, wave):
    budget, _ = of_kind(generated(pair(disruption_budget="true"), background=background).objects, KIND)
    assert budget["metadata"]["annotations"] == {
        "argocd.argoproj.io/ignore-healthcheck": "true",
        "argocd.argoproj.io/sync-wave": wave,
    }


def test_they_are_printed_beside_a_driver_in_a_deployment(lws):
    flags = ("--driver", "deployment", "--image", "driver:1")
    result = lws("render", "-f", "-", *flags, stdin=text(pair(disruption_budget="true")))
    assert names(of_kind(load(result.out), KIND)) == ["llm-prefill", "llm-decode"]
