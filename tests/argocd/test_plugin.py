"""The commands of plugin.yaml, run as argocd-cmp-server runs them."""

import json

import pytest

from tests.argocd.support import SPEC, argo_environment
from tests.support import (
    config_map,
    execute,
    gpus,
    hpa,
    load,
    names,
    need,
    of_kind,
    pair,
    rendered,
    text,
    write,
)

WAVE, OPTIONS = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/sync-options"


@pytest.fixture
def app(tmp_path):
    (folder := tmp_path / "repo/apps/llm").mkdir(parents=True)
    return folder


def generate(app, env=None, **parameters):
    return execute(*SPEC["generate"]["command"], cwd=app, **{**argo_environment(**parameters), **(env or {})})


def generated(app, **parameters):
    result = generate(app, **parameters)
    assert result.code == 0, result.err
    return load(result.out)


def test_discovery_is_opt_in(app):
    def discover(**env):
        return execute(*SPEC["discover"]["find"]["command"], cwd=app, **argo_environment(), **env)[:2]

    write(app / "set.yaml", pair(partition=1))
    assert discover() == (0, "")
    assert discover(ARGOCD_ENV_KUBECTL_LWS="true") == (0, "kubectl-lws\n")
    (app / ".kubectl-lws").touch()
    assert discover() == (0, "kubectl-lws\n")


def test_the_announced_parameters(app):
    announced = {
        entry["name"]: entry["collectionType"]
        for entry in execute(*SPEC["parameters"]["dynamic"]["command"], cwd=app).json()
    }
    assert {
        "partition": "string",
        "image": "string",
        "driver": "string",
        "values-files": "array",
    }.items() <= announced.items()


def test_waves_and_prune_annotations(app):
    mounts = {
        "pod": {"volumes": [{"name": "v", "configMap": {"name": "settings"}}]},
        "metadata": {"annotations": {OPTIONS: "Validate=false"}},
    }
    dset = pair(None, 1, each=mounts, gang="volcano")
    dset["metadata"]["annotations"][WAVE] = "4"
    write(app / "all.yaml", dset, hpa(most=2), config_map(), config_map("unused"))
    objects = generated(app)
    marks = {(o["kind"], *map(o["metadata"].get("annotations", {}).get, (WAVE, OPTIONS))) for o in objects}
    assert marks == {
        ("LeaderWorkerSet", "5", "Validate=false,PruneLast=true"),
        ("HorizontalPodAutoscaler", "5", None),
        ("PodGroup", "4", "PruneLast=true"),
        ("ConfigMap", None, "PruneLast=true"),
        ("ConfigMap", None, None),
        *((kind, "4", None) for kind in ("ConfigMap", "ServiceAccount", "Role", "RoleBinding", "Job")),
    }
    assert [lws["spec"] for lws in of_kind(objects)] == [
        lws["spec"] for lws in of_kind(rendered(dset, hpa(most=2)))
    ]
    assert "secrets" not in str(of_kind(objects, "Role"))
    local = execute(
        "kubectl-lws", "render", "--argocd", "--image", "kubectl-lws:test", "-n", "serving", "-f", app
    )
    assert local.out == generate(app).out


def test_the_job_gets_its_input_from_a_mount(app):
    write(app / "set.yaml", pair(each={"container": {"args": ["$(POD_IP)"]}}, name="n" * 42))
    objects = generated(app, max_surge="2", image="mine:1")
    (job,), (settings,) = of_kind(objects, "Job"), of_kind(objects, "ConfigMap")
    assert "$(" not in json.dumps(job)
    assert len(job["metadata"]["name"]) <= 63
    assert (job["spec"]["backoffLimit"], job["spec"]["template"]["spec"]["containers"][0]["image"]) == (
        0,
        "mine:1",
    )
    assert [lws["spec"] for lws in rendered(*load(settings["data"]["set.yaml"]))] == [
        lws["spec"] for lws in of_kind(objects)
    ]


def test_the_apps_job_patch_goes_on_top_of_the_sidecars(app):
    def patch(**pod):
        return json.dumps({"spec": {"template": {"spec": pod}}})

    write(app / "set.yaml", pair())
    env = {"KUBECTL_LWS_JOB_PATCH": patch(priorityClassName="low", nodeSelector={"pool": "cpu"})}
    result = generate(app, env, driver="background", job_patch=patch(priorityClassName="high"))
    pod = of_kind(load(result.out), "Job")[0]["spec"]["template"]["spec"]
    assert (pod["priorityClassName"], pod["nodeSelector"]) == ("high", {"pool": "cpu"})
    (file := app.parent / "patch.yaml").write_text(patch(priorityClassName="high"))
    flags = ("--argocd", "--driver", "background", "--job-patch", file, "-n", "serving", "-f", app)
    assert execute("kubectl-lws", "render", *flags, **argo_environment(), **env).out == result.out


