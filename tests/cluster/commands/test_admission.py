"""The render against the real API server, and where there is one, the real LWS webhook and controller."""

import json

import pytest

from kubectl_lws import api
from tests.cluster.client import until
from tests.cluster.lab import assert_contains
from tests.manifests.quantities import SPELLINGS
from tests.model import refused_pods
from tests.model.edits import NEUTRAL, RESTARTING, base, edited
from tests.support import ROOT, SHARED, of_kind, role, text


@pytest.mark.parametrize("gang", ["volcano", "coscheduling"])
def test_every_rendered_field_is_accepted_and_reads_back_equal(lab, gang):
    golden = ROOT / "tests/model/golden"
    files = [
        ROOT / "examples/multi-host.yaml",
        golden / "plain.yaml",
        golden / "placed-gangs.yaml",
        *SHARED.glob("manifests/valid/*"),
    ]
    for file in files:
        source = file.read_text()
        options = {} if "Hash" in source or "External" in source else {"gang": gang, "partition": "50%"}
        if "Hash" in source and not lab.plane.has_hash:
            continue
        objects = api.render(source, options=options)
        for obj in objects:
            obj["metadata"]["namespace"] = lab.namespace
        for obj in (*of_kind(objects), *of_kind(objects, "PodGroup")[:3]):
            path = f"/apis/{obj['apiVersion']}/namespaces/{lab.namespace}/{obj['kind'].lower()}s"
            assert_contains(lab.client.must("POST", f"{path}?dryRun=All&fieldValidation=Strict", obj), obj)


def test_quantities_are_spelled_as_the_api_server_returns_them(lab):
    def returned(sizes):
        volumes = [{"name": f"v{index}", "emptyDir": {"sizeLimit": size}} for index, size in enumerate(sizes)]
        pod = {
            "metadata": {"name": "p"},
            "spec": {"containers": [{"name": "c", "image": "i"}], "volumes": volumes},
        }
        stored = lab.client.must("POST", lab.path("pods") + "?dryRun=All", pod)["spec"]["volumes"]
        return [volume["emptyDir"]["sizeLimit"] for volume in stored]

    assert returned(SPELLINGS.values()) == list(SPELLINGS.values())
    # The server hands a few odd spellings back untouched, and needs two trips for another.
    usual = {k: v for k, v in SPELLINGS.items() if k not in ("+1", "5.", "1.5e1", "1.953125Ki")}
    assert returned(usual) == list(usual.values())


@pytest.mark.usefixtures("real_manager")
def test_the_revision_changes_exactly_when_lws_would_restart_pods(lab):
    def lws_hash(dset):
        """With our revision held still, so that only the edit can move LWS's own."""
        lws = of_kind(lab.render(dset))[0]
        lws["spec"]["replicas"] = 0
        ours = lws["metadata"]["labels"]["disaggregatedset.x-k8s.io/revision"]
        lab.kubectl("apply", "-f", "-", stdin=text(json.loads(json.dumps(lws).replace(ours, "constant"))))
        until(
            lambda: (
                (live := lab.items()[0]).get("status", {}).get("observedGeneration")
                == live["metadata"]["generation"]
            )
        )
        return lab.get("statefulsets", "llm-0-prefill")["spec"]["template"]["metadata"]

    original = lws_hash(base())
    for name, edit in NEUTRAL.items():
        if name not in ("role order (lws#1067)", "strategy", "name"):
            assert lws_hash(edited(edit)) == original, name
    for name, edit in RESTARTING.items():
        if name not in ("subgroups", "identity", "termination", "scheduling", "role name"):
            assert lws_hash(edited(edit)) != original, name


def test_the_api_server_refuses_the_pods_that_validate_refuses_and_no_others(lab):
    def status(fields):
        template = role("a", **fields)["spec"]["leaderWorkerTemplate"]["workerTemplate"]
        return lab.client.call(
            "POST", f"{lab.path('pods')}?dryRun=All", {"metadata": {"name": "a"}, **template}
        )[0]

    for fields in refused_pods.ACCEPTED:
        assert status(fields) == 201, fields
    for fields, _ in refused_pods.REFUSED:
        assert status(fields) == 422, fields
