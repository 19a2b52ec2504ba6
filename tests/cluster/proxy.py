"""Stands between the product and the test's own API server, to count requests and to inject faults."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.cluster.client import TROUBLE


def is_write(method, path):
    return method != "GET" and "dryRun" not in path and "selfsubjectaccessreviews" not in path


class Proxy(ThreadingHTTPServer):
    def __init__(self, plane, namespace):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.client, self.requests = plane.client, []
        # `before` may return a status to answer with, and `after` one to hide the real answer.
        self.before = self.after = lambda method, path: None
        # Asked at each event of a watch.
        self.expires = lambda path: False
        address = f"http://127.0.0.1:{self.server_port}"
        self.kubeconfig = plane.write_kubeconfig(f"proxy-{self.server_port}", {}, namespace, address)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def writes(self):
        return [(method, path) for method, path in self.requests if is_write(method, path)]

    def handle_error(self, request, client_address):
        """A killed driver leaves its connections broken."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        proxy, request = self.server, (self.command, self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        proxy.requests.append(request)
        if status := proxy.before(*request):
            return self.refuse(status)
        watching = "watch=1" in self.path
        response = proxy.client.open(
            *request, body, self.headers["Content-Type"], preload_content=not watching
        )
        if watching:
            return self.stream(response)
        if status := proxy.after(*request):
            return self.refuse(status)
        return self.answer(response.status, response.data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def refuse(self, status):
        self.answer(status, json.dumps({"kind": "Status", "code": status, "message": "injected"}).encode())

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, response):
        self.send_response(response.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.close_connection = True
        with suppress(*TROUBLE):
            for line in response:
                if expired := self.server.expires(self.path):
                    # The event is lost, so only a new list can bring the driver up to date.
                    line = (
                        json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}).encode()
                        + b"\n"
                    )
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                if expired:
                    break
            self.wfile.write(b"0\r\n\r\n")
        response.close()

    def log_message(self, *arguments):
        """Quiet."""
