"""Small servers on 127.0.0.1: one that records who asks it for what, and SOCKS5 and HTTP proxies."""

import base64
import json
import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import execute, need


class Authority:
    """A CA as older EKS and GKE clusters have: neither it nor what it signs has key identifiers."""

    def __init__(self, folder):
        need("openssl")
        self.folder = folder
        (folder / "openssl.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")
        self.file = self._make("ca", "-addext", "basicConstraints=critical,CA:TRUE")
        self.server = self.issue("server", "IP:127.0.0.1,DNS:localhost,DNS:api.test")

    def issue(self, name, addresses="DNS:unused.test"):
        """The certificate's file. The key is beside it, as .key."""
        signer = ("-CA", "ca.crt", "-CAkey", "ca.key")
        return self._make(name, *signer, "-addext", f"subjectAltName={addresses}")

    def _make(self, name, *options):
        execute(
            *("openssl", "req", "-x509", "-config", "openssl.cnf", "-days", "2", "-subj", f"/CN={name}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", *options),
            *("-addext", "subjectKeyIdentifier=none", "-addext", "authorityKeyIdentifier=none"),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt"),
            cwd=self.folder,
            check=True,
        )
        return self.folder / f"{name}.crt"


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler, authority):
        super().__init__(("127.0.0.1", 0), handler)
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(authority.server, authority.server.with_suffix(".key"))
            context.load_verify_locations(authority.file)
            context.verify_mode = ssl.CERT_OPTIONAL
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Some tests break a handshake on purpose."""


class Request(NamedTuple):
    path: str
    authorization: str | None
    certificate: str | None
    impersonation: dict


class Recorder(_Server):
    """A path prefix on its URL makes a cluster of its own."""

    def __init__(self, authority=None):
        self.requests, self.clients = [], set()
        self.status = lambda request: 200
        self.answer = lambda request, body: {"apiVersion": "v1", "kind": "ConfigMap", "items": []}
        super().__init__(_Record, authority)

    def handshake(self, context):
        with socket.create_connection(self.server_address) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()


class _Record(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def record(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        request = Request(
            path=urlsplit(self.path).path,
            authorization=self.headers["Authorization"],
            certificate=dict(*peer["subject"])["commonName"] if peer else None,
            impersonation={
                name.lower(): self.headers.get_all(name)
                for name in self.headers
                if name.startswith("Impersonate-")
            },
        )
        self.server.requests.append(request)
        self.server.clients.add(self.client_address)
        answer = json.dumps(self.server.answer(request, body)).encode()
        self.send_response(self.server.status(request))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = record

    def log_message(self, *arguments):
        """Quiet."""


class Tunnel(NamedTuple):
    host: str
    login: str


class Gateway(_Server):
    """A proxy that leads to one port of 127.0.0.1, whatever it is asked for."""

    def __init__(self, scheme, port, authority=None):
        self.port, self.tunnels = port, []
        super().__init__(_Socks if scheme == "socks5" else _Connect, authority if scheme == "https" else None)
        self.url = f"{scheme}://127.0.0.1:{self.server_port}"

    def relay(self, client, tunnel, first=b""):
        self.tunnels.append(tunnel)
        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            server.sendall(first)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(2**16)):
                        return
                    (server if source is client else client).sendall(data)


class _Socks(BaseRequestHandler):
    """RFC 1928, with the passwords of RFC 1929."""

    def handle(self):
        def read(size):
            return self.request.recv(size, socket.MSG_WAITALL)

        def counted():
            return read(ord(read(1)))

        login = ""
        assert read(1) == b"\x05"
        if 2 in counted():
            self.request.sendall(b"\x05\x02")
            read(1)
            login = f"{counted().decode()}:{counted().decode()}"
            self.request.sendall(b"\x01\x00")
        else:
            self.request.sendall(b"\x05\x00")
        host = counted().decode() if read(4).endswith(b"\x03") else socket.inet_ntoa(read(4))
        read(2)
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.relay(self.request, Tunnel(host, login))


class _Connect(BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += (byte := self.request.recv(1))
            assert byte
        method, target, *words = head.decode().split()
        login = words[words.index("Proxy-Authorization:") + 2] if "Proxy-Authorization:" in words else ""
        tunnelled = method == "CONNECT"
        if tunnelled:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        host = urlsplit(f"//{target}" if tunnelled else target).hostname
        tunnel = Tunnel(host, base64.b64decode(login).decode())
        self.server.relay(self.request, tunnel, b"" if tunnelled else head)
