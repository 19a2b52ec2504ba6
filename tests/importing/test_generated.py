"""`import` of what the real kustomize and Helm build."""

import shutil

import pytest

from tests.charts import chart_yaml, write_files
from tests.importing.fleets import plain
from tests.support import ROOT, config_map, execute, load, make_set, names, need, text, write

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hub"}, "stringData": {"a": "hunter2"}}


def kustomization(directory, **fields):
    write(directory / "kustomization.yaml", fields)
    return directory


@pytest.mark.parametrize("hashed", [True, False])
def test_what_kustomize_generates_is_left_out(lws, tmp_path, hashed):
    need("kustomize")
    write(tmp_path / "lws.yaml", plain("p"), config_map("written"))
    token = {"name": "hub", "literals": ["a=hunter2"], "options": {"disableNameSuffixHash": not hashed}}
    settings = {"name": "settings", "literals": ["a=1"]}
    kustomization(tmp_path, resources=["lws.yaml"], secretGenerator=[token], configMapGenerator=[settings])
    built = execute("kustomize", "build", tmp_path, check=True).out
    for source in (("-k", "."), ("-f", "."), ("-f", "-")):
        result = lws("import", *source, "--name", "llm", stdin=built)
        assert names(load(result.out)) == ["written", "llm"]
        assert all(f"warning: the {what}" in result.err for what in ("Secret hub", "ConfigMap settings-"))
        assert "aHVudGVyMg" in built
        assert "aHVudGVyMg" not in result.out + result.err


def test_a_charts_hooks_secrets_and_crds_are_left_out(lws, tmp_path):
    need("helm")
    hook = plain("warm", metadata={"annotations": {"helm.sh/hook": "pre-delete"}})
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "a"},
    }
    templates = text(plain("p"), hook, SECRET, config_map())
    write_files(
        tmp_path, {"Chart.yaml": chart_yaml(), "templates/all.yaml": templates, "crds/a.yaml": text(crd)}
    )
    result = lws("import", "-f", ".", "--name", "llm")
    settings, dset = load(result.out)
    assert (settings, [role["name"] for role in dset["spec"]["roles"]]) == (config_map(), ["p"])
    for what in ("LeaderWorkerSet warm", "Secret hub", "CustomResourceDefinition a"):
        assert f"the {what} is left out" in result.err


def test_a_secret_that_was_written_in_a_file_stays_with_a_warning(lws, tmp_path):
    result = lws("import", "-f", write(tmp_path / "all.yaml", SECRET, plain("p")), "--name", "llm")
    assert load(result.out)[0] == SECRET
    assert "the Secret hub is printed with its values" in result.err


@pytest.mark.parametrize("prefix", ["", "prod-"])
def test_a_base_and_its_overlay_go_in_as_the_manual_says(lws, tmp_path, prefix):
    need("kustomize")
    shutil.copytree(ROOT / "plugins/kustomize/component", tmp_path / "component")
    base, prod = tmp_path / "base", tmp_path / "prod"
    own = {"resources": ["../base"], "namespace": "prod", "namePrefix": prefix}
    own["images"] = [{"name": "a", "newTag": "v2"}]
    write(base / "lws.yaml", plain("prefill"), plain("decode"))
    kustomization(base, resources=["lws.yaml"])
    one_group = '[{"op": "replace", "path": "/spec/replicas", "value": 1}]'
    kustomization(prod, **own, patches=[{"target": {"name": "decode"}, "patch": one_group}])
    (tmp_path / "ran.yaml").write_text(execute("kustomize", "build", prod, check=True).out)

    roles = [f"--role={role}={prefix}{role}" for role in ("prefill", "decode")]
    (prod / "imported.yaml").write_text(lws("import", "-k", prod, "--name", "llm", "--patch", *roles).out)
    (base / "lws.yaml").write_text(lws("import", "-f", base / "lws.yaml", "--name", "llm").out)
    kustomization(base, resources=["lws.yaml"], components=["../component"])
    scaled = {"patch": text(make_set({"name": "decode", "spec": {"replicas": 1}}))}
    mark = {"path": "imported.yaml", "target": {"kind": "DisaggregatedSet"}}

    def verdicts(*patches):
        kustomization(prod, **own, patches=list(patches))
        return [each["summary"] for each in lws("diff", "ran.yaml", prod, "-o", "json").json()["sets"]]

    if not prefix:
        (without_it,) = verdicts(scaled)
        assert "a kustomize overlay needs its own `kubectl lws import -k OVERLAY --patch`" in without_it
    (verdict,) = verdicts(scaled, mark)
    assert verdict.startswith("no pod is touched; takes over the LWS")
    decode = load(lws("render", "-k", prod).out)[1]
    assert decode["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["maxSurge"] == 0


def test_the_patch_needs_an_overlay(lws):
    lws("import", "-f", "-", "--name", "llm", "--patch", stdin=text(plain("p"))).refused("give -k")
