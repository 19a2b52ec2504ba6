"""Edits that `expected` must tell apart, each with the managedFields that a real server gives it."""

import json

import pytest

from kubectl_lws import keys
from kubectl_lws.cluster.observe.drift import template_differs
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.objects import dig, put
from tests.support import pair

POD = ("spec", "leaderWorkerTemplate", "workerTemplate", "spec")
AT = "/" + "/".join(POD)
ENV = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
CONTAINER = {
    "env": ENV,
    "args": ["--fast"],
    "ports": [{"containerPort": 80}, {"containerPort": 81}],
    "resources": {"limits": {"cpu": "1"}},
}
EDITS = {
    "image": {"op": "replace", "path": f"{AT}/containers/0/image", "value": "other"},
    "added argument": {"op": "add", "path": f"{AT}/containers/0/args/-", "value": "--slow"},
    "added variable": {"op": "add", "path": f"{AT}/containers/0/env/-", "value": {"name": "C"}},
    "added container": {"op": "add", "path": f"{AT}/containers/-", "value": {"name": "c", "image": "i"}},
    "removed variable": {"op": "remove", "path": f"{AT}/containers/0/env/0"},
    "emptied list": {"op": "replace", "path": f"{AT}/containers/0/env", "value": []},
    "reordered list": {"op": "replace", "path": f"{AT}/containers/0/env", "value": ENV[::-1]},
    "removed port": {"op": "remove", "path": f"{AT}/containers/0/ports/1"},
    "removed last limit": {"op": "remove", "path": f"{AT}/containers/0/resources/limits/cpu"},
    "removed field": {"op": "remove", "path": f"{AT}/hostname"},
    "back to a default": {"op": "replace", "path": "/spec/leaderWorkerTemplate/size", "value": 1},
    "a default": {"op": "replace", "path": "/spec/leaderWorkerTemplate/restartPolicy", "value": "None"},
    "topology": {"op": "add", "path": "/metadata/annotations", "value": {keys.EXCLUSIVE_TOPOLOGY: "zone"}},
}


def render(lab, image="a", container=CONTAINER):
    return lab.render(pair(0, 0, image, 2, each={"container": container, "pod": {"hostname": "h"}}))[0]


def create(lab, obj):
    return lab.client.must("POST", lab.path("leaderworkersets") + f"?fieldManager={keys.TOOL}", obj)


def test_every_edit_by_hand_is_undone(lab):
    rendered = render(lab)
    answer = create(lab, rendered)
    for name, edit in EDITS.items():
        patch = ("patch", "leaderworkersets", "llm-0-prefill", "--type=json", "-p", json.dumps([edit]))
        live = json.loads(lab.kubectl(*patch, "--dry-run=server", "-o=json", "--show-managed-fields").out)
        for answers in ([answer], []):
            wanted = expected(rendered, live, answers)
            assert template_differs(live, wanted), name
            assert not template_differs(answer, wanted), name


def admitted(obj):
    """As a webhook leaves it, which changes no manager."""
    (server,) = dig(obj, *POD, "containers")
    env = [{"name": "FIRST", "value": "0"}, *server.get("env", ())]
    server = {**server, "image": f"mirror/{server['image']}", "env": env}
    return put(obj, (*POD, "containers"), [server, {"name": "sidecar", "image": "s"}])


@pytest.mark.parametrize("asked", [True, False])
def test_what_admission_changed_stays_while_the_revision_does(lab, asked):
    rendered = render(lab)
    stored = create(lab, rendered)
    live = admitted(stored)
    assert not template_differs(live, expected(rendered, live, [stored] * asked))


def test_a_new_revision_drops_what_git_dropped_and_what_the_server_no_longer_adds(lab):
    live, rendered = admitted(create(lab, render(lab))), render(lab, "b", container={})
    assert dig(expected(rendered, live, [admitted(rendered)]), *POD, "containers") == [
        {"name": "server", "image": "b", "env": [{"name": "FIRST", "value": "0"}]},
        {"name": "sidecar", "image": "s"},
    ]
    assert not template_differs(expected(rendered, live, [rendered]), rendered)


def test_without_managed_fields_only_the_dry_run_counts(lab):
    rendered = render(lab)
    stored = put(create(lab, rendered), ("metadata", "managedFields"), None)
    live = put(stored, (*POD, "subdomain"), "first")
    assert template_differs(live, expected(rendered, live, [stored]))
    assert not template_differs(live, expected(rendered, live, [put(stored, (*POD, "subdomain"), "second")]))
