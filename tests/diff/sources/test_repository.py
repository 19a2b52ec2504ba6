"""`diff --staged`, `diff --base` and the hooks, in a real git repository."""

import pytest

from tests.support import config_map, execute, hpa, need, pair, text


@pytest.fixture
def staged(lws):
    def impacts(*flags):
        result = lws("diff", *(flags or ["--staged"]), "-o", "json")
        assert result.code in (0, 1), result.err
        return {
            entry["source"]: entry["impact"] for entry in result.json()["sets"] if entry["impact"] != "none"
        }

    return impacts


def test_a_first_commit_a_change_and_a_deletion_with_spaces_in_the_path(repo, staged):
    repo.stage({"my sets/llm é.yaml": pair()})
    assert staged() == {"my sets/llm é.yaml": "create"}
    repo.commit({})
    repo.stage({"my sets/llm é.yaml": pair(image="b")})
    assert staged() == {"my sets/llm é.yaml": "rollout"}
    repo.stage({"my sets/llm é.yaml": None})
    assert staged() == {"my sets/llm é.yaml": "delete"}


def test_only_the_index_counts_and_the_work_tree_is_left_alone(repo, staged):
    repo.commit({"set.yaml": pair()})
    repo.stage({"set.yaml": pair(3)})
    (repo.path / "set.yaml").write_text("not: [valid")
    index = (repo.path / ".git/index").read_bytes()
    assert staged() == {"set.yaml": "scale"}
    assert ((repo.path / "set.yaml").read_text(), (repo.path / ".git/index").read_bytes()) == (
        "not: [valid",
        index,
    )


def test_renames_and_moves_are_no_change(repo, lws):
    repo.commit(
        {"a.yaml": [pair(name="one"), pair(name="two")], "prod/set.yaml": pair(), "dev/set.yaml": pair(1, 1)}
    )
    moved = {"a.yaml": pair(name="one"), "b/c.yaml": pair(name="two")}
    repo.stage(
        {
            **moved,
            "prod/set.yaml": None,
            "dev/set.yaml": None,
            "envs/a/set.yaml": pair(),
            "envs/z/set.yaml": pair(1, 1),
        }
    )
    assert lws("hook", "diff") == (0, "", "")


def test_one_name_in_several_environments(repo, staged):
    repo.commit({"prod.yaml": pair(8, 4), "staging.yaml": pair(), "dev/set.yaml": pair(1, 1)})
    repo.stage({"prod.yaml": pair(8, 4, "b"), "staging.yaml": pair(3), "test/set.yaml": pair(1, 1)})
    assert staged() == {"prod.yaml": "rollout", "staging.yaml": "scale", "test/set.yaml": "create"}


def test_an_invalid_new_version_fails_and_an_invalid_old_one_does_not(repo, lws):
    repo.stage({"set.yaml": pair(-1)})
    lws("hook", "diff").refused("set.yaml:", "replicas")
    repo.commit({"set.yaml": text(pair()) + "\tbroken"})
    repo.stage({"set.yaml": pair()})
    result = lws("hook", "diff")
    assert (result.code, "the old version was invalid" in result.out) == (0, True)


def test_other_yaml_is_ignored(repo, lws):
    others = {
        "ci.yaml": "on: [push\n",
        "cm.yaml": config_map(),
        "notes.md": text(pair(-1)),
    }
    repo.stage(
        {
            **others,
            "other/kustomization.yaml": "resources: [missing.yaml]\n",
            "tests/bad.yaml": pair(-1),
        }
    )
    assert lws("hook", "diff", "--exclude", "tests/*") == (0, "", "")
    assert lws("hook", "validate", *others) == (0, "", "")


def test_the_hook_passes_unless_fail_on_matches(repo, lws):
    repo.commit({"set.yaml": pair()})
    repo.stage({"set.yaml": pair(image="b")})
    assert lws("hook", "diff", "--fail-on", "downtime").code == 0
    failed = lws("hook", "diff", "--fail-on", "rollout")
    assert (failed.code, "replaces 4 groups" in failed.out) == (1, True)


def test_unchanged_sets_are_not_read(repo, lws):
    """They are invalid, so reading them would show."""
    repo.commit({"all.yaml": [pair(-1, name="other"), pair()], "beside.yaml": pair(-1)})
    repo.stage({"all.yaml": [pair(-1, name="other"), pair(3)]})
    assert lws("hook", "diff").out.startswith("llm (all.yaml): scale")
    repo.stage({"all.yaml": [pair(-1, name="other"), pair(), pair(3)]})
    lws("hook", "diff").refused("duplicate DisaggregatedSet llm")


