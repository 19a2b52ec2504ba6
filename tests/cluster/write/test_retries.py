import pytest

from kubectl_lws import keys
from kubectl_lws.cluster.write.quota_backoff import QuotaBackoff
from tests.cluster.client import until
from tests.cluster.room import EIGHT, Room, account, create
from tests.support import make_set, role


def failures(lab, name):
    return sum(
        event.get("count", 1)
        for event in lab.items("events")
        if event["reason"] == "FailedCreate" and event["involvedObject"]["name"] == name
    )


@pytest.mark.parametrize("identity", ["Ordinal", "Hash"])
def test_a_controller_that_has_backed_off_tries_again_and_restarts_nothing(lab, identity):
    hashed = {"spec": {"groupIdentity": "Hash"}} if identity == "Hash" else {}
    if hashed and not lab.plane.has_hash:
        pytest.skip("needs an LWS that has groupIdentity")
    dset = make_set(role("decode", 2, **EIGHT, **hashed))
    lab.quota(gpus=8)
    create(lab, dset)
    room = Room(lab, account(lab, dset, optional=True))
    (group,) = room.shows("REFUSED QUOTA 1")
    path = lab.path(keys.plural(group.controller.kind), group.controller.name)
    # Each change is one more failure. After 18 of them the back-off is at its longest.
    while (count := failures(lab, group.controller.name)) < 22:
        lab.client.merge(path, {"metadata": {"annotations": {"failures": str(count)}}})
        until(lambda count=count: failures(lab, group.controller.name) > count)
    (before,) = lab.items("pods")
    lab.quota(gpus=16)

    least = Room(lab, account(lab, dset, optional=False))
    QuotaBackoff(least.api, lab.namespace, least.warnings.append).retry([group, group])
    (warning,) = least.warnings
    assert f"no permission to patch {keys.plural(group.controller.kind)}" in warning

    QuotaBackoff(room.api, lab.namespace, room.warnings.append).retry([group])
    room.shows()
    assert before["metadata"]["uid"] in {pod["metadata"]["uid"] for pod in lab.items("pods")}
    metadata = lab.client.must("GET", path)["metadata"]
    assert (metadata["generation"], keys.RETRIED in metadata["annotations"]) == (1, True)
