"""`driver=background` on the real Argo CD, with auto-sync, prune and self-heal on and no guard."""

import time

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
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.support import config_map, hpa, names, pair

pytestmark = needs_argocd
WAVE, OPTIONS = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/sync-options"


def await_gone(lab, *plurals):
    for plural in plurals:
        until(lambda plural=plural: not lab.items(plural), f"the {plural} to go")


def test_the_newest_commit_wins(at_once):
    def story(lab, app, strategy):
        def unrelated(value):
            late = config_map("late", value=value)
            late["metadata"]["annotations"] = {WAVE: "3"}
            return config_map("unrelated", value=value), late

        app.settles(version("a", strategy), *unrelated("1"))
        lab.judge.start()
        hold_back(lab, "b", "c")
        app.commit(version("b", strategy), *unrelated("1"))
        await_first(lab, "b")
        app.becomes("Progressing", "rolling out revision")

        app.commit(version("b", strategy), *unrelated("2"))
        app.becomes("Progressing")
        assert {lab.get("configmaps", name)["data"]["value"] for name in ("unrelated", "late")} == {"2"}

        began = time.monotonic()
        app.commit(version("c", strategy), *unrelated("2"))
        await_first(lab, "c")
        third, began = time.monotonic() - began, time.monotonic()
        app.commit(version("a", strategy), *unrelated("2"))
        lab.judge.await_groups("c", prefill=0, decode=0)
        print(
            f"{strategy}: a third revision took {third:.1f} s, and a revert {time.monotonic() - began:.1f} s"
        )
        app.becomes("Healthy")
        assert_only(lab, "a")

        app.commit_invalid()
        app.settles(version("d", strategy), *unrelated("2"))
        assert_only(lab, "d")
        assert max(moment.gap("d", {"prefill": 4, "decode": 2}) for moment in lab.judge.moments) <= 0.5

    at_once(story, EVERY_WAY)


def mounting(image, strategy, **options):
    mounts = {"container": {"envFrom": [{"configMapRef": {"name": f"settings-{image}"}}]}}
    return version(image, strategy, each=mounts, gang="volcano", **options), config_map(
        f"settings-{image}", a="b"
    )


def assert_pods_have_what_they_need(lab):
    pods = list(lab.judge.pods.values())
    gangs = {pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] for pod in pods}
    assert gangs <= set(names(lab.items("podgroups")))
    assert {f"settings-{image_of(pod)}" for pod in pods} <= set(names(lab.items("configmaps")))


@pytest.mark.usefixtures("gang_policy")
def test_nothing_is_pruned_early_and_all_goes_with_the_set(at_once):
    def story(lab, app, strategy):
        app.settles(*mounting("a", strategy))
        lab.judge.start()
        lab.node.runs_job = lambda pod: False
        app.commit(*mounting("b", strategy, partition="50%"))
        app.becomes("Progressing", "has not started")
        assert_only(lab, "a")
        assert_pods_have_what_they_need(lab)
        lab.node.runs_job = lambda pod: True
        app.becomes("Healthy", "pinned")
        lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
        assert_pods_have_what_they_need(lab)

        app.settles(*mounting("b", strategy))
        assert_only(lab, "b")
        assert "settings-a" not in names(lab.items("configmaps"))

        lab.judge.start()
        lab.kubectl("delete", "configmap/llm-lws", "serviceaccount/llm-lws")
        until(lambda: "llm-lws" in names(lab.items("serviceaccounts")), "self-heal")
        app.becomes("Healthy")
        assert_only(lab, "b")
        assert not lab.judge.started()

        app.settles(*mounting("c", strategy, partition="50%"))
        app.settles()
        await_gone(lab, "leaderworkersets", "podgroups", "leases", "roles", "jobs", "pods")
        until(lambda: names(lab.items("configmaps")) == ["other"], lambda: names(lab.items("configmaps")))

    at_once(story, EVERY_WAY)


def test_a_set_can_protect_its_fleet(at_once):
    def story(lab, app, strategy, annotations, removal, stays):
        dset = pair(1, 1, strategy=strategy)
        dset["metadata"]["annotations"] |= annotations
        app.settles(dset)
        if removal == "prune":
            app.commit()
            app.wait("Succeeded", "OutOfSync" if stays else "Synced", "Healthy")
        else:
            app.delete()
        await_gone(lab, "roles", "jobs")
        if stays:
            assert [obj["metadata"].get("deletionTimestamp") for obj in lab.items()] == [None, None]
            lab.judge.assert_only("model:a", prefill=1, decode=1)
        else:
            await_gone(lab, "leaderworkersets", "pods")

    keep = {"helm.sh/resource-policy": "keep"}
    cases = [
        {"annotations": {OPTIONS: "Prune=false"}, "removal": "prune", "stays": True},
        {"annotations": {OPTIONS: "Prune=false"}, "removal": "delete", "stays": False},
        {"annotations": {OPTIONS: "Delete=false"}, "removal": "delete", "stays": True},
        {"annotations": keep, "removal": "delete", "stays": True},
        {"annotations": keep, "removal": "prune", "stays": True},
        {"annotations": {}, "removal": "delete", "stays": False},
    ]
    for way in (*TWO_WAYS, {**TWO_WAYS[1], "parameters": {"driver": None}}):
        at_once(story, [{**way, **case} for case in cases])


