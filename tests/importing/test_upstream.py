import json

import pytest

from kubectl_lws.errors import InputError
from kubectl_lws.importing.upstream import from_upstream
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.revision.fields import restarting_values
from tests.importing.fleets import IMPORTED, edited
from tests.render.argocd import generated
from tests.support import (
    REVISION,
    SHARED,
    load,
    make_set,
    names,
    needs_shared,
    of_kind,
    pair,
    pools,
    rendered,
    role,
    text,
)

SET = "disaggregatedset.x-k8s.io/"


def imported(live, children=None):
    """As a stream, with the warnings."""
    findings, live = Findings(), {**live, "metadata": {"namespace": "serving", **live["metadata"]}}
    children = children or [{"metadata": {"labels": {REVISION: "624a66f7", f"{SET}slice": "0"}}}]
    return text(from_upstream(live, children, findings)), list(map(str, findings.settle()))


def test_the_annotation_is_frozen_and_the_servers_fields_go():
    live = {**pair(max_surge=1, gang="volcano"), "status": {"observedGeneration": 1}}
    live["metadata"] |= {"uid": "u", "labels": {"team": "x", "kustomize.toolkit.fluxcd.io/name": "y"}}
    live["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = "z"
    stream, warnings = imported(live)
    annotations = {
        IMPORTED: "from=DisaggregatedSet hash=28d607ff label=624a66f7",
        "kubectl-lws/max-surge": "1",
        "kubectl-lws/strategy": "side-by-side",
    }
    metadata = {"name": "llm", "namespace": "serving", "labels": {"team": "x"}, "annotations": annotations}
    assert load(stream) == [{**pair(), "metadata": metadata}]
    assert "kubectl-lws/gang]: this is left out" in warnings[0]
    assert "rolled prefill and decode with one extra group" in warnings[1]


@pytest.mark.parametrize(("prefill", "renamed"), [(2, True), (None, False)])
def test_names_stay_until_a_side_by_side_rollout(prefill, renamed):
    stream, _ = imported(pair(prefill))
    running = ["llm-0-624a66f7-prefill", "llm-0-624a66f7-decode"]
    assert names(rendered(*edited(stream, replicas={"decode": 5}))) == running
    following = rendered(*edited(stream, "b"))
    assert (names(following) != running, "624a66f7" in str(following[0]["spec"])) == (renamed, False)


def test_a_fleet_from_before_slices_keeps_its_names_and_labels():
    def labels(name):
        return {"app": f"llm-{name}", f"{SET}name": "llm", f"{SET}role": name, REVISION: "624a66f7"}

    roles = ("prefill", "decode")
    children = [{"metadata": {"name": f"llm-624a66f7-{name}", "labels": labels(name)}} for name in roles]
    objects = rendered(*edited(imported(pair(), children)[0], slices=2))
    assert names(objects) == [*names(children), "llm-1-624a66f7-prefill", "llm-1-624a66f7-decode"]
    for name, obj in zip(roles, objects, strict=False):
        assert obj["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["labels"] == labels(name)


def test_pools_cannot_be_taken_over():
    with pytest.raises(InputError, match="each pool has an LWS of its own"):
        imported(make_set(role("decode", subRoles=pools(short=1, long=1))))


@needs_shared
@pytest.mark.parametrize("name", sorted(path.stem for path in SHARED.glob("upstream-children/*.json")))
def test_the_render_has_the_pod_templates_that_the_controller_made(name):
    (live,) = of_kind(load((SHARED / f"manifests/valid/{name}.yaml").read_text()), "DisaggregatedSet")
    children = json.loads((SHARED / f"upstream-children/{name}.json").read_text())

    def pods(objects):
        return {obj["metadata"]["name"]: restarting_values(obj["spec"], {}) for obj in objects}

    assert pods(rendered(*load(imported(live, children)[0]))) == pods(children)


def test_argo_cd_is_told_to_skip_the_set_so_that_it_never_prunes_it(lws, tmp_path, monkeypatch):
    def skipped(objects):
        return [
            o["metadata"]["annotations"]["argocd.argoproj.io/hook"]
            for o in of_kind(objects, "DisaggregatedSet")
        ]

    (dset,) = load(imported(pair(None))[0])
    objects = generated(dset).objects
    deleting = {"apiGroups": [SET[:-1]], "resources": ["disaggregatedsets"], "verbs": ["delete"]}
    assert {**deleting, "resourceNames": ["llm"]} in of_kind(objects, "Role")[0]["rules"]
    assert (skipped(objects), skipped(generated(pair()).objects)) == (["Skip"], [])

    monkeypatch.setenv("KUBECTL_LWS_IMAGE", "kubectl-lws:test")
    for each, served, wanted in ((pair(), f"v1,{SET}v1", ["Skip"]), (dset, "v1", [])):
        (tmp_path / "set.yaml").write_text(text(each))
        monkeypatch.setenv("KUBE_API_VERSIONS", served)
        assert skipped(load(lws("argocd", "generate").out)) == wanted
    monkeypatch.setenv("ARGOCD_APP_PARAMETERS", '[{"name": "driver", "string": "false"}]')
    lws("argocd", "generate").refused("only the driver can take a fleet")