def test_a_directory_is_read_as_argo_cd_reads_it(app):
    for name in ("b.yml", "a.yaml", "sub/c.yaml", "sub/skip-me.yaml"):
        write(app / name, config_map(name.rpartition("/")[2].partition(".")[0]))
    (app / "values.yaml").write_text("replicas: 3\n")
    (app / "template.yaml").write_text("# +argocd:skip-file-rendering\nkind: {{ broken\n")
    assert names(generated(app)) == ["a", "b"]
    assert names(generated(app, recurse="true", exclude="*skip*")) == ["a", "b", "c"]
    assert names(generated(app, recurse="true", include="{a.yaml,sub/c*}")) == ["a", "c"]


def test_a_kustomization_is_built_first(app):
    need("kustomize")
    write(app / "../base/set.yaml", pair())
    (app / "../base/kustomization.yaml").write_text("resources: [set.yaml]\n")
    (app / "kustomization.yaml").write_text("resources: [../base]\nnamePrefix: prod-\n")
    assert names(of_kind(generated(app))) == ["prod-llm-0-prefill", "prod-llm-0-decode"]
    (app / "kustomization.yaml").write_text("resources: [../../../elsewhere]\n")
    generate(app).refused("leaves the repository")


def test_a_chart_takes_values_as_data(app):
    need("helm")
    write(app / "Chart.yaml", {"apiVersion": "v2", "name": "chart", "version": "0.1.0"})
    (app / "templates").mkdir()
    template = text(pair(7, 9, "IMAGE", name="NAME"))
    for old, new in (
        ("7", ".Values.prefill"),
        ("9", ".Values.decode"),
        ("IMAGE", ".Values.image | quote"),
        ("NAME", ".Release.Name"),
    ):
        template = template.replace(f": {old}\n", f": {{{{ {new} }}}}\n")
    (app / "templates/set.yaml").write_text(template)
    (app / "../a,b.yaml").write_text("prefill: 3\ndecode: 3\n")
    image = "a,b=$(touch pwned); `id`"
    objects = of_kind(generated(app, values_files=["../a,b.yaml"], values="decode: 2", set={"image": image}))
    assert [(lws["metadata"]["name"], lws["spec"]["replicas"]) for lws in objects] == [
        ("llm-0-prefill", 3),
        ("llm-0-decode", 2),
    ]
    assert (
        objects[0]["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"][0]["image"]
        == image
    )
    outside = write(app / "../../../outside.yaml", {"prefill": 1})
    for path in ("../../../outside.yaml", str(outside)):
        generate(app, values_files=[path]).refused("leaves the repository")
    generate(app, release_name="--help").refused("helm failed")


def test_a_link_may_not_leave_the_repository(app):
    (app / "link.yaml").symlink_to(write(app / "../../../outside.yaml", config_map()))
    generate(app).refused("link.yaml", "leaves the repository")


@pytest.mark.parametrize("driver", ["true", "false"])
def test_argo_cd_applies_no_podgroup_that_holds_queue_quota(app, driver):
    write(app / "set.yaml", pair(each={"container": gpus(8)}, gang="volcano"))
    groups = of_kind(load(generate(app, {}, driver=driver).out), "PodGroup")
    assert [group["spec"] for group in groups] == [{"minMember": 1}] * 4


def test_without_the_driver_it_prints_the_plain_render(app):
    write(app / "set.yaml", pair())
    result = generate(app, {"KUBECTL_LWS_IMAGE": "", "ARGOCD_ENV_MAX_SURGE": "2"}, driver="false")
    assert load(result.out) == rendered(pair(), namespace="serving", max_surge=2)


@pytest.mark.parametrize(
    ("env", "parameters", "words"),
    [
        ({"KUBECTL_LWS_IMAGE": ""}, {}, "set KUBECTL_LWS_IMAGE"),
        ({}, {"driver": "false", "strategy": "side-by-side"}, "would delete the revision that serves"),
        ({}, {"steps": "50%,pause"}, "bare pause"),
        ({}, {"driver": "backgroud"}, "did you mean background"),
        ({}, {"watcher": "false"}, "only driver=background"),
        ({}, {"driver": "false", "job_patch": "spec: {}"}, "there is no Job"),
        ({"KUBECTL_LWS_JOB_PATCH": "spec: ["}, {}, "KUBECTL_LWS_JOB_PATCH:2:1"),
        ({}, {"partition": "50%"}, "nearest pin that works"),
        ({}, {"partiton": "1"}, "did you mean partition"),
        ({}, {"partition": ["1"]}, "under `string`"),
        ({}, {"image": "a b"}, "not an image reference"),
        ({"ARGOCD_APP_PARAMETERS": "{"}, {}, "no JSON list"),
        ({"KUBE_API_VERSIONS": "v1,apps/v1"}, {"gang": "volcano"}, "does not serve"),
        pytest.param({}, {"include": "nothing"}, "would prune everything", id="argo-cd#14090"),
    ],
)
def test_what_is_refused(app, env, parameters, words):
    write(app / "set.yaml", pair(1, 4))
    generate(app, env, **parameters).refused(words)


def test_one_malformed_file_fails_the_whole_app(app):
    """argo-cd#14090"""
    write(app / "a.yaml", pair())
    (app / "b.yaml").write_text("spec: [")
    generate(app).refused("b.yaml:2:1")