@pytest.mark.usefixtures("gang_policy")
def test_an_app_changes_mode_at_a_pin_and_with_a_release(at_once):
    def story(lab, app, strategy):
        app.configure(driver=None)
        app.settles(*mounting("a", strategy))
        app.settles(*mounting("b", strategy, partition="50%"))
        lab.judge.start()
        for driver in ("background", None, "background"):
            app.configure(driver=driver)
            app.becomes("Healthy")
            assert (lab.judge.started(), lab.judge.removed) == ([], [])
            assert_pods_have_what_they_need(lab)
        app.configure(driver=None)
        app.becomes("Healthy")
        app.settles(*mounting("b", strategy))
        lab.assert_rendered(*mounting("b", strategy))

        # Without a refresh between them, Argo CD sees the new mode and the new release together.
        app.revision = app.repo.commit({"llm/all.yaml": list(lab.placed(mounting("c", strategy)))})
        hold_back(lab, "c")
        app.configure(driver="background")
        await_first(lab, "c")
        app.becomes("Progressing")
        assert_pods_have_what_they_need(lab)
        hold_back(lab)
        app.becomes("Healthy")
        assert_only(lab, "c")

        if strategy == "partition":
            lab.judge.start()
            app.configure(driver="false")
            app.becomes("Healthy")
            await_gone(lab, "roles")
            assert_pods_have_what_they_need(lab)
            assert (lab.judge.started(), lab.judge.removed) == ([], [])

    at_once(story, EVERY_WAY)


def test_self_heal_leaves_a_suspended_autoscaler_alone(at_once):
    def story(lab, app, strategy):
        def autoscaler():
            return lab.get("horizontalpodautoscalers", "llm-prefill")["spec"]

        app.commit(pair(None, 2, "a", strategy=strategy), hpa())
        # No HPA controller runs, and Argo CD waits for its first word.
        condition = {"type": "AbleToScale", "status": "True", "reason": "ReadyForNewScale"}
        status = {"status": {"desiredReplicas": 2, "conditions": [condition]}}
        path = f"{lab.path('horizontalpodautoscalers', 'llm-prefill')}/status"
        until(lambda: lab.client.merge(path, status)[0] == 200, "the HPA")
        app.becomes("Healthy")
        hold_back(lab, "b")
        app.commit(pair(None, 2, "b", strategy=strategy), hpa(most=6))
        await_first(lab, "b")
        if app.in_background:
            app.becomes("Progressing")
        assert (autoscaler()["scaleTargetRef"]["name"], autoscaler()["maxReplicas"]) == ("llm-prefill", 6)
        lab.merge("disaggregatedsetrolescalers", "llm-prefill", {"spec": {"replicas": 4}})
        until(lambda: lab.judge.now.total("prefill") >= 4)
        hold_back(lab)
        app.becomes("Healthy")
        assert (autoscaler()["maxReplicas"], autoscaler().get("behavior")) == (6, None)
        assert autoscaler()["scaleTargetRef"]["name"] in names(lab.items())
        lab.judge.assert_only("b", prefill=4, decode=2)
        app.settles(pair(2, 2, "b", strategy=strategy))
        await_gone(lab, "horizontalpodautoscalers")

    at_once(story, [{**way, "parameters": {"driver": d}} for way in TWO_WAYS for d in ("background", None)])


def test_a_set_too_large_for_client_side_apply(at_once):
    def story(lab, app, strategy):
        small, large = ({"container": {"args": ["x" * size]}} for size in (1, 300_000))
        for image, each in (("a", small), ("b", large), ("c", small)):
            dset = pair(1, 1, image, strategy=strategy)
            dset["spec"]["roles"][0] = pair(1, 1, image, each=each)["spec"]["roles"][0]
            app.settles(dset)
            lab.judge.assert_only(image, prefill=1, decode=1)

    ways = [
        {"strategy": "partition", "server_side": False, "parameters": {"driver": d}}
        for d in ("background", None)
    ]
    at_once(story, ways)


def test_a_job_that_is_suspended_or_cannot_start(at_once):
    def story(lab, app, name):
        def suspend(value):
            lab.client.merge(lab.path("jobs", name), {"spec": {"suspend": value}})
            condition = {"type": "Suspended", "status": str(value)}.items()
            until(
                lambda: any(
                    condition <= c.items() for c in lab.get("jobs", name)["status"].get("conditions", ())
                )
            )

        def said():
            return str(app.status())

        app.settles(version("a", "partition"))
        lab.judge.start()
        hold_back(lab, "b")
        app.commit(version("b", "partition"))
        await_first(lab, "b")
        suspend(True)
        lab.node.runs_job = lambda pod: False
        suspend(False)
        # Argo CD's own check would have called the Job Healthy by the time that it has compared twice.
        for _ in range(2):
            time.sleep(2)
            app.refresh()
            until(
                lambda: "refresh" not in str(lab.client.must("GET", app.path)["metadata"].get("annotations"))
            )
        assert (
            app.status()["busy"]
            if name == "llm-lws-sync"
            else app.status()["health"]["status"] == "Progressing"
        )
        lab.node.runs_job = lambda pod: True
        hold_back(lab)
        app.becomes("Healthy")
        assert_only(lab, "b")

        lab.node.runs_job = lambda pod: False
        app.configure(job_patch="spec: {activeDeadlineSeconds: 3}")
        app.commit(version("c", "partition"))
        until(lambda: "did not run in time" in said() and not app.status()["busy"], said)
        assert_only(lab, "b")

    hook = {"name": "llm-lws-sync", "parameters": {"driver": None}}
    at_once(story, [{"server_side": False, **way} for way in (hook, {"name": "llm-lws-roll"})])
