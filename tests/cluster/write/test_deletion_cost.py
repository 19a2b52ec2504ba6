import pytest

from kubectl_lws.cluster.write.deletion_cost import DeletionCosts
from tests.cluster.client import until
from tests.cluster.room import Room, account, create
from tests.support import make_set, role

LWS_SPEC = {"spec": {"groupIdentity": "Hash"}, "group": {"restartPolicy": "None"}}


def test_the_marked_groups_go_unless_others_are_less_far_along(lab):
    if not lab.plane.has_hash:
        pytest.skip("needs an LWS that has groupIdentity")
    dset = make_set(role("decode", 6, size=2, **LWS_SPEC))
    create(lab, dset)
    room = Room(lab, account(lab, dset, optional=True))
    costs = DeletionCosts(room.api, room.warnings.append)

    def settled(replicas, ready):
        def look():
            (live,) = room.snapshot().lws.values()
            leaders = [group.leader for group in live.groups.values() if group.leader]
            return (len(live.groups), sum(pod.ready for pod in leaders)) == (replicas, ready) and live

        return until(look, f"{replicas} groups")

    def scale(live, replicas):
        lab.kubectl("scale", "leaderworkerset", live.name, f"--replicas={replicas}")

    live = settled(6, ready=6)
    first, second, third, *rest = sorted(live.groups)
    least = Room(lab, account(lab, dset, optional=False))
    assert not DeletionCosts(least.api, least.warnings.append).mark(live, [first])
    assert "no permission to patch pods" in "".join(least.warnings)
    # An earlier driver had chosen another group.
    assert DeletionCosts(room.api, room.warnings.append).mark(live, [first])
    live = settled(6, ready=6)
    assert costs.mark(live, [second, third])
    assert [
        key for key, group in sorted(settled(6, ready=6).groups.items()) if group.leader.placement.marked
    ] == [second, third]
    scale(live, 4)
    live = settled(4, ready=4)
    assert sorted(live.groups) == [first, *rest]

    lab.unready(live.groups[rest[0]].leader.name)
    live = settled(4, ready=3)
    assert costs.mark(live, [first])
    scale(live, 3)
    assert sorted(settled(3, ready=3).groups) == [first, *rest[1:]]
