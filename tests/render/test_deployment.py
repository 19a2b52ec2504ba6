import json

import pytest

from tests.render.argocd import annotated, annotation
from tests.support import config_map, hpa, load, names, of_kind, pair, text, write

DRIVER = ("--driver", "deployment", "--image", "kubectl-lws:test")
OWN = ["ConfigMap", "Deployment", "Role", "RoleBinding", "ServiceAccount"]
KEEP = {"helm.sh/resource-policy": "keep", "kustomize.toolkit.fluxcd.io/prune": "disabled"}


@pytest.fixture
def render(lws):
    def run(*objects, flags=()):
        result = lws("render", "-f", "-", *DRIVER, *flags, stdin=text(*objects))
        assert result.code == 0, result.err
        return load(result.out)

    return run


def mounting(name):
    return pair(each={"container": {"envFrom": [{"configMapRef": {"name": name}}]}})


def test_it_prints_the_driver_and_nothing_that_the_driver_moves(render):
    objects = render(pair(None, 1, gang="volcano"), hpa())
    assert sorted(obj["kind"] for obj in objects) == OWN
    assert set(names(objects)) == {"llm-lws"}
    [spec] = (obj["spec"] for obj in of_kind(objects, "Deployment"))
    assert (spec["strategy"], spec["progressDeadlineSeconds"]) == ({"type": "Recreate"}, 2**31 - 1)
    [source] = of_kind(objects, "ConfigMap")
    assert [obj["kind"] for obj in load(source["data"]["set.yaml"])] == [
        "DisaggregatedSet",
        "HorizontalPodAutoscaler",
    ]


def test_only_a_changed_input_changes_the_pod_template(render):
    def template(*objects, **flags):
        return json.dumps(of_kind(render(*objects, **flags), "Deployment")[0]["spec"]["template"])

    same = template(pair())
    assert same == template(pair(), config_map("other"))
    changed = (pair(image="b"), pair(3), pair(max_surge=2))
    assert len({same, *map(template, changed), template(pair(), flags=["--partition=1"])}) == 5


def test_only_what_the_set_mounts_is_kept_from_a_prune(render):
    mounted, other, _ = of_kind(
        render(mounting("first"), config_map("first"), config_map("other")), "ConfigMap"
    )
    assert {key: annotation(mounted, key) for key in KEEP} == KEEP
    assert other == config_map("other")


def test_a_patch_reaches_the_pod_and_cannot_change_the_strategy(lws, render, tmp_path):
    patch = write(
        tmp_path / "patch.yaml", {"spec": {"template": {"spec": {"nodeSelector": {"pool": "cpu"}}}}}
    )
    [deployment] = of_kind(render(pair(), flags=["--job-patch", patch]), "Deployment")
    assert deployment["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "cpu"}
    write(patch, {"spec": {"replicas": 2}})
    lws("render", "-f", "-", *DRIVER, "--job-patch", patch, stdin=text(pair())).refused("replicas")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("render", *DRIVER[:2]), "give --image"),
        (("render", *DRIVER, "--argocd"), "--driver background"),
        (("render", *DRIVER, "--no-watcher"), "--no-watcher needs"),
        (("apply", "--detach"), "give --image"),
        (("apply", *DRIVER[2:]), "go with --detach"),
    ],
)
def test_flags_that_do_not_go_together(lws, arguments, words):
    lws(*arguments, "-f", "-", stdin=text(pair())).refused(words)


def test_the_kustomize_function_prints_the_same(lws, render):
    def krm(*items, **data):
        config = {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
        head = {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList"}
        return lws("krm", stdin=text({**head, "functionConfig": config, "items": list(items)}))

    settings = {"driver": "deployment", "image": "kubectl-lws:test"}
    assert load(krm(pair(), **settings).out)[0]["items"] == render(pair())
    krm(pair(), image="kubectl-lws:test").refused("write driver: deployment")
    generated = annotated(config_map("first"), {"internal.config.kubernetes.io/needsHashSuffix": "enabled"})
    krm(mounting("first"), generated, **settings).refused("render -k")


def test_a_render_that_would_let_flux_prune_the_fleet_says_so(lws, tmp_path):
    command = ("render", "-f", write(tmp_path / "set.yaml", pair()), "--output-dir", tmp_path / "out")
    assert "protect" not in lws(*command).err
    assert "run `kubectl lws protect` before you push" in lws(*command, *DRIVER).err
