"""The hook on the real Argo CD, with auto-sync, prune and self-heal on."""

from unittest.mock import ANY

import pytest

from tests.cluster.argocd.real import BOUNDS, App, needs_argocd, version
from tests.cluster.client import until
from tests.support import both_strategies, config_map, names, pair

pytestmark = needs_argocd
both_applies = pytest.mark.parametrize("server_side", [False, True], ids=["client-side", "server-side"])


@pytest.fixture
def app(argocd, lab, server_side):
    app = App(lab, server_side, driver=None)
    yield app
    lab.client.call("DELETE", app.path)


@both_applies
@both_strategies
def test_a_first_sync_an_image_commit_and_a_second_sync(lab, app, strategy):
    app.settles(version("a", strategy))
    lab.judge.start()
    app.settles(version("b", strategy))
    lab.judge.assert_budgets(**BOUNDS)
    lab.judge.assert_only("b", prefill=4, decode=2)
    lab.assert_rendered(version("b", strategy))

    lab.judge.start()
    runs, generations = len(lab.node.jobs), lab.generations()
    app.sync()
    until(lambda: len(lab.node.jobs) > runs, "the second sync")
    app.wait("Succeeded", "Synced", "Healthy")
    assert (lab.judge.started(), lab.generations()) == ([], generations)


@pytest.mark.usefixtures("gang_policy")
@both_applies
@both_strategies
def test_a_pin_holds_and_keeps_what_old_groups_need(lab, app, strategy):
    def built(image, **options):
        mounts = {"container": {"envFrom": [{"configMapRef": {"name": f"settings-{image}"}}]}}
        return version(image, strategy, each=mounts, gang="volcano", **options), config_map(
            f"settings-{image}"
        )

    files = {"kustomization.yaml": "resources: [all.yaml]\n"}
    app.settles(*built("a"), **files)
    lab.judge.start()
    app.settles(*built("b", partition="50%"))
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    assert "settings-a" in names(lab.items("configmaps"))
    named = {
        pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
        for pod in list(lab.judge.pods.values())
    }
    assert named <= set(names(lab.items("podgroups")))
    app.settles(*built("b"))
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(*built("b"))
    until(lambda: "settings-a" not in names(lab.items("configmaps")), "the old settings to be pruned")


@both_applies
@both_strategies
def test_a_broken_image_fails_the_sync_and_a_revert_recovers(lab, app, strategy):
    app.settles(version("a", strategy))
    lab.judge.start()
    app.commit(version("bad", strategy, progress_deadline="4s"))
    app.wait("Failed", "OutOfSync", "Degraded")
    assert "ImagePullBackOff" in str(app.status()["operationState"])
    assert "ImagePullBackOff" in str([resource.get("health") for resource in app.status()["resources"]])
    app.settles(version("a", strategy))
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("a", strategy))


@both_applies
def test_an_invalid_manifest_prunes_nothing_and_deleting_the_set_prunes_all(lab, app):
    app.settles(version("a", "side-by-side"))
    app.settles(version("b", "side-by-side", partition="50%"))
    app.commit(version("bad", "side-by-side", progress_deadline="2s"))
    app.wait("Failed", "OutOfSync", "Degraded")
    generations = lab.generations()
    app.commit_invalid()
    assert lab.generations() == generations

    app.settles()
    for plural in ("leaderworkersets", "leases", "roles", "rolebindings", "jobs", "pods"):
        until(lambda plural=plural: not lab.items(plural), f"the {plural} to go")
    assert names(lab.items("configmaps")) == ["other"]


@pytest.mark.usefixtures("guard")
@both_applies
@both_strategies
def test_the_guard_stops_the_self_heal_that_follows_an_error(lab, app, strategy):
    """Argo CD takes the first commit after a failed comparison for drift, and heals it without hooks."""
    app.settles(version("a", strategy))
    lab.judge.start()
    app.commit_invalid()
    app.commit(version("b", strategy))
    app.wait("Failed", "OutOfSync", ANY)
    assert "without the kubectl-lws driver" in app.status()["operationState"]["message"]
    assert not lab.judge.started()
    lab.judge.assert_only("a", prefill=4, decode=2)
    app.sync()
    app.wait("Succeeded", "Synced", "Healthy")
    lab.judge.assert_budgets(**BOUNDS)
    lab.assert_rendered(version("b", strategy))


@pytest.mark.usefixtures("argocd")
def test_an_app_without_a_plugin_section_is_ours_only_with_the_marker(lab):
    app = App(lab, False, plugin=False)
    app.settles(pair(0, 0, name="upstream"))
    assert (app.status()["sourceType"], names(lab.items("disaggregatedsets"))) == ("Directory", ["upstream"])
    app.settles(pair(1, 1), **{".kubectl-lws": ""})
    assert (app.status()["sourceType"], lab.items("disaggregatedsets")) == ("Plugin", [])
    lab.client.call("DELETE", app.path)
