"""Charts in a real git repository, with the real Helm."""

import pytest

from tests.charts import chart_files, chart_yaml
from tests.support import config_map, need, text

NEW_IMAGE = "image: model:b\n"
OPTIONAL = {"valueFiles": ["absent.yaml"], "ignoreMissingValueFiles": True}


@pytest.fixture
def verdicts(repo, lws):
    need("helm")
    repo.commit(chart_files())

    def call(files, *flags):
        """Commits `files`, and gives the impact by source."""
        repo.stage(files)
        result = lws("diff", "--base", "HEAD", "-o", "json", *flags)
        assert result.code in (0, 1), result.err
        repo.commit({})
        call.notes = result.json()["notes"]
        return {entry["source"]: entry["impact"] for entry in result.json()["sets"]}

    return call


def application(name, **source):
    spec = {"source": {"path": "./chart/", **source}, "destination": {"namespace": name}}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name},
        "spec": spec,
    }


def plugin(*files, **strings):
    parameters = [{"name": "values-files", "array": files}]
    return {"parameters": parameters + [{"name": name, "string": value} for name, value in strings.items()]}


def test_each_values_file_of_a_chart_is_a_release(verdicts):
    assert verdicts({"chart/values-prod.yaml": "decode: 8\n"}) == {"chart with values-prod.yaml": "create"}
    assert verdicts({"chart/values-prod.yaml": "decode: 9\n"}) == {"chart with values-prod.yaml": "scale"}
    both = {"chart": "rollout", "chart with values-prod.yaml": "rollout"}
    assert verdicts({"chart/values.yaml": f"{NEW_IMAGE}decode: 2\n"}) == both
    template = chart_files()["chart/templates/set.yaml"].replace("name: server", "name: vllm")
    assert verdicts({"chart/templates/set.yaml": template}) == both
    assert (verdicts({"README.md": "text"}), verdicts.notes) == ({}, [])


def test_applications_say_which_values_count(verdicts, repo, lws):
    files = {
        "apps/prod.yaml": application("prod", plugin=plugin("../envs/prod.yaml")),
        "envs/prod.yaml": "decode: 8\n",
    }
    assert verdicts(files) == {"chart as prod": "create"}
    repo.commit({"apps/dev.yaml": application("dev", helm={"valuesObject": {"decode": 1}, **OPTIONAL})})
    assert verdicts({"envs/prod.yaml": f"{NEW_IMAGE}decode: 8\n"}) == {"chart as prod": "rollout"}
    inline = application("dev", helm={"parameters": [{"name": "decode", "value": "3"}]})
    assert verdicts({"apps/dev.yaml": inline}) == {"chart as dev": "scale"}
    pinned = application("prod", plugin=plugin("/envs/prod.yaml", partition="1"))
    assert verdicts({"apps/prod.yaml": pinned}) == {"chart as prod": "config"}
    repo.stage({"apps/dev.yaml": text(inline) + "\tbroken"})
    lws("hook", "diff").refused("apps/dev.yaml:", "not valid YAML")
    assert (verdicts({"apps/dev.yaml": None}), verdicts.notes) == ({"chart as dev": "delete"}, [])


def test_values_from_the_flag_and_a_note_without_it(verdicts, repo, lws):
    repo.commit({"envs/prod.yaml": "decode: 8\n"})
    assert verdicts({"envs/prod.yaml": "decode: 9\n"}, "--values", "envs/prod.yaml") == {"chart": "scale"}
    repo.stage({"envs/prod.yaml": "decode: 0\n", "ci.yaml": "image: builder\nstages: []\nscript: make\n"})
    note = "envs/prod.yaml: note: not read: it looks like values for chart"
    assert lws("hook", "diff").err.startswith(note)
    assert note in lws("diff", "--staged", "-o", "markdown").out
    assert lws("hook", "diff", "--exclude", "envs/*") == (0, "", "")
    lws("hook", "validate", "--values", "envs/prod.yaml", "envs/prod.yaml").refused("replicas is 0")


