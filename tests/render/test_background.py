import copy
import json
import re

import pytest

from kubectl_lws.errors import InputError
from tests.render.argocd import OPTIONS, WAVE, annotated, annotation, generated
from tests.support import ROOT, config_map, hpa, load, names, of_kind, pair, rendered

HOOK = "argocd.argoproj.io/hook"


def background(*objects, **settings):
    return generated(*objects, background=True, **settings).objects


def mounting(*configs, **options):
    return pair(
        each={"container": {"envFrom": [{"configMapRef": {"name": name}} for name in configs]}}, **options
    )


def test_argo_cd_applies_nothing_that_the_driver_moves():
    given = pair(None, 1, gang="volcano", steps="50%,pause"), hpa(most=2)
    objects = background(*given)
    assert {obj["kind"] for obj in objects if annotation(obj, HOOK)} == {
        "LeaderWorkerSet",
        "PodGroup",
        "HorizontalPodAutoscaler",
    }
    assert {annotation(obj, HOOK) for obj in objects} == {"Skip", None}
    assert [lws["spec"] for lws in of_kind(objects)] == [lws["spec"] for lws in of_kind(rendered(*given))]
    (job,) = of_kind(objects, "Job")
    assert annotation(job, OPTIONS) == "Force=true,Replace=true"
    assert "ttlSecondsAfterFinished" not in job["spec"]


def test_any_change_to_the_input_changes_the_pod_template():
    def template(dset, **settings):
        return json.dumps(of_kind(background(dset, **settings), "Job")[0]["spec"]["template"])

    changes = [
        *map(template, (pair(), pair(image="b"), pair(3), pair(partition=1))),
        template(pair(), watcher=False),
        template(pair(), patch="metadata: {labels: {team: a}}"),
    ]
    assert len(set(changes)) == len(changes)
    assert template(pair()) == changes[0]


@pytest.mark.parametrize(("waves", "last"), [((), None), (("-2",), None), (("7", "3"), "7")])
def test_the_job_is_in_the_last_wave_and_adds_none(waves, last):
    others = [annotated(config_map(f"in{wave}"), {WAVE: wave}) for wave in waves]
    objects = background(mounting("settings"), config_map(), *others)
    assert annotation(of_kind(objects, "Job")[0], WAVE) == last
    assert "PruneLast" not in str(objects)


def test_what_expects_the_sync_to_wait_gets_a_warning():
    late, hook = annotated(config_map("late"), {WAVE: "2"}), annotated(config_map("test"), {HOOK: "PostSync"})
    first, second = map(str, generated(annotated(pair(), {WAVE: "1"}), late, hook, background=True).warnings)
    assert "starts in the last wave, 2" in first
    assert "makes each sync wait" in second
    assert generated(pair(), late, background=True).warnings == []


def test_only_a_config_that_nothing_else_needs_goes_with_its_set():
    router = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "router"}, "spec": {"uses": "shared"}}
    configs = [config_map(name, a="b") for name in ("private", "shared", "both")]
    configs += [config_map("filled-later"), annotated(config_map("kept", a="b"), {OPTIONS: "Delete=false"})]
    objects = background(mounting(*names(configs)), mounting("both", name="two"), router, *configs)
    marks = {
        obj["metadata"]["name"]: [annotation(obj, f"kubectl-lws/{key}") for key in ("used-by", "only-for")]
        for obj in objects
        if "Prune=false" in (annotation(obj, OPTIONS) or "")
        and annotation(obj, "argocd.argoproj.io/compare-options") == "IgnoreExtraneous"
    }
    assert marks == {
        "private": ["llm", "llm"],
        "shared": ["llm", None],
        "both": ["llm,two", None],
        "filled-later": ["llm", None],
        "kept": [None, None],
    }


@pytest.mark.parametrize("in_background", [False, True])
@pytest.mark.parametrize(
    ("key", "value"),
    [(OPTIONS, "Prune=false"), (OPTIONS, "Delete=false"), ("helm.sh/resource-policy", "keep")],
)
def test_a_sets_protection_covers_what_its_fleet_needs(in_background, key, value):
    dset = annotated(mounting("settings", gang="volcano"), {key: value})
    objects = generated(dset, config_map(), background=in_background).objects
    bare = {obj["kind"] for obj in objects if value not in (annotation(obj, key) or "")}
    assert bare == {"Role", "RoleBinding", "Job"} | (set() if in_background else {"ServiceAccount"})


def test_only_an_object_too_large_for_client_side_apply_asks_for_the_other_kind():
    def server_side(argument):
        objects = generated(pair(each={"container": {"args": [argument]}})).objects
        return {obj["kind"] for obj in objects if "ServerSideApply=true" in (annotation(obj, OPTIONS) or "")}

    assert server_side("x" * 50_000) == set()
    assert server_side("x" * 140_000) == {"ConfigMap"}
    assert server_side("<" * 50_000) == {"ConfigMap", "LeaderWorkerSet"}
    with pytest.raises(InputError, match="a ConfigMap holds 1,048,576"):
        server_side("x" * 600_000)


def test_the_canaries_of_the_manual_can_be_reached():
    (dset,) = load((ROOT / "examples/small-next.yaml").read_text())
    shown = re.findall(r"`(kubectl-lws/(?:partition|steps)): ([^`]+)`", (ROOT / "docs/argocd.md").read_text())
    assert len(shown) == 2
    for key, value in shown:
        assert generated(annotated(copy.deepcopy(dset), {key: value}), background=True).warnings == []
