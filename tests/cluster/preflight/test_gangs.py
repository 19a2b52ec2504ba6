import pytest

from tests.support import pair

REQUESTS = {
    "container": {
        "resources": {"requests": {"cpu": 2, "memory": "4Gi"}, "limits": {"cpu": 3, "memory": "4Gi"}}
    }
}
DSET = pair(1, 1, each=REQUESTS, gang="volcano")


@pytest.mark.usefixtures("gang_policy")
def test_the_probe_passes_a_limit_range_and_a_full_quota(lab):
    bounds = {
        "min": {"cpu": 1, "memory": "1Gi"},
        "max": {"cpu": 4, "memory": "8Gi"},
        "maxLimitRequestRatio": {"cpu": 2},
    }
    limits = [{"type": kind, **bounds} for kind in ("Container", "Pod")]
    lab.client.must(
        "POST", lab.path("limitranges"), {"metadata": {"name": "range"}, "spec": {"limits": limits}}
    )
    lab.quota(pods=2, cpu=4)
    lab.apply(DSET)
    assert lab.get("resourcequotas", "gpus")["status"]["used"] == {"pods": "2", "cpu": "4"}
    lab.apply(DSET)


def test_a_full_quota_does_not_hide_that_the_policy_is_missing(lab):
    lab.quota(pods=0)
    lab.start(DSET).result().refused("the gang policy is not in effect", "install gang-policy", code=1)
