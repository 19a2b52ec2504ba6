"""The driver's decisions, with no cluster."""

from dataclasses import replace

from kubectl_lws import keys
from kubectl_lws.cluster.driver import actions
from kubectl_lws.cluster.driver.decide import decide
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.observe.snapshot import Written
from kubectl_lws.cluster.state.edits import Steering
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.model.mounts import Config
from kubectl_lws.objects import put
from kubectl_lws.render.core import render_set
from tests.cluster.driver.decisions import A, B, both, decision, of_type, settings, writes
from tests.cluster.snapshots import (
    NOW,
    applied,
    broken,
    lws,
    rolled_out,
    snapshot,
    starting,
    terminating,
    version,
)

OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "llm-lws", "uid": "1"}


def test_a_first_creation_is_whole_and_follows_its_pod_groups():
    decided = decision(A)
    assert [type(action) for action in decided.actions] == [actions.ProvidePodGroups, actions.CreateLws] * 2
    assert [create.obj["spec"]["replicas"] for create in of_type(decided, actions.CreateLws)] == [2, 2]
    assert decided.outcome.reason is Reason.WROTE


def test_a_set_that_is_rolled_out_is_left_alone():
    decided = decision(A, *rolled_out(A))
    assert writes(decided) == [actions.PrunePodGroups(pinned=False)]
    assert decided.outcome.reason is Reason.COMPLETE


def test_a_new_template_goes_in_with_every_group_held():
    decided = decision(B, *rolled_out(A))
    assert settings(decided, actions.Hold) == {"llm-0-prefill": "2/2", "llm-0-decode": "2/2"}
    assert writes(decided) == of_type(decided, actions.Hold)


def test_side_by_side_starts_its_lws_empty():
    old, new = (version(image, strategy="side-by-side") for image in "ab")
    decided = decision(new, *rolled_out(old), owner=OWNER)
    created = [create.obj for create in writes(decided)]
    assert [obj["spec"]["replicas"] for obj in created] == [0, 0]
    assert [obj["metadata"]["ownerReferences"] for obj in created] == [[OWNER], [OWNER]]


def test_nothing_moves_until_every_lws_is_observed():
    prefill = lws(B, "prefill", [A, A], partition=2, initial=2)
    waiting = decision(B, prefill, lws(B, "decode", [A, A], partition=2, initial=2, observed=False))
    assert (writes(waiting), waiting.outcome.reason) == ([], Reason.SETTLING)
    moving = decision(B, prefill, lws(B, "decode", [A, A], partition=2, initial=2))
    assert settings(moving, actions.Resize) == {"llm-0-prefill": "2/1", "llm-0-decode": "2/1"}
    assert moving.outcome.reason is Reason.MOVED


def test_released_leaders_are_replaced_even_during_a_pause():
    decided = decision(B, *both(B, [A, A], partition=1, initial=2), record=Record(paused=True))
    assert [delete.pod.name for delete in decided.actions] == ["llm-0-prefill-1", "llm-0-decode-1"]
    assert decided.outcome.reason is Reason.PAUSED_BY_HAND


def test_it_waits_for_new_groups():
    decided = decision(B, *both(B, [A, starting(B)], partition=1, initial=2))
    assert (writes(decided), decided.outcome.reason) == ([], Reason.STARTING)
    assert decided.outcome.counts.old_groups == 2


def test_old_lws_shrink_before_new_ones_grow():
    old, new = (version(image, strategy="side-by-side") for image in "ab")
    decided = decision(new, *rolled_out(old), *both(new, [], initial=2))
    resized = {resize.live.revision: resize.change.spec["replicas"] for resize in writes(decided)}
    assert resized == {old.revision: 1}


def test_a_slice_that_waits_does_not_hold_another():
    old, new = (version(image, spec={"slices": 2}) for image in "ab")
    stuck = both(new, [old, broken(new)], partition=1, initial=2)
    decided = decision(new, *stuck, *both(new, [old, new], slice_index=1, partition=1, initial=2))
    assert settings(decided, actions.Resize) == {"llm-1-prefill": "2/0", "llm-1-decode": "2/0"}


