"""Sends requests to one cluster as one user. Both are chosen at the start, and never again."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from urllib.parse import parse_qs, urlsplit

import urllib3

from kubectl_lws import keys
from kubectl_lws.cluster.kube.auth.credential import Credential, basic
from kubectl_lws.cluster.kube.auth.source import CredentialSource
from kubectl_lws.cluster.kube.config.target import choose
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.cluster.kube.slots import Slots
from kubectl_lws.cluster.kube.transport import CONNECTIONS, Transport
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import duration, series
from kubectl_lws.version import VERSION

_CONNECT_SECONDS = 10


class Unreachable(Exception):
    """The request got no answer."""


class NoResponse(Unreachable):
    """The request was sent, and timed out."""


class Connection:
    def __init__(self, flags: ConfigFlags, say: Callable[[str], None] = warnings.warn) -> None:
        """`say` gets lines for the user: warnings, and what an exec plugin prints."""
        self._target, self._say = choose(flags, say), say
        self._transport = Transport(self._target.cluster)
        self.host, self.namespace = self._transport.server.url, self._target.namespace
        self._credentials = CredentialSource(self._target, say)
        credential = self._credentials.get(_CONNECT_SECONDS)
        if credential.authorization and self._transport.server.login:
            say("warning: the password in the server's URL has no effect beside the user's; remove one")
        self._key_pair, self._pool = credential.key_pair, self._transport.pool(credential.key_pair)
        self._lock, self._slots = threading.Lock(), Slots(CONNECTIONS)
        self._last_sent = threading.local()
        self._announcement = ""

    def announce_first_write(self) -> None:
        """Say where the writes go, just before the first one. A command that is refused says only why."""
        context, other = self._target.context, self._target.impersonation
        line = f"Writing to {f'context {context}' if context else 'the cluster of this pod'} at {self.host}"
        if other:
            line += f" as {other.user}{f' in {series(other.groups)}' if other.groups else ''}"
        self._announcement = line

    def reload(self) -> None:
        """After a 401, renews the credential that this thread last sent. The user stays the same."""
        if credential := getattr(self._last_sent, "credential", None):
            self._credentials.refuse(credential)

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        content_type: str,
        seconds: float,
        *,
        stream: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> urllib3.BaseHTTPResponse:
        with self._lock:
            if self._announcement and _is_write(method, path):
                self._say(self._announcement)
                self._announcement = ""
        try:
            # A watch lasts minutes, so it takes no slot.
            with nullcontext() if stream else self._slot(seconds):
                credential = self._last_sent.credential = self._credentials.get(seconds)
                return self._pool_for(credential).urlopen(
                    method,
                    self._transport.request_target(path),
                    body=body,
                    headers=self._headers(credential, content_type, headers or {}),
                    timeout=urllib3.Timeout(connect=min(_CONNECT_SECONDS, seconds), read=seconds),
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    preload_content=not stream,
                )
        except ClusterError as error:
            # The credentials worked at the start, so retry this like an outage.
            raise Unreachable(str(error)) from None
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            route = f" (through the proxy {self._transport.proxy.url})" if self._transport.proxy else ""
            kind = NoResponse if isinstance(error, urllib3.exceptions.ReadTimeoutError) else Unreachable
            raise kind(f"{error.__cause__ or error}{route}") from None

    @contextmanager
    def _slot(self, seconds: float) -> Iterator[None]:
        """Bounds the open sockets, however many sets roll at once."""
        if not self._slots.acquire(timeout=seconds):
            raise Unreachable(f"{CONNECTIONS} earlier requests have had no answer for {duration(seconds)}")
        try:
            yield
        finally:
            self._slots.release()

    def _pool_for(self, credential: Credential) -> urllib3.HTTPConnectionPool:
        with self._lock:
            if credential.key_pair != self._key_pair:
                # The old pool closes its connections once the last request on it is done.
                self._pool, self._key_pair = self._transport.pool(credential.key_pair), credential.key_pair
            return self._pool

    def _headers(
        self, credential: Credential, content_type: str, extra: Mapping[str, str]
    ) -> urllib3.HTTPHeaderDict:
        other, login = self._target.impersonation, self._transport.server.login
        headers = other.headers() if other else urllib3.HTTPHeaderDict()
        headers["Accept"], headers["Content-Type"] = "application/json", content_type
        headers["User-Agent"] = f"{keys.TOOL}/{VERSION}"
        headers.update(extra)
        if credential.authorization or login:
            headers["Authorization"] = credential.authorization or basic(login)
        return headers


def _is_write(method: str, path: str) -> bool:
    """A dry run changes nothing, and nor does asking for one's own permissions."""
    url = urlsplit(path)
    harmless = "dryRun" in parse_qs(url.query) or url.path.endswith("/selfsubjectaccessreviews")
    return method != "GET" and not harmless
