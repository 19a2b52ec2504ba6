"""What the API server puts into an LWS is no change, whether or not the code has heard of the field."""

import json

import pytest

from kubectl_lws.objects import dig, without
from tests.cluster import crds, stand_in
from tests.cluster.argocd import hook
from tests.cluster.argocd.background import becomes, sync
from tests.cluster.client import until
from tests.cluster.judge import label
from tests.cluster.kueue import QUEUED
from tests.cluster.plane import PROGRAMS, Plane
from tests.cluster.sets import counts
from tests.cluster.takeover import (
    ROLES,
    assert_no_pod_is_touched,
    assert_untouched,
    at_rest,
    hand_to_upstream,
    imported,
    plain_fleet,
    the_set,
)
from tests.support import gpus, need, pair, text

# On one worker, so that its plane is started only once.
pytestmark = pytest.mark.xdist_group("server-fields")
GROUP = "/spec/leaderWorkerTemplate"
POD = f"{GROUP}/workerTemplate"
ADMISSION = "admissionregistration.k8s.io"
# A CEL expression whose value differs for each LWS and each dry run.
FRESH = 'object.metadata.?resourceVersion.orValue("") + object.metadata.name + string(request.dryRun)'


def extend(spec):
    """Adds to the schema of an LWS's spec."""
    open_map = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    group = spec["leaderWorkerTemplate"]["properties"]
    template = group.setdefault("workerTemplate", {**open_map, "properties": {}})["properties"]
    pod = template.setdefault("spec", {**open_map, "properties": {}})["properties"]
    # As in a real CRD, where a field that admission adds to a container therefore has no manager.
    container = {**open_map, "required": ["name"], "properties": {"name": {"type": "string"}}}
    by_name = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    pod.setdefault("containers", {"type": "array", "items": container, **by_name})
    for fields in (spec, group, pod):
        fields.update(novel={"type": "string", "default": "crd"}, injected={"type": "string"})
    spec["podTerminationPolicy"] = {
        "type": "string",
        "x-kubernetes-validations": [{"rule": "self == oldSelf"}],
    }


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """A plane of its own, with the CRD of some future LWS."""
    need(*PROGRAMS)

    def future(**options):
        found = current(**options)
        extend(crds.lws_fields(found))
        (served,) = found["disaggregatedsets.disaggregatedset.x-k8s.io"]["spec"]["versions"]
        path = ("spec", "properties", "roles", "items", "properties", "spec", "properties")
        if role := dig(served["schema"]["openAPIV3Schema"]["properties"], *path):
            extend(role)
        return found

    def for_today(template, *marks):
        """Today's StatefulSets refuse the pod fields of the future."""
        return marked({**template, "spec": without(template["spec"], "novel", "injected")}, *marks)

    current, marked = crds.definitions, stand_in._marked
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crds, "definitions", future)
        patch.setattr(stand_in, "_marked", for_today)
        with Plane(tmp_path_factory.mktemp("plane")) as plane:
            yield plane


