"""Failures, actions and stages with `driver=background`, through Argo CD's real API server and ApplicationSet
controller."""

import json
import shlex

import pytest

from tests.cluster.argocd.real import (
    EVERY_WAY,
    TWO_WAYS,
    assert_only,
    await_first,
    hold_back,
    needs_argocd,
    version,
)
from tests.cluster.client import path_of, until
from tests.cluster.lab import Lab, on_node
from tests.cluster.web import Server
from tests.support import ROOT, Repo, blocks, config_map, load, names, text

pytestmark = needs_argocd


@pytest.fixture
def tester():
    """A smoke test that fails in the namespaces that are in `failing`."""

    def answer(heard):
        return 500 if json.loads(heard.body)["namespace"] in server.failing else 200, ""

    with Server(answer) as server:
        server.failing, server.checks = set(), json.dumps([{"name": "smoke", "http": {"url": server.url}}])
        yield server


def await_watcher(lab):
    """It starts only as the Job ends."""
    until(
        lambda: "kubectl-lws/watched" in lab.get("jobs", "llm-lws-roll")["metadata"]["annotations"],
        "the watcher",
    )


def test_health_tells_a_failure_a_rollback_and_an_outage(at_once, tester):
    def story(lab, app, strategy):
        app.settles(version("a", strategy))
        lab.judge.start()
        app.commit(version("bad", strategy))
        app.becomes("Progressing", "ImagePullBackOff")
        app.commit(version("bad", strategy, progress_deadline="3s"))
        app.becomes("Degraded", "ImagePullBackOff")
        app.settles(version("a", strategy))

        tester.failing.add(lab.namespace)
        release = version("b", strategy, checks=tester.checks, on_failure="rollback")
        app.commit(release)
        app.becomes("Degraded", "smoke")
        await_watcher(lab)
        assert_only(lab, "a")
        lab.judge.start()
        job = lab.get("jobs", "llm-lws-roll")["metadata"]["uid"]
        app.commit(release, config_map("unrelated"))
        until(lambda: job not in str(lab.items("jobs")), "the sync to replace the Job")
        app.becomes("Degraded", "smoke")
        await_watcher(lab)
        assert not lab.judge.started()

        app.settles(version("a", strategy))
        await_watcher(lab)
        decoders = [name for name in names(lab.items("pods")) if "decode" in name]
        for pod in decoders:
            lab.unready(pod)
        app.becomes("Degraded", "decode")
        for pod in decoders:
            lab.recover(pod)
        app.becomes("Healthy")

    at_once(story, EVERY_WAY)


def test_the_actions(argocd, at_once, tester):
    def story(lab, app, strategy):
        def act(action, kind="LeaderWorkerSet"):
            def in_git():
                resources = argocd.call("GET", f"/applications/{app.name}/managed-resources")["items"]
                live = (
                    each["name"] for each in resources if each["kind"] == kind and each["liveState"] != "null"
                )
                return next((name for name in live if action in argocd.offered(app, kind, name)), None)

            name = until(in_git, f"{action} to be offered")
            argocd.cli("app", "actions", "run", app.name, action, "--kind", kind, "--resource-name", name)

        app.settles(version("a", strategy))
        kinds = {
            node["kind"] for node in argocd.call("GET", f"/applications/{app.name}/resource-tree")["nodes"]
        }
        assert {"LeaderWorkerSet", "Pod"} <= kinds
        lab.judge.start()
        hold_back(lab, "b")
        app.commit(version("b", strategy, steps="50%,pause"))
        await_first(lab, "b")
        act("pause")
        app.becomes("Suspended", "paused")
        act("resume")
        app.becomes("Progressing")
        hold_back(lab)
        app.becomes("Suspended", "paused at step")
        act("promote")
        app.becomes("Healthy")
        assert_only(lab, "b")

        hold_back(lab, "c")
        app.commit(version("c", strategy))
        await_first(lab, "c")
        act("abort")
        app.becomes("Degraded", "abort")
        await_watcher(lab)
        assert_only(lab, "b")
        hold_back(lab)
        act("retry", "Job")
        app.becomes("Healthy")
        assert_only(lab, "c")

        app.settles(version("d", strategy, partition="50%"))
        await_watcher(lab)
        act("abort")
        app.becomes("Degraded", "abort")
        lab.judge.await_groups("c", ready=True, prefill=4, decode=2)

        tester.failing.add(lab.namespace)
        app.commit(version("e", strategy, checks=tester.checks))
        app.becomes("Degraded", "smoke")
        await_watcher(lab)
        tester.failing.remove(lab.namespace)
        act("retry")
        app.becomes("Healthy")
        assert_only(lab, "e")

        app.commit(version("bad", strategy, progress_deadline="15s"))
        app.becomes("Degraded", "ImagePullBackOff")
        act("retry", "Job")
        app.becomes("Progressing", "ImagePullBackOff")
        lab.node.pullable = lambda image: True
        app.becomes("Healthy")
        assert_only(lab, "bad")

    argocd.start_api_server()
    at_once(story, EVERY_WAY)


