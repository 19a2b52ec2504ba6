"""The Flux recipe of docs/other-tools.md: suspend, merge, `apply`, resume."""

import pytest

from tests.cluster.client import until
from tests.cluster.flux import reconcile
from tests.support import both_strategies, hpa, pair


def replicas(lab):
    return {
        obj["metadata"]["labels"]["disaggregatedset.x-k8s.io/role"]: obj["spec"]["replicas"]
        for obj in lab.items()
    }


def prefill(lab):
    return next(obj["metadata"]["name"] for obj in lab.items() if obj["metadata"]["name"].endswith("prefill"))


def autoscale(lab, count):
    lab.client.must(
        "PATCH",
        f"{lab.path('leaderworkersets', prefill(lab))}/scale",
        {"spec": {"replicas": count}},
        "application/merge-patch+json",
    )


def resume(lab, *objects, prefill):
    """Flux applies twice: once on resuming, and again at its next interval."""
    lab.judge.catch_up()
    pods = set(lab.judge.pods)
    for _ in range(2):
        reconcile(lab, lab.render(*objects))
        assert replicas(lab) == {"prefill": prefill, "decode": 1}
    until(
        lambda: all(o["status"].get("observedGeneration") == o["metadata"]["generation"] for o in lab.items())
    )
    lab.judge.catch_up()
    assert set(lab.judge.pods) == pods
    assert lab.lws("diff", "--live", "-f", lab.file(*objects)).code == 0


@both_strategies
@pytest.mark.long("side-by-side")
def test_an_external_role_keeps_its_size_when_flux_resumes(lab, guard, strategy):
    old, new = ((pair(None, 1, image, strategy=strategy, max_surge=1), hpa()) for image in "ab")
    lab.apply(*old)
    resume(lab, *old, prefill=2)
    autoscale(lab, 3)
    lab.apply(*new)
    resume(lab, *new, prefill=3)
    autoscale(lab, 4)
    assert replicas(lab)["prefill"] == 4


def test_a_role_that_flux_sized_becomes_external_and_static_again(lab):
    reconcile(lab, lab.render(pair(3, 1)))
    lab.apply(pair(None, 1))
    resume(lab, pair(None, 1), prefill=3)
    lab.apply(pair(2, 1))
    resume(lab, pair(2, 1), prefill=2)


def test_a_pin_stays_when_flux_resumes(lab):
    lab.apply(pair(2, 2, "a"))
    reconcile(lab, lab.render(pair(2, 2, "a")))
    lab.apply(pair(2, 2, "b", partition=1))
    reconcile(lab, lab.render(pair(2, 2, "b", partition=1)))
    assert [o["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"] for o in lab.items()] == [
        1,
        1,
    ]
    lab.judge.start()
    lab.apply(pair(2, 2, "b", partition=1))
    assert not lab.judge.started()
    lab.apply(pair(2, 2, "b"))
    lab.judge.assert_only("b", prefill=2, decode=2)


def test_without_its_second_owner_flux_would_reset_the_role(lab):
    """Shows that `reconcile` can do the harm, and that one `apply` protects an LWS of an older release."""
    objects = pair(None, 1), hpa()

    def as_released():
        path = lab.path("leaderworkersets", prefill(lab))
        entries = lab.client.must("GET", path)["metadata"]["managedFields"]
        kept = [entry for entry in entries if entry["manager"] != "lws-replicas"]
        assert lab.client.merge(path, {"metadata": {"managedFields": kept}})[0] == 200

    lab.apply(*objects)
    as_released()
    lab.apply(*objects)
    resume(lab, *objects, prefill=2)
    as_released()
    lab.kubectl(
        "patch",
        "leaderworkersets",
        prefill(lab),
        "--type=merge",
        "--field-manager=kubectl-lws",
        "-p",
        '{"spec": {"replicas": 3}}',
    )
    reconcile(lab, lab.render(*objects))
    assert replicas(lab)["prefill"] == 1


def test_the_guard_stops_flux_on_an_old_commit(lab, guard):
    lab.apply(pair(1, 1, "b"))
    with pytest.raises(AssertionError, match="this would change the revision"):
        reconcile(lab, lab.render(pair(1, 1, "a")))
