"""Answers the readiness probe of the driver's Deployment."""

import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve_readiness(address: str, port: int, ready: threading.Event) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            self.send_response_only(HTTPStatus.OK if ready.is_set() else HTTPStatus.SERVICE_UNAVAILABLE)
            self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

        def server_bind(self) -> None:
            # The base class also looks up the host's name, which hangs where DNS does not answer.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(self.server_address)

    threading.Thread(target=Server((address, port), Handler).serve_forever, args=(60,), daemon=True).start()
