"""What a release's checks talk to: an HTTP server that a test scripts, and a real Prometheus."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import urllib3

from tests.cluster.client import TROUBLE, until
from tests.cluster.judge import image_of, label
from tests.cluster.plane import Processes, free_port
from tests.support import need

# From the range that is reserved for documentation. Nothing is ever sent to it.
_POD_IP = "192.0.2.1"


class Heard(NamedTuple):
    method: str
    path: str
    headers: dict
    body: str


class Server(ThreadingHTTPServer):
    """`answer(heard)` returns a status and a body, perhaps with headers, or a function that writes bytes."""

    daemon_threads = True

    def __init__(self, answer=lambda heard: (200, "ok"), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.heard, self.closed = answer, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may hang up on a reply that is too long or too slow."""

    def steps(self):
        return [json.loads(heard.body)["step"] for heard in self.heard]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.heard.append(heard := Heard(self.command, self.path, headers, body))
        answer = self.server.answer(heard)
        if callable(answer):
            return answer(self.wfile.write)
        status, text, *extra = answer
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **dict(*extra)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())
        return None

    do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass


def service(lab, name, answer):
    """A Service that the real API server proxies to.

    No endpoint may be on 127.0.0.1. But the API server takes this server for its HTTP proxy.
    """
    container = {"name": "server", "image": "server"}
    pod = {
        "metadata": {"name": name},
        "spec": {"containers": [container], "schedulingGates": [{"name": "a"}]},
    }
    lab.client.must("POST", lab.path("pods"), pod)
    lab.client.merge(f"{lab.path('pods', name)}/status", {"status": {"podIP": _POD_IP}})
    spec = {"clusterIP": "None", "ports": [{"port": 80}]}
    lab.client.must("POST", lab.path("services"), {"metadata": {"name": name}, "spec": spec})
    address = {"ip": _POD_IP, "targetRef": {"kind": "Pod", "name": name, "namespace": lab.namespace}}
    subsets = [{"addresses": [address], "ports": [{"port": 80}]}]
    lab.client.must("POST", lab.path("endpoints"), {"metadata": {"name": name}, "subsets": subsets})
    return lab.cleanup.enter_context(Server(answer, lab.plane.service_port))


class Prometheus:
    """It scrapes the text that `metrics()` returns, four times a second."""

    def __init__(self, folder, metrics):
        need("prometheus")
        self.target = Server(lambda heard: (200, metrics(), {"Content-Type": "text/plain; version=0.0.4"}))
        address = f"127.0.0.1:{free_port()}"
        job = {"job_name": "pods", "static_configs": [{"targets": [self.target.url.removeprefix("http://")]}]}
        config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.processes, self.url = Processes(folder), f"http://{address}"
        self.processes.start("prometheus", "prometheus", f"--web.listen-address={address}")

    def __enter__(self):
        try:
            until(self._is_ready, "Prometheus")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.processes.kill()
        self.target.__exit__()

    def _is_ready(self):
        try:
            return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200
        except TROUBLE:
            return False


def first_token_series(labels, seconds):
    """The sum and the count of vLLM's histogram, for a pod with steady traffic."""
    text = ",".join(f'{key}="{value}"' for key, value in labels.items())
    requests = time.monotonic() * 100
    values = {"sum": requests * seconds, "count": requests}
    return "".join(f"vllm:time_to_first_token_seconds_{name}{{{text}}} {n}\n" for name, n in values.items())


def vllm_metrics(lab):
    """With the labels of the guide's PodMonitor. An image that ends in `slow` takes 8 times as long."""
    return "".join(
        first_token_series(
            {"namespace": lab.namespace, "pod": pod["metadata"]["uid"]}
            | {key: label(pod, key) for key in ("role", "revision")},
            2 if image_of(pod).endswith("slow") else 0.25,
        )
        for pod in list(lab.judge.pods.values())
    )
