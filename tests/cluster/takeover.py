"""Running fleets to import, and what must stay true of them."""

from tests.cluster.client import until
from tests.importing.fleets import plain
from tests.support import REVISION, load, of_kind, text

ROLES = ("--role", "prefill=vllm-p", "--role", "decode=vllm-d")


def plain_fleet(image="a", **fields):
    fields = {"pod": {"nodeName": "node"}, "metadata": {"labels": {"fleet": "llm"}}, **fields}
    return [
        plain("vllm-p", 4, image, app="prefill", **fields),
        plain("vllm-d", 2, image, 2, app="decode", **fields),
    ]


def hand_to_upstream(lab, dset):
    """With the stand-in, the test does the upstream controller's part."""
    lab.kubectl("create", "-f", lab.file(dset))
    make_children(lab, dset)


def make_children(lab, dset, revision="624a66f7"):
    if lab.plane.manager:
        return
    uid = lab.get("disaggregatedsets", "llm")["metadata"]["uid"]
    owner = {"apiVersion": dset["apiVersion"], "kind": dset["kind"], "name": "llm", "uid": uid}
    metadata = {"name": "llm", "annotations": {"kubectl-lws/strategy": "side-by-side"}}
    for lws in lab.render({**dset, "metadata": metadata}):
        del lws["metadata"]["labels"]["app.kubernetes.io/managed-by"]
        lws["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
        lab.kubectl(
            "create", "-f", "-", stdin=text(lws).replace(lws["metadata"]["labels"][REVISION], revision)
        )


def at_rest(lab):
    """Waits until every LWS is Ready, and returns the pods' UIDs. The judge counts from here."""

    def ready():
        sets = lab.items()
        return sets and all(
            o.get("status", {}).get("readyReplicas", 0) == o["spec"]["replicas"] for o in sets
        )

    until(ready, "the fleet")
    lab.judge.start()
    return uids(lab)


def uids(lab):
    pods = (pod["metadata"] for pod in lab.items("pods") if "job-name" not in pod["metadata"]["labels"])
    return {pod["uid"] for pod in pods if "deletionTimestamp" not in pod}


def imported(lab, *arguments, kubeconfig=None):
    result = lab.lws("import", *arguments, kubeconfig=kubeconfig)
    assert result.code == 0, result.err
    return result.out


def assert_untouched(lab, before):
    assert (uids(lab), lab.judge.started()) == (before, [])


def assert_no_pod_is_touched(lab, *sides):
    report = lab.lws("diff", *sides, "-o", "json").json()
    assert [(entry["impact"], entry["summary"].partition(";")[0]) for entry in report["sets"]] == [
        ("config", "no pod is touched")
    ], report


def the_set(stream):
    (dset,) = of_kind(load(stream), "DisaggregatedSet")
    return dset
