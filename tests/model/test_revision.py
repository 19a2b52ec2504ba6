"""What changes the revision and what does not. A failing golden test means that an upgrade would restart
users' fleets: change the code, never the expected values."""

import copy
import hashlib
import json
import random

import pytest

from kubectl_lws import api
from kubectl_lws.model.revision.hashing import canonical_form
from tests.support import REVISION, ROOT, load, make_set, of_kind, pair, parsed, rendered, revision_of, role

GOLDEN = ROOT / "tests/model/golden"


def template(dset, index=0):
    return dset["spec"]["roles"][index]["spec"]["leaderWorkerTemplate"]


def pod(dset):
    return template(dset)["workerTemplate"]["spec"]


def container(dset):
    return pod(dset)["containers"][0]


def option(**options):
    return lambda d: d["metadata"]["annotations"].update(
        {f"kubectl-lws/{k.replace('_', '-')}": v for k, v in options.items()}
    )


def first_role(**fields):
    return lambda d: d["spec"]["roles"][0]["spec"].update(fields)


def base():
    details = {
        "ports": [{"containerPort": 80}],
        "env": [{"name": "A"}, {"name": "B", "value": "$(A)"}],
        "resources": {"limits": {"cpu": "500m", "memory": "1Gi", "nvidia.com/gpu": "8"}},
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
        "readinessProbe": {"grpc": {"port": 80}},
    }
    return make_set(
        role("prefill", 4, container=details, pod={"volumes": [{"name": "shm"}]}), role("decode", 4, size=2)
    )