def install(lab, kind, operations, **spec):
    """A policy for this test's LWS."""
    rule = {"apiGroups": ["leaderworkerset.x-k8s.io"], "apiVersions": ["v1"], "operations": operations}
    constraints = {
        "resourceRules": [{**rule, "resources": ["leaderworkersets"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
    }
    name = f"{lab.namespace}-{next(lab.numbers)}"
    version, binding = ("v1beta1", {}) if kind == "Mutating" else ("v1", {"validationActions": ["Deny"]})
    head = {"apiVersion": f"{ADMISSION}/{version}", "metadata": {"name": name}}
    objects = text(
        {**head, "kind": f"{kind}AdmissionPolicy", "spec": {"matchConstraints": constraints, **spec}},
        {**head, "kind": f"{kind}AdmissionPolicyBinding", "spec": {"policyName": name, **binding}},
    )
    lab.kubectl("apply", "-f", "-", stdin=objects)
    return objects


def created(lab):
    """The spec that a new LWS would get. For a while after the start, policies do not know the CRD."""
    request = ("POST", lab.path("leaderworkersets") + "?dryRun=All", lab.render(pair(name="probe"))[0])
    return until(lambda: lab.client.call(*request)[1].get("spec"), "a dry run")


def mutate(lab, values, operations=("CREATE", "UPDATE"), **spec):
    """Sets each JSON pointer to a CEL expression. Returns a function that removes the policy."""
    patches = ", ".join(f'JSONPatch{{op: "add", path: "{at}", value: {to}}}' for at, to in values.items())
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{patches}]"}}]
    before = created(lab)
    objects = install(
        lab, "Mutating", list(operations), reinvocationPolicy="Never", mutations=mutations, **spec
    )
    until(lambda: created(lab) != before, "the policy")

    def remove():
        lab.kubectl("delete", "-f", "-", stdin=objects)
        until(lambda: created(lab) == before, "the policy to go")

    return remove


def fills(termination):
    return {
        "/spec/podTerminationPolicy": f'"{termination}"',
        "/spec/injected": '"policy"',
        f"{GROUP}/injected": '"policy"',
        f"{POD}/spec/injected": '"policy"',
        f"{POD}/spec/containers/0/env": '[{"name": "INJECTED", "value": "policy"}]',
        f"{POD}/metadata/annotations": '{"injected": "policy"}',
        f"{POD}/metadata/labels/injected": '"policy"',
        "/metadata/labels/injected": '"policy"',
        "/metadata/labels/team": '"overruled"',
    }


def version(image="a", decode=2, **settings):
    return pair(2, decode, image, each={"metadata": {"labels": {"team": "ours"}}}, **settings)


def report(lab, dset, **options):
    (found,) = lab.lws("diff", "--live", "-f", lab.file(dset), "-o", "json", **options).json()["sets"]
    return found


def assert_at_rest(lab, dset, dry_runs=4):
    """By default, two dry runs for each role, whatever the slices."""
    assert lab.lws("diff", "--live", "-f", lab.file(dset))[:2] == (0, "")
    assert "drift" not in lab.status()
    proxy = lab.proxy()
    result = lab.start(dset, kubeconfig=proxy.kubeconfig).succeeds()
    assert [path for _, path in proxy.writes() if "/leases" not in path] == []
    assert sum("dryRun" in path for _, path in proxy.requests) <= dry_runs
    return result


def reader(lab):
    """The kubeconfig of somebody who may read everything in the namespace, and write nothing."""
    lab.kubectl("create", "serviceaccount", "reader")
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "reader"}}
    lab.kubectl("apply", "-f", "-", stdin=text({**role, "rules": rules}))
    lab.kubectl("create", "rolebinding", "r", "--role=reader", f"--serviceaccount={lab.namespace}:reader")
    user = {"token": lab.plane.token_of(lab.namespace, "reader")}
    return lab.plane.write_kubeconfig(f"{lab.namespace}-reader", user, lab.namespace)


def edit_by_hand(lab, name="llm-0-decode"):
    patch = [{"op": "add", "path": f"{POD}/spec/hostname", "value": "edited"}]
    lab.kubectl("patch", "leaderworkersets", name, "--type=json", "-p", json.dumps(patch))
    until(lambda: len(lab.judge.started()) == 2 and lab.judge.now.ready["decode", "a"] == 2, "the edit")
    lab.judge.start()


