import json

import pytest

from kubectl_lws.errors import InputError
from tests.render.argocd import generated
from tests.support import of_kind, pair

CHECKS = json.dumps(
    [
        {"name": "slow", "prometheus": {"service": "monitoring/prometheus:9090", "query": "up", "min": 1}},
        {"name": "smoke", "http": {"service": "serving/gateway:80", "path": "/v1", "headersFrom": "token"}},
    ]
)


@pytest.mark.parametrize("background", [False, True])
def test_a_check_gets_its_own_secret_and_service_and_no_other(background):
    objects = generated(pair(checks=CHECKS), background=background).objects
    granted = {
        (role["metadata"]["namespace"], *rule["resources"], *rule["verbs"], *rule["resourceNames"])
        for role in of_kind(objects, "Role")
        for rule in role["rules"]
        if rule["resources"][0].startswith(("secrets", "services"))
    }
    assert granted == {
        ("monitoring", "services/proxy", "get", "prometheus:9090"),
        ("serving", "services/proxy", "create", "gateway:80"),
        ("serving", "secrets", "get", "token"),
    }
    _, abroad = of_kind(objects, "RoleBinding")
    assert (abroad["metadata"]["namespace"], abroad["roleRef"]["name"]) == ("monitoring", "llm-lws.serving")
    assert abroad["subjects"] == [{"kind": "ServiceAccount", "name": "llm-lws", "namespace": "serving"}]


def test_a_binding_in_another_namespace_needs_the_sets_own():
    with pytest.raises(InputError, match="give the set a namespace"):
        generated(pair(checks=CHECKS), namespace="")


def test_only_a_job_with_a_watcher_may_create_jobs():
    def may(**settings):
        (role,) = of_kind(generated(pair(), **settings).objects, "Role")
        return any(rule["resources"] == ["jobs"] and "create" in rule["verbs"] for rule in role["rules"])

    assert (may(), may(background=True, watcher=False), may(background=True)) == (False, False, True)


def test_notify_gets_its_own_secret_and_no_other():
    (role,) = of_kind(generated(pair(notify="alerts")).objects, "Role")
    secrets = [rule for rule in role["rules"] if rule["resources"] == ["secrets"]]
    assert [(rule["verbs"], rule["resourceNames"]) for rule in secrets] == [(["get"], ["alerts"])]
