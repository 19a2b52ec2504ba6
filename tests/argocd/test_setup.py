import json
import shutil

import pytest

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.objects import annotate
from kubectl_lws.render.job import START_SECONDS
from tests.argocd import lua
from tests.argocd.support import assert_has_sidecar, stock
from tests.support import ROOT, execute, load, need, write

RECORDED = json.loads((ROOT / "tests/argocd/recorded.json").read_text())


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("complete", "Healthy", "2 of 2 groups Ready"),
        ("pinned", "Healthy", "pinned"),
        ("rolling", "Progressing", "rolling out revision"),
        ("paused", "Progressing", "paused at step"),
        ("failed", "Degraded", "ImagePullBackOff"),
        ("starting without the driver", "Progressing", "0 of 2 groups Ready"),
        ("unobserved", "Progressing", "observe"),
    ],
)
def test_health(name, status, words):
    result = lua.run(lua.HEALTH, RECORDED[name])
    assert result["status"] == status
    assert words in result["message"]


def in_background(name):
    return annotate(RECORDED[name], {"kubectl-lws/driver": "background"})


def test_a_pause_is_suspended_where_no_sync_waits():
    assert lua.health(in_background("paused")) == "Suspended"


def job(*conditions, age=0, **annotations):
    """A condition is its type, with =False if it does not hold. All are `age` seconds old, as is the Job."""
    since = timestamp(lua.NOW - age)
    written = [
        {"type": kind, "status": status or "True", "message": f"says {kind}", "lastTransitionTime": since}
        for kind, _, status in (condition.partition("=") for condition in conditions)
    ]
    annotations = {f"kubectl-lws/{key}": value for key, value in annotations.items()}
    return {
        "metadata": {"creationTimestamp": since, "annotations": annotations},
        "status": {"conditions": written},
    }


RUNNING = {"driver": "background", "health": "Progressing", "message": "rolling"}
WATCHED = {"driver": "background", "watched": "true", "message": "now"}


@pytest.mark.parametrize(
    ("obj", "status", "words"),
    [
        (job(driver="hook", age=START_SECONDS - 60), "Progressing", "has not started"),
        (job(driver="hook", age=START_SECONDS + 60), "Degraded", "has not started after 15 minutes"),
        (job(**RUNNING, age=10 * START_SECONDS), "Progressing", "rolling"),
        (job(**RUNNING | {"health": "Suspended"}), "Suspended", "rolling"),
        (job("Suspended", **RUNNING), "Progressing", "Kueue"),
        (job("Suspended", **RUNNING, age=START_SECONDS + 60), "Degraded", "Kueue"),
        (job("Suspended=False", **RUNNING), "Progressing", "rolling"),
        (job("Suspended=False", driver="hook"), "Progressing", "has not started"),
        (job("Suspended=False", "Complete", **RUNNING), "Healthy", "rolling"),
        (job("Failed", **RUNNING), "Degraded", "says Failed"),
        (job("Failed", **WATCHED, health="Healthy"), "Healthy", "now"),
        (job("Complete", **WATCHED, health="Degraded"), "Degraded", "now"),
        # Other Jobs, as Argo CD's own check judges them.
        (job(age=10 * START_SECONDS), "Progressing", ""),
        (job("FailureTarget"), "Progressing", ""),
        (job("Suspended", "Failed"), "Degraded", "says Failed"),
        (job("Suspended"), "Suspended", "says Suspended"),
        (job("Suspended=False"), "Healthy", "says Suspended"),
        (job("SuccessCriteriaMet", "Complete"), "Healthy", "says Complete"),
        ({"metadata": {}}, "Progressing", ""),
    ],
)
def test_the_health_of_a_job(obj, status, words):
    result = lua.run(lua.JOB_HEALTH, obj)
    assert result["status"] == status
    assert words in result["message"]


def test_the_interpreter_has_no_more_libraries_than_argo_cd():
    for script in ("return math.floor(1)", "return ('a'):upper()"):
        with pytest.raises(Exception, match="attempt to index"):
            lua.run(script, {})