def test_the_way_out_of_a_running_hook(argocd, at_once):
    def story(lab, app, strategy):
        app.settles(version("a", strategy))
        lab.judge.start()
        hold_back(lab, "b")
        app.commit(version("b", strategy))
        await_first(lab, "b")
        app.commit(version("a", strategy))
        argocd.cli("app", "terminate-op", app.name)
        app.becomes("Healthy")
        assert_only(lab, "a")

    argocd.start_api_server()
    at_once(story, [{**way, "parameters": {"driver": None}} for way in TWO_WAYS])


def test_a_release_goes_through_staging_and_stops_there_when_its_check_fails(
    argocd, lab, tester, tmp_path_factory
):
    def release(image):
        """With the commands of the manual, and with production told of the commit first."""
        (script,) = (block for block in blocks(ROOT / "docs/argocd.md", "sh") if "git push" in block)
        hide, _, refresh, reveal = (shlex.split(line)[1:] for line in script.splitlines())
        lab.plane.kubectl(*hide)
        revision = commit(image)
        lab.client.merge(
            path("production"), {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}
        )
        argocd.cli(*refresh)
        lab.plane.kubectl(*reveal)
        return revision

    def commit(image):
        return repo.commit({"llm/all.yaml": on_node(version(image, "partition", checks=tester.checks))})

    def path(name):
        return path_of("applications", "argocd", f"llm-{name}")

    def reaches(name, revision, *wanted):
        def state():
            status = lab.client.call("GET", path(name))[1].get("status")
            sync, health = (
                status.get(part, {}) if isinstance(status, dict) else {} for part in ("sync", "health")
            )
            return sync.get("revision"), sync.get("status"), health.get("status")

        until(lambda: state() == (revision, *wanted), lambda: f"{name} to be {wanted}, not {state()}", 240)

    staging, production = lab, Lab(lab.plane, tmp_path_factory.mktemp("production"))
    stages, repo = {"staging": staging, "production": production}, Repo(lab.folder / "repo")
    for callback in (production.close, production.node.kill_jobs, staging.node.kill_jobs):
        lab.cleanup.callback(callback)
    (appset,) = load((ROOT / "argo/applicationset.yaml").read_text())
    appset["spec"]["template"]["spec"]["source"]["repoURL"] = repo.path.as_uri()
    for element in appset["spec"]["generators"][0]["list"]["elements"]:
        element |= {"cluster": "in-cluster", "namespace": stages[element["name"]].namespace}
    for name in stages:
        lab.cleanup.callback(lab.client.call, "DELETE", path(name))
    lab.cleanup.callback(lab.plane.kubectl, "delete", "--wait=false", "-f", "-", stdin=text(appset))
    first = commit("a")
    argocd.start_api_server()
    argocd.start_applicationset_controller()
    lab.plane.kubectl("apply", "-f", "-", stdin=text(appset))
    reaches("production", first, "Synced", "Healthy")

    production.judge.start()
    hold_back(staging, "b")
    good = release("b")
    reaches("staging", good, "Synced", "Progressing")
    await_first(staging, "b")
    reaches("production", good, "OutOfSync", "Healthy")
    hold_back(staging)
    reaches("production", good, "Synced", "Healthy")
    assert_only(production, "b")

    production.judge.start()
    tester.failing.add(staging.namespace)
    bad = release("c")
    reaches("staging", bad, "Synced", "Degraded")
    await_watcher(staging)
    reaches("production", bad, "OutOfSync", "Healthy")
    fixed = release("d")
    tester.failing.clear()
    reaches("production", fixed, "Synced", "Healthy")
    assert not production.judge.started("c")
    assert_only(production, "d")
