"""What Argo CD builds from a real git repository, and the notes on what we cannot build."""

import json

import pytest

from kubectl_lws.manifests.sources.kustomize_edits import edited
from tests.charts import chart_files, chart_yaml
from tests.diff.cases import deployment, plain, service
from tests.support import config_map, execute, load, need, pair, text, write

REMOTE_CHART = {"chart": "serving", "targetRevision": "1.0.0"}


@pytest.fixture
def change(repo, lws):
    def call(files, *flags):
        """Commits `files`. Gives the impacts, and then the places that were not read."""
        repo.stage(files)
        result = lws("diff", "--staged", "-o", "json", "--fail-on", "unknown", *flags)
        assert result.code in (0, 1), result.err
        repo.commit({})
        call.report = report = result.json()
        assert result.code == bool(report["unread"])
        return [*(each["impact"] for each in report["sets"] if each["impact"] != "none"), *report["unread"]]

    return call


def resource(api_version, kind, name="llm", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def app(*others, name="llm", namespace="serving", cluster="here", **source):
    sources = [source if "chart" in source else {"path": "llm", **source}, *others]
    destination = {"name": cluster, "namespace": namespace}
    spec = {"sources": sources} if others else {"source": sources[0]}
    return resource("argoproj.io/v1alpha1", "Application", name, destination=destination, **spec)


def plugin(**strings):
    return {"name": "kubectl-lws", "parameters": [{"name": k, "string": v} for k, v in strings.items()]}


def helm_release(**spec):
    return resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", **spec)


def flux(**spec):
    return resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", **spec)


def test_parameters_and_the_namespace_count_for_a_plain_directory(repo, change):
    repo.commit({"llm/set.yaml": pair(), "app.yaml": app(plugin=plugin(restart="1"))})
    assert change({"app.yaml": app(plugin=plugin(restart="2"))}) == ["rollout"]
    assert change({"app.yaml": app(plugin=plugin(restart="2", partition="100%"))}) == ["config"]
    assert change({"llm/set.yaml": pair(image="b")}) == ["config"]
    assert change({"app.yaml": app(plugin=plugin(restart="2"))}) == ["rollout"]
    assert change({"app.yaml": app(plugin=plugin(restart="2"), namespace="x")}) == ["delete", "create"]
    assert change({"app.yaml": None}) == ["delete"]


def test_a_new_application_takes_over_what_is_there(repo, change):
    repo.commit({"llm/set.yaml": pair(), "other/set.yaml": pair(name="other")})
    assert change({"app.yaml": app(plugin=plugin(), targetRevision="main")}) == []
    assert change({"other.yaml": app(name="other", path="other", plugin=plugin(restart="1"))}) == ["rollout"]
    assert change({"new.yaml": app(name="new", path="new"), "new/set.yaml": pair(name="new")}) == ["create"]
    assert change({"app.yaml": app(path="moved"), "llm/set.yaml": None, "moved/set.yaml": pair()}) == []


def test_only_the_files_that_an_application_selects_are_its_own(repo, change):
    files = {"llm/a.yaml": pair(name="a"), "llm/more/b.yaml": pair(name="b")}
    repo.commit({**files, "app.yaml": app(directory={"recurse": True})})
    assert change({"llm/more/b.yaml": pair(3, name="b")}) == ["scale"]
    assert change({"app.yaml": app(directory={"recurse": True, "exclude": "more/*"})}) == ["delete"]
    (repo.path / "llm/link.yaml").symlink_to("../shared.txt")
    repo.commit({"shared.txt": pair(name="c")})
    assert change({"shared.txt": pair(image="b", name="c")}) == ["rollout"]


def test_kustomize_settings_and_what_image_updater_writes(repo, change, lws):
    need("kustomize")
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "namePrefix": "x-"}
    files = {"llm/kustomization.yaml": "resources: [lws.yaml]\n", "llm/lws.yaml": plain()}
    repo.commit({**files, "app.yaml": app(), "part/kustomization.yaml": component})
    assert change({"app.yaml": app(kustomize={"images": ["model:b"]})}) == ["rollout"]
    assert change({"llm/lws.yaml": plain(image="model:c")}) == []
    assert change({"llm/.argocd-source-llm.yaml": "kustomize: {images: ['model:d']}"}) == ["rollout"]
    assert change({"llm/.argocd-source.yaml": "kustomize: {images: ['model:e']}"}) == []
    assert change({"llm/.argocd-source-llm.yaml": None}) == ["rollout"]
    assert change({"llm/.argocd-source-absent.yaml": "kustomize: {}"}) == ["llm/.argocd-source-absent.yaml"]
    assert change({"app.yaml": app(kustomize={"components": ["../part"]})}) == ["delete", "create"]
    assert change({"part/kustomization.yaml": {**component, "namePrefix": "y-"}}) == ["delete", "create"]
    repo.stage({"llm/.argocd-source.yaml": "kustomize: ["})
    lws("hook", "diff").refused("llm/.argocd-source.yaml:", "not valid YAML")