def test_a_change_that_breaks_a_chart_fails_but_a_wrong_guess_is_a_note(verdicts, repo, lws):
    repo.stage({"chart/values.yaml": "decode: 2\n"})
    lws("hook", "diff").refused("give an image")
    repo.commit({"chart/values-prod.yaml": NEW_IMAGE})
    assert verdicts({"chart/values.yaml": "decode: 3\n"}) == {"chart with values-prod.yaml": "scale"}
    assert [note.partition("helm failed")[0] for note in verdicts.notes] == ["chart: note: not read: "]
    assert lws("hook", "validate", "--strict", "chart/values.yaml").code == 0
    repo.stage({"app.yaml": application("prod", plugin=plugin("gone.yaml"))})
    lws("hook", "diff").refused("git has no values file chart/gone.yaml")


def test_a_local_dependency_and_a_linked_one_reach_their_parents(verdicts, repo):
    dependency = {"name": "llm", "version": "0.1.0", "repository": "file://../../chart"}
    (repo.path / "envs/b/charts").mkdir(parents=True)
    (repo.path / "envs/b/charts/llm").symlink_to("../../../chart")
    repo.commit(
        {
            "envs/a/Chart.yaml": chart_yaml("a", dependencies=[dependency]),
            "envs/b/Chart.yaml": chart_yaml("b"),
        }
    )
    assert verdicts({"chart/values.yaml": "image: model:a\ndecode: 3\n"}) == {
        "envs/a": "scale",
        "envs/b": "scale",
    }


def test_what_is_not_read_is_named(verdicts):
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "a"}}
    many = {**application("a"), "kind": "ApplicationSet"}
    files = {
        "flux.yaml": release,
        "many.yaml": {**many, "spec": {"template": {"spec": many["spec"]}}},
        "remote.yaml": {**application("a"), "spec": {"source": {"chart": "llm"}}},
        "inflated/kustomization.yaml": text({"helmCharts": [{"name": "llm"}]}),
        "plain.yaml": application("a", path="manifests"),
        "manifests/settings.yaml": config_map(),
        "other/Chart.yaml": "a chart with no set, which is never built",
    }
    assert verdicts(files) == {}
    places = sorted(note.partition(": note: not read")[0] for note in verdicts.notes)
    assert places == ["flux.yaml", "inflated", "many.yaml", "remote.yaml"]


@pytest.mark.parametrize("value", ["randAlpha 9", "now | unixEpoch"])
def test_a_chart_that_differs_each_time_gets_advice(verdicts, repo, lws, value):
    path = "chart/templates/set.yaml"
    unstable = chart_files()[path].replace("name: server", f"name: s{{{{ {value} | lower }}}}")
    repo.stage({path: unstable})
    advice = "spec.roles[0].spec.leaderWorkerTemplate.workerTemplate.spec.containers[0].name"
    commands = [
        ("hook", "diff"),
        ("hook", "validate", "--strict", path),
        ("validate", "--strict", "-f", "chart"),
    ]
    for command in commands if "rand" in value else commands[:1]:
        result = lws(*command)
        assert (result.code, result.err.count("unstable-chart")) == (0, 1)
        assert advice in result.err


def test_a_chart_finds_the_lws_api_and_takes_helms_other_flags(verdicts, repo, lws):
    path = "chart/templates/set.yaml"
    has = '.Capabilities.APIVersions.Has "{}"'.format
    condition = f"and ({has('leaderworkerset.x-k8s.io/v1/LeaderWorkerSet')}) ({has('extra/v1')})"
    repo.commit({path: f"{{{{ if {condition} }}}}\n{chart_files()[path]}{{{{ end }}}}", "i.txt": "from:file"})
    flags = ("--api-versions", "extra/v1", "--set-file", "image=i.txt")
    assert "image: from:file" in lws("render", "-f", "chart", *flags).out
    assert '"007"' in lws("render", "-f", "chart", *flags[:2], "--set-string", "image=007").out
    assert verdicts({"i.txt": "from:other"}, *flags) == {"chart": "rollout"}
    lws("render", "-f", "chart", "--set-file", "image").refused("write KEY=FILE")
