"""Gets a user's credential, and keeps it until it is due or the server refuses it."""

import threading
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from math import inf

from kubectl_lws.cluster.kube.auth.credential import Credential, basic, bearer
from kubectl_lws.cluster.kube.auth.exec_plugin import ExecPlugin
from kubectl_lws.cluster.kube.auth.oidc import oidc_credential
from kubectl_lws.cluster.kube.config.content import content_of
from kubectl_lws.cluster.kube.config.target import ClusterTarget, with_newer_credentials
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import dig

# Token and certificate files are rotated in place.
REREAD_SECONDS = 60.0
# After a failure, so that many waiting requests do not each run a broken plugin.
_REST_SECONDS = 2


class CredentialSource:
    def __init__(self, target: ClusterTarget, say: Callable[[str], None]) -> None:
        self._target, self._say = target, say
        self._lock = threading.Lock()
        # An auth-provider changes the target's copy, and may be unable to save that.
        self._user_on_disk = deepcopy(target.user)
        self._current = _fetch(target, say)
        self._refused: Credential | None = None
        self._failure, self._retry_at = "", -inf

    def get(self, seconds: float) -> Credential:
        """If a renewal fails, the old credential serves on until the server refuses it."""
        if not self._lock.acquire(timeout=seconds):
            raise ClusterError("the credentials are still being renewed")
        try:
            due = self._refused is self._current or time.time() >= self._current.renew_at
            if due and time.monotonic() >= self._retry_at:
                self._renew()
            if self._refused is self._current:
                raise ClusterError(self._failure)
            return self._current
        finally:
            self._lock.release()

    def refuse(self, credential: Credential) -> None:
        """Notes a 401. Several of them for the same credential cause only one renewal."""
        if credential is self._current:
            self._refused = credential

    def _renew(self) -> None:
        # kubectl saves an auth-provider's tokens in the file, and its renewal may have voided ours.
        if self._refused is self._current or "auth-provider" in self._target.user:
            newer = with_newer_credentials(self._target)
            if newer.user not in (self._user_on_disk, self._target.user):
                self._target, self._user_on_disk = newer, deepcopy(newer.user)
        try:
            self._current, self._failure = _fetch(self._target, self._say), ""
        except ClusterError as error:
            if not self._failure:
                self._say(f"warning: cannot renew the credentials, and will try again: {error}")
            self._failure, self._retry_at = str(error), time.monotonic() + _REST_SECONDS


def _fetch(target: ClusterTarget, say: Callable[[str], None]) -> Credential:
    """In kubectl's order: tokenFile, token, a password, an auth-provider, and last an exec plugin."""
    user = target.user
    certificate = content_of(user, "client-certificate")
    key_pair = certificate and certificate + b"\n" + content_of(user, "client-key")
    if "tokenFile" in user or "token" in user:
        authorization = bearer(_token(target))
    elif "username" in user or "password" in user:
        authorization = basic(f"{user.get('username', '')}:{user.get('password', '')}")
    elif dig(user, "auth-provider", "name") == "oidc":
        return replace(oidc_credential(target, say), key_pair=key_pair)
    elif "auth-provider" in user:
        # Importing the `kubernetes` client takes most of a second.
        from kubectl_lws.cluster.kube.auth.gcp import gcp_token

        authorization = bearer(gcp_token(user["auth-provider"]))
    elif "exec" in user and not key_pair:
        return ExecPlugin(user["exec"], target.cluster, say).credential()
    else:
        authorization = ""
    return Credential(authorization, key_pair, renew_at=time.time() + REREAD_SECONDS)


def _token(target: ClusterTarget) -> str:
    """Beside a tokenFile, the token is what to use while the file cannot be read."""
    try:
        from_file = content_of(target.user, "tokenFile").decode(errors="replace")
    except ClusterError:
        if "token" not in target.user:
            raise
        from_file = ""
    return from_file or str(target.user["token"])
