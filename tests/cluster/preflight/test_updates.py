"""The offline rules against the real API server and the real Kueue, and `apply` against `diff`."""

from kubectl_lws.model.parsing.keyed_lists import KEYS
from kubectl_lws.model.tables import POD_TYPES
from tests.cluster.client import until
from tests.diff import kueue_updates as updates
from tests.diff.cases import STALE, plain
from tests.diff.kueue_updates import PRIORITY, QUEUE, queued
from tests.model import repeated_items as lists
from tests.support import config_map, needs_shared, of_kind


def test_the_keyed_lists_are_those_of_the_api_servers_pod(lab):
    schemas = lab.client.must("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    compared = set()
    for kind, fields in POD_TYPES.items():
        served = schemas.get(f"io.k8s.api.core.v1.{kind.removeprefix('Core').removeprefix('V1')}", {})
        for name in fields.keys() & served.get("properties", {}).keys():
            if (item := fields[name].rstrip("!").removeprefix("[]")) != fields[name].rstrip("!"):
                keys = served["properties"][name].get("x-kubernetes-list-map-keys", [])
                assert list(KEYS.get(item, ())) == keys, (kind, name)
                compared.add(item)
    assert compared > KEYS.keys()


@needs_shared
def test_the_real_crd_refuses_the_same_duplicates(lab):
    def answer(fields):
        return lab.client.call("POST", lab.path("leaderworkersets") + "?dryRun=All", plain(**fields))[1]

    for path, fields in lists.REFUSED.items():
        assert f"workerTemplate.spec.{path}: Duplicate value" in answer(fields)["message"]
    assert {answer(fields)["kind"] for fields in lists.ACCEPTED} == {"LeaderWorkerSet"}


def test_apply_refuses_before_any_write_what_diff_calls_forbidden(lab):
    mounted = {"container": {"envFrom": [{"configMapRef": {"name": "settings"}}]}, "size": 1}
    labels = {PRIORITY: "low"}
    lab.apply(queued(labels=labels, **mounted), config_map(level="1"), plain(1))
    before = lab.get("leaderworkersets", "llm-0-decode")["metadata"]["generation"]
    changes = {
        "the queue": {"labels": {**labels, QUEUE: "other"}},
        "tolerations": {"labels": labels, "pod": {"tolerations": [{"key": "gpu"}]}},
        "restart a new value": {"labels": {PRIORITY: "high"}},
    }
    for words, change in changes.items():
        file = lab.file(queued(**change, **mounted), config_map(level="2"))
        shown = lab.lws("diff", "--live", "-f", file, "--fail-on", "forbidden")
        assert (shown.code, words in shown.out.splitlines()[0]) == (1, True), shown
        lab.lws("apply", "-f", file).refused(words)
    live = lab.get("leaderworkersets", "llm-0-decode")["metadata"]
    assert (live["generation"], live["labels"][QUEUE], live["labels"][PRIORITY]) == (before, "serving", "low")
    assert lab.get("configmaps", "settings")["data"] == {"level": "1"}

    file = lab.file(queued(labels=labels, **mounted), config_map(level="2"), plain(1, "model:b"))
    ours, theirs = lab.lws("diff", "--live", "-f", file, "-o", "json").json()["sets"]
    assert (ours["impact"], ours["summary"]) == ("config", STALE)
    assert (theirs["kind"], theirs["impact"], theirs["downtime"]) == ("LeaderWorkerSet", "rollout", True)


def test_kueue_itself_refuses_and_accepts_the_same(lab, kueue):
    lab.nodes.add(8, 8)
    kueue.queue(gpus=80)
    lab.apply(queued())
    path = lab.path("leaderworkersets", "llm-0-decode")
    until(lambda: lab.client.must("GET", path)["status"].get("readyReplicas"), "a Ready group")

    def answer(change):
        (lws,) = of_kind(lab.render(queued(**change)))
        metadata = {key: lws["metadata"].get(key, {}) for key in ("labels", "annotations")}
        patch = [{"op": "add", "path": f"/metadata/{key}", "value": value} for key, value in metadata.items()]
        patch.append({"op": "add", "path": "/spec", "value": lws["spec"]})
        return lab.client.call("PATCH", f"{path}?dryRun=All", patch, "application/json-patch+json")[1]

    for words, change in updates.REFUSED.items():
        assert 'validate.kueue.test" denied' in answer(change).get("message", ""), words
    for change in updates.ACCEPTED:
        assert answer(change)["kind"] == "LeaderWorkerSet", change
    lab.apply(queued(image="model:b"))
    fixed = queued(**updates.REFUSED["requests"], settings={"strategy": "side-by-side"})
    lab.apply(fixed)
    assert lab.lws("diff", "--live", "-f", lab.file(fixed)).code == 0
