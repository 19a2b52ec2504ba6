import pytest

from tests.support import both_strategies, canary, hpa, make_set, names, of_kind, pair, pools, rendered, role

SET = "disaggregatedset.x-k8s.io/"
QUEUE = "scheduling.volcano.sh/queue-name"


def updated(dset):
    """By LWS, the groups that its render puts on the new revision."""
    return [
        lws["spec"]["replicas"] - lws["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"]
        for lws in rendered(dset)
    ]


@both_strategies
@pytest.mark.parametrize(
    ("sizes", "percent", "new"),
    [
        ((3, 10), 25, [1, 3]),
        ((4, 8), 0, [0, 0]),
        ((4, 8), 1, [1, 1]),
        ((2, 8), 99, [1, 7]),
        ((4, 8), 100, [4, 8]),
        ((1, 8), 50, [0, 0]),
        ((0, 0), 50, [0, 0]),
    ],
)
def test_a_canary_of_groups(strategy, sizes, percent, new):
    assert updated(pair(*sizes, spec=canary(percent), strategy=strategy)) == new


@both_strategies
@pytest.mark.parametrize(("percent", "slices"), [(0, 0), (1, 1), (34, 2), (99, 2), (100, 3)])
def test_a_canary_of_slices(strategy, percent, slices):
    dset = pair(1, 4, spec={"slices": 3, **canary(percent, "Slices")}, strategy=strategy)
    assert updated(dset) == [1, 4] * slices + [0, 0] * (3 - slices)


def test_the_render_of_an_external_roles_canary_releases_no_group():
    prefill, _ = of_kind(rendered(pair(None, 4, spec=canary(50)), hpa()))
    assert prefill["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"] >= 10_000


def test_each_pool_gets_an_lws_whose_pods_have_upstreams_labels():
    dset = make_set(role("decode", subRoles=pools(short=4, long=None)), gang="volcano")
    objects = rendered(dset, hpa("llm-decode-long", most=3))
    short, long = of_kind(objects)
    assert names([short, long]) == ["llm-0-decode-short", "llm-0-decode-long"]
    assert (short["spec"]["replicas"], "replicas" in long["spec"]) == (4, False)
    labels = long["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["labels"]
    assert (labels[SET + "role"], labels[SET + "subrole"], labels["app"]) == (
        "decode",
        "long",
        "llm-0-decode",
    )
    assert objects[-1]["spec"]["scaleTargetRef"]["name"] == "llm-0-decode-long"
    stems = [name.rsplit("-", 2)[0] for name in names(of_kind(objects, "PodGroup"))]
    assert stems == ["llm-0-decode-short"] * 4 + ["llm-0-decode-long"] * 3


def pod_group(entry, gang="volcano"):
    return of_kind(rendered(make_set(entry, gang=gang)), "PodGroup")[0]


@pytest.mark.parametrize(("kind", "members"), [("ExclusiveTopology", 1), ("ExclusiveSlice", 1), ("None", 2)])
def test_a_placed_leader_goes_before_its_gang(kind, members):
    entry = role("decode", size=2, spec={"placementPolicy": {"type": kind, "topology": "rack"}})
    assert pod_group(entry)["spec"]["minMember"] == members


@pytest.mark.parametrize("place", ["role", "leaderTemplate", "workerTemplate"])
def test_volcanos_queue_and_annotations_reach_the_pod_group(place):
    entry = role("decode", size=2, group={"leaderTemplate": {"spec": {"containers": [{"name": "c"}]}}})
    holder = entry if place == "role" else entry["spec"]["leaderWorkerTemplate"][place]
    holder["metadata"] = {"annotations": {QUEUE: "gpu", "volcano.sh/preemptable": "false", "team": "a"}}
    found = pod_group(entry)
    assert (found["spec"]["queue"], found["metadata"]["annotations"]) == (
        "gpu",
        {"volcano.sh/preemptable": "false"},
    )
    assert "annotations" not in pod_group(entry, "coscheduling")["metadata"]
