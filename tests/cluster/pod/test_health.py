import pytest

from kubectl_lws.cluster.pod.health import app_health
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import reject, settle
from kubectl_lws.cluster.status.summary import summarise
from tests.cluster.snapshots import NOW, applied, broken, completed, lws, rolled_out, snapshot, version

A, B = version("a"), version("b")
ON_A, ROLLING = completed(A), applied(B, completed(A))
REJECTED = reject(ROLLING, "the check smoke failed", NOW)
CANARY = [lws(B, role, [A, B], partition=1) for role in ("prefill", "decode")]
FAILING = [lws(B, role, [A, broken(B)], partition=1) for role in ("prefill", "decode")]
CASES = {
    "rolled out": (A, ON_A, rolled_out(A), "", "Healthy", ""),
    "at a pin": (B, applied(B, ON_A, ending=Phase.PINNED), CANARY, "", "Healthy", ""),
    "at a pause": (B, applied(B, ON_A, ending=Phase.PAUSED), CANARY, "", "Suspended", ""),
    "a bad image": (B, ROLLING, FAILING, "", "Progressing", "ImagePullBackOff"),
    "going back": (B, applied(A, REJECTED), FAILING, "", "Degraded", "smoke failed"),
    "rolled back": (B, settle(completed(A, REJECTED)), rolled_out(A), "", "Degraded", "smoke failed"),
    "refused": (B, ON_A, rolled_out(A), "exceeded quota", "Degraded", "exceeded quota"),
    "undone by hand": (B, ON_A, rolled_out(A), "", "Degraded", "outside git"),
    "a lost group": (
        A,
        ON_A,
        [lws(A, "prefill", [A, A]), lws(A, "decode", [A, broken(A)])],
        "",
        "Degraded",
        "decode has 1 of 2",
    ),
    "a lost LWS": (A, ON_A, rolled_out(A)[:1], "", "Degraded", "decode has lost its LWS"),
}


@pytest.mark.parametrize(
    ("in_git", "record", "lives", "failure", "status", "words"), CASES.values(), ids=CASES
)
def test_the_health_of_the_app(in_git, record, lives, failure, status, words):
    health = app_health(summarise(snapshot(*lives), record), in_git, failure, "sync")
    assert health.status == status
    assert words in health.message
