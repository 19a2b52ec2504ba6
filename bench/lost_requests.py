"""Lost and mixed requests behind llm-d's router and Envoy, whose binaries are BENCH_ROUTER and BENCH_ENVOY.

Both run here, so this machine must reach the pods by their IPs. The router listens on every interface.
"""

import http.client
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bench.engine import PORT, TOKEN_SECONDS
from bench.measure import print_header, print_row
from bench.real_pods import Namespace, engines, setting
from tests.cluster.client import until
from tests.cluster.judge import LWS, SET
from tests.cluster.plane import free_port
from tests.support import ROOT, STRATEGIES, load, of_kind, text

# At least so many requests for each row.
REQUESTS, CLIENTS, TOKENS = 5_000, 40, 20
ANSWERED, MIXED = "answered", "mixed"
SIZES, SMALLER = (4, 2), (2, 1)
# Of a prefill and of a decode leader. The driver issues a step by the size of its pods.
GPUS = (1, 2)
EXAMPLE = load((ROOT / "examples/safe-release.yaml").read_text())
SCREENER = "disaggregatedset-rollout-screener"


def draining():
    """The example's settings, as keywords of `engines`."""
    pod = EXAMPLE[0]["spec"]["roles"][0]["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]
    [engine] = pod["containers"]
    timeout = [word for word in engine["args"] if word.startswith("--shutdown-timeout")]
    return {
        "container": {"args": timeout, "lifecycle": engine["lifecycle"]},
        "pod": {"terminationGracePeriodSeconds": pod["terminationGracePeriodSeconds"]},
    }


def router_config(screened):
    """The example's, in the form that this router knows."""
    [config] = load(of_kind(EXAMPLE, "ConfigMap")[0]["data"]["config.yaml"])
    [screener] = (plugin for plugin in config["plugins"] if plugin["type"] == SCREENER)
    if not screened:
        config["plugins"].remove(screener)
    elif b'json:"requireRoles' in Path(setting("BENCH_ROUTER")).read_bytes():
        gating = screener["parameters"]["revisionGating"]
        gating["requireRoles"] = {"values": gating.pop("requiredRoles")}
    return json.dumps(config)


def envoy_config(port, router_port):
    def address(number):
        return {"socket_address": {"address": "127.0.0.1", "port_value": number}}

    def extension(kind, **fields):
        typed = {"@type": f"type.googleapis.com/envoy.extensions.filters.{kind}", **fields}
        return {"name": kind, "typed_config": typed}

    modes = {"header": "SEND", "body": "FULL_DUPLEX_STREAMED", "trailer": "SEND"}
    ask_router = extension(
        "http.ext_proc.v3.ExternalProcessor",
        grpc_service={"envoy_grpc": {"cluster_name": "router"}},
        processing_mode={f"{way}_{p}_mode": m for way in ("request", "response") for p, m in modes.items()},
        message_timeout="60s",
    )
    route = {"match": {"prefix": "/"}, "route": {"cluster": "engines", "timeout": "60s"}}
    manager = extension(
        "network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="bench",
        route_config={"virtual_hosts": [{"name": "llm", "domains": ["*"], "routes": [route]}]},
        http_filters=[ask_router, extension("http.router.v3.Router")],
    )
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": address(router_port)}}]}]
    by_header = {"use_http_header": True, "http_header_name": "x-gateway-destination-endpoint"}
    clusters = [
        {
            "name": "router",
            "http2_protocol_options": {},
            "load_assignment": {"cluster_name": "router", "endpoints": endpoints},
        },
        {
            "name": "engines",
            "type": "ORIGINAL_DST",
            "lb_policy": "CLUSTER_PROVIDED",
            "original_dst_lb_config": by_header,
        },
    ]
    listener = {"address": address(port), "filter_chains": [{"filters": [manager]}]}
    return json.dumps({"static_resources": {"listeners": [listener], "clusters": clusters}})


@contextmanager
def gateway(space, screened):
    """Yields Envoy's port, once a request gets through."""
    port, router_port = free_port(), free_port()
    router = (
        *(setting("BENCH_ROUTER"), "--config-text", router_config(screened), "--allow-experimental-plugins"),
        *(f"--pool-namespace={space.name}", f"--endpoint-selector={SET}name=llm,{LWS}worker-index=0"),
        *(f"--endpoint-target-ports={PORT}", "--refresh-metrics-interval=1s", "-v=0"),
        *(f"--grpc-port={router_port}", f"--grpc-health-port={free_port()}", f"--metrics-port={free_port()}"),
        *("--secure-serving=false", "--tracing=false", "--enable-pprof=false"),
    )
    envoy = (
        *(setting("BENCH_ENVOY"), "--config-yaml", envoy_config(port, router_port)),
        *("--concurrency", "1", "--disable-hot-restart", "--log-level", "error"),
    )
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.NamedTemporaryFile())
        running = [space.spawn(*command, stdout=log, stderr=log) for command in (router, envoy)]
        for process in running:
            stack.enter_context(process)
            stack.callback(process.kill)

        def answers():
            assert all(process.poll() is None for process in running), Path(log.name).read_text()
            return ask(space, port) == ANSWERED

        until(answers, lambda: f"a reply: {Path(log.name).read_text()}")
        yield port