@pytest.mark.parametrize(
    ("operations", "termination"), [(("CREATE", "UPDATE"), "Sequential"), (("CREATE",), "Parallel")]
)
@pytest.mark.long("Parallel")
def test_what_the_server_fills_in_is_kept_and_is_no_change(lab, operations, termination):
    mutate(lab, fills(termination), operations)
    lab.given(version())
    assert_at_rest(lab, version())
    assert report(lab, version(decode=3))["impact"] == "scale"
    lab.apply(version(decode=3))
    assert len(lab.judge.started()) == 1

    assert report(lab, version("b"))["impact"] == "rollout"
    assert lab.lws("apply", "--dry-run", "-f", lab.file(version("b"))).code == 0
    lab.judge.start()
    lab.apply(version("b"))
    assert len(lab.judge.started()) == 4
    for obj in lab.items():
        spec, group = obj["spec"], obj["spec"]["leaderWorkerTemplate"]
        assert spec["podTerminationPolicy"] == termination
        for place in (spec, group, group["workerTemplate"]["spec"]):
            assert (place["novel"], place["injected"]) == ("crd", "policy")
        assert group["workerTemplate"]["spec"]["containers"][0]["env"][0]["name"] == "INJECTED"
    assert_at_rest(lab, version("b"))


@pytest.mark.parametrize("overruled", [{}, {f"{POD}/spec/containers/0/image": '"mirror/a"'}])
def test_it_is_no_obstacle_to_a_takeover(lab, overruled):
    """Only a dry run tells an overruled value from one that has changed since the import."""
    mutate(lab, {**fills("Sequential"), **overruled}, ["CREATE"])
    old = lab.file(*plain_fleet())
    lab.kubectl("apply", "-f", old)
    before = at_rest(lab)
    dset = the_set(imported(lab, "-f", old, "--name", "llm", *ROLES))
    assert_no_pod_is_touched(lab, "--live", "-f", lab.file(dset))
    assert report(lab, dset, kubeconfig=reader(lab))["impact"] == ("forbidden" if overruled else "config")
    lab.apply(dset)
    assert_untouched(lab, before)
    assert_at_rest(lab, dset)


def test_an_edit_by_hand_is_told_from_the_servers_with_or_without_a_dry_run(lab):
    mutate(lab, fills("Sequential"))
    lab.given(version())
    kubeconfig = reader(lab)
    quiet = lab.lws("diff", "--live", "-f", lab.file(pair(2, 2, "a")), "-o", "json", kubeconfig=kubeconfig)
    assert quiet.json()["sets"][0]["groupsReplaced"] == 0
    assert "there is no dry run, so this assumes" in quiet.err
    edit_by_hand(lab)
    for options in ({}, {"kubeconfig": kubeconfig}):
        assert report(lab, version(), **options)["groupsReplaced"] == 2
    lab.apply(version())
    assert [label(pod, "role") for pod in lab.judge.started()] == ["decode", "decode"]
    lab.judge.assert_budgets(prefill=(2, 2), decode=(1, 2))
    assert "hostname" not in str(lab.get("leaderworkersets", "llm-0-decode")["spec"])


def test_a_value_that_differs_each_time_or_whose_policy_is_gone_restarts_nothing(lab):
    remove = mutate(lab, {f"{POD}/spec/injected": FRESH}, ["CREATE"])
    lab.given(version(spec={"slices": 2}))
    assert_at_rest(lab, version(spec={"slices": 2}))
    remove()
    lab.apply(version(decode=3, spec={"slices": 2}))
    assert len(lab.judge.started()) == 2


def test_a_policy_that_came_later_restarts_pods_only_in_a_rollout(lab):
    lab.given(version())
    mutate(lab, {f"{POD}/spec/injected": '"late"'})
    assert "the next write to it will restart its pods" in assert_at_rest(lab, version(), dry_runs=8).err
    assert report(lab, version(decode=3))["impact"] == "forbidden"
    before, refused = lab.generations(), lab.start(version(decode=3)).result()
    assert (refused.code, lab.generations()) == (2, before)
    assert "give kubectl-lws/restart a new value as well" in refused.err
    lab.apply(version("b"))
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    assert len(lab.judge.started()) == 4
    assert_at_rest(lab, version("b"))


