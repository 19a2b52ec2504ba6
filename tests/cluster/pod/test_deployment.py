"""`--driver deployment`. The driver's command really runs, with its own Role and its readiness probe."""

import pytest

from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.cluster.pod.tools import (
    DRIVER,
    Flux,
    Helm,
    await_ready,
    driver_pod,
    is_ready,
    log,
    render,
    restart_pod,
    says,
)
from tests.support import config_map, hpa, load, names, pair

IMAGE = DRIVER[2:]
both_helms = pytest.mark.parametrize("major", [3, 4], ids=["helm3", "helm4"])


def version(image, prefill=2, **options):
    return pair(prefill, 1, image, **options)


def mounting(image, name, **options):
    each = {"container": {"envFrom": [{"configMapRef": {"name": name}}]}}
    return version(image, each=each, **options), config_map(name, model=image)


def apply(lab, *objects):
    lab.kubectl("apply", "-f", "-", stdin=render(lab, *objects))


def hold_back(lab, image=None):
    lab.node.start = lambda pod: None if image_of(pod) == image else 0.1


def fleet(lab):
    lab.judge.catch_up()
    return set(lab.judge.pods)


def owners(lab):
    return {o["kind"] for obj in lab.items() for o in obj["metadata"].get("ownerReferences", ())}


def await_gone(lab, *plurals):
    until(lambda: not any(map(lab.items, plurals)), lambda: [names(lab.items(plural)) for plural in plurals])


def test_with_kubectl_the_newest_input_wins_and_a_restart_takes_nothing_back(lab):
    apply(lab, version("a"))
    lab.kubectl("rollout", "status", "deployment/llm-lws", "--timeout=2m")
    lab.judge.assert_only("a", prefill=2, decode=1)
    lab.judge.start()
    hold_back(lab, "b")
    apply(lab, version("b"))
    lab.judge.await_groups("b", prefill=1, decode=1)
    assert not is_ready(lab)
    apply(lab, version("c"))
    await_ready(lab)
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.judge.assert_only("c", prefill=2, decode=1)

    lab.spawn("rollout", "undo", "llm").succeeds()
    before = fleet(lab)
    restart_pod(lab)
    says(lab, "was changed")
    await_ready(lab)
    assert fleet(lab) == before

    # What it puts right is the set as last applied.
    lab.delete("leaderworkersets", "llm-0-decode")
    until(lambda: fleet(lab) != before and lab.judge.now.ready["decode", "a"], "the LWS to come back")
    says(lab, "is rolled out")
    lab.scale("llm-0-prefill", 1)
    until(
        lambda: lab.get("leaderworkersets", "llm-0-prefill")["spec"]["replicas"] == 2, "the edit to be undone"
    )
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)

    before = fleet(lab)
    lab.kubectl("delete", "deployment", "llm-lws", "--cascade=foreground")
    assert fleet(lab) == before
    lab.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=render(lab, version("c")))
    await_gone(lab, "leaderworkersets", "configmaps", "leases")


def test_a_failure_shows_in_the_pods_events_and_a_restart_does_not_try_again(lab):
    def failures():
        events = lab.items("events")
        return [
            e["message"]
            for e in events
            if (e["involvedObject"]["kind"], e["reason"]) == ("Pod", "RolloutFailed")
        ]

    apply(lab, version("a"))
    await_ready(lab)
    apply(lab, version("bad", failure_limit=1, on_failure="rollback"))
    says(lab, "rolled back to")
    assert "Going back to the stable revision" in until(failures, "the Event")[0]
    lab.judge.start()
    restart_pod(lab)
    says(lab, "Degraded")
    assert (is_ready(lab), lab.judge.started()) == (False, [])

    lab.kubectl("apply", "-f", "-", stdin=render(lab, version("a", size=3), flags=DRIVER))
    lab.lws("rollout", "status", "llm").refused("its driver cannot begin", "side-by-side", code=1)
    assert "cannot begin the newest input" in " ".join(lab.lws("status", "llm").out.split())
    until(lambda: "side-by-side" in str(failures()), "the Event")