def ask(space, port):
    """One request, with no retry. Returns ANSWERED, MIXED, or why it was lost."""
    body = json.dumps({"model": "bench", "prompt": "Hello", "max_tokens": TOKENS})
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
            connection.request("POST", "/v1/completions", body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            answer = reply.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return repr(error)
    if reply.status != 200:
        return f"{reply.status} {answer}"
    # The decode group comes first. It works alone if the router has found no prefill group.
    groups = json.loads(answer)["groups"]
    if not space.has_worker(**groups[0]):
        return "the decode group lost its worker"
    return ANSWERED if len({group["revision"] for group in groups}) == 1 else MIXED


@contextmanager
def traffic(space, port):
    """Yields the results so far. Each client asks at a fixed pace, so failures do not multiply."""
    results, stop, seconds = [], threading.Event(), (TOKENS + 4) * TOKEN_SECONDS

    def client(due):
        while not stop.wait(max(0, due - time.monotonic())):
            due = time.monotonic() + seconds
            results.append(ask(space, port))

    starts = (time.monotonic() + seconds * index / CLIENTS for index in range(CLIENTS))
    threads = [threading.Thread(target=client, args=(start,)) for start in starts]
    for thread in threads:
        thread.start()
    try:
        yield results
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def cycle(space, version, release):
    """A rollout, a release that is aborted half way, and a scale-down."""
    space.apply(version(SIZES, release))
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text(version(SIZES, "aborted", steps="50%,pause", restart=release)))
        file.flush()
        driver = space.spawn(
            "kubectl-lws", "apply", "-n", space.name, "-f", file.name, stderr=subprocess.PIPE
        )
        assert any(b"paused at step" in line for line in driver.stderr)
        space.run("kubectl-lws", "rollout", "abort", "llm")
        driver.communicate()
    space.apply(version(SMALLER, release))
    space.await_only(release, SMALLER)


def measure(strategy, with_settings):
    def version(sizes, release, **options):
        drain = draining() if with_settings else {}
        budgets = {"max_surge": 1, "max_unavailable": 1}
        return engines(
            sizes, release, size=2, each_gpus=GPUS, strategy=strategy, **budgets, **drain, **options
        )

    with Namespace() as space:
        space.apply(version(SIZES, "0"))
        with gateway(space, with_settings) as port, traffic(space, port) as results:
            cycles = 0
            while len(results) < REQUESTS:
                space.apply(version(SIZES, str(cycles)))
                cycles += 1
                cycle(space, version, str(cycles))
    lost = Counter(result for result in results if result not in (ANSWERED, MIXED))
    for cause, requests in lost.most_common():
        print(f"lost {requests}: {cause}", file=sys.stderr)
    return cycles, f"{len(results):,}", lost.total(), results.count(MIXED)


def main():
    print_header("Strategy", "Draining and the screener", "Cycles", "Requests", "Lost", "Mixed")
    for strategy in sys.argv[1:] or STRATEGIES:
        for with_settings in (True, False):
            print_row(
                f"`{strategy}`", "Both" if with_settings else "Neither", *measure(strategy, with_settings)
            )


if __name__ == "__main__":
    main()
