import json

import pytest

from kubectl_lws import api
from tests.support import (
    REVISION,
    SHARED,
    config_map,
    hpa,
    make_set,
    names,
    needs_shared,
    of_kind,
    pair,
    rendered,
    revision_of,
    role,
    rolling,
)


def pacing(lws):
    written = lws["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]
    return written["partition"], written["maxSurge"], written["maxUnavailable"]


@pytest.mark.parametrize(
    ("replicas", "own", "annotations", "flags", "wanted"),
    [
        (4, {}, {}, {}, (0, 0, 1)),
        (1, {}, {}, {}, (0, 1, 0)),
        (1, {"maxSurge": 0}, {}, {}, (0, 0, 1)),
        (4, {"maxUnavailable": 0}, {}, {}, (0, 1, 0)),
        (10, {"maxSurge": "25%", "maxUnavailable": "25%"}, {}, {}, (0, 3, 2)),
        (4, {"maxSurge": 0, "maxUnavailable": "10%"}, {}, {}, (0, 0, 1)),
        (1, {"maxSurge": 0, "maxUnavailable": "10%"}, {}, {}, (0, 1, 0)),
        pytest.param(4, {}, {"max_surge": 2, "max_unavailable": 3}, {}, (0, 2, 3), id="rbg#150"),
        (8, {"maxSurge": 1, "maxUnavailable": 2}, {"max_surge": 3}, {}, (0, 3, 2)),
        (
            8,
            {"maxSurge": 1, "maxUnavailable": 2},
            {"max_surge": 3, "max_unavailable": 4},
            {"max_surge": 0},
            (0, 0, 4),
        ),
        (5, {"maxSurge": 2, "maxUnavailable": 0}, {"partition": "50%"}, {}, (3, 0, 1)),
        (4, {"partition": 2}, {}, {}, (2, 0, 1)),
        (4, {"partition": 2}, {"partition": 3}, {"partition": 0}, (0, 0, 1)),
        (4, {}, {"partition": 9}, {}, (4, 0, 1)),
        (4, {"maxSurge": 1}, {"lockstep": "none", "max_surge": 3}, {}, (0, 1, 1)),
        (0, {}, {"max_surge": "50%", "max_unavailable": "50%"}, {}, (0, 0, 1)),
        (None, {"maxSurge": "25%", "maxUnavailable": "10%"}, {}, {}, (0, "25%", "10%")),
        (None, {"maxUnavailable": "10%"}, {}, {}, (0, 0, 1)),
        (None, {"maxSurge": 2}, {"partition": 3}, {}, (3, 0, 1)),
    ],
)
def test_the_pin_and_the_budgets(replicas, own, annotations, flags, wanted):
    (lws,) = rendered(
        make_set(role("a", replicas, spec=rolling(**own) if own else {}), **annotations), **flags
    )
    assert pacing(lws) == wanted


def test_side_by_side_names_the_revision_and_subtracts_the_pin():
    dset = pair(8, 4, strategy="side-by-side", partition="25%", max_surge=2)
    objects = rendered(dset)
    assert names(objects) == [f"llm-0-{revision_of(dset)}-{name}" for name in ("prefill", "decode")]
    assert [(lws["spec"]["replicas"], pacing(lws)) for lws in objects] == [(6, (0, 2, 1)), (3, (0, 2, 1))]
    assert revision_of(hashed := pair(each={"spec": {"groupIdentity": "Hash"}})) in names(rendered(hashed))[0]


def test_metadata():
    own = {"labels": {"team": "a", "app": "mine"}, "annotations": {"note": "b"}}
    dset = make_set(role("decode", metadata=own), spec={"slices": 2})
    dset["metadata"].update(labels={"set": "only"}, annotations={"argocd.argoproj.io/sync-wave": "3"})
    lws = rendered(dset, namespace="flag")[1]
    prefix = "disaggregatedset.x-k8s.io/"
    labels = {
        "app": "llm-1-decode",
        f"{prefix}name": "llm",
        f"{prefix}role": "decode",
        f"{prefix}slice": "1",
        REVISION: revision_of(dset),
    }
    assert lws["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] == {"labels": labels}
    assert lws["metadata"] == {
        "name": "llm-1-decode",
        "namespace": "flag",
        "labels": {**labels, "team": "a", "app.kubernetes.io/managed-by": "kubectl-lws"},
        "annotations": {"note": "b", "argocd.argoproj.io/sync-wave": "3"},
    }
    assert rendered(pair(namespace="own"), namespace="flag")[0]["metadata"]["namespace"] == "own"
    assert "namespace" not in rendered(pair())[0]["metadata"]


def test_other_objects_pass_through_in_order():
    first, last = config_map("first", text="$HF_TOKEN\n"), {**config_map("last"), "data": {"a": None}}
    objects = rendered(first, {"apiVersion": "v1", "kind": "List", "items": [pair(), last]}, namespace="flag")
    assert names(objects) == ["first", "llm-0-prefill", "llm-0-decode", "last"]
    assert (objects[0], objects[-1]) == (first, last)


def test_autoscalers_are_pointed_at_the_lws():
    keda = {**hpa(), "apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject"}
    elsewhere = {**hpa(), "metadata": {"name": "other", "namespace": "other"}}
    *scalers, prefill, decode = rendered(hpa(), keda, elsewhere, pair(None, 2, strategy="side-by-side"))
    target = {
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "name": prefill["metadata"]["name"],
    }
    assert [obj["spec"]["scaleTargetRef"] for obj in scalers] == [
        target,
        target,
        hpa()["spec"]["scaleTargetRef"],
    ]
    assert ("replicas" in prefill["spec"], decode["spec"]["replicas"]) == (False, 2)


def bare(value):
    """Without what the API server and the webhook add."""
    if isinstance(value, dict):
        return {
            k: bare(v)
            for k, v in value.items()
            if (k, v) not in (("protocol", "TCP"), ("resources", {}), ("divisor", "0")) and k != REVISION
        }
    return [bare(item) for item in value] if isinstance(value, list) else value


@needs_shared
def test_public_manifests_give_the_upstream_controllers_pod_templates():
    files, compared = sorted(SHARED.glob("manifests/valid/*.yaml")), 0
    for file in files:
        ours = {lws["metadata"]["labels"]["app"]: lws for lws in of_kind(api.render(file.read_bytes()))}
        children = SHARED / f"upstream-children/{file.stem}.json"
        theirs = json.loads(children.read_text()) if children.exists() else []
        assert len(ours) == len(theirs) or "hash" in file.name
        for child in theirs:
            groups = [
                lws["spec"]["leaderWorkerTemplate"]
                for lws in (ours[child["metadata"]["labels"]["app"]], child)
            ]
            for field in ("leaderTemplate", "workerTemplate"):
                assert bare(groups[0].get(field)) == bare(groups[1].get(field)), file
            compared += 1
    assert compared > len(files)