@pytest.mark.parametrize(
    ("settings", "command"),
    [
        ({"images": ["model:b"]}, "set image model:b"),
        ({"images": ["model=host:5000/new"]}, "set image model=host:5000/new"),
        ({"images": ["model=*:b"]}, "set image model=*:b"),
        ({"images": ["model=new:*"]}, "set image model=new:*"),
        ({"images": ["model=new:b@sha256:12"]}, "set image model=new:b@sha256:12"),
        ({"namePrefix": "new-"}, "set nameprefix new-"),
        ({"namespace": "new"}, "set namespace new"),
        ({"replicas": [{"name": "prefill", "count": "3"}]}, "set replicas prefill=3"),
        ({"commonLabels": {"a": "b"}}, "add label a:b"),
        ({"commonLabels": {"a": "b"}, "labelWithoutSelector": True}, "add label --without-selector a:b"),
        ({"commonAnnotations": {"a": "b"}}, "add annotation a:b"),
    ],
)
def test_our_edits_build_what_those_of_kustomize_do(tmp_path, settings, command):
    need("kustomize")
    images = [{"name": "model", "newName": "mirror", "newTag": "old"}]
    written = {"resources": ["d.yaml"], "namePrefix": "old-", "images": images, "commonLabels": {"c": "d"}}
    write(tmp_path / "d.yaml", deployment())
    builds = []
    for kustomization, edit in ((written, command), (edited(written, settings), "")):
        (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
        if edit:
            execute("kustomize", "edit", *edit.split(), cwd=tmp_path, check=True)
        builds.append(load(execute("kustomize", "build", cwd=tmp_path, check=True).out))
    assert builds[0] == builds[1]


def test_helm_settings_and_overrides(repo, change):
    need("helm")
    from_file = {"fileParameters": [{"name": "image", "path": "/image.txt"}]}
    repo.commit({**chart_files("llm"), "image.txt": "model:a", "app.yaml": app(helm=from_file)})
    assert change({"image.txt": "model:b"}) == ["rollout"]
    override = "helm: {parameters: [{name: decode, value: '3'}]}"
    assert change({"llm/.argocd-source-llm.yaml": override}) == ["scale"]
    named = {"valueFiles": ["/envs/$ARGOCD_APP_NAME.yaml"]}
    assert change({"app.yaml": app(helm=named), "envs/llm.yaml": "image: model:b"}) == []
    assert change({"envs/llm.yaml": "image: model:c"}) == ["rollout"]


@pytest.mark.parametrize("source", ["directory", "chart"])
def test_a_pinned_application_changes_only_with_its_pin(repo, change, source):
    need("helm")
    repo.commit(chart_files("llm") if source == "chart" else {"llm/set.yaml": pair()})
    repo.git("tag", "-a", "v1", "-m", "v1")
    repo.commit({"app.yaml": app(targetRevision="v1")})
    newer = (
        {"llm/values.yaml": "image: b\ndecode: 2"} if source == "chart" else {"llm/set.yaml": pair(image="b")}
    )
    assert change(newer) == []
    assert change({"app.yaml": app(targetRevision=repo.git("rev-parse", "--short", "HEAD"))}) == ["rollout"]
    assert change({"app.yaml": app(targetRevision="HEAD")}) == []
    assert change({"app.yaml": app(targetRevision="v9")}) == ["app.yaml"]
    assert "targetRevision v9 is no tag or commit in this clone" in change.report["notes"][0]


def test_a_pinned_chart_takes_its_values_from_the_branch(repo, change):
    need("helm")
    tag = repo.commit(chart_files("llm"))
    pinned = app({"ref": "values"}, targetRevision=tag, helm={"valueFiles": ["$values/prod.yaml"]})
    repo.commit({"app.yaml": pinned, "prod.yaml": "decode: 2"})
    assert change({"prod.yaml": "decode: 3", "llm/values.yaml": "image: b"}) == ["scale"]


def test_a_directory_of_another_repository_is_not_taken_for_ours(repo, change):
    repo.git("remote", "add", "origin", "git@localhost:fork/fleet.git")
    other = {"path": ".", "repoURL": "https://localhost/team/web", "directory": {"recurse": True}}
    ours = app(repoURL="https://localhost/team/fleet", plugin=plugin(partition="100%"))
    repo.commit(
        {"llm/set.yaml": pair(), "dev/set.yaml": pair(), "a.yaml": ours, "b.yaml": app(name="b", **other)}
    )
    assert change({"llm/set.yaml": pair(image="b")}) == ["config"]
    assert change({"b.yaml": app(name="b", **other, targetRevision="v2")}) == ["b.yaml"]


def test_a_pin_does_not_hide_a_directory_that_flux_follows(repo, change):
    repo.commit({"app.yaml": app(targetRevision=repo.commit(SETS)), "flux.yaml": flux(path="./llm")})
    assert change({"llm/set.yaml": pair(image="b")}) == ["llm/set.yaml"]


def test_an_application_sees_a_config_inside_and_outside_its_directory(repo, change):
    mounts = [{"configMapRef": {"name": name}} for name in ("inside", "outside")]
    repo.commit({"app.yaml": app(), "llm/set.yaml": pair(each={"container": {"envFrom": mounts}})})
    for path, name in (("llm/c.yaml", "inside"), ("c.yaml", "outside")):
        repo.commit({path: config_map(name)})
        assert change({path: config_map(name, a="1")}) == ["config"]
        assert [each["name"] for each in change.report["changes"]] == [name]


def application_set(path, **spec):
    template = {"spec": {"source": {"path": path, "plugin": plugin()}}}
    return resource("argoproj.io/v1alpha1", "ApplicationSet", template=template, **spec)


FROM_CONFIG = [{"kind": "ConfigMap", "name": "settings"}]
GENERATED = "resources: [r.yaml]\nconfigMapGenerator: [{name: settings, files: [values.yaml]}]\n"
PATCHED = "resources: [r.yaml]\npatches: [{path: patch.yaml}]\n"
REMOTE_VALUES = app({"ref": "v"}, **REMOTE_CHART, helm={"valueFiles": ["$v/envs/*.yaml"]})
GIT_FILES = [{"git": {"files": [{"path": "envs/**/config.json"}]}}]
APP_OF_APPS = {"apps/Chart.yaml": chart_yaml("apps"), "apps/templates/a.yaml": text(app(**REMOTE_CHART))}
OCI = resource("source.toolkit.fluxcd.io/v1", "OCIRepository", ref={"tag": "2"})
SETS = {"llm/set.yaml": pair()}


@pytest.mark.parametrize(
    ("before", "after", "place"),
    [
        ({"app.yaml": REMOTE_VALUES}, {"envs/prod.yaml": "a: 1"}, "envs/prod.yaml"),
        ({"app.yaml": REMOTE_VALUES, "envs/a.yaml": "a: 1"}, {"envs/a.yaml": None}, "envs/a.yaml"),
        ({"app.yaml": REMOTE_VALUES}, {"app.yaml": None}, "app.yaml"),
        ({**SETS, "app.yaml": app()}, {"app.yaml": app(cluster="there")}, "app.yaml"),
        ({**SETS, "app.yaml": app()}, {"app.yaml": app(plugin={"name": "vault"})}, "app.yaml"),
        (SETS, {"many.yaml": application_set("{{path}}")}, "many.yaml"),
        (
            {**SETS, "many.yaml": application_set("llm", generators=GIT_FILES)},
            {"envs/a/config.json": "{}"},
            "envs/a/config.json",
        ),
        ({"a.yaml": app(), "llm/a.yaml": REMOTE_VALUES}, {"a.yaml": app(targetRevision="v2")}, "a.yaml"),
        (
            {"a.yaml": app(), "llm/kustomization.yaml": "helmCharts: []"},
            {"llm/.argocd-source.yaml": "kustomize: {images: ['model:b']}"},
            "a.yaml",
        ),
        (APP_OF_APPS, {"apps/values.yaml": "a: 1"}, "apps/values.yaml"),
        ({"x/helmfile.yaml": "values: ['../{{ .Environment.Name }}.yaml']"}, {"a.yaml": "a: 1"}, "a.yaml"),
        ({}, {"helmfile.d/llm.yaml": "releases: []"}, "helmfile.d/llm.yaml"),
        ({"m.tf": 'resource "helm_release" {file("${path.module}/v.yaml")}'}, {"v.yaml": "a: 1"}, "v.yaml"),
        ({"r.yaml": helm_release(valuesFrom=FROM_CONFIG)}, {"c.yaml": config_map()}, "c.yaml"),
        ({"r.yaml": helm_release(chartRef={"kind": OCI["kind"], "name": "llm"})}, {"o.yaml": OCI}, "o.yaml"),
        (
            {
                "k/r.yaml": helm_release(valuesFrom=FROM_CONFIG),
                "k/kustomization.yaml": GENERATED,
                "k/values.yaml": "",
            },
            {"k/values.yaml": "a: 1"},
            "k",
        ),
        (
            {"k/r.yaml": helm_release(), "k/kustomization.yaml": PATCHED, "k/patch.yaml": helm_release()},
            {"k/patch.yaml": helm_release(values={"a": 1})},
            "k",
        ),
        (
            {**SETS, "k/r.yaml": app(), "k/kustomization.yaml": "resources: [r.yaml]"},
            {
                "k/kustomization.yaml": PATCHED,
                "k/patch.yaml": resource(
                    app()["apiVersion"], "Application", source={"plugin": plugin(restart="1")}
                ),
            },
            "k",
        ),
        (SETS, {"f.yaml": flux(path="./llm", postBuild={"substitute": {"TAG": "2"}})}, "f.yaml"),
        (
            {**SETS, "f.yaml": flux(postBuild={"substituteFrom": FROM_CONFIG})},
            {"c.yaml": config_map()},
            "c.yaml",
        ),
        ({}, {"k/kustomization.yaml": "resources:\n- https://localhost/base?ref=v2"}, "k"),
        ({}, {"llm.jsonnet": "{kind: 'LeaderWorkerSet'}"}, "llm.jsonnet"),
        ({}, {"t.yaml": text(pair()).replace("name: llm", "name: {{ .name }}")}, "t.yaml"),
    ],
)
def test_what_may_feed_a_fleet_gets_a_note(repo, change, before, after, place):
    need("kustomize")
    repo.commit(before)
    assert change(after) == [place]


def test_a_submodule_that_an_application_reads_gets_a_note(repo, lws):
    repo.commit({".gitmodules": '[submodule "a"]\n\tpath = vendor\n', "app.yaml": app(path="vendor/llm")})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    assert lws("hook", "diff").err.startswith("vendor: note: not read: the content of this submodule")


def test_unrelated_commits_are_silent_and_build_nothing(repo, lws, monkeypatch, tmp_path_factory):
    need("kustomize")
    kustomized = {"k/kustomization.yaml": "resources: [r.yaml, c.yaml]", "k/c.yaml": config_map("other")}
    both = [REMOTE_VALUES, helm_release(interval="1m", valuesFrom=FROM_CONFIG)]
    deployers = {"both.yaml": both, "k/r.yaml": helm_release(), "helmfile.yaml": "values: [v.yaml]"}
    apps = {
        "a.yaml": app(path="chart", name="a"),
        "w.yaml": app(path="web", name="w"),
        "web/c.yaml": config_map("w"),
    }
    repo.commit({**SETS, **chart_files(), **kustomized, **deployers, **apps})
    tools = tmp_path_factory.mktemp("bin")
    (tools / "git").symlink_to(execute("which", "git").out.strip())
    files = {
        "README.md": "LeaderWorkerSet",
        "k/c.yaml": config_map("other", a="1"),
        "both.yaml": [both[0], helm_release(interval="5m", valuesFrom=FROM_CONFIG), config_map("third")],
        "w.yaml": app(path="web", name="w", targetRevision="v2"),
        "web/d.yaml": deployment(),
        "f.yaml": flux(path="./web"),
    }
    repo.stage(files)
    monkeypatch.setenv("PATH", str(tools))
    assert lws("diff", "--base", "HEAD", "--fail-on", "unknown") == (0, "", "")


def test_neighbours_and_services_in_other_plain_files(repo, change):
    def labelled(tier, name="decode"):
        obj = plain(name=name)
        obj["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] = {"labels": {"tier": tier}}
        return obj

    files = {
        "a/lws.yaml": labelled("a"),
        "a/second.yaml": labelled("a", "second"),
        "a/s.yaml": service(tier="a"),
    }
    repo.commit({**files, "a/d.yaml": deployment(), "b/d.yaml": deployment()})
    assert change({"a/d.yaml": deployment("b"), "b/d.yaml": deployment("b")}) == ["rollout"]
    assert (change({"a/lws.yaml": labelled("b")}), change.report["notes"]) == (["rollout"], [])
    assert change({"a/second.yaml": labelled("b", "second")}) == ["rollout"]
    assert "Service llm selects no pod" in change.report["notes"][0]
    assert (change({"a/s.yaml": service(tier="b")}), change.report["notes"]) == ([], [])
    change({"a/s.yaml": service(tier="c")})
    assert change.report["notes"][0].startswith("a/s.yaml:")
