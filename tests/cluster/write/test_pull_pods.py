"""The pods of `pre-pull`, before the real admission plugins and RBAC."""

import pytest

from tests.cluster.argocd.hook import sync
from tests.cluster.client import until
from tests.cluster.pulls import PULLS_FOR, hold_pulls, is_pull, pulls
from tests.support import gpus, make_set, pair, role, text

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
INHERITED = {
    "imagePullSecrets": [{"name": "registry"}],
    "serviceAccountName": "engine",
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
}


def version(image, **options):
    limits = {"cpu": 1, "memory": "1Gi", **gpus(8)["resources"]["limits"]}
    container = {"resources": {"limits": limits}, "securityContext": RESTRICTED}
    return make_set(role("decode", 2, image, container=container, pod=INHERITED), pre_pull="true", **options)


def test_it_passes_a_restricted_namespace_and_a_full_quota_and_a_drain_can_evict_it(lab):
    lab.kubectl("label", "namespace", lab.namespace, "pod-security.kubernetes.io/enforce=restricted")
    lab.quota(16, **{"requests.cpu": 2, "limits.cpu": 2, "requests.memory": "2Gi", "limits.memory": "2Gi"})
    lab.given(version("a"))
    release = hold_pulls(lab)
    driver = lab.start(version("b"))
    driver.says("pulling on node")
    [pod] = pulls(lab)
    [container], spec = pod["spec"]["containers"], pod["spec"]
    assert (container["image"], spec["nodeName"]) == ("b", "node")
    assert container["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
    assert (spec["imagePullSecrets"], spec["serviceAccountName"]) == ([{"name": "registry"}], "engine")
    assert INHERITED["tolerations"][0] in spec["tolerations"]
    assert set(pod["metadata"]["labels"]) == {PULLS_FOR, "app.kubernetes.io/managed-by"}
    # Without a controller, `kubectl drain` would refuse the whole node.
    assert [owner["controller"] for owner in pod["metadata"]["ownerReferences"]] == [True]
    lab.judge.assert_only("a", decode=2)
    release()
    assert "without pre-pull" not in driver.succeeds().err
    assert not pulls(lab)


@pytest.mark.parametrize("refuses", [False, True], ids=["limit range", "quota of pods"])
def test_a_limit_range_gets_its_defaults_and_a_refusal_only_warns(lab, refuses):
    limits = {"type": "Container", "min": {"cpu": "10m"}, "default": {"cpu": "10m"}}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "least"}}
    lab.kubectl("apply", "-f", "-", stdin=text({**limit_range, "spec": {"limits": [limits]}}))
    lab.quota(pods=2 if refuses else 3)
    lab.given(version("a"))
    err = lab.apply(version("b")).err
    assert ("going on without pre-pull" in err, "exceeded quota" in err) == (refuses, refuses)
    lab.judge.assert_only("b", decode=2)


def test_argo_cds_job_may_pull_and_argo_cd_applies_the_budgets(lab):
    seen = []
    lab.client.watch(lab.path("pods"), lambda _, pod: seen.append(is_pull(pod)), lab.judge.closed)
    for image in "ab":
        sync(lab, pair(2, 2, image, pre_pull="true", disruption_budget="true"))
    until(lambda: any(seen), "a pod of pre-pull")
    assert "warning" not in lab.node.jobs[-1].err
    assert not pulls(lab)
    assert len(lab.items("poddisruptionbudgets")) == 2


def test_with_hash_identity_the_group_that_goes_is_the_one_whose_node_was_warmed(lab):
    if not lab.plane.has_hash:
        pytest.skip("needs an LWS that has groupIdentity")
    lab.nodes.add(8, 8, 8)
    old, new = (
        make_set(role("decode", 3, image, container=gpus(8), spec={"groupIdentity": "Hash"}), pre_pull="true")
        for image in "ab"
    )
    lab.given(old)
    release = hold_pulls(lab)
    driver = lab.start(new)
    driver.says("pulling on")
    [warmed] = until(lambda: pulls(lab))
    release()
    driver.succeeds()
    assert lab.judge.removed[0].pod["spec"]["nodeName"] == warmed["spec"]["nodeName"]
