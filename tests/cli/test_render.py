import os
from importlib.util import find_spec

import pytest

from tests.support import ROOT, config_map, execute, load, names, need, pair, rendered, text, write


def test_every_input_form(lws, tmp_path):
    write(tmp_path / "dir/b.yml", pair(name="b"))
    write(tmp_path / "dir/a.yaml", config_map("a"))
    write(tmp_path / "dir/deep/c.yaml", config_map("c"))
    write(tmp_path / "dir/.hidden.yaml", {"not": "a manifest"})
    (tmp_path / "dir/README.md").write_text("text")
    assert names(load(lws("render", "-f", "dir").out)) == ["a", "b-0-prefill", "b-0-decode"]
    listed = lws("render", "-Rf", "dir", "-f", "-", "-ojson", stdin=text(config_map("d"))).json()
    assert (listed["kind"], names(listed["items"])[-2:]) == ("List", ["c", "d"])


def test_the_shortcut_and_click_agree(lws):
    flags = {"-n": "serving", "--partition": "50%", "--gang": "volcano", "-o": "json", "-f": "-"}
    short = lws("render", *(word for entry in flags.items() for word in entry), stdin=text(pair()))
    long = lws(
        "--namespace=serving",
        "render",
        "--partition=50%",
        "--gang=volcano",
        "--output=json",
        "--filename=-",
        stdin=text(pair()),
    )
    assert short == long
    assert short.json()["items"] == rendered(pair(), namespace="serving", partition="50%", gang="volcano")


# Loading modules is most of the time of a small render. Each name stands for its submodules too.
LIBRARIES = (
    *("kubernetes", "click", "yaml", "jsonpatch", "subprocess", "dataclasses"),
    *("hashlib", "threading", "pathlib", "tempfile", "shutil", "difflib", "typing"),
)
OTHER_COMMANDS = ("api", "argocd", "cluster", "diff", "importing", "rollout", "cli.root", "render.argocd")
OPTIONAL_FEATURES = (
    *("manifests.sources.helm", "manifests.sources.kustomize", "manifests.sources.git"),
    *("manifests.yaml.full", "manifests.yaml.json_text", "manifests.yaml.precount"),
    *("model.checks", "model.mounts", "model.validation.pins", "model.validation.placement"),
    *("model.validation.renames", "model.validation.selectors"),
)
GANGS = ("model.gangs", "model.resources", "model.volcano", "model.validation.gangs", "render.gangs")


@pytest.mark.parametrize(("gang", "unused"), [("none", GANGS), ("volcano", ())])
def test_a_plain_render_loads_only_what_its_input_needs(gang, unused):
    command = ("kubectl-lws", "render", "-f", ROOT / "examples/multi-host.yaml", "--gang", gang)
    command += ("--partition", "0")
    result = execute(*command, check=True, PYTHONPROFILEIMPORTTIME=1)
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "kubectl_lws.render.core" in loaded
    ours = [f"kubectl_lws.{name}" for name in (*OTHER_COMMANDS, *OPTIONAL_FEATURES, *unused)]
    assert all(map(find_spec, ours)), "a module was renamed"
    forbidden = tuple(f"{name}." for name in (*LIBRARIES, *ours))
    assert not {name for name in loaded if f"{name}.".startswith(forbidden)}


@pytest.mark.parametrize("flag", ["-k", "-f"])
def test_a_kustomize_directory_is_built_first(lws, flag):
    """llm-d's guides"""
    need("kustomize")
    objects = load(lws("render", flag, ROOT / "examples/kustomize").out)
    assert [lws["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"] for lws in objects] == [
        2,
        1,
    ]


def test_kubectl_stands_in_for_kustomize(lws, tmp_path, monkeypatch):
    need("kubectl")
    (tmp_path / "kubectl").symlink_to(execute("which", "kubectl").out.strip())
    monkeypatch.setenv("PATH", str(tmp_path))
    assert len(load(lws("render", "-k", ROOT / "examples/kustomize").out)) == 2
    (tmp_path / "kubectl").unlink()
    lws("render", "-k", ROOT / "examples/kustomize").refused("needs kustomize or kubectl")


