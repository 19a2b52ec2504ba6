"""What `undo` goes back to, and at which size."""

import pytest

from kubectl_lws.cluster.commands.rollback import rollback_set
from kubectl_lws.cluster.state.codec import encode
from kubectl_lws.cluster.state.record import Phase
from tests.cluster.snapshots import applied, completed, rolled_out, snapshot, version
from tests.support import both_strategies, hpa, make_set, pair, parsed, role


def back(first, today, *lives, ending=Phase.FAILED):
    record = applied(today, completed(first), ending=ending)
    (dset,) = rollback_set(snapshot(*lives, state={"data": encode(record)}), record.history[0]).sets
    assert dset.revision == first.revision
    return dset


def sizes(dset):
    return {each.name: each.replicas for each in dset.roles}


def test_it_keeps_todays_replicas_and_slices_and_drops_the_pin_and_steps():
    dset = back(version("a", 4, 2, steps="50%,pause", partition=1), version("b", 6, 4, spec={"slices": 2}))
    assert (sizes(dset), dset.slices) == ({"prefill": 6, "decode": 4}, 2)
    assert (dset.options.steps, dset.options.partition) == ((), None)


def test_replicas_that_were_set_by_hand_count_once_the_rollout_is_over():
    scaled = rolled_out(version("b", 5, 3))
    assert sizes(back(version("a"), version("b"), *scaled, ending=Phase.COMPLETE)) == {
        "prefill": 5,
        "decode": 3,
    }


def test_a_role_that_has_gone_comes_back_at_its_old_size():
    today = parsed(make_set(role("decode", 5, "b"), role("encode", 1, "b")))
    assert sizes(back(version("a", 3, 2), today)) == {"prefill": 3, "decode": 5}


def test_todays_autoscaler_stays_in_charge():
    def external(image, most):
        return parsed(pair(None, 2, image), hpa(most=most))

    for first in (version("a"), external("a", 5)):
        prefill = back(first, external("b", 9)).roles[0]
        assert (prefill.replicas, prefill.most) == (None, 9)
    dset = back(external("a", 5), version("b", 7))
    assert (sizes(dset)["prefill"], dset.autoscalers) == (7, ())


@both_strategies
@pytest.mark.long("side-by-side")
def test_a_scaled_canary_is_undone_at_its_new_size_and_only_once(lab, strategy):
    lab.given(pair(2, 2, "a", strategy=strategy))
    lab.apply(pair(4, 3, "b", strategy=strategy, partition=2))
    proxy = lab.proxy()
    plan = lab.lws("rollout", "undo", "llm", "--dry-run", "-o", "json", kubeconfig=proxy.kubeconfig).json()
    last = plan["sets"][0]["steps"][-1]["roles"]
    assert (last["prefill"]["new"], last["decode"]["new"], proxy.writes()) == (4, 3, [])
    assert lab.lws("rollout", "undo", "llm").code == 0
    lab.assert_rendered(pair(4, 3, "a", strategy=strategy))
    lab.lws("rollout", "undo", "llm").refused("no earlier revision that completed", "--to-revision")
    assert "never completed" in lab.lws("rollout", "undo", "llm", "--to-revision", "2", "--dry-run").err
    lab.judge.assert_only("a", prefill=4, decode=3)


@pytest.mark.simulated
def test_a_failed_scale_up_leaves_the_revision_stable(lab):
    lab.given(pair(1, 1, "a"))
    lab.apply(pair(1, 1, "b"))
    lab.node.start = lambda pod: None
    for image in ("b", "bad"):
        assert lab.start(pair(2, 2, image, progress_deadline="1s")).result().code == 1
    lab.node.start = lambda pod: 0
    (stable,) = (
        line for line in lab.lws("rollout", "history", "llm").out.splitlines() if "yes" in line.split()
    )
    assert "Failed b yes no progress for 1s" in " ".join(stable.split())
    assert lab.lws("rollout", "undo", "llm").code == 0
    lab.judge.assert_only("b", prefill=2, decode=2)
