"""What the real kustomize does to a set, with our component and without it."""

import shutil

import pytest

from kubectl_lws.model.mounts import references
from tests.support import ROOT, execute, load, make_set, need, of_kind, role, text, write

KEY = {"name": "settings", "key": "a"}
CONTAINER = {
    "env": [
        {"name": "A", "valueFrom": {"configMapKeyRef": KEY}},
        {"name": "B", "valueFrom": {"secretKeyRef": {**KEY, "name": "token"}}},
    ],
    "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "token"}}],
}
SOURCES = [{"configMap": {"name": "settings"}}, {"secret": {"name": "token"}}]
POD = {
    "initContainers": [{"name": "fetch", "image": "i", **CONTAINER}],
    "serviceAccountName": "server",
    "imagePullSecrets": [{"name": "token"}],
    "resourceClaims": [
        {"name": "a", "resourceClaimName": "link"},
        {"name": "b", "resourceClaimTemplateName": "gpus"},
    ],
    "volumes": [
        {"name": "a", "configMap": {"name": "settings"}},
        {"name": "b", "secret": {"secretName": "token"}},
        {"name": "c", "projected": {"sources": SOURCES}},
        {"name": "d", "persistentVolumeClaim": {"claimName": "weights"}},
        {"name": "e", "csi": {"driver": "d", "nodePublishSecretRef": {"name": "token"}}},
    ],
}
OTHERS = [
    {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "server"}},
    {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "weights"}},
    {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "link"}},
    {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "gpus"}},
]
GENERATORS = {
    "configMapGenerator": [{"name": "settings", "literals": ["a=1"]}],
    "secretGenerator": [{"name": "token", "literals": ["a=1"]}],
}


def deployment(*containers):
    spec = {"template": {"spec": {"containers": list(containers)}}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "router"}, "spec": spec}


@pytest.fixture
def overlay(tmp_path):
    need("kustomize", "kubectl")
    shutil.copytree(ROOT / "plugins/kustomize/component", tmp_path / "component")
    leader = role("any", container=CONTAINER, pod=POD)["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    roles = (
        role(name, 2, container=CONTAINER, pod=POD, group={"leaderTemplate": leader})
        for name in ("prefill", "decode")
    )
    router = deployment({"name": "a", "image": "a"}, {"name": "b", "image": "b"})
    write(tmp_path / "base/all.yaml", make_set(*roles), router, *OTHERS)

    def make(component, generators=GENERATORS, **fields):
        """`component` is the directory that lists it, if any."""
        own = {
            "base": {"resources": ["all.yaml"], **generators},
            "prod": {"resources": ["../base"], **fields},
        }
        for name, content in own.items():
            extra = {"components": ["../component"]} if name == component else {}
            write(tmp_path / name / "kustomization.yaml", {**content, **extra})
        return tmp_path / "prod"

    return make


@pytest.mark.parametrize("component", ["base", "prod"])
def test_every_reference_follows(overlay, lws, component):
    result = lws("render", "-k", overlay(component, namePrefix="prod-", nameSuffix="-eu"))
    objects = load(result.out)
    present = {(obj["kind"], obj["metadata"]["name"]) for obj in objects}
    named = [(each.kind, each.name) for each in references([lws["spec"] for lws in of_kind(objects)])]
    assert (len(named), result.err) == (2 * 2 * 18, "")
    assert set(named) <= present


@pytest.mark.parametrize(
    ("fields", "renamed"),
    [({}, 2), ({"namePrefix": "prod-"}, 6), ({"namePrefix": "a-b-", "nameSuffix": "-c"}, 6)],
)
def test_without_it_validate_names_each_lost_object_once(overlay, lws, fields, renamed):
    result = lws("validate", "--strict", "--ignore-advice", "unpinned-image", "-k", overlay(None, **fields))
    result.refused("pods name the ConfigMap settings, but the input has it as")
    assert result.err.count("plugins/kustomize/component") == renamed == len(result.err.splitlines())


def test_an_object_that_lives_elsewhere_gets_no_warning(overlay, lws):
    generators = {"configMapGenerator": [{"name": "router-settings", "literals": ["a=1"]}]}
    assert lws("validate", "--strict", "-k", overlay(None, generators)).code == 0


@pytest.mark.parametrize("component", ["base", "prod"])
@pytest.mark.parametrize("command", ["kustomize build", "kubectl kustomize"])
def test_roles_and_containers_merge_by_name_and_a_deployments_still_do(overlay, component, command):
    patch = make_set(role("decode", 5, "model:b", container={"env": [{"name": "C", "value": "3"}]}))
    patches = [{"patch": text(patch)}, {"patch": text(deployment({"name": "b", "image": "new"}))}]
    objects = load(execute(*command.split(), overlay(component, patches=patches), check=True).out)
    roles = {each["name"]: each["spec"] for each in of_kind(objects, "DisaggregatedSet")[0]["spec"]["roles"]}
    assert {name: spec["replicas"] for name, spec in roles.items()} == {"prefill": 2, "decode": 5}
    (server,) = roles["decode"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"]
    assert (server["image"], sorted(each["name"] for each in server["env"])) == ("model:b", ["A", "B", "C"])
    containers = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    assert {each["name"]: each["image"] for each in containers} == {"a": "a", "b": "new"}


def test_without_it_a_patch_of_one_role_gets_a_warning(overlay, lws, tmp_path):
    write(tmp_path / "prod/patch.yaml", make_set(role("decode", 5)))
    patches = [{"path": "patch.yaml"}]
    overlay(None, {}, patches=patches)
    lws("validate", "--strict", "-k", "prod").refused(
        "prod/patch.yaml", "removes prefill", "kustomize/component"
    )
    write(
        tmp_path / "prod/patch.yaml",
        make_set(*({"name": name, "spec": {}} for name in ("prefill", "decode"))),
    )
    lws("validate", "-f", "prod").refused("replaces all of prefill and decode", "kustomize/component")
    overlay("base", {}, patches=patches)
    assert lws("validate", "--strict", "-k", "prod").code == 0


def test_without_it_a_patch_of_every_roles_image_names_what_it_drops(overlay, lws, tmp_path):
    images = make_set(role("prefill", image="model:b"), role("decode", image="model:b"))
    overlay(None, {}, patches=[{"patch": text(images)}])
    lws("validate", "--strict", "-k", "prod").refused(
        "all of prefill and decode", "envFrom", "leaderTemplate"
    )
    whole = (tmp_path / "base/all.yaml").read_text().split("---")[0].replace("model:a", "model:b")
    overlay(None, {}, patches=[{"patch": whole}])
    assert lws("validate", "--strict", "-k", "prod").code == 0


def test_a_patch_that_targets_an_lws_gets_advice(overlay, lws):
    patch = {"target": {"kind": "LeaderWorkerSet"}, "patch": '[{"op": "remove", "path": "/spec/replicas"}]'}
    result = lws("validate", "--strict", "-k", overlay("base", patches=[patch]))
    assert result.code == 0
    assert "kustomization.yaml: advice[patch-misses-set]: patches[0]: this targets" in result.err
