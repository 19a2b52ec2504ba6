"""Changes to the ConfigMaps and Secrets that pods name."""

import pytest

from kubectl_lws import api
from tests.diff.cases import STALE, plain
from tests.support import config_map, make_set, need, pair, role, text

MOUNTS = {
    "container": {"envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "token"}}]}
}
ONE, TWO = config_map(level="1"), config_map(level="2")


def mounting(image="model:a", **settings):
    return pair(image=image, each=MOUNTS, **settings)


def secret(value):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": value}
    metadata = {"name": "token", "annotations": applied}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": value}}


def verdict(old, new):
    (entry,) = api.diff(text(*old), text(*new))["sets"]
    return entry


def sealed(value):
    metadata, spec = {"name": "token"}, {"encryptedData": {"key": value}}
    return {"apiVersion": "bitnami.com/v1alpha1", "kind": "SealedSecret", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("old", "new", "impact", "words"),
    [
        ([mounting(), ONE], [mounting(), TWO], "config", STALE),
        ([mounting(), secret("a")], [mounting(), secret("b")], "config", "Secret token changes, but"),
        ([mounting(), sealed("a")], [mounting(), sealed("b")], "config", "Secret token changes, but"),
        ([mounting(), ONE], [mounting(spec={"slices": 2}), TWO], "scale", STALE),
        ([mounting(), ONE], [mounting("b", partition="100%"), TWO], "config", STALE),
        ([mounting(), ONE], [mounting()], "config", "ConfigMap settings leaves the input"),
        ([plain(**MOUNTS), ONE], [plain(**MOUNTS), TWO], "config", "unless their template changes"),
        ([pair(), ONE], [pair(), TWO], "none", "no change"),
        (
            [mounting(), ONE],
            [mounting(), {**ONE, "metadata": {"name": "settings", "labels": {"a": "b"}}}],
            "none",
            "",
        ),
    ],
)
def test_the_verdict(old, new, impact, words):
    entry = verdict(old, new)
    assert (entry["impact"], words in entry["summary"]) == (impact, True)


def test_one_in_another_namespace_is_not_the_sets():
    old, new = ({**each, "metadata": {"name": "settings", "namespace": "b"}} for each in (ONE, TWO))
    assert verdict([mounting(namespace="a"), old], [mounting(namespace="a"), new])["impact"] == "none"


@pytest.mark.parametrize("release", [mounting("b"), mounting(restart="2")])
def test_going_back_does_not_restore_one_that_changed_with_the_release(release):
    entry = verdict([mounting(), ONE], [release, TWO])
    assert (entry["impact"], "will not restart" in entry["summary"]) == ("rollout", False)
    (warning,) = entry["warnings"]
    assert "ConfigMap settings changes with this release, and going back restores only" in warning


def test_a_role_that_the_release_leaves_alone_keeps_the_old_content():
    old, new = (make_set(role("a", 2, image), role("b", 2, **MOUNTS), lockstep="none") for image in "12")
    assert STALE in verdict([old, ONE], [new, TWO])["summary"]


@pytest.mark.parametrize("writer", ["terminal", "unified", "markdown", "json"])
def test_the_hook_shows_the_value_of_a_config_map_and_never_of_a_secret(repo, lws, writer):
    repo.commit({"set.yaml": mounting(), "config/all.yaml": [config_map(level="info"), secret("first")]})
    repo.stage({"config/all.yaml": [config_map(level="debug"), secret("second")]})
    shown = lws("hook", "diff", "-o", writer).out
    for word in ("will not restart", "debug", "(hidden, new)"):
        assert word in shown
    assert ("first" in shown, "second" in shown) == (False, False)


def test_in_git_it_counts_for_the_nearest_sets(repo, lws):
    def touched(files):
        repo.stage(files)
        sets = lws("diff", "--staged", "-o", "json").json()["sets"]
        repo.commit({})
        return {
            (entry["source"], entry["name"]): entry["impact"] for entry in sets if entry["impact"] != "none"
        }

    files = {
        "prod/sets.yaml": [mounting(), pair(name="other")],
        "prod/config/settings.yaml": ONE,
        "dev/all.yaml": [mounting(), ONE],
        "dev/more.yaml": mounting(name="more"),
        "test/set.yaml": mounting(),
    }
    repo.commit(files)
    assert touched({"prod/config/settings.yaml": TWO}) == {("prod/sets.yaml", "llm"): "config"}
    both = {("dev/all.yaml", "llm"): "config", ("dev/more.yaml", "more"): "config"}
    assert touched({"dev/all.yaml": [mounting(), TWO]}) == both
    assert touched({"dev/all.yaml": mounting(), "dev/settings.yaml": TWO}) == {}
    assert touched({"test/set.yaml": [mounting(), ONE]}) == {("test/set.yaml", "llm"): "config"}


def test_a_file_that_no_longer_parses_is_an_error_and_no_deletion(repo, lws):
    repo.commit({"set.yaml": mounting(), "settings.yaml": ONE})
    repo.stage({"settings.yaml": text(TWO) + "\tbroken"})
    lws("hook", "diff").refused("settings.yaml:", "not valid YAML")


def test_a_generated_one_shows_its_value_and_where_it_is(repo, lws):
    need("kustomize")

    def base(level):
        generator = {"name": "settings", "literals": [f"level={level}"]}
        return {"base/kustomization.yaml": {"resources": ["set.yaml"], "configMapGenerator": [generator]}}

    overlays = {f"{name}/kustomization.yaml": {"resources": ["../base"]} for name in ("dev", "prod")}
    repo.commit({"base/set.yaml": mounting(), **base("info"), **overlays})
    repo.stage({**base("debug"), "base/set.yaml": mounting("b")})
    title, line = lws("diff", "--staged").out.splitlines()[-2:]
    assert (title.startswith("~ ConfigMap settings-"), title.endswith(" (dev and prod)")) == (True, True)
    assert line == "    data.level: info -> debug"