def test_actions():
    def offered(obj):
        return {
            action
            for action, state in lua.run(lua.ACTIONS["discovery.lua"], obj).items()
            if not state["disabled"]
        }

    assert offered(RECORDED["complete"]) == offered(RECORDED["pinned"]) == set()
    assert offered(RECORDED["rolling"]) == {"pause", "abort"}
    assert offered(RECORDED["paused"]) == {"resume", "promote", "abort"}
    assert offered(RECORDED["failed"]) == {"retry"}
    assert offered(in_background("pinned")) == {"abort"}
    assert offered(in_background("failed")) == {"abort", "retry"}
    requests = [
        lua.run(action["action.lua"], RECORDED["unobserved"])["metadata"]["annotations"]
        for action in lua.ACTIONS["definitions"]
    ]
    assert requests == [
        {"kubectl-lws/request": name} for name in ("pause", "resume", "promote", "abort", "retry")
    ]


def test_only_a_watched_job_has_an_action_of_ours():
    def actions(**annotations):
        metadata = {"annotations": {f"kubectl-lws/{key}": value for key, value in annotations.items()}}
        return lua.run(lua.JOB_ACTIONS["discovery.lua"], {"metadata": metadata})

    assert actions() == actions(health="Degraded") == {}
    assert actions(watched="true", health="Degraded") == {"retry": {"disabled": False}}
    assert actions(watched="true", health="Healthy") == {"retry": {"disabled": True}}


def test_the_component_builds(tmp_path):
    need("kustomize")
    shutil.copytree(ROOT / "argo", tmp_path / "argo")
    write(tmp_path / "stock.yaml", *stock())
    images = [{"name": "kubectl-lws", "newName": "mine", "newTag": "1"}]
    write(
        tmp_path / "kustomization.yaml",
        {"resources": ["stock.yaml"], "components": ["argo"], "images": images},
    )
    assert_has_sidecar(load(execute("kustomize", "build", tmp_path, check=True).out))


def test_the_helm_values_carry_the_same_sidecar(lws):
    (values,) = load(lws("install", "argocd", "--image", "mine:1", "-o", "helm-values").out)
    *_, deployment = load(lws("install", "argocd", "--image", "mine:1").out)
    assert values["repoServer"]["extraContainers"] == deployment["spec"]["template"]["spec"]["containers"]
    assert values["configs"]["cmp"]["plugins"]["kubectl-lws"]["generate"]["command"] == [
        "kubectl-lws",
        "argocd",
        "generate",
    ]


def test_the_helm_values_keep_the_users_own(lws, tmp_path):
    command = ("install", "argocd", "-o", "helm-values", "--image")
    assert "replace your own repoServer.extraContainers and repoServer.volumes" in lws(*command, "a:1").err
    repo_server = {"replicas": 2, "extraContainers": [{"name": "vault"}], "volumes": [{"name": "keys"}]}
    health = "resource.customizations.health.batch_Job"
    (tmp_path / "a.yaml").write_text(json.dumps({"repoServer": repo_server, "dex": None}))
    (tmp_path / "b.yaml").write_text(
        json.dumps({"configs": {"cm": {health: "mine", "admin.enabled": False}}})
    )
    first = lws(*command, "a:1", "--values", "a.yaml", "--values", "b.yaml")
    assert first.err.startswith(f"warning: this replaces your configs.cm[{health}]")
    again = lws(*command, "a:2", "--values", "-", stdin=first.out)
    (values,) = load(again.out)
    assert (again.err, values["dex"], values["configs"]["cm"]["admin.enabled"]) == ("", None, False)
    containers, volumes = (values["repoServer"][name] for name in ("extraContainers", "volumes"))
    assert [(each["name"], each.get("image")) for each in containers] == [
        ("vault", None),
        ("kubectl-lws", "a:2"),
    ]
    assert [each["name"] for each in volumes] == ["keys", "kubectl-lws-plugin", "kubectl-lws-tmp"]
    lws(*command, "a:1", "--values", "-", stdin="- a list").refused("no mapping of values")
    lws(*command, "a:1", "--values", "-", stdin="a: [").refused("not valid YAML")
    lws("install", "argocd", "--image", "a:1", "--values", "a.yaml").refused("needs -o helm-values")
