import json

import pytest

from kubectl_lws.errors import InputError
from tests.render.argocd import generated
from tests.support import of_kind, pair


def pod_patch(**fields):
    return json.dumps({"spec": {"template": {"spec": fields}}})


def pod_of(patch):
    return of_kind(generated(pair(), patch=patch).objects, "Job")[0]["spec"]["template"]["spec"]


def test_containers_merge_by_name_and_null_removes():
    driver = {"name": "driver", "resources": {"limits": {"cpu": 0.5}}, "env": [{"name": "A", "value": "b"}]}
    pod = pod_of(pod_patch(containers=[driver], securityContext={"runAsUser": None}))
    (container,) = pod["containers"]
    assert container["resources"]["limits"] == {"memory": "1Gi", "cpu": "500m"}
    assert (container["command"][0], container["env"]) == ("kubectl-lws", driver["env"])
    assert set(pod["securityContext"]) == {"runAsNonRoot", "seccompProfile"}


def test_a_list_is_a_json_patch():
    pod = pod_of("- {op: remove, path: /spec/template/spec/securityContext}")
    assert "securityContext" not in pod


def test_the_watcher_gets_the_patch_too():
    patch = f"metadata: {{labels: {{team: a}}}}\n---\n{pod_patch(priorityClassName='high')}"
    (source,) = of_kind(generated(pair(), patch=patch, background=True).objects, "ConfigMap")
    watcher = json.loads(source["data"]["watcher.json"])
    assert watcher["metadata"]["labels"]["team"] == "a"
    assert watcher["spec"]["template"]["spec"]["priorityClassName"] == "high"


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ("just words", "this is no patch"),
        ("tolerations: []", "move it under spec.template.spec"),
        ("spec: {tempalte: {}}", "did you mean template"),
        ("spec: null", "expected a mapping"),
        ("spec: {template: null}", "expected a mapping"),
        ("spec: {template: {spec: null}}", "depends on this value"),
        ("spec: {backoffLimit: many}", "whole number"),
        ("spec: {ttlSecondsAfterFinished: 5}", "has to stay"),
        ("metadata: {name: mine}", "depends on this value"),
        ("metadata: {labels: {inject: false}}", "in quotes"),
        ("metadata: {labels: {team: a b}}", "not a valid label value"),
        (pod_patch(nodeSelecter={"a": "b"}), "did you mean nodeSelector"),
        (pod_patch(tolerations={"key": "a"}), "expected a list"),
        (pod_patch(containers=[{"name": "kubectl-lws"}]), "name it driver"),
        (pod_patch(containers=[{"name": "driver", "command": ["true"]}]), "with its command"),
        (pod_patch(containers=[{"image": "a"}]), "name is required"),
        (pod_patch(containers=["driver"]), "expected a mapping"),
        ("- {op: remove, path: /spec/nothing}", "does not fit the Job"),
        ("- 5", "does not fit the Job"),
        ("- {op: replace, path: '', value: 5}", "expected a mapping"),
    ],
)
def test_what_is_refused(patch, words):
    with pytest.raises(InputError, match=f"job-patch.*{words}"):
        generated(pair(), patch=patch, background=True)