@pytest.mark.parametrize("scaler_file", ["set.yaml", "hpa.yaml"])
def test_an_autoscaler_counts_for_its_set(repo, lws, scaler_file):
    def files(most):
        dset = pair(None, gang="volcano")
        return (
            {"set.yaml": [dset, hpa(most=most)]}
            if scaler_file == "set.yaml"
            else {"set.yaml": dset, "hpa.yaml": hpa(most=most)}
        )

    repo.commit(files(3))
    repo.stage(files(5))
    assert "+ 2 PodGroups of prefill" in lws("hook", "diff").out


def overlay(pin):
    patch = {
        "apiVersion": pair()["apiVersion"],
        "kind": "DisaggregatedSet",
        "metadata": pair(partition=pin)["metadata"],
    }
    return "resources:\n- ../../base\npatches:\n- path: my patch.yaml\n", patch


def test_kustomize_directories_are_built_on_both_sides(repo, staged, lws):
    need("kustomize")
    files = {"base/kustomization.yaml": "resources: [set.yaml]\n", "base/set.yaml": pair()}
    for name in ("dev", "prod"):
        files[f"envs/{name}/kustomization.yaml"], files[f"envs/{name}/my patch.yaml"] = overlay(0)
    repo.commit(files)
    repo.stage({"envs/prod/my patch.yaml": overlay(1)[1]})
    assert staged() == {"envs/prod": "config"}
    assert lws("hook", "validate", "envs/prod/my patch.yaml") == (0, "", "")
    repo.stage({"base/set.yaml": pair(image="b")})
    assert staged() == {"envs/dev": "rollout", "envs/prod": "rollout"}
    repo.stage({"base/set.yaml": pair(-1)})
    lws("hook", "validate", "base/set.yaml").refused("<kustomize build envs/dev>")
    repo.stage({"base/set.yaml": None})
    lws("hook", "diff").refused("kustomize failed")


def test_adding_a_kustomization_around_a_set_is_no_change(repo, staged):
    need("kustomize")
    repo.commit({"set.yaml": pair()})
    repo.stage({"kustomization.yaml": "resources: [set.yaml]\n"})
    assert staged() == {}
    repo.commit({})
    repo.stage({"kustomization.yaml": "resources: [set.yaml]\nimages: [{name: model, newTag: b}]\n"})
    assert staged() == {".": "rollout"}


def test_a_branch_is_compared_from_its_merge_base(repo, staged, lws, monkeypatch):
    repo.commit({"a.yaml": pair(name="a"), "b.yaml": pair(name="b")})
    repo.git("branch", "topic")
    repo.commit({"b.yaml": pair(image="b", name="b")})
    repo.git("checkout", "-q", "topic")
    repo.commit({"a.yaml": pair(3, name="a")})
    assert staged("--base", "main") == {"a.yaml": "scale"}
    lws("diff", "--base", "--output=x").refused("git knows no such commit")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "topic")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "main")
    assert lws("hook", "diff").out.startswith("b (b.yaml): rollout")


def test_outside_a_repository(lws, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    lws("diff", "--staged").refused("not a git work tree")


def test_the_render_hook_fails_until_its_output_is_staged(repo, lws):
    repo.stage({"sets/llm.yaml": pair()})
    hook = ("hook", "render", "-f", "sets", "--output-dir", "rendered")
    assert [lws(*hook).code, lws(*hook).code] == [1, 1]
    repo.stage({})
    assert lws(*hook) == (0, "", "")


def test_through_the_real_pre_commit(repo, published, tmp_path_factory):
    hooks = [
        {"id": "kubectl-lws-validate"},
        {"id": "kubectl-lws-diff"},
        {"id": "kubectl-lws-render", "args": ["-f", "sets", "--output-dir", "out"]},
    ]
    commit = execute("git", "rev-parse", "HEAD", cwd=published).out.strip()
    repo.commit(
        {
            "sets/llm.yaml": pair(),
            ".pre-commit-config.yaml": {"repos": [{"repo": str(published), "rev": commit, "hooks": hooks}]},
        }
    )
    # Compiling every module of the dependencies would take most of the time.
    home = {"cwd": repo.path, "PRE_COMMIT_HOME": tmp_path_factory.mktemp("pre-commit"), "PIP_COMPILE": 0}
    execute("pre-commit", "install", check=True, **home)
    repo.stage({"sets/llm.yaml": pair(image="b")})
    assert "out has changes that are not staged" in execute("git", "commit", "-m", "roll", **home).err
    repo.stage({})
    assert (
        "llm (sets/llm.yaml): rollout: replaces 4 groups"
        in execute("git", "commit", "-m", "roll", check=True, **home).err
    )
