"""The pool of connections to one server: TLS as Go checks it, and HTTP and SOCKS proxies."""

import ssl
import tempfile
import warnings
from pathlib import Path
from typing import Any

import certifi
import urllib3

from kubectl_lws.cluster.kube.auth.credential import basic
from kubectl_lws.cluster.kube.config.address import Address, proxy_of, server_of
from kubectl_lws.cluster.kube.config.content import content_of
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj

# The most requests that run at once, and the most idle connections. Watches are not counted.
CONNECTIONS = 32


class Transport:
    def __init__(self, cluster: Obj) -> None:
        self.server, self.proxy = server_of(cluster), proxy_of(cluster)
        self._server_name = cluster.get("tls-server-name")
        self._verify = not cluster.get("insecure-skip-tls-verify")
        self._authority = content_of(cluster, "certificate-authority") if self._verify else b""
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)

    def request_target(self, path: str) -> str:
        """Plain HTTP is not tunnelled through an HTTP proxy, which therefore needs the whole URL."""
        url = self.server.url + path
        forwarded = self.server.scheme == "http" and self.proxy and self.proxy.scheme.startswith("http")
        return url if forwarded else urllib3.util.parse_url(url).request_uri

    def pool(self, key_pair: bytes) -> urllib3.HTTPConnectionPool:
        """A client certificate is sent when a connection opens, so each certificate needs its own pool."""
        options: dict[str, Any] = {"maxsize": CONNECTIONS}
        if self.server.scheme == "https":
            context = self._context(public_roots=not self._authority)
            _load_client_certificate(context, key_pair)
            options.update(
                ssl_context=context, cert_reqs=context.verify_mode, server_hostname=self._server_name
            )
        manager = self._through(self.proxy, options) if self.proxy else urllib3.PoolManager(**options)
        return manager.connection_from_url(self.server.url)

    def _through(self, proxy: Address, options: dict[str, Any]) -> urllib3.PoolManager:
        if proxy.scheme.startswith("socks"):
            from urllib3.contrib.socks import SOCKSProxyManager

            user, _, password = proxy.login.partition(":")
            # As in kubectl, the proxy resolves the server's name: often only it can.
            url = proxy.url.replace("socks5://", "socks5h://")
            return SOCKSProxyManager(url, username=user or None, password=password or None, **options)
        return urllib3.ProxyManager(
            proxy.url,
            proxy_headers={"Proxy-Authorization": basic(proxy.login)} if proxy.login else None,
            proxy_ssl_context=self._context(public_roots=True) if proxy.scheme == "https" else None,
            **options,
        )

    def _context(self, *, public_roots: bool) -> ssl.SSLContext:
        try:
            # Only the comments around a PEM block can be other than ASCII.
            context = ssl.create_default_context(cadata=self._authority.decode("ascii", "ignore") or None)
        except ssl.SSLError:
            raise ClusterError("the cluster's certificate-authority is not PEM; get it again") from None
        if public_roots:
            context.load_default_certs()
            context.load_verify_locations(certifi.where())
        # Python 3.13 turns on strict checks, which refuse the CAs of older EKS and GKE clusters for
        # having no key identifiers. Go accepts those, and a CA that is not a root.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.hostname_checks_common_name = False
        if not self._verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def _load_client_certificate(context: ssl.SSLContext, key_pair: bytes) -> None:
    if not key_pair:
        return
    # `ssl` loads a key only from a file. Nobody else can read this folder.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "client.pem")
        path.write_bytes(key_pair)
        try:
            # With no password given, OpenSSL would ask for one.
            context.load_cert_chain(path, password="")
        except ssl.SSLError:
            raise ClusterError(
                "the client certificate and key are not a matching pair of unencrypted PEM; get them again"
            ) from None
