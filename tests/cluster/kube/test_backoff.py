"""A server that keeps failing is reported at once, and waited for no longer than the deadline."""

import threading

import pytest

from kubectl_lws.cluster.kube.backoff import Backoff
from tests.cluster.proxy import is_write
from tests.support import pair


class FakeClock:
    time = 0.0

    def monotonic(self):
        return self.time


@pytest.mark.parametrize(("time_left", "retry_after", "end"), [(3600, "", 600), (7, "", 7), (7, "30", 7)])
def test_attempts_go_on_until_the_earlier_limit(time_left, retry_after, end):
    clock = FakeClock()
    backoff = Backoff(clock, 600, time_left)
    while (delay := backoff.next_delay(retry_after)) is not None:
        clock.time += delay
        assert backoff.noticeable == (clock.time > 1)
    assert clock.time == pytest.approx(end)


def test_a_failing_write_is_named_and_ends_at_the_deadline(lab):
    lab.given(pair(1, 1, "a"))
    proxy = lab.proxy()
    proxy.before = lambda method, path: 500 if is_write(method, path) and "leaderworkersets" in path else None
    driver = lab.start(pair(1, 1, "b", progress_deadline="600s"), kubeconfig=proxy.kubeconfig)
    driver.says(f"retrying PATCH {lab.path('leaderworkersets', 'llm-0-prefill')}: HTTP 500: injected")
    # With no deadline on retries, this one would outlast the test.
    result = lab.start(pair(1, 1, "b", progress_deadline="2s"), kubeconfig=proxy.kubeconfig).result()
    result.refused("no progress for 2s: PATCH", "HTTP 500: injected", "The rollout is held", code=1)
    assert lab.status()["conditions"][1]["reason"] == "RolloutFailed"


def test_a_server_that_stops_answering_ends_at_the_deadline(lab):
    lab.given(pair(1, 1, "a"))
    proxy, hanging, released = lab.proxy(), threading.Event(), threading.Event()

    def hang(method, path):
        if method == "PUT" and "/leases/" in path:
            hanging.set()
        return released.wait() and 503 if hanging.is_set() else None

    proxy.before = hang
    try:
        result = lab.start(pair(1, 1, "b", progress_deadline="2s"), kubeconfig=proxy.kubeconfig).result()
    finally:
        released.set()
    result.refused("no progress for 2s: cannot reach the cluster", "timed out", code=1)


def test_other_commands_and_watches_say_what_they_retry(lab):
    lab.given(pair(1, 1, "a"))
    proxy = lab.proxy()
    proxy.before = lambda method, path: 429 if "/pods?" in path else None
    watching = lab.spawn("status", "llm", "--watch", kubeconfig=proxy.kubeconfig)
    watching.says(f"retrying GET {lab.path('pods')}: HTTP 429")
    proxy.before = lambda method, path: 503 if "/pods?watch" in path else None
    watching.says("retrying the watch on pods, which broke: HTTP 503")
    lab.start(pair(1, 1, "b"), kubeconfig=proxy.kubeconfig).says("retrying the watch on pods")


def test_events_that_fail_hold_nothing_up(lab):
    lab.given(pair(1, 1, "a"))
    proxy = lab.proxy()
    proxy.before = lambda method, path: 500 if "/events" in path else None
    lab.start(pair(1, 1, "b"), kubeconfig=proxy.kubeconfig).succeeds()
