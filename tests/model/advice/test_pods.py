"""Advice on draining and on images, and how all advice is shown."""

import pytest

from kubectl_lws import api
from tests.importing.fleets import plain
from tests.support import ROOT, SHARED, make_set, needs_shared, pair, role, text

VLLM = "vllm/vllm-openai:v0.28.0"
DRAINS = "vllm serve m --shutdown-timeout 20"
PROXY = {"name": "routing-proxy", "image": "sidecar:1"}


def advice(*objects):
    return [each["name"] for each in api.plan(text(*objects))["advice"]]


def script(line, shell="bash", **fields):
    return {"command": [shell, "-c", line], **fields}


def pre_stop(**hook):
    return {"lifecycle": {"preStop": hook}}


@pytest.mark.parametrize(
    ("container", "wanted"),
    [
        ({"args": ["m"]}, ["no-drain"]),
        ({"args": ["m", "--shutdown-timeout=0"]}, ["no-drain"]),
        ({"command": ["python3", "-m", "vllm.entrypoints.openai.api_server"]}, ["no-drain"]),
        ({"args": ["m", "--shutdown-timeout", "30"]}, []),
        ({"args": ["m", "--shutdown-timeout=31"]}, ["short-grace-period"]),
        (
            {"args": ["--shutdown-timeout=$(T)"], "env": [{"name": "T", "value": "90"}]},
            ["short-grace-period"],
        ),
        ({"args": ["m", "--shutdown-timeout=20"], **pre_stop(sleep={"seconds": 20})}, ["short-grace-period"]),
        (pre_stop(exec={"command": ["/bin/sh", "-c", "sleep 60"]}), ["short-grace-period"]),
        (script(f"export A=1; exec {DRAINS}"), []),
        (script(DRAINS), []),
        (script(DRAINS, "sh"), ["no-exec"]),
        (script(f"exec {DRAINS} | tee log"), ["no-exec"]),
        (script(f"{DRAINS} &\nwait"), ["no-exec"]),
        (script("python -m sglang.launch_server; echo done"), ["no-exec"]),
        (script("# --shutdown-timeout 20\nexec vllm serve m --port $PORT"), ["no-drain"]),
        # These drain unasked.
        ({"command": ["python3", "-m", "sglang.launch_server"]}, []),
        ({"command": ["python3", "-m", "dynamo.vllm"]}, []),
        # These cannot be read.
        ({"command": ["/start.sh"]}, []),
        ({"args": ["--config", "/etc/vllm.yaml"]}, []),
        (script("exec vllm serve m $EXTRA_ARGS"), []),
        (script('A=(--shutdown-timeout 20); exec vllm serve m "${A[@]}"'), []),
        (script(f"trap 'kill $!' TERM; {DRAINS} & wait"), []),
        (script("cat <<E\nvllm serve m\nE"), []),
        (script("echo 'vllm serve m"), []),
        (pre_stop(httpGet={"path": "/drain", "port": 8000}), []),
    ],
)
def test_an_engine(container, wanted):
    assert advice(pair(image=VLLM, each={"container": container})) == wanted


def test_only_the_leader_must_drain():
    leader = {"spec": {"containers": [{"name": "a", "image": VLLM, "args": ["--shutdown-timeout=9"]}]}}
    assert advice(pair(image=VLLM, size=2, each={"group": {"leaderTemplate": leader}})) == []


def test_a_proxy_must_outlast_the_engine():
    engine = {"name": "vllm", "image": VLLM, "args": ["--shutdown-timeout=20"]}

    def beside(*containers, **pod):
        return advice(pair(each={"pod": {"containers": [engine, *containers], **pod}}))

    assert beside(PROXY) == ["proxy-stops-first"]
    assert beside({**PROXY, **pre_stop(sleep={"seconds": 20})}) == []
    assert beside(initContainers=[{**PROXY, "restartPolicy": "Always"}]) == []
    assert beside({"name": "logs", "image": "shipper:1"}) == []


@pytest.mark.parametrize(
    ("image", "unpinned"),
    [
        *((image, True) for image in ("model", "org/model:latest", "registry:5000/model")),
        *(
            (image, False)
            for image in ("registry:5000/model:1", f"model:latest@sha256:{'0' * 64}", "${IMAGE}")
        ),
    ],
)
def test_an_image(image, unpinned):
    assert advice(pair(image=image)) == ["unpinned-image"] * unpinned


def test_it_is_said_once_with_its_place_and_fails_nothing(lws):
    source = text(pair(image=VLLM))
    for command in (("validate", "--strict"), ("plan",)):
        result = lws(*command, "-f", "-", stdin=source)
        head, *lines = result.err.splitlines()
        assert result.code == 0
        assert head.startswith("<stdin>:")
        assert "advice[no-drain]: spec.roles[0]" in head
        assert "in prefill and decode," in head
        assert [line.split("  #")[0].strip() for line in lines] == [
            "--shutdown-timeout=90",
            "lifecycle: {preStop: {sleep: {seconds: 20}}}",
            "terminationGracePeriodSeconds: 150",
        ]
    assert api.validate(source) == []
    container = {"args": ["--shutdown-timeout=90"], **pre_stop(sleep={"seconds": 20})}
    followed = role("a", 2, VLLM, container=container, pod={"terminationGracePeriodSeconds": 150})
    assert advice(make_set(followed)) == []


def test_a_name_silences_only_its_own_advice(lws):
    latest, key = "vllm/vllm-openai", "kubectl-lws/ignore-advice"
    assert advice(pair(image=latest, ignore_advice="no-drain")) == ["unpinned-image"]
    assert advice(plain("a", image=latest, metadata={"annotations": {key: "unpinned-image"}})) == ["no-drain"]
    flag = ("--ignore-advice", "no-drain, unpinned-image")
    assert (
        lws("validate", *flag, "-f", "-", stdin=text(pair(image=latest), plain("a", image=latest))).err == ""
    )
    lws("validate", "-f", "-", stdin=text(pair(ignore_advice="no-drian"))).refused("no-drain")


@pytest.mark.parametrize(
    ("strategy", "wanted"), [("partition", ["revision-in-pod-name"]), ("side-by-side", [])]
)
def test_a_query_that_looks_for_the_revision_in_pod_names(strategy, wanted):
    checks = """[{name: a, prometheus: {url: 'http://b', max: 1, query: 'a{pod=~".*-$(REVISION)-.*"}'}}]"""
    assert advice(pair(checks=checks, strategy=strategy)) == wanted


def test_the_examples_get_none():
    for file in ROOT.glob("examples/*.yaml"):
        assert api.plan(file.read_text())["advice"] == [], file


@needs_shared
def test_the_public_manifests():
    found = {
        file.stem: {each["name"] for each in api.plan(file.read_text())["advice"]} - {"unpinned-image"}
        for file in SHARED.glob("manifests/valid/*")
    }
    assert {name: advice for name, advice in found.items() if advice} == {
        "llmd-pd-gpu-vllm-hash": {"no-drain"},
        **{f"llmd-wide-ep-{name}": {"short-grace-period"} for name in ("gke-dra.built", "gpu-vllm-size2")},
        **{f"lws-docs-{name}": {"no-drain"} for name in ("placement-policy", "role-scaler", "slices")},
        **{f"lws-example-{name}-vllm": {"no-drain", "no-exec"} for name in ("external-hpa", "kueue-tas")},
    }