def test_waves_promote_full_and_budgets_reach_a_driver_in_a_pod(lab):
    def both(image, **options):
        return lab.file(pair(1, 1, image, name="first"), pair(3, 3, image, **options))

    lab.apply(pair(1, 1, "a", name="first"))
    apply(lab, pair(3, 3, "a"))
    await_ready(lab)
    hold_back(lab, "b")
    driver = lab.spawn("apply", "-f", both("b", steps="30%,pause,60%,pause"), "--max-concurrent-sets", "1")
    driver.says("waiting for new groups")
    assert "b" not in {
        image_of(pod) for pod in lab.items("pods") if pod["metadata"]["name"].startswith("llm")
    }
    hold_back(lab)
    says(lab, "paused at step 2")
    lab.spawn("rollout", "promote", "llm", "--full").succeeds()
    assert "Wave 2 of 2: llm" in driver.succeeds().err

    # The command that asked for the budgets ends, and the pod's driver finishes the rollback with them.
    lab.spawn("delete", "first").succeeds()
    apply(lab, pair(3, 3, "c", partition=1))
    says(lab, "is pinned")
    hold_back(lab, "b")
    lab.judge.start()
    abort = lab.spawn("rollout", "abort", "llm", "--max-unavailable", "0", "--max-surge", "1")
    lab.judge.await_groups("b", prefill=2, decode=2)
    abort.process.terminate()
    hold_back(lab)
    until(lambda: "RollbackComplete" in lab.event_reasons(), "the rollback")
    assert abort.result().code
    lab.judge.assert_budgets(prefill=(3, 6), decode=(3, 6))


def test_apply_detaches_hands_over_and_delete_removes_the_driver(lab):
    lab.node.runs_job = lambda pod: False
    lab.spawn("apply", "-f", lab.file(version("a", None), hpa()), "--detach", *IMAGE).succeeds()
    waiting = lab.spawn("rollout", "status", "llm")
    waiting.says("waiting for the driver's pod to begin")
    assert not lab.items()
    lab.node.runs_job = lambda pod: True
    waiting.succeeds()
    assert names(lab.items("horizontalpodautoscalers")) == ["llm-prefill"]

    assert "handed to its driver" in lab.apply(version("b", steps="50%")).out
    lab.judge.assert_only("b", prefill=2, decode=1)
    assert image_of(driver_pod(lab)) == "kubectl-lws:test"
    assert not lab.items("horizontalpodautoscalers")
    lab.spawn("rollout", "undo", "llm").succeeds()
    lab.apply(version("b", steps="50%"))
    lab.judge.assert_only("b", prefill=2, decode=1)

    lab.spawn("delete", "llm").succeeds()
    await_gone(lab, "deployments", "pods", "leaderworkersets", "configmaps", "roles")


def test_under_flux_old_groups_keep_their_config_and_people_are_sent_to_git(lab):
    flux = Flux(lab)
    flux.apply(*mounting("a", "first", strategy="side-by-side"))
    await_ready(lab)
    flux.apply(*mounting("b", "second", strategy="side-by-side", steps="50%,pause"))
    says(lab, "paused at step")
    assert {"first", "second"} < set(names(lab.items("configmaps")))
    lab.start(version("c")).result().refused("Flux applies the input of llm", code=1)
    assert lab.lws("scale", "llm", "--role", "decode", "--replicas", 2).out == "replicas: 2\n"
    assert "Flux manages llm, so nothing was changed" in lab.lws("rollout", "restart", "llm").err
    lab.lws("rollout", "promote", "llm")
    await_ready(lab)
    lab.judge.assert_only("b", prefill=2, decode=1)
    assert "first" not in names(lab.items("configmaps"))
    flux.apply()
    await_gone(lab, "leaderworkersets", "configmaps")


def test_at_a_pin_it_keeps_what_the_autoscaler_adds(lab):
    for image, options in (("a", {}), ("b", {"partition": 1})):
        apply(lab, pair(None, 2, image, **options), hpa(fewest=2, most=8))
        await_ready(lab)
    lab.scale("llm-0-prefill", 4)
    lab.judge.await_groups("b", ready=True, prefill=3, decode=1)
    before = fleet(lab)
    restart_pod(lab)
    says(lab, "is pinned")
    assert fleet(lab) == before


def test_a_set_that_says_to_keep_it_outlives_its_driver(lab):
    flux, (dset, settings) = Flux(lab), mounting("a", "first")
    dset["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"] = "disabled"
    flux.apply(dset, settings)
    await_ready(lab)
    assert not owners(lab)
    assert "ownerReferences" not in lab.get("configmaps", "first")["metadata"]


