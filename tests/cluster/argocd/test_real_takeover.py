"""The steps of docs/migration.md in every order, on the real Argo CD with auto-sync, prune and self-heal."""

import pytest

from tests.cluster.argocd.real import assert_only, needs_argocd
from tests.cluster.client import path_of, until
from tests.cluster.takeover import ROLES, assert_untouched, at_rest, imported, plain_fleet
from tests.importing.fleets import edited
from tests.support import load, names, pair

pytestmark = needs_argocd
OPTIONS = "argocd.argoproj.io/sync-options"
ORDERS = [
    {"order": order, "server_side": side, "parameters": {"driver": driver}}
    for order, side, driver in (
        ("opt in first", False, "background"),
        ("import first", True, "background"),
        ("both at once", False, "background"),
        ("opt in first", True, "hook"),
        ("import first", False, "hook"),
        ("both at once", True, "hook"),
    )
]


def synced(app):
    """Whatever comes of it."""

    def tried():
        status = app.status()
        state = status.get("operationState", {})
        ended = state.get("phase") in ("Succeeded", "Failed") or state.get("retryCount")
        quiet = status.get("sync", {}).get("status") == "Synced" and not status["busy"]
        compared = status.get("sync", {}).get("comparedTo", {}).get("source", {})
        source = app.manifest["spec"]["source"]
        current = status.get("sync", {}).get("revision") == app.revision and ("plugin" in compared) == (
            "plugin" in source
        )
        ran = state.get("syncResult", {}).get("revision") == app.revision and (
            "plugin" in state["syncResult"].get("source", {})
        ) == ("plugin" in source)
        return (current and (quiet or (ran and ended))) or app.lab.client.closed.wait(0.2)

    until(tried, lambda: f"a sync in {app.status()}", 240)


def migrate(lab, app, order, old, do_import):
    source = app.manifest["spec"]["source"]
    plugin = source.pop("plugin")

    def opt_in():
        source["plugin"] = plugin
        lab.client.merge(app.path, {"spec": {"source": source}})

    app.commit(*old)
    synced(app)
    lab.judge.await_groups("a", ready=True, prefill=4, decode=2)
    before = at_rest(lab)
    if order == "opt in first":
        opt_in()
        app.commit(*old)
        synced(app)
        assert_untouched(lab, before)
    stream = do_import()
    if order == "both at once":
        opt_in()
    app.commit(*load(stream))
    if order == "import first":
        synced(app)
        assert_untouched(lab, before)
        opt_in()
        app.commit(*load(stream))
    until(
        lambda: lab.client.call("GET", path_of("configmaps", lab.namespace, "llm-lws-state"))[0] == 200,
        seconds=240,
    )
    synced(app)
    until(lambda: app.status()["health"]["status"] == "Healthy" and not app.status()["busy"], app.status)
    assert_untouched(lab, before)
    assert not lab.items("disaggregatedsets")
    (dset,) = edited(stream, "b", max_surge=1, max_unavailable=1)
    app.settles(dset)
    assert_only(lab, "b")
    if order == "both at once":
        rolled = at_rest(lab)
        dset["metadata"]["annotations"][OPTIONS] = "Prune=false"
        app.settles(dset)
        app.commit(*lab.render(dset))
        synced(app)
        until(lambda: not lab.items("roles"), "the Job's Role to go")
        assert_untouched(lab, rolled)


@pytest.mark.usefixtures("real_manager")
@pytest.mark.parametrize("ways", [ORDERS[:3], ORDERS[3:]], ids=["background", "hook"])
def test_from_the_upstream_controller(at_once, ways):
    def story(lab, app, order):
        migrate(lab, app, order, [pair(4, 2, "a")], lambda: imported(lab, "llm"))

    at_once(story, ways)


@pytest.mark.parametrize("ways", [ORDERS[:3], ORDERS[3:]], ids=["background", "hook"])
def test_from_plain_lws(at_once, ways):
    def story(lab, app, order):
        def protect_and_import():
            lab.kubectl(
                "annotate", "leaderworkersets", "vllm-p", "vllm-d", "--overwrite", f"{OPTIONS}=Prune=false"
            )
            return imported(lab, "-f", lab.file(*plain_fleet()), "--name", "llm", *ROLES)

        migrate(lab, app, order, plain_fleet(), protect_and_import)
        assert names(lab.items()) == ["vllm-d", "vllm-p"]

    at_once(story, ways)