def test_a_policy_that_came_later_restarts_nothing_when_an_app_changes_its_driver(lab):
    """The background driver gives each LWS owners before anything else, and that is a write too."""
    old, new = (version(image, strategy="side-by-side") for image in "ab")
    lab.cleanup.callback(lab.node.kill_jobs)
    hook.sync(lab, old)
    mutate(lab, {f"{POD}/spec/injected": '"late"'})
    lab.judge.start()
    before = lab.generations()
    sync(lab, old, watcher=False)
    becomes(lab, "Degraded", "give kubectl-lws/restart a new value as well")
    assert lab.generations() == before

    sync(lab, new, watcher=False)
    becomes(lab, "Healthy")
    assert not lab.judge.started("a")
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.judge.assert_only("b", prefill=2, decode=2)


def test_a_policy_that_changes_the_template_on_every_write_is_refused(lab):
    lab.given(version())
    growing = 'object.spec.leaderWorkerTemplate.?injected.orValue("") + "x"'
    remove, before = mutate(lab, {f"{GROUP}/injected": growing}), lab.generations()
    for strategy in ("partition", "side-by-side"):
        refused = lab.start(version("b", strategy=strategy)).result()
        assert (refused.code, lab.generations()) == (2, before)
        assert "on every write" in refused.err
    remove()
    # No dry run can update an LWS that does not exist yet, so this one is found on the way.
    is_new = 'object.spec.leaderWorkerTemplate.workerTemplate.spec.containers[0].image != "a"'
    mutate(lab, {f"{GROUP}/injected": growing}, matchConditions=[{"name": "new", "expression": is_new}])
    stopped = lab.start(version("b", 4, strategy="side-by-side")).result()
    assert (stopped.code, "on every write" in stopped.err) == (1, True)


def test_status_knows_the_upstream_controllers_revision_through_the_servers_additions(lab):
    mutate(lab, fills("Sequential"))
    # A release's two CRDs have the same defaults.
    hand_to_upstream(lab, pair(2, 2, "a", each={"group": {"novel": "crd"}, "pod": {"novel": "crd"}}))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=2)
    assert counts(lab.status()) == {"prefill": [2, 2, 2, 2], "decode": [2, 2, 2, 2]}


def test_what_the_server_would_refuse_is_forbidden(lab):
    lab.given(version())
    rule = {"expression": "object.spec.replicas < 3", "message": "at most two groups"}
    install(lab, "Validating", ["UPDATE"], validations=[rule])
    until(lambda: report(lab, version(decode=3))["impact"] == "forbidden", "the policy")
    assert "at most two groups" in report(lab, version(decode=3))["summary"]
    assert "at most two groups" in lab.lws("apply", "--dry-run", "-f", lab.file(version(decode=3))).err


def test_a_field_that_git_drops_goes_though_nothing_is_known_of_it(lab):
    lab.given(pair(1, 1, each={"spec": {"injected": "git", "novel": "git"}}))
    lab.apply(pair(1, 1))
    assert [(obj["spec"].get("injected"), obj["spec"]["novel"]) for obj in lab.items()] == [(None, "crd")] * 2
    assert not lab.judge.started()


def test_kueues_additions_are_no_change(lab, kueue):
    def queued(image, decode=2, **pod):
        return pair(1, decode, image, each={**QUEUED, "container": gpus(8), "pod": pod})

    lab.nodes.add(8, 8, 8, 8, 8)
    kueue.queue(gpus=40)
    lab.given(queued("a"))
    assert "kueue.x-k8s.io/pod-suspending-parent" in str(lab.items()[0]["spec"])
    assert_at_rest(lab, queued("a"))
    assert lab.lws("diff", "--live", "-f", lab.file(queued("a")), kubeconfig=reader(lab))[:2] == (0, "")
    lab.apply(queued("a", 3))
    assert len(lab.judge.started()) == 1
    assert report(lab, queued("a", 3, nodeSelector={"zone": "b"}))["impact"] == "forbidden"
    lab.apply(queued("b", 3))
    assert_at_rest(lab, queued("b", 3))
