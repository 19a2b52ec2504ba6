"""What only `diff --live` can say."""

from tests.cluster.nodes import OWNER
from tests.diff.cases import DRAINS, VLLM
from tests.support import gpus, pair


def test_it_says_when_the_nodes_cannot_hold_a_larger_fleet(lab):
    def fleet(each, decode=1):
        return pair(
            1, decode, each={"container": gpus(each), "pod": {"nodeSelector": {OWNER: lab.namespace}}}
        )

    def shown(dset, **user):
        return lab.lws("diff", "--live", "-f", lab.file(dset), **user)

    lab.nodes.add(6, 6)
    lab.given(fleet(2))
    fits = shown(fleet(6)).out
    assert "rollout: the fleet grows from 4 to 12 GPUs" in fits
    assert "cannot hold" not in fits
    assert "needs 16 nvidia.com/gpu, and they have room for 12" in shown(fleet(8)).out
    assert "needs 3 pods with 4 nvidia.com/gpu, and they have room for 2" in shown(fleet(4, 2)).out

    lab.kubectl("create", "serviceaccount", "ci")
    lab.kubectl(
        "create", "rolebinding", "ci", "--clusterrole=cluster-admin", f"--serviceaccount={lab.namespace}:ci"
    )
    token = lab.plane.token_of(lab.namespace, "ci")
    limited = shown(
        fleet(8),
        kubeconfig=lab.plane.write_kubeconfig(f"ci-{lab.namespace}", {"token": token}, lab.namespace),
    )
    assert (limited.code, "the fleet grows" in limited.out) == (1, True), limited.err
    assert "whether the nodes can hold the larger fleet was not checked" in limited.err


def test_the_pods_that_run_decide_whether_requests_are_cut_off(lab):
    def fleet(container, **options):
        return pair(each={"container": container, "pod": {"terminationGracePeriodSeconds": 150}}, **options)

    def fails(dset):
        result = lab.lws("diff", "--live", "-f", lab.file(dset), "--fail-on", "requests")
        assert ("requests will be cut off" in result.out) == result.code, result
        return result.code

    lab.given(fleet(VLLM))
    assert fails(fleet(DRAINS))
    # The LWS now have the template that drains, but the pinned groups do not.
    lab.apply(fleet(DRAINS, partition=1))
    assert fails(fleet(DRAINS))
    assert not fails(fleet(DRAINS, partition=1))
