import pytest

from kubectl_lws import api
from tests.diff.cases import plain
from tests.support import gpus, pair, rendered, rolling, text

QUEUE = "kueue.x-k8s.io/queue-name"


@pytest.mark.parametrize(
    ("old", "new", "impact", "replaced", "downtime", "words"),
    [
        (plain(), plain(image="b"), "rollout", 4, False, "4 start-ups in sequence, and at least 75%"),
        (
            plain(container=gpus(8)),
            plain(6, "b"),
            "rollout",
            4,
            False,
            "4 groups, 32 GPUs; scales from 4 to 6",
        ),
        (plain(1), plain(1, "b"), "rollout", 1, True, "serving stops"),
        (plain(1), plain(1, "b", spec=rolling(maxSurge=1, maxUnavailable=0)), "rollout", 1, False, "100%"),
        (plain(), plain(image="b", spec=rolling(maxUnavailable="100%")), "rollout", 4, True, "serving stops"),
        (plain(), plain(image="b", spec=rolling(partition=3)), "rollout", 1, False, "replaces 1 group"),
        (plain(), plain(image="b", spec=rolling(partition=4)), "config", 0, False, "holds the new template"),
        (plain(spec=rolling(partition=3)), plain(), "rollout", 3, False, "the partition releases"),
        (plain(None), plain(None, "b"), "rollout", 1, True, "the counts assume 1 group"),
        (plain(), plain(spec={"future": 1}), "rollout", 4, False, "does not know spec.future"),
        (plain(), plain(6), "scale", 0, False, "no pod restarts"),
        (plain(), plain(0), "scale", 0, True, "serving stops"),
        (plain(), plain(size=1, labels={"a": "b"}), "config", 0, False, "no pod is touched"),
        (plain(container=gpus(8)), plain(container=gpus("8")), "config", 0, False, "no pod is touched"),
        (plain(), plain(spec={"groupIdentity": "Hash"}), "forbidden", 0, False, "groupIdentity is immutable"),
        (plain(labels={QUEUE: "a"}), plain(labels={QUEUE: "b"}), "forbidden", 0, False, "Kueue refuses"),
        (plain(), {**plain(), "spec": None}, "forbidden", 0, False, "it is not valid: spec: expected"),
        (plain("${N}"), plain("${N}", "b"), "rollout", 0, False, "not judged: spec.replicas"),
        (None, plain(), "create", 0, False, "creates 4 groups"),
        (plain(), None, "delete", 0, True, "deletes 4 groups"),
    ],
)
def test_impact(old, new, impact, replaced, downtime, words):
    (entry,) = api.diff(text(old) if old else "", text(new) if new else "")["sets"]
    assert (entry["impact"], entry["groupsReplaced"], entry["downtime"]) == (impact, replaced, downtime)
    assert (entry["kind"], words in entry["summary"]) == ("LeaderWorkerSet", True), entry["summary"]


def test_the_hook_judges_it_and_a_move_is_no_change(repo, lws):
    repo.commit({"a.yaml": [plain(), plain(name="prefill")]})
    repo.stage({"a.yaml": plain(name="prefill"), "b.yaml": plain()})
    assert lws("hook", "diff") == (0, "", "")
    repo.stage({"b.yaml": plain(image="b")})
    result = lws("hook", "diff", "--fail-on", "rollout")
    assert (result.code, result.out.startswith("LeaderWorkerSet decode (b.yaml): rollout")) == (1, True)


@pytest.mark.parametrize("strategy", ["partition", "side-by-side"])
def test_a_committed_render_is_judged_only_where_its_set_is_not(repo, lws, strategy):
    old, new = (pair(image=image, strategy=strategy) for image in "ab")
    repo.commit({"set.yaml": old, "out.yaml": rendered(old, namespace="serving")})
    repo.stage({"out.yaml": rendered(new, namespace="serving")})
    assert "\nLeaderWorkerSet serving/llm-0-" in f"\n{lws('hook', 'diff').out}"
    repo.stage({"set.yaml": new})
    assert [entry["name"] for entry in lws("diff", "--staged", "-o", "json").json()["sets"]] == ["llm"]