def test_the_rendered_values_come_back_at_the_end():
    new = version("b", max_surge=1)
    decided = decision(new, *both(new, [new, new], partition=0, initial=2))
    for restore, wanted in zip(writes(decided), render_set(new), strict=True):
        assert restore.change.spec == wanted["spec"]
        assert restore.change.annotations == {keys.INITIAL_REPLICAS: None}


def test_what_a_webhook_changes_is_not_written_again_and_again():
    lives = rolled_out(A)
    lives[0].obj = put(lives[0].obj, ("spec", "leaderWorkerTemplate", "size"), 3)
    assert len(of_type(decision(A, *lives), actions.Hold)) == 1
    templates = frozenset({lives[0].uid})
    assert len(of_type(decision(A, *lives, written=Written(templates=templates)), actions.Restore)) == 1
    written = Written(templates=templates, restored={lives[0].uid: lives[0].generation})
    assert decision(A, *lives, written=written).outcome.reason is Reason.COMPLETE


def test_the_end_waits_for_removed_groups_and_slices():
    decided = decision(A, *both(A, [A, A, terminating(A)], replicas=2))
    assert (writes(decided), decided.outcome.reason) == ([], Reason.TERMINATING)
    decided = decision(A, *rolled_out(version("a", spec={"slices": 2})))
    assert [delete.live.name for delete in writes(decided)] == ["llm-1-prefill", "llm-1-decode"]
    assert decided.outcome.reason is Reason.TERMINATING


def test_it_also_waits_for_the_pods_that_outlive_their_lws():
    orphans = lws(version("a", strategy="side-by-side"), "decode", [terminating(A)]).pods
    lives, wanted = rolled_out(A), rendered_set(A, render_set(A))
    leftover = replace(snapshot(*lives), pods=[*snapshot(*lives).pods, *orphans])
    assert "of a deleted LWS to terminate" in decide(wanted, leftover, Record(), NOW).outcome.message


def test_a_timed_pause_follows_the_clock():
    new = version("b", steps="50%,pause=1m")
    half, record = both(new, [A, new], partition=1, initial=2), applied(new)
    assert writes(decision(new, *half, record=record)) == [actions.PassSteps(start=0, end=1)]
    record = replace(record, steps_passed=1)
    assert [action.at for action in writes(decision(new, *half, record=record))] == [NOW]
    record = replace(record, pause_since=NOW)
    early = decision(new, *half, record=record, now=NOW + 59)
    assert (writes(early), early.outcome.reason) == ([], Reason.PAUSED_AT_STEP)
    assert writes(decision(new, *half, record=record, now=NOW + 60)) == [actions.PassSteps(start=1, end=2)]


def test_a_request_is_recorded_before_its_annotation_goes():
    def asked(word):
        return decision(A, lws(A, "prefill", [A, A], annotations={keys.REQUEST: word})).actions

    recorded, removed = asked("pause")
    assert recorded == actions.RecordRequest(request=Steering.PAUSE)
    assert removed.change.annotations == {keys.REQUEST: None}
    assert [type(action) for action in asked("nonsense")] == [actions.PatchLws]


def test_the_hook_keeps_what_only_pinned_groups_mount_and_anyone_lets_it_go():
    def mounting(image, **options):
        mount = {"container": {"envFrom": [{"secretRef": {"name": image}}]}}
        return version(image, each=mount, **options)

    old, pinned, kept = mounting("a"), mounting("b", partition=1), (Config(kind="Secret", name="a"),)
    decided = decision(pinned, *both(pinned, [old, pinned]), owner=OWNER)
    assert decided.outcome.reason is Reason.PINNED
    assert decided.actions[-2:] == [
        actions.RecordKeptConfigs(configs=kept),
        actions.SetConfigOwner(configs=kept, owner=OWNER),
    ]
    assert decision(old, *rolled_out(old), record=Record(kept=kept)).actions[-2:] == [
        actions.SetConfigOwner(configs=kept, owner=None),
        actions.RecordKeptConfigs(configs=()),
    ]
