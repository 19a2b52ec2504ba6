"""TLS, proxies and the number of connections."""

import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubectl_lws.cluster.kube.config.address import proxy_of
from kubectl_lws.cluster.kube.connection import Unreachable
from kubectl_lws.cluster.kube.transport import CONNECTIONS
from tests.cluster.client import until
from tests.cluster.kube.servers import Authority, Gateway, Tunnel


def test_a_ca_without_key_identifiers(desk, monkeypatch):
    """Every context starts out strict here, as the default ones do from Python 3.13 on."""
    create = ssl.SSLContext.__new__

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl.SSLContext, "__new__", strict)
    with pytest.raises(ssl.SSLCertVerificationError):
        desk.server.handshake(ssl.create_default_context(cafile=desk.authority.file))
    desk.configure()
    assert desk.ours() == desk.kubectl()


def test_the_server_is_verified_as_kubectl_verifies_it(desk, tmp_path_factory):
    stranger = str(Authority(tmp_path_factory.mktemp("stranger")).file)
    bare = {"server": desk.server.url}
    accepted = [
        {**desk.cluster(), "tls-server-name": "api.test"},
        {**bare, "insecure-skip-tls-verify": True},
        {**bare, "certificate-authority": str(desk.authority.server)},
    ]
    for cluster in accepted:
        desk.configure(cluster=cluster)
        assert desk.ours() == desk.kubectl() is not None
    for cluster in (
        bare,
        {**bare, "certificate-authority": stranger},
        {**desk.cluster(), "tls-server-name": "x"},
    ):
        desk.configure(cluster=cluster)
        assert desk.kubectl() is None
        with pytest.raises(Unreachable, match="certificate"):
            desk.ours()


@pytest.mark.parametrize("scheme", ["socks5", "http", "https"])
@pytest.mark.parametrize("tls", [True, False])
def test_proxy_url(desk, scheme, tls, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    server = desk.server if tls else desk.plain
    with Gateway(scheme, server.server_port, desk.authority) as gateway:
        cluster = {
            **desk.cluster(),
            "server": f"{server.url.replace('127.0.0.1', 'localhost')}/prefix",
            "proxy-url": gateway.url.replace("//", "//ada:p%40ss@"),
        }
        desk.configure({"token": "t", "as": "bob", "as-groups": ["x", "y"]}, cluster)
        ours = desk.ours()
        assert gateway.tunnels == [Tunnel(host="localhost", login="ada:p@ss")]
        # For a server without TLS, kubectl leaves the CA aside, and so does not trust this proxy.
        if tls or scheme != "https":
            assert ours == desk.kubectl()
            assert gateway.tunnels[0] == gateway.tunnels[1]


def test_a_failing_proxy_is_named_without_its_password(desk):
    desk.configure(cluster={**desk.cluster(), "proxy-url": desk.plain.url.replace("//", "//ada:hunter2@")})
    with pytest.raises(Unreachable, match=f"through the proxy {desk.plain.url}") as error:
        desk.ours()
    assert "hunter2" not in str(error.value)


def test_https_proxy_from_the_environment(desk, monkeypatch):
    # 127.1 is 127.0.0.1, but not in a spelling that counts as loopback, which is never proxied.
    url = desk.server.url.replace("127.0.0.1", "127.1")
    desk.configure(cluster={**desk.cluster(), "server": url, "tls-server-name": "api.test"})
    with Gateway("http", desk.server.server_port) as gateway:
        monkeypatch.setenv("https_proxy", gateway.url.removeprefix("http://"))
        assert desk.ours() == desk.kubectl()
        assert len(gateway.tunnels) == 2
        desk.configure()
        assert desk.ours() == desk.kubectl()
        assert len(gateway.tunnels) == 2


@pytest.mark.parametrize(
    ("host", "direct", "proxied"),
    [
        ("api.corp.test", "* corp.test .corp.test *.corp.test API.corp.test x,corp.test:443", "orp.test ,"),
        ("corp.test:6443", "corp.test corp.test:6443", ".corp.test *.corp.test corp.test:443"),
        ("192.0.2.7", "192.0.2.7 192.0.2.7:443 192.0.2.1/24", "192.0.2.8 2.7 192.0.2.128/25 ::/0"),
        ("[2001:db8::7]", "2001:db8::7 [2001:db8::7]:443 2001:db8::/32", "[2001:db8::7]:80 0.0.0.0/0"),
    ],
)
def test_no_proxy(monkeypatch, host, direct, proxied):
    """Only the choice: nothing is sent."""
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    for rule in direct.split() + proxied.split():
        monkeypatch.setenv("NO_PROXY", rule)
        assert (proxy_of({"server": f"https://{host}"}) is None) == (rule in direct.split()), rule


def test_a_login_in_the_url_is_sent_but_not_shown(desk):
    desk.configure({}, {"server": desk.plain.url.replace("//", "//ada:hunter2@")})
    assert desk.ours() == desk.kubectl()
    assert desk.ours().authorization.startswith("Basic ")
    assert desk.connect().host == desk.plain.url


def test_many_threads_share_few_connections_and_a_watch_needs_no_turn(desk):
    go = threading.Event()
    desk.server.status = lambda request: 200 if request.path == "/watch" or go.wait(120) else 500
    desk.configure()
    connection = desk.connect()
    with ThreadPoolExecutor(200) as pool:
        answers = [
            pool.submit(connection.send, "GET", "/", None, "application/json", 120) for _ in range(200)
        ]
        try:
            until(lambda: len(desk.server.requests) >= CONNECTIONS)
            connection.send("GET", "/watch", None, "application/json", 60, stream=True).close()
        finally:
            go.set()
    assert {answer.result().status for answer in answers} == {200}
    # The watch's own, and one in place of the slot that it gave back empty.
    assert len(desk.server.clients) <= CONNECTIONS + 2