@pytest.mark.parametrize("plain", [False, True], ids=["our render", "plain LWS"])
@pytest.mark.long("our render")
def test_a_fleet_moves_in_under_flux_and_out_again_and_a_revert_prunes_nothing(lab, plain):
    flux, before, dset = Flux(lab), [version("a")], version("a")
    if plain:
        roles = dset["spec"]["roles"]
        base = {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet"}
        for role in roles:
            role["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"] = {
                "labels": {"app": role["name"]}
            }
        before = [
            {**base, "metadata": {"name": r["name"]}, "spec": r["spec"]}
            for r in next(iter(lab.placed([dset])))["spec"]["roles"]
        ]
    flux.apply(*before, flags=())
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    if plain:
        [dset] = load(lab.lws("import", "--name", "llm", "-f", lab.file(*before)).out)
    pods = fleet(lab)
    lab.spawn("protect", "-f", lab.file(dset)).succeeds()
    flux.apply(*before, flags=())
    for _ in range(2):
        flux.apply(dset)
        await_ready(lab)
        assert (owners(lab), fleet(lab)) == (set(), pods)
        flux.apply(*before, flags=())
        await_gone(lab, "deployments", "roles")
    flux.apply(dset)
    await_ready(lab)
    dset["metadata"]["annotations"]["kubectl-lws/max-surge"] = "1"
    flux.apply(dset)
    await_ready(lab)
    assert owners(lab) == {"ServiceAccount", "Role", "RoleBinding"}

    lab.spawn("protect", "-f", lab.file(dset)).succeeds()
    restart_pod(lab)
    await_ready(lab)
    assert not owners(lab)
    flux.apply(dset, flags=())
    assert fleet(lab) == pods


@both_helms
def test_helm_waits_for_the_fleet_rolls_it_back_in_lockstep_and_uninstalls_it(lab, major):
    helm = Helm(lab, major)
    helm.apply(*mounting("a", "first"), more=["--wait"])
    lab.judge.assert_only("a", prefill=2, decode=1)
    lab.judge.start()
    hold_back(lab, "b")
    helm.apply(*mounting("b", "second"))
    lab.judge.await_groups("b", prefill=1, decode=1)
    helm.roll_back(1, "--wait")
    lab.judge.assert_budgets(prefill=(1, 2), decode=(1, 2))
    lab.judge.assert_only("a", prefill=2, decode=1)
    lab.start(version("c")).result().refused("Helm applies the input of llm", code=1)
    helm.run("uninstall", "llm")
    await_gone(lab, "leaderworkersets", "configmaps")


@both_helms
@pytest.mark.long("helm3")
def test_neither_a_failed_atomic_upgrade_nor_a_rollback_across_the_move_prunes_the_fleet(lab, major):
    helm, dset = Helm(lab, major), version("a")
    helm.apply(dset, flags=())
    lab.judge.await_groups("a", ready=True, prefill=2, decode=1)
    pods = fleet(lab)
    lab.spawn("protect", "-f", lab.file(dset)).succeeds()
    lab.node.runs_job = lambda pod: False
    atomic = "--atomic" if major == 3 else "--rollback-on-failure"
    assert helm.apply(dset, more=[atomic, "--timeout=2s"], check=False).code == 1
    lab.node.runs_job = lambda pod: True
    helm.apply(dset, more=["--wait"])
    assert (owners(lab), fleet(lab)) == (set(), pods)
    helm.roll_back(1, *(["--force-conflicts"] if major == 4 else []))
    assert (len(lab.items()), fleet(lab)) == (2, pods)
    if major == 3:
        # It leaves the driver behind, which must not bring its old input back when its pod restarts.
        helm.apply(version("b"), flags=())
        restart_pod(lab)
        says(lab, "llm: ")
        lab.judge.await_groups("b", ready=True, prefill=2, decode=1)
        assert "has applied" not in log(lab)


@both_helms
@pytest.mark.long("helm4")
def test_a_fleet_moves_out_to_helm_with_no_restart(lab, major):
    helm, dset = Helm(lab, major), version("a")
    helm.apply(dset, more=["--wait"])
    pods = fleet(lab)
    assert owners(lab)
    lab.spawn("protect", "-f", lab.file(dset)).succeeds()
    helm.apply(dset, flags=(), more=["--take-ownership", *(["--force-conflicts"] if major == 4 else [])])
    await_gone(lab, "deployments", "roles")
    assert (len(lab.items()), owners(lab), fleet(lab)) == (2, set(), pods)