NEUTRAL = {
    "role order (lws#1067)": lambda d: d["spec"]["roles"].reverse(),
    "replicas": first_role(replicas=8),
    "slices": lambda d: d["spec"].update(slices=3),
    "budgets": option(max_surge="2", max_unavailable="50%"),
    "pin": option(partition="50%"),
    "pacing": option(steps="50%", max_skew="50%", progress_deadline="2h", lockstep="decode,prefill"),
    "strategy": option(strategy="side-by-side"),
    "name": lambda d: d["metadata"].update(name="other", namespace="other", labels={"a": "b"}),
    "role metadata": lambda d: d["spec"]["roles"][0].update(metadata={"labels": {"a": "b"}}),
    "quantities": lambda d: container(d)["resources"]["limits"].update(
        {"cpu": 0.5, "memory": "1024Mi", "nvidia.com/gpu": 8}
    ),
    "size 1": lambda d: template(d).update(
        size=1, restartPolicy="RecreateGroupOnPodRestart", volumeClaimTemplates=[]
    ),
    "protocol": lambda d: container(d)["ports"][0].update(protocol="TCP", hostPort=0),
    "empty metadata": lambda d: template(d)["workerTemplate"].update(
        metadata={"annotations": {}, "creationTimestamp": None}
    ),
    "overwritten label": lambda d: template(d)["workerTemplate"].update(metadata={"labels": {"app": "mine"}}),
    "zero values": lambda d: (
        pod(d).update(hostNetwork=False, tolerations=[], affinity=None),
        container(d).update(args=[], workingDir=""),
    ),
    "empty value": lambda d: container(d)["env"][0].update(value=""),
    "read-write": lambda d: container(d)["volumeMounts"][0].update(readOnly=False),
    "grpc service": lambda d: container(d)["readinessProbe"]["grpc"].update(service=""),
    "empty requests": lambda d: container(d)["resources"].update(requests={}),
    "network default": first_role(networkConfig={"subdomainPolicy": "Shared"}),
    "startup policy": first_role(startupPolicy="LeaderReady"),
    "no placement": lambda d: d["spec"].update(placementPolicy={"type": "None", "topology": "zone"}),
}
RESTARTING = {
    "image": lambda d: container(d).update(image="model:b"),
    "size": lambda d: template(d).update(size=3),
    "env order": lambda d: container(d)["env"].reverse(),
    "dns policy": lambda d: pod(d).update(dnsPolicy="ClusterFirst"),
    "a false that Go keeps": lambda d: pod(d).update(automountServiceAccountToken=False),
    "a zero that Go keeps": lambda d: pod(d).update(terminationGracePeriodSeconds=0),
    "an empty struct that Go keeps": lambda d: container(d).update(securityContext={}),
    "emptyDir": lambda d: pod(d)["volumes"][0].update(emptyDir={}),
    "an empty label": lambda d: template(d)["workerTemplate"].update(metadata={"labels": {"name": ""}}),
    "bytes for Gi": lambda d: container(d)["resources"]["limits"].update(memory=2**30),
    "leader template": lambda d: template(d).update(
        leaderTemplate=copy.deepcopy(template(d)["workerTemplate"])
    ),
    "restart policy": lambda d: template(d).update(restartPolicy="None"),
    "subgroups": lambda d: template(d, 1).update(subGroupPolicy={"subGroupSize": 2}),
    "network": first_role(networkConfig={"subdomainPolicy": "UniquePerReplica"}),
    "identity": first_role(groupIdentity="Hash"),
    "termination": first_role(podTerminationPolicy="Parallel"),
    "scheduling": first_role(scheduling={}),
    "placement": lambda d: d["spec"].update(placementPolicy={"type": "ExclusiveSlice", "topology": "zone"}),
    "gang": option(gang="coscheduling"),
    "exclusive topology": lambda d: d["spec"]["roles"][0].update(
        metadata={"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "zone"}}
    ),
    "role name": lambda d: d["spec"]["roles"][0].update(name="context"),
}


def edited(*edits):
    dset = base()
    for edit in edits:
        edit(dset)
    return dset


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def test_no_mix_of_neutral_edits_changes_it():
    wanted = revision_of(base())
    for seed in range(150):
        rng = random.Random(seed)
        chosen = rng.sample(list(NEUTRAL), rng.randint(1, 6))
        # Reversing the roles goes last, as the other edits look for the first role.
        dset = edited(
            *(NEUTRAL[name] for name in sorted(chosen, key=lambda name: name.startswith("role order")))
        )
        assert api.render(json.dumps(shuffled(dset, rng)))[0]["metadata"]["labels"][REVISION] == wanted, (
            chosen
        )


def test_each_restarting_edit_gives_a_revision_of_its_own():
    revisions = {revision_of(edited(edit)): name for name, edit in RESTARTING.items()}
    assert list(revisions.values()) == list(RESTARTING)
    assert revision_of(base()) not in revisions


def test_roles_share_a_revision_only_in_lockstep():
    def revisions(router_image):
        dset = make_set(
            role("prefill"), role("decode"), role("router", 1, router_image), lockstep="prefill,decode"
        )
        return [obj["metadata"]["labels"][REVISION] for obj in rendered(dset)]

    first, second = revisions("a"), revisions("b")
    assert first[0] == first[1] == second[0] == revision_of(pair())
    assert len({first[0], first[2], second[2]}) == 3


def test_what_a_gang_fills_in_may_be_written_out():
    assert revision_of(pair(gang="volcano")) == revision_of(
        pair(gang="volcano", each={"pod": {"schedulerName": "volcano"}})
    )
    specs = [
        [obj["spec"] for obj in of_kind(rendered(pair(gang=gang)))]
        for gang in ("kubernetes", "kubernetes-v1alpha2")
    ]
    assert specs[0] == specs[1]


def test_the_documented_form():
    form = (
        '{"roles":{"decode":{"leaderWorkerTemplate":{"workerTemplate":'
        '{"spec":{"containers":[{"image":"nginx:1.28","name":"server"}]}}}}}}'
    )
    dset = make_set(role("decode", 3, "nginx:1.28"))
    assert canonical_form(parsed(dset), parsed(dset).roles) == json.loads(form)
    assert revision_of(dset) == hashlib.sha256(form.encode()).hexdigest()[:8]
    assert (
        f"{form}\n```\n\nhas the revision `{revision_of(dset)}`"
        in (ROOT / "docs/compatibility.md").read_text()
    )


def test_the_table_of_defaults_is_frozen():
    table = json.loads((ROOT / "kubectl_lws/model/defaults.json").read_text())
    assert hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()[:16] == "19ead61866d71e88"


@pytest.mark.parametrize("name", ["plain", "placed-gangs", "side-by-side"])
def test_released_input_keeps_its_names_revision_and_templates(name):
    """lws#1016"""
    assert api.render((GOLDEN / f"{name}.yaml").read_text()) == load(
        (GOLDEN / f"{name}.rendered.yaml").read_text()
    )