def test_an_error_leaves_stdout_empty(lws, tmp_path):
    """argo-cd#14090"""
    (tmp_path / "empty").mkdir()
    lws("render", "-f", "empty").refused("no manifests were found")
    write(tmp_path / "two/a.yaml", pair())
    (tmp_path / "two/b.yaml").write_text("kind: [")
    lws("render", "-f", "two", "-f", "absent.yaml").refused(
        "two/b.yaml:2:1", "absent.yaml: error: cannot read it"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("render",), "give -f FILE"),
        (("render", "-f", "a", "-k", "b"), "exclude each other"),
        (
            ("render", "-f", "-", "--gang", "vulcano"),
            "--gang: error: 'vulcano' is not a valid gang; did you mean volcano?",
        ),
        (("render", "-f", "-", "-n", "Bad"), "--namespace"),
        (("render", "-f", "-", "--check"), "--check needs --output-dir"),
        (("render", "-f", "-", "-o", "xml"), "kubectl lws render --help"),
        (("rendr",), "did you mean render?"),
        (("diff", "one"), "OLD NEW"),
        (("plan", "-f", "-", "--partition", "1"), "nearest pin that works"),
        (("apply", "-f", "-", "--partition", "1"), "nearest pin that works"),
    ],
)
def test_bad_usage(lws, arguments, words):
    lws(*arguments, stdin=text(pair(1, 4))).refused(words)


def test_warnings_go_to_stderr_and_strict_makes_them_errors(lws):
    typo = text(pair(each={"spec": {"replica": 1}}, strategy="side-by-side"))
    result = lws("render", "-f", "-", stdin=typo)
    assert (result.code, len(load(result.out))) == (0, 2)
    assert "did you mean replicas?" in result.err
    assert "needs the driver" in result.err
    assert lws("validate", "-f", "-", stdin=typo)[:2] == (0, "1 set valid, 2 warnings\n")
    lws("validate", "--strict", "-f", "-", stdin=typo).refused("error: spec.roles[0].spec.replica")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_output_directory_loses_only_its_own_stale_files(lws, tmp_path):
    out, command = tmp_path / "out", ("render", "-f", "-", "--output-dir", "out")
    assert lws(*command, "--check", stdin=text(pair())).code == 1
    assert not out.exists()
    lws(*command, stdin=text(pair(spec={"slices": 2}), config_map("../Odd:name")))
    (out / "kustomization.yaml").write_text("mine")
    (out / "copy.yaml").write_bytes((out / "leaderworkerset_llm-1-decode.yaml").read_bytes())
    assert "stale out/leaderworkerset_llm-1-decode.yaml" in lws(*command, "--check", stdin=text(pair())).out
    assert len(files(out)) == 7
    assert lws(*command, stdin=text(pair())).code == 0
    assert sorted(files(out)) == [
        "copy.yaml",
        "kustomization.yaml",
        "leaderworkerset_llm-0-decode.yaml",
        "leaderworkerset_llm-0-prefill.yaml",
    ]
    assert load((out / "leaderworkerset_llm-0-prefill.yaml").read_text()) == rendered(pair())[:1]
    assert lws(*command, "--check", stdin=text(pair())) == (0, "", "")


def test_an_output_directory_stays_as_it_was_on_any_error(lws, tmp_path, monkeypatch):
    out, command = tmp_path / "out", ("render", "-f", "-", "--output-dir", "out")
    lws(*command, stdin=text(pair()))
    (out / "configmap_settings.yaml").write_text("mine")
    before, replace, calls = files(out), os.replace, []
    lws(*command, stdin=text(pair(-1))).refused("replicas")
    lws(*command, stdin=text(pair(3), config_map())).refused("did not write this file")
    lws("render", "-f", "out/../out", "--output-dir", "out").refused()

    def fail_once(source, target):
        calls.append(source)
        if len(calls) == 4:
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_once)
    lws(*command, stdin=text(pair(3, 3))).refused("No space left")
    assert files(out) == before


def test_a_short_flag_takes_its_value_after_an_equals_sign_too(lws):
    result = lws("-n=serving", "render", "-f=-", "-o=json", stdin=text(pair()))
    assert [obj["metadata"]["namespace"] for obj in result.json()["items"]] == ["serving", "serving"]
