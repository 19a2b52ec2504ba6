"""The URLs of a cluster's server and of the proxy on the way to it."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj
from kubectl_lws.text import series

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Address(NamedTuple):
    # Without the user and password, so that it can be printed.
    url: str
    scheme: str
    host: str
    port: int
    # The URL's user:password, or nothing.
    login: str


def is_plain_http(cluster: Obj) -> bool:
    """kubectl takes a bare host:port for plain HTTP too."""
    return not cluster.get("server", "").lower().startswith("https://")


def server_of(cluster: Obj) -> Address:
    return _parse(cluster["server"], "the cluster's server", ("http", "https"))


def proxy_of(cluster: Obj) -> Address | None:
    """`proxy-url`, or else the environment as Go reads it."""
    if "proxy-url" in cluster:
        return _parse(cluster["proxy-url"], "the cluster's proxy-url", tuple(_PORTS))
    server = server_of(cluster)
    variable = f"{server.scheme.upper()}_PROXY"
    if not _setting(variable) or _is_direct(server):
        return None
    return _parse(_setting(variable), variable, tuple(_PORTS))


def _parse(text: str, what: str, schemes: tuple[str, ...]) -> Address:
    with suppress(LocationParseError):
        url = parse_url(text if "://" in text else f"http://{text}")
        # An @ in the path is the end of a password with a slash in it.
        if url.scheme in schemes and url.host and "@" not in f"{url.path}{url.query}{url.fragment}":
            return Address(
                url=f"{url.scheme}://{url.netloc}{(url.path or '').rstrip('/')}",
                scheme=url.scheme,
                host=url.host.strip("[]"),
                port=url.port or _PORTS[url.scheme],
                login=unquote(url.auth or ""),
            )
    # The text may hold a password, so it is not quoted.
    raise ClusterError(
        f"{what} is not a usable URL; write SCHEME://HOST:PORT, with {series(schemes, 'or')} as the scheme"
    )


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_direct(server: Address) -> bool:
    rules = ["127.0.0.0/8", "::1", *_setting("NO_PROXY").lower().split(",")]
    return server.host == "localhost" or any(_matches(rule.strip(), server) for rule in rules)


def _matches(rule: str, server: Address) -> bool:
    """A rule is *, an address, a CIDR range or a domain. A leading dot limits a domain to its subdomains."""
    if rule == "*":
        return True
    if rule.count(":") == 1 or "]:" in rule:
        rule, _, port = rule.rpartition(":")
        if port not in ("", str(server.port)):
            return False
    try:
        address = ip_address(server.host)
    except ValueError:
        domain = rule.removeprefix("*") if rule.startswith("*.") else rule
        suffix = domain if domain.startswith(".") else f".{domain}"
        return bool(domain) and (server.host == domain or server.host.endswith(suffix))
    try:
        return address in ip_network(rule.strip("[]"), strict=False)
    except ValueError:
        return False
