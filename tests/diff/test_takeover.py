import pytest

from tests.importing.fleets import edited, lws_autoscaler, plain
from tests.support import hpa, pair, revision_of, text, write

FLEET = [plain("p", 4, container={"resources": {"limits": {"cpu": 0.5}}}), plain("d"), lws_autoscaler("d")]
GATES = ("--fail-on", "rollout,downtime,delete,forbidden")


@pytest.fixture
def stream(lws):
    return lws("import", "-f", "-", "--name", "llm", stdin=text(*FLEET)).out


@pytest.fixture
def verdicts(lws, tmp_path):
    def call(old, new):
        files = write(tmp_path / "old.yaml", *old), write(tmp_path / "new.yaml", *new)
        report = lws("diff", *files, "-o", "json").json()
        assert {change["action"] for change in report["changes"]} <= {"update"} or "deletes" in str(report)
        planned = lws("plan", "-f", files[1], "--from", files[0], "-o", "json")
        (entry, *_) = report["sets"]
        assert planned.code == 2 * (entry["impact"] == "forbidden")
        assert entry["impact"] != "config" or planned.json()["sets"][0]["startups"] == 0
        return [f"{entry['impact']}: {entry['summary']}" for entry in report["sets"]]

    return call


def test_from_plain_lws_no_pod_is_touched(verdicts, stream):
    assert verdicts(FLEET, edited(stream)) == ["config: no pod is touched; takes over the LWS p and d"]


def test_what_apply_would_refuse_is_forbidden(verdicts, stream):
    (verdict,) = verdicts(FLEET, edited(stream, "b"))
    assert verdict.startswith("forbidden: the set has changed since")
    assert "differs from the fleet in workerTemplate.spec.containers[server].image of d" in verdict
    for old in (plain("p", 4, "b"), {**FLEET[0], "spec": {**FLEET[0]["spec"], "replicas": 5}}):
        (verdict,) = verdicts([old, *FLEET[1:]], edited(stream))
        assert verdict.startswith("forbidden: the old version and the imported set differ in p;")


def test_an_lws_that_was_not_imported_is_still_a_deletion(verdicts, stream):
    assert [each.split(":")[0] for each in verdicts([*FLEET, plain("x")], edited(stream))] == [
        "config",
        "delete",
    ]


def test_later_changes_are_judged_as_any_sets(verdicts, stream):
    def impact(**change):
        return verdicts(edited(stream), edited(stream, **change))[0]

    assert impact(replicas={"p": 6}).startswith("scale: scales p from 4 to 6 groups; no pod restarts")
    assert impact(image="b").startswith("rollout: replaces 6 groups")
    assert impact(strategy="side-by-side").startswith("config: no pod is touched")


def test_from_the_upstream_controller_no_pod_is_touched(verdicts):
    def live(prefill=None, image="a", of=None):
        mark = f"from=DisaggregatedSet hash={revision_of(pair(image=of or image))} label=624a66f7"
        scaler = {**hpa(), "metadata": {"name": "llm-prefill", "namespace": "serving"}}
        return [pair(prefill, 2, image, namespace="serving", imported=mark), *[scaler] * (not prefill)]

    old = [pair(None, 2, "a"), hpa()]
    assert verdicts(old, live()) == [
        "config: no pod is touched; takes over the LWS of the upstream controller"
    ]
    assert "differ in the pods of prefill and the pods of decode" in verdicts(old, live(image="b"))[0]
    assert "differ in the replicas of prefill" in verdicts([pair(3, 2, "a")], live(4))[0]
    assert "the set has changed since" in verdicts(old, live(image="b", of="a"))[0]


def test_in_git_the_files_may_go_and_another_environment_stays(lws, repo, stream):
    apart = {f"{env}/{index}.yaml": obj for env in ("prod", "test") for index, obj in enumerate(FLEET)}
    repo.commit(apart)
    repo.stage({"prod/0.yaml": None, "prod/1.yaml": None, "prod/llm.yaml": edited(stream)[0]})
    result = lws("diff", "--staged", *GATES)
    assert (result.code, result.out.splitlines()[:2]) == (
        0,
        ["llm (prod/llm.yaml): config: no pod is touched; takes over the LWS p and d", ""],
    )
    repo.commit({})
    repo.stage({"prod/2.yaml": lws_autoscaler("d", 3)})
    assert "llm (prod/llm.yaml): scale: " in lws("diff", "--staged").out
