import os
from contextlib import ExitStack
from functools import cache

import pytest

from tests.cluster.client import path_of, until
from tests.cluster.kueue import Kueue
from tests.cluster.lab import Lab
from tests.cluster.plane import PROGRAMS, Plane
from tests.cluster.simulated import SimulatedLab
from tests.cluster.volcano import Volcano
from tests.support import load, need, pair, text


def pytest_generate_tests(metafunc):
    """A test that takes `both_gates` runs with MaxUnavailableStatefulSet off and on."""
    if "both_gates" in metafunc.fixturenames:
        on = pytest.param(True, id="gate-on", marks=pytest.mark.xdist_group("gate-on"))
        metafunc.parametrize("both_gates", [pytest.param(False, id="gate-off"), on])


@pytest.fixture(scope="package")
def planes(tmp_path_factory):
    """They end with this folder's tests, since an idle control plane costs CPU too."""
    with ExitStack() as stack:

        @cache
        def plane(parallel):
            need(*PROGRAMS)
            return stack.enter_context(Plane(tmp_path_factory.mktemp("plane"), parallel=parallel))

        yield plane


@pytest.fixture
def plane(planes, request):
    if "both_gates" in request.fixturenames:
        return planes(request.getfixturevalue("both_gates"))
    return planes(bool(os.environ.get("MAX_UNAVAILABLE_GATE")))


def _is_simulated(node):
    marker = node.get_closest_marker("simulated")
    if not marker or os.environ.get("NO_SIMULATION") or os.environ.get("LWS_MANAGER"):
        return False
    if not (kept := marker.kwargs.get("but")):
        return True
    return kept not in node.callspec.id


@pytest.fixture
def lab(request, tmp_path):
    if _is_simulated(request.node):
        lab = SimulatedLab(tmp_path)
    else:
        lab = Lab(request.getfixturevalue("plane"), tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def real_manager(plane):
    if not plane.manager:
        pytest.skip("needs LWS_MANAGER, the path of a real LWS manager binary")


def _paths(*variables):
    if not all(map(os.environ.get, variables)):
        pytest.skip(f"needs {' and '.join(variables)}, the paths of a real binary and of its CRDs")
    return map(os.environ.get, variables)


@pytest.fixture
def volcano(request):
    """The real scheduler, with the gang policy and an open queue `default`. Nodes come from `lab.nodes`."""
    binary, crds = _paths("VOLCANO_SCHEDULER", "VOLCANO_CRDS")
    request.getfixturevalue("gang_policy")
    return Volcano(request.getfixturevalue("lab"), binary, crds)


@pytest.fixture
def kueue(request):
    binary, crds = _paths("KUEUE_MANAGER", "KUEUE_CRDS")
    request.getfixturevalue("real_manager")
    return Kueue(request.getfixturevalue("lab"), binary, crds)


@pytest.fixture
def gang_policy(lab):
    policy = lab.lws("install", "gang-policy").out
    lab.kubectl("apply", "-f", "-", stdin=policy)
    labels = {"kubectl-lws/gang": "volcano", "kubectl-lws/gang-key": "00000"}
    pod = {
        "metadata": {"name": "probe", "labels": labels},
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    }

    def binds():
        return "probe-00000" in str(lab.client.must("POST", path_of("pods", "default") + "?dryRun=All", pod))

    until(binds, "the gang policy")
    yield
    lab.kubectl("delete", "-f", "-", stdin=policy)
    until(lambda: not binds(), "the gang policy to go")


@pytest.fixture
def guard(lab):
    """Limited to this test's namespace."""
    policy, binding = load(lab.lws("install", "guard").out)
    binding["spec"]["matchResources"] = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}
    }
    lab.kubectl("apply", "-f", "-", stdin=text(policy, binding))
    probe = lab.render(pair(0, 0, name="probe", strategy="side-by-side"))[0]

    def refuses():
        lab.client.call("DELETE", lab.path("leaderworkersets", probe["metadata"]["name"]))
        return lab.client.call("POST", lab.path("leaderworkersets"), probe)[0] == 422

    until(refuses, "the guard")
    yield
    lab.kubectl("delete", "-f", "-", stdin=text(policy, binding))
