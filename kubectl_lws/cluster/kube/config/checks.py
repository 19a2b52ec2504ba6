"""What is wrong with the chosen cluster and user, and which of their settings have no effect."""

from kubectl_lws.cluster.kube.config.address import is_plain_http
from kubectl_lws.cluster.kube.config.files import KubeconfigEntry
from kubectl_lws.cluster.kube.config.schema import CLUSTER, USER, warn_of_unknown

_AUTHORITY = ("certificate-authority-data", "certificate-authority")
_CERTIFICATE = ("client-certificate-data", "client-certificate")
_KEY = ("client-key-data", "client-key")
_TOKEN = ("tokenFile", "token")
_BASIC = ("username", "password")
_MODES = ("Never", "IfAvailable", "Always")


def check_cluster(cluster: KubeconfigEntry) -> None:
    warn_of_unknown(cluster.fields, CLUSTER, cluster.spot)
    _overrides(cluster, ("certificate-authority-data",), ("certificate-authority",))
    _overrides(cluster, ("insecure-skip-tls-verify",), _AUTHORITY)
    if "server" not in cluster.fields:
        cluster.spot.error(f"the cluster {cluster.name} has no server", "add its URL")


def check_user(user: KubeconfigEntry, cluster: KubeconfigEntry) -> None:
    fields, spot = user.fields, user.spot
    warn_of_unknown(fields, USER, spot)
    if is_plain_http(cluster.fields):
        if _given(user, (*_TOKEN, *_BASIC, *_CERTIFICATE, "exec", "auth-provider")):
            spot.warn("credentials are not sent to a server without TLS", "use an https:// server")
        return
    _overrides(user, ("client-certificate-data",), ("client-certificate",))
    _overrides(user, ("client-key-data",), ("client-key",))
    _overrides(user, _TOKEN, _BASIC)
    _overrides(user, (*_TOKEN, *_BASIC), ("auth-provider",))
    _overrides(user, (*_TOKEN, *_BASIC, *_CERTIFICATE, "auth-provider"), ("exec",))
    if _given(user, _CERTIFICATE) and not _given(user, _KEY):
        spot.error("the client certificate has no key", "add client-key or client-key-data")
    if _given(user, _KEY) and not _given(user, _CERTIFICATE):
        spot.warn("the client key has no certificate, and so no effect", "add client-certificate")
    if plugin := fields.get("exec"):
        for required in ("command", "apiVersion"):
            if not plugin.get(required):
                spot.at("exec").error(f"{required} is missing", "add it")
        if plugin.get("interactiveMode") not in (None, "", *_MODES):
            spot.at("exec", "interactiveMode").error("no such mode", f"use one of {', '.join(_MODES)}")
    if "auth-provider" in fields and fields["auth-provider"].get("name") not in ("oidc", "gcp"):
        spot.at("auth-provider").error("only oidc and gcp are supported", "use an exec plugin instead")


def _given(entry: KubeconfigEntry, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in entry.fields]


def _overrides(entry: KubeconfigEntry, winners: tuple[str, ...], losers: tuple[str, ...]) -> None:
    for winner in _given(entry, winners)[:1]:
        for loser in _given(entry, losers):
            entry.spot.at(loser).warn(f"this has no effect beside {winner}", "remove one of them")
